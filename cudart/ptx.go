package cudart

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// An Entry is a kernel as its PTX declares it.
type Entry struct {
	Name   string
	Params []Param
	Size   int // bytes of Launch.Params
}

// A Param is one parameter of a kernel.
type Param struct {
	Name         string
	Type         string // PTX's, without the dot: "u64", "f32", "b8"
	Array        bool   // how a struct is passed by value
	Offset, Size int    // in Launch.Params
}

// MaxParams is the most bytes of arguments that any GPU takes.
const MaxParams = 32764

var (
	ptxComment = regexp.MustCompile(`"[^"\n]*"|//[^\n]*|(?s:/\*.*?\*/)`)
	ptxEntry   = regexp.MustCompile(`\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?`)
	// An alignment before the type is the parameter's; one after .ptr is its target's.
	ptxParam = regexp.MustCompile(`^\.param\s*(?:\.align\s+(\d{1,4})\s*)?\.([bsuf](8|16|32|64|128))\b` +
		`(?:\s*\.ptr(?:\s*\.(?:global|shared|const|local))?(?:\s*\.align\s+\d+)?|\s*\.align\s+(\d{1,4}))?` +
		`\s*([\w$%]+)\s*(?:\[\s*(\d{1,6})\s*\])?$`)
)

// EntryNames lists the kernels in PTX.
func EntryNames(ptx string) []string {
	var names []string
	for _, m := range entries(ptx) {
		names = append(names, m[1])
	}
	return names
}

func entries(ptx string) [][]string {
	// Only lines with a comment or a string meet the pattern, which is slow on a large module.
	var code strings.Builder
	for {
		at := strings.IndexAny(ptx, `/"`)
		if at < 0 {
			return ptxEntry.FindAllStringSubmatch(code.String()+ptx, -1)
		}
		span := ptxComment.FindStringIndex(ptx[at:])
		if span == nil {
			return ptxEntry.FindAllStringSubmatch(code.String()+ptx, -1)
		}
		code.WriteString(ptx[:at+span[0]] + " ")
		ptx = ptx[at+span[1]:]
	}
}

// FindEntry reads the parameters of the kernel called name from PTX.
func FindEntry(ptx, name string) (Entry, error) {
	for _, m := range entries(ptx) {
		if m[1] == name {
			return parseEntry(name, m[2])
		}
	}
	if names := EntryNames(ptx); len(names) > 0 {
		return Entry{}, fmt.Errorf("no kernel is called %q; the source has %s", name, strings.Join(names, ", "))
	}
	return Entry{}, fmt.Errorf("no kernel is called %q; the source has no .entry", name)
}

func parseEntry(name, list string) (Entry, error) {
	entry := Entry{Name: name}
	if strings.TrimSpace(list) == "" {
		return entry, nil
	}
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		m := ptxParam.FindStringSubmatch(text)
		if m == nil {
			return Entry{}, fmt.Errorf("kernel %s: got parameter %q, want one like \".param .u64 name\"", name, text)
		}
		// The pattern admits only short runs of digits, and an absent number is 0.
		bits, _ := strconv.Atoi(m[3])
		align, _ := strconv.Atoi(cmp.Or(m[1], m[4]))
		count, _ := strconv.Atoi(cmp.Or(m[6], "1"))
		align = max(align, bits/8)
		p := Param{Name: m[5], Type: m[2], Array: m[6] != "", Offset: (entry.Size + align - 1) / align * align, Size: count * bits / 8}
		entry.Params = append(entry.Params, p)
		if entry.Size = p.Offset + p.Size; entry.Size > MaxParams {
			return Entry{}, fmt.Errorf("kernel %s: its parameters take more than %d bytes", name, MaxParams)
		}
	}
	return entry, nil
}

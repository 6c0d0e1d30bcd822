package bind

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// The limits of what is printed.
const (
	PageWidth   = 100
	shownItems  = 100 // of one list or dict
	shownLevels = 20
)

// Pretty writes v for people: on one line if it fits and else on several, with
// floats to six digits and long lists cut short.
func Pretty(v starlark.Value) string {
	return (&printer{brief: true}).wrapped(v, "", 0)
}

type printer struct {
	brief bool
	path  []starlark.Value // the containers being printed, to catch a cycle
}

type item struct {
	label string
	value starlark.Value // nil for a label alone
}

// parts takes a container apart. For any other value left is its whole text.
func (p *printer) parts(v starlark.Value) (left string, items []item, right string) {
	switch v.(type) {
	case *Record, *starlark.List, *starlark.Dict:
		if len(p.path) >= shownLevels || slices.Contains(p.path, v) {
			return "...", nil, ""
		}
	}
	switch v := v.(type) {
	case *Record:
		for i, name := range v.Names {
			items = append(items, item{name + " = ", v.Values[i]})
		}
		return v.Kind + "(", items, ")"
	case *starlark.Dict:
		for key, value := range v.Entries() {
			if p.brief && len(items) == shownItems {
				return "{", append(items, item{label: fmt.Sprintf("... %d more", v.Len()-shownItems)}), "}"
			}
			items = append(items, item{key.String() + ": ", value})
		}
		return "{", items, "}"
	case *starlark.List:
		return "[", p.elements(v), "]"
	case starlark.Tuple:
		if len(v) == 1 {
			return "(", p.elements(v), ",)"
		}
		return "(", p.elements(v), ")"
	case starlark.Bytes:
		if p.brief && len(v) > shownItems {
			return fmt.Sprintf("%s... %d more", v[:shownItems].String(), len(v)-shownItems), nil, ""
		}
	case starlark.Float:
		if p.brief {
			return BriefFloat(float64(v)), nil, ""
		}
	}
	return v.String(), nil, ""
}

func (p *printer) elements(list starlark.Indexable) (items []item) {
	for i := range list.Len() {
		if p.brief && i == shownItems {
			return append(items, item{label: fmt.Sprintf("... %d more", list.Len()-i)})
		}
		items = append(items, item{value: list.Index(i)})
	}
	return items
}

// BriefFloat writes x to six digits.
func BriefFloat(x float64) string {
	if abs := math.Abs(x); abs >= 1e5 && abs < 1e15 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 6, 64), 64)
	return starlark.Float(x).String()
}

// inside writes each item of the container v.
func (p *printer) inside(v starlark.Value, items []item, write func(item) string) []string {
	p.path = append(p.path, v)
	defer func() { p.path = p.path[:len(p.path)-1] }()
	texts := make([]string, len(items))
	for i, it := range items {
		if texts[i] = it.label; it.value != nil {
			texts[i] += write(it)
		}
	}
	return texts
}

func (p *printer) flat(v starlark.Value) string {
	left, items, right := p.parts(v)
	return left + strings.Join(p.inside(v, items, func(it item) string { return p.flat(it.value) }), ", ") + right
}

// wrapped writes v after so many columns of a line that starts with indent.
func (p *printer) wrapped(v starlark.Value, indent string, used int) string {
	if r, ok := v.(*Record); ok && r.Page != nil && len(p.path) == 0 {
		return r.String()
	}
	left, items, right := p.parts(v)
	inner := indent + "    "
	texts := p.inside(v, items, func(it item) string { return p.wrapped(it.value, inner, len(it.label)+1) })
	line := left + strings.Join(texts, ", ") + right
	if len(items) == 0 || !strings.Contains(line, "\n") && len(indent)+used+utf8.RuneCountInString(line) <= PageWidth {
		return line
	}
	// Short items without labels, such as numbers, share lines.
	fill := items[0].label == "" && !slices.ContainsFunc(texts, func(s string) bool { return len(s) > 24 })
	var out strings.Builder
	out.WriteString(left)
	column := PageWidth
	for _, text := range texts {
		if column += len(text) + 2; fill && column <= PageWidth {
			out.WriteString(" ")
		} else {
			out.WriteString("\n" + inner)
			column = len(inner) + len(text) + 1
		}
		out.WriteString(text + ",")
	}
	return out.String() + "\n" + indent + strings.TrimPrefix(right, ",")
}

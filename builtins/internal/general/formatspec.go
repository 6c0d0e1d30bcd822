package general

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"gpush/builtins/internal/bind"

	"go.starlark.net/starlark"
)

// maxWidth bounds a spec's width and precision.
const maxWidth = 1000

// A formatSpec is Python's [[fill]align][sign][#][0][width][,][.precision][type].
type formatSpec struct {
	fill, align, sign, group, verb string
	alternate, zero                bool
	width, precision               int // precision is -1 if not given
}

func parseFormatSpec(text string) (formatSpec, error) {
	s, rest := formatSpec{precision: -1}, text
	take := func(chars string) (taken string) {
		if rest != "" && strings.IndexByte(chars, rest[0]) >= 0 {
			taken, rest = rest[:1], rest[1:]
		}
		return taken
	}
	number := func() (int, bool) {
		digits := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		rest = rest[len(digits):]
		n, _ := strconv.Atoi(digits) // out of range gives the largest int
		return n, digits != ""
	}
	if _, n := utf8.DecodeRuneInString(rest); n < len(rest) && strings.IndexByte("<>=^", rest[n]) >= 0 {
		s.fill, rest = rest[:n], rest[n:]
	}
	s.align, s.sign = take("<>=^"), strings.TrimPrefix(take("+- "), "-")
	s.alternate, s.zero = take("#") != "", take("0") != ""
	s.width, _ = number()
	s.group = take(",_")
	valid := true
	if take(".") != "" {
		s.precision, valid = number()
	}
	s.verb = take("bdoxXeEfFgG%s")
	switch {
	case !valid || rest != "" || s.precision >= 0 && s.integer():
		return s, fmt.Errorf("%.40q is not a format spec: want one such as .1f, >8, 6d, .0%%, #x or ,", text)
	case max(s.width, s.precision) > maxWidth:
		return s, fmt.Errorf("the width and precision are limited to %d", maxWidth)
	}
	return s, nil
}

func (s formatSpec) integer() bool { return strings.ContainsAny(s.verb, "bdoxX") }

func (s formatSpec) format(v starlark.Value) (string, error) {
	numeric := s.verb != "" && s.verb != "s"
	switch x := v.(type) {
	case bind.Duration:
		if numeric {
			v = starlark.Float(time.Duration(x).Seconds())
		}
	case starlark.Bool:
		if numeric {
			v, _ = bind.CallLibrary(starlark.Universe["int"], starlark.Tuple{x}, nil)
		}
	}
	_, number := starlark.AsFloat(v)
	switch {
	case v == starlark.None || bind.IsNaN(v):
		if s.zero = false; s.verb == "s" {
			return s.pad("", "n/a", "<"), nil
		}
		return s.pad("", "n/a", ">"), nil
	case number && s.verb != "s":
		return s.number(v), nil
	case numeric:
		return "", fmt.Errorf("got %s, want a number", v.Type())
	case s.precision >= 0:
		return s.pad("", fmt.Sprintf("%.*s", s.precision, bind.Str(v)), "<"), nil
	}
	return s.pad("", bind.Str(v), "<"), nil
}

func (s formatSpec) number(v starlark.Value) string {
	x, _ := starlark.AsFloat(v)
	n, whole := v.(starlark.Int)
	if !whole && s.integer() && bind.Finite(x) {
		n, _ = starlark.NumberToInt(starlark.Float(math.RoundToEven(x)))
		whole, x = true, float64(n.Sign())
	}
	prefix := s.sign
	if math.Signbit(x) {
		prefix = "-"
	}
	var digits string
	every := 3
	switch {
	case whole && (s.integer() || s.verb == "" && s.precision < 0):
		digits = strings.TrimPrefix(fmt.Sprintf("%"+cmp.Or(s.verb, "d"), n.BigInt()), "-")
		if s.integer() && s.verb != "d" {
			if every = 4; s.alternate {
				prefix += "0" + s.verb
			}
		}
	case !bind.Finite(x):
		return s.pad(prefix, "inf", ">")
	default:
		digits = s.float(math.Abs(x))
	}
	if s.group != "" {
		integral, rest := digits, ""
		if every == 3 {
			integral, rest = cutAt(digits, ".eE%")
		}
		for i := len(integral) - every; i > 0; i -= every {
			integral = integral[:i] + s.group + integral[i:]
		}
		digits = integral + rest
	}
	return s.pad(prefix, digits, ">")
}

func (s formatSpec) float(x float64) string {
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	switch s.verb {
	case "%":
		return strconv.FormatFloat(100*x, 'f', precision, 64) + "%"
	case "f", "F":
		return strconv.FormatFloat(x, 'f', precision, 64)
	case "e", "E", "g", "G":
		return strconv.FormatFloat(x, s.verb[0], precision, 64)
	}
	text := strconv.FormatFloat(x, 'g', s.precision, 64)
	if s.precision < 0 && x >= 1e-4 && x < 1e16 {
		text = strconv.FormatFloat(x, 'f', -1, 64)
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

func (s formatSpec) pad(prefix, text, align string) string {
	fill := " "
	if s.zero {
		if fill = "0"; align == ">" {
			align = "="
		}
	}
	fill = cmp.Or(s.fill, fill)
	n := max(0, s.width-len(prefix)-utf8.RuneCountInString(text))
	switch cmp.Or(s.align, align) {
	case "<":
		return prefix + text + strings.Repeat(fill, n)
	case "^":
		return strings.Repeat(fill, n/2) + prefix + text + strings.Repeat(fill, n-n/2)
	case "=":
		return prefix + strings.Repeat(fill, n) + text
	}
	return strings.Repeat(fill, n) + prefix + text
}

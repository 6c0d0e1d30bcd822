package builtins

import (
	"errors"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A record is a builtin's result or a script's struct: named fields in a fixed
// order. It stands in for starlarkstruct, which overflows the stack when it
// prints a cycle.
type record struct {
	kind   string // "record", "params" or "struct"
	names  []string
	values []starlark.Value
	page   func() string
}

func newRecord(kind string, fields []starlark.Tuple) *record {
	r := &record{kind: kind}
	for _, kv := range fields {
		r.names = append(r.names, string(kv[0].(starlark.String)))
		r.values = append(r.values, kv[1])
	}
	return r
}

func (r *record) Type() string         { return r.kind }
func (r *record) Freeze()              {}
func (r *record) Truth() starlark.Bool { return true }
func (r *record) AttrNames() []string  { return slices.Clone(r.names) }

func (r *record) String() string {
	switch {
	case r.page != nil:
		return strings.TrimRight(r.page(), "\n")
	case r.kind == "struct":
		return new(printer).flat(r)
	}
	return Pretty(r)
}

func (r *record) field(name string) starlark.Value {
	if i := slices.Index(r.names, name); i >= 0 {
		return r.values[i]
	}
	return nil
}

func (r *record) Attr(name string) (starlark.Value, error) {
	if v := r.field(name); v != nil {
		return v, nil
	}
	return nil, errors.New(NoMember(r.kind, name, r.names))
}

func (r *record) Hash() (uint32, error) {
	var sum uint32 // of the fields in any order, like equality
	for _, v := range r.values {
		h, err := v.Hash()
		if err != nil {
			return 0, err
		}
		sum += h
	}
	return sum, nil
}

func (r *record) CompareSameType(op syntax.Token, y starlark.Value, depth int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, errors.New(r.kind + "s have no order: compare a field, or sort with key=")
	}
	other := y.(*record)
	equal := len(r.names) == len(other.names)
	for i := 0; equal && i < len(r.names); i++ {
		v := other.field(r.names[i])
		if v == nil {
			return op == syntax.NEQ, nil
		}
		var err error
		if equal, err = starlark.EqualDepth(r.values[i], v, depth-1); err != nil {
			return false, err
		}
	}
	return equal == (op == syntax.EQL), nil
}

package builtins

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"gpush/internal/event"
	"gpush/internal/node"
)

// Value converts a Go value for a script.
//
// A struct becomes a read-only record, with the names of its json tags and the
// fields of embedded structs and those tagged ",inline"; if it has a method Page() string, it prints as
// that. A nil pointer or error, a zero time, NaN and infinity are None. A nil
// slice or map is empty. A *node.GPU is a Device, an error or a TextMarshaler
// is a string, and a starlark.Value stays as it is.
func (e *Env) Value(x any) starlark.Value {
	v := reflect.ValueOf(x)
	if x == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return starlark.None
	}
	switch x := x.(type) {
	case starlark.Value:
		return x
	case *node.GPU:
		return e.device(x)
	case time.Duration:
		return duration(x)
	case time.Time:
		if x.IsZero() {
			return starlark.None
		}
		return instant(x)
	case *time.Time:
		return e.Value(*x)
	case []byte:
		return starlark.Bytes(x)
	case event.Value:
		return fromEvent(x)
	case error:
		return starlark.String(x.Error())
	case encoding.TextMarshaler:
		text, _ := x.MarshalText()
		return starlark.String(text)
	}
	switch {
	case v.CanInt():
		return starlark.MakeInt64(v.Int())
	case v.CanUint():
		return starlark.MakeUint64(v.Uint())
	case v.CanFloat() && !finite(v.Float()):
		return starlark.None
	}
	switch v.Kind() {
	case reflect.Bool:
		return starlark.Bool(v.Bool())
	case reflect.String:
		return starlark.String(v.String())
	case reflect.Float64:
		return starlark.Float(v.Float())
	case reflect.Float32: // 0.1, not 0.10000000149
		f, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, 32), 64)
		return starlark.Float(f)
	case reflect.Slice, reflect.Array:
		items := make([]starlark.Value, v.Len())
		for i := range items {
			items[i] = e.Value(v.Index(i).Interface())
		}
		return starlark.NewList(items)
	case reflect.Map:
		return e.dictOf(v)
	case reflect.Pointer, reflect.Struct:
		var result starlark.Value
		if v.Kind() == reflect.Pointer {
			result = e.Value(v.Elem().Interface())
		} else {
			result = e.recordOf(v)
		}
		if r, ok := result.(*record); ok {
			if p, ok := x.(interface{ Page() string }); ok {
				r.page = p.Page
			}
		}
		return result
	}
	panic(fmt.Sprintf("cannot give a %T to a script", x))
}

// dictOf sorts the keys, so that runs repeat exactly.
func (e *Env) dictOf(m reflect.Value) *starlark.Dict {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		if a.CanInt() {
			return cmp.Compare(a.Int(), b.Int())
		}
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	dict := starlark.NewDict(len(keys))
	for _, k := range keys {
		if err := dict.SetKey(e.Value(k.Interface()), e.Value(m.MapIndex(k).Interface())); err != nil {
			panic(err)
		}
	}
	return dict
}

func (e *Env) recordOf(v reflect.Value) *record {
	fields := Fields(v.Type())
	r := &record{kind: "record", names: make([]string, len(fields)), values: make([]starlark.Value, len(fields))}
	for i, f := range fields {
		r.names[i], r.values[i] = f.Name, starlark.None
		if field, err := v.FieldByIndexErr(f.index); err == nil {
			r.values[i] = e.Value(field.Interface())
		}
	}
	return r
}

// A Field is a field of the record that a Go struct becomes.
type Field struct {
	Name  string
	Type  reflect.Type
	index []int
}

// Fields lists the fields that a script sees of the struct type t. Of two with
// one name the outer wins, as in encoding/json.
func Fields(t reflect.Type) []Field {
	var fields []Field
	add := func(f Field) {
		if i := slices.IndexFunc(fields, func(old Field) bool { return old.Name == f.Name }); i < 0 {
			fields = append(fields, f)
		} else if len(f.index) < len(fields[i].index) {
			fields[i] = f
		}
	}
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if (f.Anonymous || option == "inline") && name == "" && inner.Kind() == reflect.Struct {
			for _, sub := range Fields(inner) {
				add(Field{sub.Name, sub.Type, slices.Concat(f.Index, sub.index)})
			}
		} else if f.IsExported() && name != "-" {
			add(Field{cmp.Or(name, f.Name), f.Type, f.Index})
		}
	}
	return fields
}

// nonEmpty is for a text that may be absent: a script sees "" as None.
func nonEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

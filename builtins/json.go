package builtins

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"

	"gpush/internal/event"
)

// maxJSONDepth also stops a value that contains itself.
const maxJSONDepth = 200

func jsonModule() Module {
	return Module{Name: "json", Doc: "Reads and writes JSON.", Pure: true, Members: []Decl{{
		Sig: "encode(x)",
		Doc: "Returns `x` as JSON, with keys sorted. Every result of a builtin can be encoded: a duration becomes " +
			"seconds, a time RFC 3339, NaN null, and a key that is a number or a Device its text or index.",
		Example: `print(json.encode({0: time.minute, 1: None}))`,
		Impl: Func(func(c *Call) (string, error) {
			var x starlark.Value
			if err := c.Unpack(&x); err != nil {
				return "", err
			}
			return encodeJSON(x)
		}),
	}, {
		Sig:     `encode_indent(x, *, prefix="", indent="  ")`,
		Doc:     "Returns `x` as JSON on several lines.",
		Example: `print(json.encode_indent(struct(gpus = [0, 1])))`,
		Impl: Func(func(c *Call) (string, error) {
			var x starlark.Value
			var prefix, indent string
			if err := c.Unpack(&x, &prefix, &indent); err != nil {
				return "", err
			}
			text, err := encodeJSON(x)
			if err != nil {
				return "", err
			}
			return indentJSON(text, prefix, indent)
		}),
	}, {
		Sig:     `indent(text, *, prefix="", indent="  ")`,
		Doc:     "Spreads JSON text over several lines.",
		Example: `print(json.indent('{"gpus":[0,1]}'))`,
		Impl: Func(func(c *Call) (string, error) {
			var text, prefix, indent string
			if err := c.Unpack(&text, &prefix, &indent); err != nil {
				return "", err
			}
			return indentJSON(text, prefix, indent)
		}),
	}, {
		Sig:     "decode(text, default=fail)",
		Doc:     "Returns the value of JSON text. Text that is not JSON gives `default`, or an error without one.",
		Example: `print(json.decode('{"min_tflops": 700}')["min_tflops"])`,
		Impl: Func(func(c *Call) (starlark.Value, error) {
			var text string
			if err := c.Unpack(&text, new(starlark.Value)); err != nil {
				return nil, err
			}
			v, err := decodeJSON(text)
			if fallback := c.values[1]; err != nil && fallback != nil { // None counts here
				return fallback, nil
			}
			return v, err
		}),
	}}}
}

func indentJSON(text, prefix, indent string) (string, error) {
	var out bytes.Buffer
	err := json.Indent(&out, []byte(text), prefix, indent)
	return out.String(), err
}

func decodeJSON(text string) (starlark.Value, error) {
	// encoding/json limits nesting, which overflows the stack in Starlark's decoder.
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
		}
		return nil, err
	}
	return callLibrary(starjson.Module.Members["decode"], starlark.Tuple{starlark.String(text)}, nil)
}

// callLibrary calls one of starlark-go's builtins, and takes its name off the error.
func callLibrary(fn starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	b := fn.(*starlark.Builtin)
	v, err := b.CallInternal(nil, args, kwargs)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), b.Name()+": "))
	}
	return v, nil
}

func encodeJSON(v starlark.Value) (string, error) {
	tree, err := plain(v, maxJSONDepth)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(tree)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// plain turns v into what encoding/json can write.
func plain(v starlark.Value, depth int) (any, error) {
	if depth == 0 {
		return nil, fmt.Errorf("the value contains itself or is nested over %d deep", maxJSONDepth)
	}
	switch v := v.(type) {
	case json.Marshaler:
		return v, nil
	case starlark.NoneType:
		return nil, nil
	case starlark.Bool, starlark.String, version:
		return v, nil
	case starlark.Int:
		return json.Number(v.String()), nil
	case starlark.Float:
		if !finite(float64(v)) {
			return nil, nil
		}
		return json.Number(v.String()), nil
	case duration:
		return time.Duration(v).Seconds(), nil
	case instant:
		return time.Time(v), nil
	case starlark.Bytes:
		return []byte(v), nil
	case starlark.IterableMapping:
		return plainObject(v.Items(), depth)
	case starlark.Sequence:
		items, err := itemsOf(v)
		list := make([]any, len(items))
		for i := 0; err == nil && i < len(items); i++ {
			list[i], err = plain(items[i], depth-1)
		}
		return list, err
	}
	fields, err := fieldsOf(v)
	if err != nil {
		return nil, err
	}
	return plainObject(fields, depth)
}

func plainObject(pairs []starlark.Tuple, depth int) (map[string]any, error) {
	out := make(map[string]any, len(pairs))
	for _, kv := range pairs {
		key := Str(kv[0])
		if d, ok := kv[0].(*Device); ok {
			key = strconv.Itoa(d.GPU.Index)
		}
		if _, taken := out[key]; taken {
			return nil, fmt.Errorf("two keys are both written %q", key)
		}
		value, err := plain(kv[1], depth-1)
		if err != nil {
			return nil, err
		}
		out[key] = value
	}
	return out, nil
}

// fieldsOf returns the names and values of a record's fields or an object's attributes.
func fieldsOf(v starlark.Value) ([]starlark.Tuple, error) {
	var names []string
	if r, ok := v.(*record); ok {
		names = r.names
	} else if m := ModuleOf(v); m != nil && m.Of != nil {
		names = slices.DeleteFunc(m.Names(), func(name string) bool { return m.Member(name).Callable() })
	} else {
		return nil, fmt.Errorf("got %s, which holds no data", v.Type())
	}
	fields := make([]starlark.Tuple, len(names))
	for i, name := range names {
		value, err := v.(starlark.HasAttrs).Attr(name)
		if err != nil {
			return nil, err
		}
		fields[i] = starlark.Tuple{starlark.String(name), value}
	}
	return fields, nil
}

// Str is the text that print gives for v.
func Str(v starlark.Value) string {
	if s, ok := v.(starlark.String); ok {
		return string(s)
	}
	return v.String()
}

func toEvent(v starlark.Value) (value event.Value, err error) {
	text, err := encodeJSON(v)
	if err == nil {
		err = value.UnmarshalJSON([]byte(text))
	}
	return value, err
}

func fromEvent(value event.Value) starlark.Value {
	text, _ := value.MarshalJSON()
	v, err := decodeJSON(string(text))
	if err != nil {
		return starlark.None
	}
	return v
}

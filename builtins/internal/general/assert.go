package general

import (
	"fmt"
	"regexp"

	"gpush/builtins/internal/bind"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func assertion(ok bool, message, format string, args ...any) (starlark.NoneType, error) {
	if ok {
		return starlark.None, nil
	}
	if message != "" {
		message += ": "
	}
	return starlark.None, bind.AssertionError(message + fmt.Sprintf(format, args...))
}

// AssertModule declares assert, which only tests have.
func AssertModule() bind.Module {
	// binary asserts that x op y, and words a miss with the two of them.
	binary := func(op syntax.Token, miss string) bind.Impl {
		return bind.Func(func(c *bind.Call) (none starlark.NoneType, err error) {
			var x, y starlark.Value
			var message string
			if err := c.Unpack(&x, &y, &message); err != nil {
				return none, err
			}
			var ok bool
			if op == syntax.IN {
				var found starlark.Value
				found, err = starlark.Binary(op, y, x)
				ok = found == starlark.True
			} else {
				ok, err = starlark.Compare(op, x, y)
			}
			if err != nil || ok {
				return none, err
			}
			return assertion(false, message, miss, x.String(), y.String())
		})
	}
	return bind.Module{Name: "assert", Pure: true, Doc: "In `gpush test` only. An assertion that does not hold ends the test as failed.", Members: []bind.Decl{{
		Sig:     `eq(got, want, message="")`,
		Doc:     "Asserts that two values are equal.",
		Example: `assert.eq(2 * KiB, 2048)`,
		Impl:    binary(syntax.EQL, "got %.4000s, want %.4000s"),
	}, {
		Sig:     `ne(got, other, message="")`,
		Doc:     "Asserts that two values differ.",
		Example: `assert.ne(GB, GiB)`,
		Impl:    binary(syntax.NEQ, "got %.4000s, want anything but %.4000s"),
	}, {
		Sig:     `contains(container, item, message="")`,
		Doc:     "Asserts that a list, dict or text contains an item, key or text.",
		Example: `assert.contains("all on SM 77", "SM 77")`,
		Impl:    binary(syntax.IN, "%.4000s does not contain %.4000s"),
	}, {
		Sig:     `true(condition, message="")`,
		Doc:     "Asserts that a condition holds.",
		Example: `assert.true(time.hour > time.minute, "an hour is long")`,
		Impl: bind.Func(func(c *bind.Call) (starlark.NoneType, error) {
			var condition starlark.Value
			var message string
			if err := c.Unpack(&condition, &message); err != nil {
				return starlark.None, err
			}
			return assertion(bool(condition.Truth()), message, "got %.4000s", condition.String())
		}),
	}, {
		Sig:     `fails(fn, pattern="")`,
		Doc:     "Asserts that calling `fn` raises an error whose message matches a regular expression.",
		Example: `assert.fails(lambda: sleep("soon"), "not a duration")`,
		Impl:    bind.Func(assertFails),
	}}}
}

func assertFails(c *bind.Call) (none starlark.NoneType, err error) {
	var fn starlark.Callable
	var pattern string
	if err := c.Unpack(&fn, &pattern); err != nil {
		return none, err
	}
	want, err := regexp.Compile(pattern)
	if err != nil {
		return none, err
	}
	switch _, err := c.Invoke(fn, nil, nil); {
	case err == nil:
		return assertion(false, "", "got no error, want one that matches %q", pattern)
	case c.EndsScript(err):
		return none, err
	default:
		return assertion(want.MatchString(err.Error()), "", "got the error %q, want one that matches %q", err, pattern)
	}
}

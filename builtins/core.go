package builtins

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gpush/internal/clock"
	"gpush/internal/units"
)

// maxFile bounds what read_file returns.
const maxFile = 64 << 20

// An ExitError ends the script, which has called exit.
type ExitError struct{ Code int }

func (e *ExitError) Error() string { return fmt.Sprintf("exit(%d)", e.Code) }

func coreModule() Module {
	m := Module{Pure: true, Members: []Decl{{
		Sig: "help(topic=None)",
		Doc: "Prints the signature, description and example of a builtin, or what a module, type or value offers. " +
			"`topic` is the thing itself or its name; any other text is searched for.",
		Example: "help(check.at_least)\nhelp(\"Device\")",
		Impl:    Func(help),
	}, {
		Sig:     "sleep(duration)",
		Doc:     "Waits, while background jobs and monitors go on.",
		Example: `sleep("50ms")`,
		Impl:    Func(sleep),
	}, {
		Sig:     "exit(code=0)",
		Doc:     "Ends the script. A failed check still decides the exit status, so `exit(0)` cannot hide one.",
		Example: "if env(\"SKIP_BURNIN\"):\n    exit()",
		Impl: Func(func(c *Call) (starlark.NoneType, error) {
			var code int
			if err := c.Unpack(Between(&code, 0, 255)); err != nil {
				return starlark.None, err
			}
			return starlark.None, &ExitError{code}
		}),
	}, {
		Sig:     "env(name, default=None)",
		Doc:     "Returns an environment variable, or `default` if it is not set.",
		Example: `print(env("SLURM_JOB_ID", "not under Slurm"))`,
		Impl: Func(func(c *Call) (starlark.Value, error) {
			var name string
			var fallback starlark.Value
			if err := c.Unpack(&name, &fallback); err != nil {
				return nil, err
			}
			if value, set := c.LookupEnv(name); set {
				return starlark.String(value), nil
			}
			return fallback, nil
		}),
	}, {
		Sig: "read_file(path, default=fail, *, beside=False)",
		Doc: "Returns the text of a file of up to 64 MiB. A relative path starts at the working directory, or with " +
			"`beside=True` at the script that makes the call. A missing file gives `default`, or an error without one.",
		Example: `limits = json.decode(read_file("limits.json", "{}", beside = True))`,
		Impl:    Func(readFile),
	}, {
		Sig: "attempt(fn, *args, **kwargs)",
		Doc: "Calls `fn` and catches its error, since the language has no `try`. It does not catch `exit` or an " +
			"interrupt, and it does not undo a check that was recorded.",
		Example: "r = attempt(int, \"seven\")\nprint(r.value if r.ok else r.error)",
		Impl:    Func(attempt),
	}, {
		Sig:     "struct(**fields)",
		Doc:     "Returns a read-only value with these fields.",
		Example: "limits = struct(tflops = 700, temp_c = 85)\nprint(limits.tflops)",
		Impl: Func(func(c *Call) (starlark.Value, error) {
			var fields []starlark.Tuple
			err := c.Unpack(&fields)
			r := newRecord("struct", fields)
			for i, name := range r.names {
				if slices.Index(r.names, name) < i {
					return nil, fmt.Errorf("got two values for %s", name)
				}
			}
			return r, err
		}),
	}, {
		Sig:     "as_dict(record)",
		Doc:     "Returns the fields of a result, a struct or the parameters as a new dict, which `**` can pass as keywords.",
		Example: "p = params(passes = 2)\nprint(as_dict(p))",
		Impl: Func(func(c *Call) (*starlark.Dict, error) {
			var v starlark.Value
			if err := c.Unpack(&v); err != nil {
				return nil, err
			}
			fields, err := entriesOf(v)
			dict := starlark.NewDict(len(fields))
			for _, kv := range fields {
				err = errors.Join(err, dict.SetKey(kv[0], kv[1]))
			}
			return dict, err
		}),
	}, {
		Sig:     "version(text)",
		Doc:     "Returns a value that compares as versions do, part by part. None stays None.",
		Example: `print(version("580.95.05") < version("580.178.04"))`,
		Impl:    Func(parseVersion),
	}}}
	for _, name := range []string{"KB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB"} {
		n, _ := units.ParseSize("1" + name)
		m.Members = append(m.Members, Decl{Sig: name, Doc: fmt.Sprint(n, " bytes."), Example: "print(2 * " + name + ")", Impl: Const(n)})
	}
	return m
}

// entriesOf returns the items of a dict, or the fields of a record.
func entriesOf(v starlark.Value) ([]starlark.Tuple, error) {
	if dict, ok := v.(*starlark.Dict); ok {
		return dict.Items(), nil
	}
	return fieldsOf(v)
}

func sleep(c *Call) (starlark.NoneType, error) {
	var d time.Duration
	if err := c.Unpack(&d); err != nil || c.params.describing {
		return starlark.None, err
	}
	return starlark.None, clock.Sleep(c.Ctx, c.Clock, d)
}

type attemptResult struct {
	OK    bool           `json:"ok"`
	Value starlark.Value `json:"value"`
	Error error          `json:"error"`
}

func attempt(c *Call) (*attemptResult, error) {
	var fn starlark.Callable
	var args starlark.Tuple
	var kwargs []starlark.Tuple
	if err := c.Unpack(&fn, &args, &kwargs); err != nil {
		return nil, err
	}
	value, err := c.Invoke(fn, args, kwargs)
	if c.EndsScript(err) {
		return nil, err
	}
	return &attemptResult{err == nil, value, err}, nil
}

// EndsScript reports whether err, from Invoke, is one that no script may catch.
func (c *Call) EndsScript(err error) bool {
	_, exit := errors.AsType[*ExitError](err)
	_, failed := errors.AsType[assertionError](err)
	return exit || failed || errors.Is(err, errDescribed) || err != nil && c.Ctx.Err() != nil
}

func readFile(c *Call) (starlark.Value, error) {
	var path string
	var beside bool
	if err := c.Unpack(&path, new(starlark.Value), &beside); err != nil {
		return nil, err
	}
	if beside {
		path = c.Beside(path)
	}
	// A pipe or a hung mount must not outlast Ctrl-C, and takes no virtual time.
	text, err := clock.Call(c.Ctx, clock.Real{}, clock.Forever, func() (string, error) {
		f, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return ReadText(f, maxFile)
	})
	if fallback := c.values[1]; fallback != nil && errors.Is(err, fs.ErrNotExist) { // None counts here
		return fallback, nil
	}
	return starlark.String(text), err
}

// Beside resolves a path against the script that makes the call.
func (c *Call) Beside(path string) string {
	if filepath.IsAbs(path) || c.thread.CallStackDepth() < 2 {
		return path
	}
	return filepath.Join(Dir(c.thread.CallFrame(1).Pos.Filename()), path)
}

// Dir is the directory in which a script's neighbours are: that of the script
// itself, not of a symbolic link to it.
func Dir(script string) string {
	if target, err := filepath.EvalSymlinks(script); err == nil {
		script = target
	}
	return filepath.Dir(script)
}

// ReadText reads UTF-8, or UTF-16 with a byte-order mark, of up to limit bytes.
func ReadText(r io.Reader, limit int) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("the file is over the limit of %s", units.FormatSize(uint64(limit)))
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

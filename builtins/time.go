package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"gpush/internal/units"
)

func timeModule() Module {
	m := Module{Name: "time", Pure: true, Doc: "Times and durations. " +
		"Durations add, subtract, compare, divide each other, and multiply or divide by a number; they have " +
		"`.hours`, `.minutes`, `.seconds`, `.milliseconds`, `.microseconds` and `.nanoseconds`. " +
		"A time minus a time is a duration. Times have `.year`, `.month`, `.day`, `.hour`, `.minute`, `.second`, " +
		"`.nanosecond`, `.unix`, `.unix_nano`, `.format(layout)` with Go's layouts, and `.in_location(zone)`.",
		Members: []Decl{{
			Sig:     "now()",
			Doc:     "Returns the time, which is virtual on the simulator.",
			Example: "start = time.now()\nsleep(\"10ms\")\nprint(time.now() - start)",
			Impl:    Func(func(c *Call) (time.Time, error) { return c.Clock.Now(), nil }),
		}, {
			Sig:     "parse_duration(text)",
			Doc:     "Returns the duration that a text, or a number of seconds, stands for.",
			Example: `print(time.parse_duration("1h30m").minutes)`,
			Impl:    Func(func(c *Call) (d time.Duration, err error) { err = c.Unpack(&d); return d, err }),
		}, {
			Sig:     `parse_time(text, format="2006-01-02T15:04:05Z07:00", location="UTC")`,
			Doc:     "Returns the time that a text stands for. `format` is a Go layout.",
			Example: `print(time.parse_time("2026-03-01T12:00:00Z").unix)`,
			Impl:    Func(parseTime),
		}, {
			Sig:     "from_timestamp(seconds, nanoseconds=0)",
			Doc:     "Returns the time so long after the start of 1970.",
			Example: `print(time.from_timestamp(1800000000).year)`,
			Impl: Func(func(c *Call) (time.Time, error) {
				var s, ns int64
				err := c.Unpack(Between(&s, -1e11, 1e11), Between(&ns, 0, 1e9-1))
				return time.Unix(s, ns), err
			}),
		}, {
			Sig:     `time(*, year, month=1, day=1, hour=0, minute=0, second=0, nanosecond=0, location="UTC")`,
			Doc:     "Returns the time with these parts.",
			Example: `print(time.time(year = 2026, month = 3, day = 1))`,
			Impl:    Func(makeTime),
		}}}
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{
		{"nanosecond", time.Nanosecond}, {"microsecond", time.Microsecond}, {"millisecond", time.Millisecond},
		{"second", time.Second}, {"minute", time.Minute}, {"hour", time.Hour}, {"day", 24 * time.Hour},
	} {
		m.Members = append(m.Members, Decl{
			Sig: unit.name, Doc: "One " + unit.name + ".", Example: "print(90 * time." + unit.name + ")", Impl: Const(unit.length),
		})
	}
	return m
}

func parseTime(c *Call) (time.Time, error) {
	var text, layout, zone string
	if err := c.Unpack(&text, &layout, &zone); err != nil {
		return time.Time{}, err
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return time.Time{}, err
	}
	return time.ParseInLocation(layout, text, location)
}

func makeTime(c *Call) (time.Time, error) {
	var year, month, day, hour, minute, second, ns int
	var zone string
	if err := c.Unpack(Between(&year, 1, 9999), Between(&month, 1, 12), &day, &hour, &minute, &second, &ns, &zone); err != nil {
		return time.Time{}, err
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return time.Time{}, err
	}
	return time.Date(year, time.Month(month), day, hour, minute, second, ns, location), nil
}

// A duration differs from starlark-go's in that it multiplies by a float,
// reports overflow, and prints as people write it.
type duration time.Duration

func (d duration) String() string        { return units.FormatDuration(time.Duration(d)) }
func (d duration) Type() string          { return "duration" }
func (d duration) Freeze()               {}
func (d duration) Truth() starlark.Bool  { return d != 0 }
func (d duration) Hash() (uint32, error) { return startime.Duration(d).Hash() }
func (d duration) AttrNames() []string   { return startime.Duration(d).AttrNames() }

func (d duration) Attr(name string) (starlark.Value, error) {
	v, _ := startime.Duration(d).Attr(name) // nil gets a spelling hint
	return v, nil
}

func (d duration) Cmp(y starlark.Value, _ int) (int, error) { return cmp.Compare(d, y.(duration)), nil }

func (d duration) Unary(op syntax.Token) (starlark.Value, error) {
	if op == syntax.MINUS {
		return -d, nil
	}
	return nil, nil
}

func (d duration) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	ns := starlark.MakeInt64(int64(d))
	switch y := y.(type) {
	case duration:
		v, err := starlark.Binary(op, ns, starlark.MakeInt64(int64(y)))
		switch op {
		case syntax.SLASH, syntax.SLASHSLASH:
			return v, err
		case syntax.PLUS, syntax.MINUS, syntax.PERCENT:
			return nanoseconds(v, err)
		}
	case starlark.Int, starlark.Float:
		if op == syntax.STAR || side == starlark.Left && (op == syntax.SLASH || op == syntax.SLASHSLASH) {
			return nanoseconds(starlark.Binary(op, ns, y))
		}
	}
	return nil, nil
}

func nanoseconds(v starlark.Value, err error) (starlark.Value, error) {
	if err != nil {
		return nil, err
	}
	if f, ok := v.(starlark.Float); ok && math.Abs(float64(f)) < math.MaxInt64 {
		return duration(math.Round(float64(f))), nil
	}
	var ns int64
	if starlark.AsInt(v, &ns) != nil {
		return nil, errors.New("the duration is out of range")
	}
	return duration(ns), nil
}

// An instant is starlark-go's time, made to work with duration.
type instant time.Time

func (t instant) String() string        { return time.Time(t).Format("2006-01-02T15:04:05.999Z07:00") }
func (t instant) Type() string          { return "time" }
func (t instant) Freeze()               {}
func (t instant) Truth() starlark.Bool  { return true }
func (t instant) Hash() (uint32, error) { return startime.Time(t).Hash() }
func (t instant) AttrNames() []string   { return startime.Time(t).AttrNames() }

func (t instant) Attr(name string) (starlark.Value, error) {
	v, err := startime.Time(t).Attr(name)
	if name != "in_location" {
		return v, err
	}
	return starlark.NewBuiltin(name, func(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		moved, err := callLibrary(v, args, kwargs)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return instant(moved.(startime.Time)), nil
	}), nil
}

func (t instant) Cmp(y starlark.Value, _ int) (int, error) {
	return time.Time(t).Compare(time.Time(y.(instant))), nil
}

func (t instant) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	switch y := y.(type) {
	case duration:
		if op == syntax.PLUS {
			return instant(time.Time(t).Add(time.Duration(y))), nil
		}
		if op == syntax.MINUS && side == starlark.Left {
			return instant(time.Time(t).Add(-time.Duration(y))), nil
		}
	case instant:
		if op == syntax.MINUS {
			return duration(time.Time(t).Sub(time.Time(y))), nil
		}
	}
	return nil, nil
}

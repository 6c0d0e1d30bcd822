package general

import (
	"time"

	"gpush/builtins/internal/bind"
)

func timeModule() bind.Module {
	m := bind.Module{Name: "time", Pure: true, Doc: "Times and durations. " +
		"Durations add, subtract, compare, divide each other, and multiply or divide by a number; they have " +
		"`.hours`, `.minutes`, `.seconds`, `.milliseconds`, `.microseconds` and `.nanoseconds`. " +
		"A time minus a time is a duration. Times have `.year`, `.month`, `.day`, `.hour`, `.minute`, `.second`, " +
		"`.nanosecond`, `.unix`, `.unix_nano`, `.format(layout)` with Go's layouts, and `.in_location(zone)`.",
		Members: []bind.Decl{{
			Sig:     "now()",
			Doc:     "Returns the time, which is virtual on the simulator.",
			Example: "start = time.now()\nsleep(\"10ms\")\nprint(time.now() - start)",
			Impl:    bind.Func(func(c *bind.Call) (time.Time, error) { return c.Clock.Now(), nil }),
		}, {
			Sig:     "parse_duration(text)",
			Doc:     "Returns the duration that a text, or a number of seconds, stands for.",
			Example: `print(time.parse_duration("1h30m").minutes)`,
			Impl:    bind.Func(func(c *bind.Call) (d time.Duration, err error) { err = c.Unpack(&d); return d, err }),
		}, {
			Sig:     `parse_time(text, format="2006-01-02T15:04:05Z07:00", location="UTC")`,
			Doc:     "Returns the time that a text stands for. `format` is a Go layout.",
			Example: `print(time.parse_time("2026-03-01T12:00:00Z").unix)`,
			Impl:    bind.Func(parseTime),
		}, {
			Sig:     "from_timestamp(seconds, nanoseconds=0)",
			Doc:     "Returns the time so long after the start of 1970.",
			Example: `print(time.from_timestamp(1800000000).year)`,
			Impl: bind.Func(func(c *bind.Call) (time.Time, error) {
				var s, ns int64
				err := c.Unpack(bind.Between(&s, -1e11, 1e11), bind.Between(&ns, 0, 1e9-1))
				return time.Unix(s, ns), err
			}),
		}, {
			Sig:     `time(*, year, month=1, day=1, hour=0, minute=0, second=0, nanosecond=0, location="UTC")`,
			Doc:     "Returns the time with these parts.",
			Example: `print(time.time(year = 2026, month = 3, day = 1))`,
			Impl:    bind.Func(makeTime),
		}}}
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{
		{"nanosecond", time.Nanosecond}, {"microsecond", time.Microsecond}, {"millisecond", time.Millisecond},
		{"second", time.Second}, {"minute", time.Minute}, {"hour", time.Hour}, {"day", 24 * time.Hour},
	} {
		m.Members = append(m.Members, bind.Decl{
			Sig: unit.name, Doc: "One " + unit.name + ".", Example: "print(90 * time." + unit.name + ")", Impl: bind.Const(unit.length),
		})
	}
	return m
}

func parseTime(c *bind.Call) (time.Time, error) {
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

func makeTime(c *bind.Call) (time.Time, error) {
	var year, month, day, hour, minute, second, ns int
	var zone string
	if err := c.Unpack(bind.Between(&year, 1, 9999), bind.Between(&month, 1, 12), &day, &hour, &minute, &second, &ns, &zone); err != nil {
		return time.Time{}, err
	}
	location, err := time.LoadLocation(zone)
	if err != nil {
		return time.Time{}, err
	}
	return time.Date(year, time.Month(month), day, hour, minute, second, ns, location), nil
}

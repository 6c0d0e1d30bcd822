// Package health holds the rules that judge a GPU's counters, flags, Xids and
// sensors. It reads nothing itself: package node feeds it readings while load
// runs, and records the checks that come back.
package health

import (
	"slices"
	"time"

	"gpush/internal/event"
	"gpush/internal/telemetry"
)

// Limits are what a Watch judges by. Each is a parameter of the shipped recipes,
// and scripts/lib/limits.star describes it.
type Limits struct {
	FatalXids             []int         `json:"fatal_xids"`
	ApplicationXids       []int         `json:"application_xids"`
	IgnoreXids            []int         `json:"ignore_xids"`
	MaxCorrectablePerHour uint64        `json:"max_correctable_per_hour"`
	MaxPCIeReplaysPerHour uint64        `json:"max_pcie_replays_per_hour"`
	MaxNVLinkErrors       uint64        `json:"max_nvlink_errors"`
	MaxSlowdownPct        float64       `json:"max_slowdown_pct"`
	SlowdownWindow        time.Duration `json:"slowdown_window"`
	WarnRateDropPct       float64       `json:"warn_rate_drop_pct"`
	MaxRateDropPct        float64       `json:"max_rate_drop_pct"`
}

// DefaultLimits returns the limits of a recipe that sets none.
func DefaultLimits() Limits {
	return Limits{
		FatalXids: xidsOf(Fatal), ApplicationXids: xidsOf(Application),
		MaxCorrectablePerHour: 100, MaxPCIeReplaysPerHour: 1000, MaxNVLinkErrors: 100,
		MaxSlowdownPct: 2, SlowdownWindow: 10 * time.Minute, WarnRateDropPct: 12, MaxRateDropPct: 30,
	}
}

// A Watch follows one GPU. Each method takes a reading and returns the checks that
// are news: those whose status has got worse. It is not safe for concurrent use.
type Watch struct {
	Limits
	// Asked says that a recipe has asked for the watch. If none has, only unmistakable
	// faults fail: a missed limit is a warning, and what passes is not recorded.
	Asked bool

	started  time.Time
	last     *telemetry.Health
	recorded map[string]event.Check // the latest of each name

	counters  counters
	slowdowns []slowdown
	link      link
	rate      rate
	xids      []int // the codes that have counted
}

// NewWatch starts to follow a GPU.
func NewWatch(limits Limits, asked bool, now time.Time) *Watch {
	return &Watch{Limits: limits, Asked: asked, started: now, recorded: map[string]event.Check{}, slowdowns: slowdowns()}
}

// Health takes the counters and flags.
func (w *Watch) Health(now time.Time, h telemetry.Health) []event.Check {
	news := w.news(flags(h))
	if w.last != nil {
		w.counters.add(now, *w.last, h)
		for i := range w.slowdowns {
			w.slowdowns[i].count(now, w.last.Throttled, h.Throttled, w.SlowdownWindow)
		}
		news = append(news, w.news(lostNVLinks(*w.last, h))...)
	}
	w.last, w.counters.at = &h, now
	w.link.noteHealth(h)
	return append(news, w.worse(w.limited(w.SlowdownWindow))...)
}

// Sample takes the sensors, as read while a workload runs.
func (w *Watch) Sample(s telemetry.Sample) (news []event.Check) {
	w.rate.notePowerLimit(s.PowerLimitW)
	for i := range w.slowdowns {
		if d := &w.slowdowns[i]; d.see(s, w.SlowdownWindow) {
			news = append(news, w.worse(w.byLimit(d.check(w.Limits, w.SlowdownWindow)))...)
		}
	}
	return append(news, w.news(w.link.add(s))...)
}

// Totals returns the counts since the watch began, those that pass too. end has the
// slowdown reasons that are still active, and seesXids says whether any Xid could have been seen.
func (w *Watch) Totals(now time.Time, end []string, seesXids bool) []event.Check {
	for i := range w.slowdowns {
		w.slowdowns[i].noteEnd(end)
	}
	checks := w.limited(min(w.SlowdownWindow, now.Sub(w.started)))
	checks = append(checks, w.byLimit(w.rate.checks(w.Limits)...)...)
	switch {
	case len(w.xids) > 0:
	case seesXids:
		checks = append(checks, event.Check{Name: newXid, Status: event.Pass})
	default:
		checks = append(checks, event.Check{Name: newXid, Status: event.Skip, Detail: "the driver delivers no Xids here, and the kernel log cannot be read"})
	}
	return w.record(slices.DeleteFunc(checks, func(c event.Check) bool { return c == w.recorded[c.Name] }))
}

// Failed names the checks that have failed so far.
func (w *Watch) Failed() (names []string) {
	for name, c := range w.recorded {
		if c.Status == event.Fail {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// limited returns the checks that go by a limit, with slowdowns as a share of that much time.
func (w *Watch) limited(period time.Duration) []event.Check {
	checks := w.counters.checks(w.Limits)
	for _, d := range w.slowdowns {
		checks = append(checks, d.check(w.Limits, period))
	}
	return w.byLimit(checks...)
}

func (w *Watch) byLimit(checks ...event.Check) []event.Check {
	for i, c := range checks {
		if c.Status == event.Fail && !w.Asked {
			checks[i].Status = event.Warn
		}
	}
	return checks
}

// news keeps the checks that are the first of their name, or worse than the last.
func (w *Watch) news(checks []event.Check) []event.Check {
	severity := func(c event.Check) int {
		return slices.Index([]event.Status{event.Pass, event.Warn, event.Fail}, c.Status)
	}
	return w.record(slices.DeleteFunc(checks, func(c event.Check) bool { return severity(c) <= severity(w.recorded[c.Name]) }))
}

// worse is news for counts that are still growing, and so cannot pass yet.
func (w *Watch) worse(checks []event.Check) []event.Check {
	return w.news(slices.DeleteFunc(checks, passes))
}

func passes(c event.Check) bool { return c.Status == event.Pass }

func (w *Watch) record(checks []event.Check) []event.Check {
	for _, c := range checks {
		w.recorded[c.Name] = c
	}
	if !w.Asked {
		return slices.DeleteFunc(checks, passes)
	}
	return checks
}

package compare

// This file is the part of the retest rule that asks for as long a test.

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gpush/internal/base/lists"
	"gpush/internal/base/units"
	"gpush/internal/result/catalog"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
)

const (
	// nearlyAsLong is the share of the earlier time that a retest must reach.
	nearlyAsLong = 0.9
	// roughlyAsLong is that share where the failure itself may have stretched the earlier time.
	roughlyAsLong = 0.5

	// A delay of a second is a large share of a brief load. So a retest may also fall short by up to
	// briefSlackSeconds, provided that it reaches the share briefAsLong of the earlier time.
	briefSlackSeconds = 3
	briefAsLong       = 0.75
)

// leastSecondsFor returns how long a retest must run a load that was planned for so many seconds.
func leastSecondsFor(planned float64) float64 {
	ifBrief := max(planned-briefSlackSeconds, briefAsLong*planned)
	return min(nearlyAsLong*planned, ifBrief)
}

// A load is all the calls that a run made of one workload, with the same arguments.
type load struct {
	name, detail string
	// anyDetail says that the report is too old to tell the calls of one workload apart.
	anyDetail bool
	// seconds is how long the calls were meant to take, and leastSeconds how much of that a retest needs.
	seconds, leastSeconds float64
	// longestCall is the planned time of the longest one, or 0 if they ran until their work was done.
	longestCall float64
	// followsFailure says that it began after something had failed, and so perhaps only for that reason.
	followsFailure bool
}

// stepsThatFound returns the steps whose loads a retest of a failed check must repeat.
// These include later calls of the same workloads, since the whole of that time was the test.
func stepsThatFound(r *report.Report, failed report.Check) []report.Step {
	steps := stepsOn(r, failed.Part)
	begun := those(steps, func(s report.Step) bool { return hasBegunBy(s, failed.AtS) })

	// Any load so far may have caused overheating, an Xid (a driver's error) or the failure of a site's check.
	// If the check is a workload's own, the loads can be narrowed down.
	culprits := begun
	if declared, _ := catalog.Lookup(failed.Name); declared.Workload != "" {
		culprits = stepsBehindWorkloadFailure(steps, begun, failed.AtS)
	}
	return those(steps, func(s report.Step) bool {
		ran := wasRunning(s, failed.AtS) || !wasSkipped(r, s, failed.Part)
		return ran && hasWorkload(culprits, s.Name)
	})
}

// stepsBehindWorkloadFailure returns the workload that failed, and those that ran beside it.
// If it had run before and been right, the timed loads so far count too: they made the card hot.
func stepsBehindWorkloadFailure(steps, begun []report.Step, failedAtS float64) []report.Step {
	var running, ended []report.Step
	for _, s := range begun {
		if wasRunning(s, failedAtS) {
			running = append(running, s)
		} else {
			ended = append(ended, s)
		}
	}
	if len(running) == 0 {
		// The workload failed in the very instant in which it began, or was judged after its end.
		// No step so far can be ruled out.
		return those(steps, func(s report.Step) bool { return s.FromS <= failedAtS })
	}
	hadRunBefore := slices.ContainsFunc(running, func(s report.Step) bool { return hasWorkload(ended, s.Name) })
	if !hadRunBefore {
		return running
	}
	timed := those(ended, func(s report.Step) bool { return s.PlannedS > 0 })
	return append(running, timed...)
}

// stepsOn returns the steps that loaded a GPU. For the node and its other parts, all steps count.
func stepsOn(r *report.Report, part event.PartID) []report.Step {
	index := part.GPU()
	if index == nil {
		return r.Steps
	}
	return those(r.Steps, func(s report.Step) bool { return slices.Contains(s.GPUs, *index) })
}

// stepsRunOn is stepsOn without those that were skipped.
func stepsRunOn(r *report.Report, part event.PartID) []report.Step {
	return those(stepsOn(r, part), func(s report.Step) bool { return !wasSkipped(r, s, part) })
}

// wasSkipped reports whether a step could not run on the part, as when it lacks a library.
// Such a step verifies nothing. Instead it records a skip or a warning of a check such as burn.completed,
// which belongs to the test of the workload's results.
func wasSkipped(r *report.Report, s report.Step, part event.PartID) bool {
	if wasVerified(s, part) {
		return false
	}
	return slices.ContainsFunc(r.Checks, func(c report.Check) bool {
		isSkipOrWarning := c.Status == event.Skip || (c.Status == event.Warn && !c.IsWaivedFailure())
		isAnsweredByAnother := testOf(c.Name) != c.Name
		isOfPart := c.Part == part || c.Part == "" || part.GPU() == nil
		return isSkipOrWarning && isAnsweredByAnother && isOfPart && wasRunning(s, c.AtS)
	})
}

func wasVerified(s report.Step, part event.PartID) bool {
	if index := part.GPU(); index != nil {
		return slices.Contains(s.Verified, *index)
	}
	return len(s.Verified) > 0
}

func wasRunning(s report.Step, atS float64) bool {
	return s.FromS <= atS && (s.ToS == nil || atS <= *s.ToS)
}

// hasBegunBy reports whether the step had begun when a check was recorded at atS.
// A step that starts at that very time and goes on does not count, since the check came first.
func hasBegunBy(s report.Step, atS float64) bool {
	hasEnded := s.ToS != nil && *s.ToS <= atS
	return s.FromS < atS || hasEnded
}

func hasWorkload(steps []report.Step, name string) bool {
	return slices.ContainsFunc(steps, func(s report.Step) bool { return s.Name == name })
}

// allLoads returns every load that the run began on the node.
func allLoads(r *report.Report) []load {
	const node event.PartID = ""
	const timeAllWork = false
	return loadsOf(r, stepsRunOn(r, node), node, timeAllWork)
}

// loadsOf sums up steps by their workloads and arguments.
// A step with no planned time only has to be there in a retest, unless timeAllWork is set.
func loadsOf(r *report.Report, steps []report.Step, part event.PartID, timeAllWork bool) []load {
	failedAtS := firstFailureAt(r)
	// Steps gained their details when reports gained their seeds, so a report with no seed has no details.
	predatesDetails := r.Seed == nil
	var loads []load
	for _, calls := range lists.GroupBy(steps, report.Step.Title) {
		l := load{
			name:           calls[0].Name,
			detail:         calls[0].Detail,
			anyDetail:      predatesDetails && calls[0].Detail == "",
			followsFailure: !hasBegunBy(calls[0], failedAtS),
		}
		longestUnplanned := 0.0
		for _, s := range calls {
			l.longestCall = max(l.longestCall, s.PlannedS)
			switch {
			case s.PlannedS == 0:
				longestUnplanned = max(longestUnplanned, s.SecondsUnderLoad())
			case wasVerified(s, part):
				// If it ended early, the recipe stopped it on purpose, and would do so again.
				l.seconds += s.SecondsUnderLoad()
			default:
				// Its real time is no guide: a hang or a kill may have cut it short,
				// or reruns after wrong results may have drawn it out.
				l.seconds += s.PlannedSeconds()
			}
		}
		l.leastSeconds = leastSecondsFor(l.seconds)
		if l.seconds == 0 && timeAllWork {
			l.seconds = longestUnplanned
			l.leastSeconds = roughlyAsLong * longestUnplanned
		}
		loads = append(loads, l)
	}
	return loads
}

// firstFailureAt returns the time of the run's first failed check, or infinity.
func firstFailureAt(r *report.Report) float64 {
	first := math.Inf(1)
	for _, c := range r.Checks {
		if c.Status == event.Fail || c.IsWaivedFailure() {
			first = min(first, c.AtS)
		}
	}
	return first
}

// among returns the steps that are calls of this load.
func (l load) among(steps []report.Step) []report.Step {
	return those(steps, func(s report.Step) bool { return s.Name == l.name && (s.Detail == l.detail || l.anyDetail) })
}

func (l load) title() string { return report.Step{Name: l.name, Detail: l.detail}.Title() }

func (t retest) laterSteps() []report.Step { return stepsRunOn(t.later.report, t.part()) }

// shorterLoad says how the later run's load fell short, or returns "" if it did not.
func (t retest) shorterLoad() string {
	then := t.failure.run
	loads := t.failure.needs.loads
	if len(loads) == 0 && t.later.GPUs > then.GPUs {
		// A GPU has come back. A health check shows that it is there, but it has yet to take the load.
		loads = t.failure.needs.loadsOfRun
	}
	if len(loads) == 0 {
		return ""
	}
	// A run that ended at its failure has few steps to show, but its duration says what it had planned.
	if t.later.hasRecipeOf(then) {
		if shortfall := shorterDuration(t.later.duration(), then.setup.duration()); shortfall != "" {
			return shortfall
		}
	}
	if t.later.repeats(then) && t.verdict() == report.Pass {
		return shorterRepeat(loads, t.later.report, t.part())
	}
	return shorterThan(loads, t.laterSteps())
}

func shorterDuration(now, then time.Duration) string {
	if now.Seconds() >= nearlyAsLong*then.Seconds() {
		return ""
	}
	return fmt.Sprintf("was shorter: %s, not %s", units.FormatDuration(now), units.FormatDuration(then))
}

// shorterThan names the first load that the steps lack, or that they ran for less time.
func shorterThan(loads []load, steps []report.Step) string {
	for _, l := range loads {
		calls := l.among(steps)
		if len(calls) == 0 {
			return "did not run " + l.title()
		}
		seconds := 0.0
		for _, s := range calls {
			seconds += s.SecondsUnderLoad()
		}
		if seconds < l.leastSeconds {
			return shorterBy(l, seconds, l.seconds)
		}
	}
	return ""
}

// shorterRepeat takes the place of shorterThan when the later run repeats the earlier command.
//
// Repeating a command must be able to clear its failure, but the two runs' times cannot be compared load by load:
// a recipe shares out the time that is left, and may run extra loads to trace a fault. So it is enough here
// that the loads ran, and that their longest call was roughly as long. That second condition catches
// a script that takes its time from the environment or a file.
func shorterRepeat(loads []load, later *report.Report, part event.PartID) string {
	begun := stepsOn(later, part)
	ran := stepsRunOn(later, part)
	var longest load
	longestNow := 0.0
	for _, l := range loads {
		if l.followsFailure && len(l.among(begun)) == 0 {
			continue // it may have run only to trace the fault, which the later run did not have
		}
		calls := l.among(ran)
		if len(calls) == 0 {
			return "did not run " + l.title()
		}
		if l.longestCall > longest.longestCall {
			longest = l
		}
		for _, s := range calls {
			longestNow = max(longestNow, s.PlannedS)
		}
	}
	if longestNow < roughlyAsLong*longest.longestCall {
		return shorterBy(longest, longestNow, longest.longestCall)
	}
	return ""
}

func shorterBy(l load, secondsNow, secondsThen float64) string {
	return fmt.Sprintf("was shorter: %s of %s, not %s", inWords(secondsNow), l.title(), inWords(secondsThen))
}

func inWords(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return units.FormatDuration(d.Round(10 * time.Millisecond))
	}
	return units.FormatDuration(d.Round(time.Second))
}

package compare

// This file keeps a run that did not finish, or could not test, from being hidden by a later run that tested less.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpush/internal/base/lists"
	"gpush/internal/base/units"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
)

// An Untested is an earlier run that did not finish or could not test, and that no later run has made up for.
type Untested struct {
	Host    string    `json:"host"`
	Recipe  string    `json:"recipe"`
	Started time.Time `json:"started"`
	Reason  string    `json:"reason"` // the run's own
	File    string    `json:"file"`
	Command string    `json:"command"` // the command that repeats the run, if the report has one
	Why     string    `json:"why"`     // why no later run makes up for it

	title string
}

// assumedDuration stands in for the duration of a run that died before its report recorded one.
// It is the burn-in's default.
const assumedDuration = 10 * time.Minute

// A gap is what a run set out to test, and did not.
type gap struct {
	run *run
	// duration is how long the run was told to take, or 0 if it was not.
	duration time.Duration
	// planUnknown says that the report holds nothing but the run's start.
	planUnknown bool
	loads       []load   // the loads that the run had begun
	unmade      []string // the tests that could not be made: they ended in an error
	why         string   // why the latest attempt did not make up for the gap
}

// gapOf returns nil if the run tested all that it set out to, whether or not that passed.
func gapOf(r *run, from *report.Report) *gap {
	var unmade []string
	for _, c := range from.Checks {
		if c.Status == event.Error {
			unmade = union(unmade, []string{testOf(c.Name)})
		}
	}
	if r.stoppable {
		return gapOfPatrol(r, unmade)
	}
	reachedItsEnd := from.Cause == event.Completed && from.Verdict != report.Error
	if reachedItsEnd && len(unmade) == 0 && !droppedAGPU(r, from) {
		return nil
	}
	g := &gap{run: r, duration: r.setup.duration(), loads: allLoads(from), unmade: unmade}
	isEmpty := len(from.Recipe.Params) == 0 && len(from.Checks) == 0 && len(from.Steps) == 0
	if isEmpty && from.Cause != event.ScriptError {
		g.planUnknown = true
		g.duration = durationIn(from.Command)
	}
	return g
}

// gapOfPatrol is gapOf for a stoppable run. That has promised no time and no load,
// so it leaves a gap only if there was something that it could not test.
func gapOfPatrol(r *run, unmade []string) *gap {
	endedInError := r.Verdict == report.Error && !r.Unfinished
	if !endedInError && len(unmade) == 0 {
		return nil
	}
	return &gap{run: r, unmade: unmade}
}

// droppedAGPU reports whether a run that was to load the GPUs gave one up before any load, as it does a lost one.
// A health check can clear that GPU's failure, but it does not make up for the load.
func droppedAGPU(r *run, from *report.Report) bool {
	wasToLoad := len(from.Steps) > 0 || r.setup.duration() > 0
	return wasToLoad && slices.ContainsFunc(from.GPUs, func(g report.GPU) bool {
		return g.Verdict == report.Fail && len(stepsOn(from, event.GPUPart(g.Index))) == 0
	})
}

// durationIn returns the duration that a command line gives, or 0.
func durationIn(command string) time.Duration {
	for word := range strings.FieldsSeq(command) {
		if text, found := strings.CutPrefix(word, durationParam+"="); found {
			d, _ := units.ParseDuration(text) // the run would have refused a wrong one
			return d
		}
	}
	return 0
}

// rule says whether a later run of the node has made up for the gap.
func (g *gap) rule(later *laterRun) ruling {
	then := g.run
	if later.gap != nil {
		return ruling{}
	}
	// A patrol that was cut short makes up only for another patrol, and one that verified nothing for none.
	isPartial := later.stopped && !then.stoppable
	if isPartial || (later.stoppable && (later.Unfinished || !later.hasVerifiedLoad())) {
		return ruling{}
	}
	if !later.hasRecipeOf(then) && !g.acceptsOtherRecipe(later.run) {
		return ruling{}
	}
	if err := later.open(); err != nil {
		return rulingOf("could not be read again: " + err.Error())
	}
	return rulingOf(g.fewerGPUs(later.run), g.shorter(later), g.stillUnmade(later))
}

// acceptsOtherRecipe reports whether a run of another recipe can make up for the gap at all.
// The report does not say what its recipe would have gone on to do. So a timed run must be repeated,
// and any other is replaced only by a run that put verified load on the GPUs.
func (g *gap) acceptsOtherRecipe(later *run) bool {
	return g.duration == 0 && later.hasVerifiedLoad()
}

func (r *run) hasVerifiedLoad() bool {
	return slices.ContainsFunc(r.gpus, func(g *gpu) bool { return g.LoadVerified })
}

func (g *gap) fewerGPUs(later *run) string {
	choosesGPUs := func(r *run) bool { return strings.Contains(r.command, " --gpus") }
	// A run that died before it listed its GPUs has no count to compare, so the command lines must tell.
	if g.run.GPUs == 0 && choosesGPUs(later) && !choosesGPUs(g.run) {
		return "had only some of the GPUs"
	}
	if g.run.stoppable && later.stoppable {
		return g.unloadedGPU(later) // patrols take whichever GPUs are idle, so their number says nothing
	}
	if later.stoppable {
		return cmp.Or(fewerGPUs(later, g.run), g.unloadedGPU(later))
	}
	return fewerGPUs(later, g.run)
}

// unloadedGPU names a GPU that could not be tested, and that a later patrol has not loaded either.
func (g *gap) unloadedGPU(later *run) string {
	for _, then := range g.run.gpus {
		at, found := later.occupantOf(then.location())
		wasLoaded := found && later.gpuNamed(at.card.Part).LoadVerified
		if then.Verdict == report.Error && !wasLoaded {
			return "did not load " + then.card().Part.Label()
		}
	}
	return ""
}

// shorter says how the later run fell short in time or load, or returns "" if it did not.
func (g *gap) shorter(later *laterRun) string {
	planned := g.duration
	if g.planUnknown && planned == 0 {
		// The run took its recipe's default duration, which is unknown. A run that takes the same default will do.
		hasSameDefault := later.hasRecipeOf(g.run) && durationIn(later.command) == 0
		if !hasSameDefault {
			planned = assumedDuration
		}
	}
	if shortfall := shorterDuration(later.duration(), planned); shortfall != "" {
		return shortfall
	}
	if later.repeats(g.run) {
		return shorterRepeat(g.loads, later.report, "")
	}
	return shorterThan(g.loads, stepsRunOn(later.report, ""))
}

// stillUnmade names a test that could not be made, and that the later run got around instead of making.
// Many checks are recorded only when they cannot be made, so one that is merely absent is no shortfall.
func (g *gap) stillUnmade(later *laterRun) string {
	for _, test := range g.unmade {
		worst := worstStatusOf(later.report, test)
		if worst == event.Skip {
			return "skipped " + test
		}
		if worst != "" || !later.hasRecipeOf(g.run) {
			continue
		}
		if change := later.changedOption(g.run); change != "" {
			return "did not record " + test + ", and " + change
		}
	}
	return ""
}

// worstStatusOf returns "" if the run has no check of that test.
func worstStatusOf(r *report.Report, test string) event.Status {
	var worst event.Status
	for _, c := range r.Checks {
		if c.Status.WorseThan(worst) && testOf(c.Name) == test {
			worst = c.Status
		}
	}
	return worst
}

// includes reports whether whatever makes up for g also makes up for an earlier gap.
func (g *gap) includes(earlier *gap) bool {
	return g.run.setup == earlier.run.setup &&
		g.run.hasRecipeOf(earlier.run) &&
		g.run.GPUs >= earlier.run.GPUs &&
		g.duration == earlier.duration &&
		slices.Equal(g.loads, earlier.loads) &&
		slices.Equal(g.unmade, earlier.unmade)
}

// findUntested returns the gaps that are still open, by node. The runs are in the order of time.
// A gap in the run that speaks for its node is left out, since the node's verdict shows it.
func findUntested(runs []*run, latest map[string]*run) []Untested {
	untested := []Untested{}
	for _, ofNode := range lists.GroupBy(runs, func(r *run) string { return r.Host }) {
		for _, g := range openGaps(ofNode) {
			if g.run != latest[g.run.Host] {
				untested = append(untested, g.shown())
			}
		}
	}
	slices.SortStableFunc(untested, func(a, b Untested) int { return cmp.Compare(a.Host, b.Host) })
	return untested
}

// openGaps goes through the runs of one node, and returns the gaps that no later run has made up for.
func openGaps(runs []*run) []*gap {
	var open []*gap
	for _, r := range runs {
		later := &laterRun{run: r}
		var stillOpen []*gap
		for _, g := range open {
			ruling := g.rule(later)
			isSuperseded := r.gap != nil && r.gap.includes(g) // the later gap is listed in its place
			if ruling.equal || isSuperseded {
				continue
			}
			if ruling.shortfall != "" {
				g.why = r.mention() + " " + ruling.shortfall
			}
			stillOpen = append(stillOpen, g)
		}
		open = stillOpen
		if r.gap != nil {
			open = append(open, r.gap)
		}
	}
	return open
}

func (g *gap) shown() Untested {
	r := g.run
	why := g.why
	if why == "" {
		why = "no later run has tested as much"
	}
	return Untested{
		Host:    r.Host,
		Recipe:  r.Recipe,
		Started: r.Started,
		Reason:  r.Reason,
		File:    r.File,
		Command: r.command,
		Why:     why,
		title:   titleOf(r.Recipe, g.duration),
	}
}

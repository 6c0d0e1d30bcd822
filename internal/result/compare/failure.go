package compare

import (
	"slices"

	"gpush/internal/base/lists"
	"gpush/internal/result/catalog"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

// A Failure is a failed check.
type Failure struct {
	Card
	Check  string       `json:"check"` // empty if the recipe called exit(1), and no check failed
	Found  string       `json:"found"`
	Action string       `json:"action"`
	Remedy event.Remedy `json:"remedy"`
	File   string       `json:"file"`
}

// A failure is one test that one part failed in one run. Its words are those of the first check that failed.
type failure struct {
	run  *run
	part event.PartID
	// test names the check whose pass would answer it.
	test string

	check  string
	found  string
	action string
	remedy event.Remedy

	wrongResults bool
	waiver       *event.Waiver // nil unless the run waived it
	needs        conditions    // what a retest must repeat
}

// testOf returns the name of the check whose pass clears a failure of this one. For most checks that is
// their own name. But a hang, for one, has no pass of its own: a pass of the workload's results clears it.
func testOf(check string) string {
	declared, _ := catalog.Lookup(check)
	if declared.AnsweredBy != "" {
		return declared.AnsweredBy
	}
	return check
}

// isWrongResult reports whether a failure of the check means corrupted data.
// A site's check says so by its unit.
func isWrongResult(c report.Check) bool {
	if declared, shipped := catalog.Lookup(c.Name); shipped {
		return declared.WrongResults
	}
	return c.Unit == event.WrongValues
}

// keepFailures notes each test that a part failed, with what it would take to retest it.
func (r *run) keepFailures(from *report.Report) {
	failed := those(from.Checks, func(c report.Check) bool { return c.Status == event.Fail })
	if len(failed) == 0 {
		if from.Verdict == report.Fail {
			r.failures = []*failure{rejection(r, from)}
		}
		return
	}
	r.Verdict = report.Fail // even if the run was then interrupted

	type testOfPart struct {
		part event.PartID
		test string
	}
	keyOf := func(c report.Check) testOfPart { return testOfPart{part: c.Part, test: testOf(c.Name)} }
	for _, checks := range lists.GroupBy(failed, keyOf) {
		r.failures = append(r.failures, newFailure(r, from, checks))
	}
	for _, ofPart := range r.failuresByPart() {
		first := ofPart[0]
		r.Failures = append(r.Failures, first.shownAt(first.location()))
	}
}

// newFailure makes one failure of all the failed checks of one test on one part.
func newFailure(r *run, from *report.Report, checks []report.Check) *failure {
	first := checks[0]
	// A report from before there were remedies gets the one that its check has now.
	completed := from.Catalog().Complete(first.Check)
	return &failure{
		run:          r,
		part:         first.Part,
		test:         testOf(first.Name),
		check:        first.Name,
		found:        first.Evidence(),
		action:       first.Action,
		remedy:       completed.Remedy,
		wrongResults: slices.ContainsFunc(checks, isWrongResult),
		needs:        conditionsOf(r, from, checks),
	}
}

// rejection is the failure of a node whose recipe called exit(1) without a failed check.
// It names no test, so only a pass of that recipe answers it.
func rejection(r *run, from *report.Report) *failure {
	return &failure{
		run:    r,
		found:  from.Why(),
		remedy: event.Investigate,
		needs:  conditions{loads: allLoads(from)},
	}
}

func (r *run) failuresByPart() [][]*failure {
	return lists.GroupBy(r.failures, func(f *failure) event.PartID { return f.part })
}

// hasFailed reports whether the part failed that test in this run, without a waiver.
func (r *run) hasFailed(part event.PartID, test string) bool {
	return slices.ContainsFunc(r.failures, func(f *failure) bool { return f.part == part && f.test == test })
}

// location returns where the part was when it failed.
func (f *failure) location() location { return f.run.locate(f.part) }

// shownAt returns the failure for the output, with the part where it is now.
func (f *failure) shownAt(at location) Failure {
	return Failure{Card: at.card, Check: f.check, Found: f.found, Action: f.action, Remedy: f.remedy, File: f.run.File}
}

// summary says what failed and what was found.
func (f *failure) summary() string { return view.Join(": ", f.check, f.found) }

// name names what failed in a sentence: the check, or else the recipe.
func (f *failure) name() string {
	if f.check == "" {
		return f.run.Recipe
	}
	return f.check
}

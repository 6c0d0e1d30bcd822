package compare

// This file says what a waiver does to a failure.
//
// It does not clear it: the ledger holds a waived failure like any other, until an equal test passes.
// But while the waiver is in force, the failure does not count against its node.
// Neither do the part's earlier failures of that check.

import (
	"cmp"
	"slices"
	"time"

	"gpush/internal/base/lists"
	"gpush/internal/result/catalog"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
)

// A Waived is an open failure whose waiver is in force.
type Waived struct {
	Failure
	Waiver event.Waiver `json:"waiver"`
}

// A waiverKey says which of a part's failures a waiver covers: those of one check, in one slot.
// It has the slot because a report does not say whether the waiver was for the card or for its node.
// So a card that moves leaves its waiver behind.
type waiverKey struct {
	slot  identity
	check string
}

func (f *failure) waiverKey() waiverKey { return waiverKey{slot: f.location().slot, check: f.check} }

// keepWaived notes the run's waived failures, one for each check of a part.
func (r *run) keepWaived(from *report.Report) {
	type checkOfPart struct {
		part event.PartID
		name string
	}
	keyOf := func(c report.Check) checkOfPart { return checkOfPart{part: c.Part, name: c.Name} }
	waived := those(from.Checks, report.Check.IsWaivedFailure)
	for _, checks := range lists.GroupBy(waived, keyOf) {
		// A finding gets the waiver that ends last of those given so far, so the last finding has the longest.
		waiver := checks[len(checks)-1].Waiver
		// The first check's evidence describes the failure. It must not repeat the waiver, which has its own columns.
		checks[0].Waiver = nil
		f := newFailure(r, from, checks)
		f.waiver = waiver
		r.waived = append(r.waived, f)
	}
}

// hasWaived reports whether the part failed that test in this run, under a waiver.
func (r *run) hasWaived(part event.PartID, test string) bool {
	return slices.ContainsFunc(r.waived, func(f *failure) bool { return f.part == part && f.test == test })
}

// noteWaiver remembers a waived failure. A failure that was not waived shows that an earlier waiver no longer applies.
func (s *suspect) noteWaiver(f *failure) {
	if f.waiver == nil {
		delete(s.waived, f.waiverKey())
		return
	}
	if s.waived == nil {
		s.waived = map[waiverKey]*failure{}
	}
	s.waived[f.waiverKey()] = f
}

func (s *suspect) hasUnwaivedFailure() bool {
	return slices.ContainsFunc(s.open, func(f *openFailure) bool { return f.waiver == nil })
}

// waivedFailureFor returns the failure that carries the waiver for f at a location: f itself, or another
// of the same check. The waiver may have ended. It returns nil if there is none.
func (s *suspect) waivedFailureFor(f *failure, at location) *failure {
	if !f.isWaivable() {
		return nil
	}
	return s.waived[waiverKey{slot: at.slot, check: f.check}]
}

// isWaivable reports whether a waiver of the failure's check can cover it. A failure is named after the first
// check of its test that failed. So one that is named after a hang, which can be waived, may have wrong results too.
func (f *failure) isWaivable() bool { return !f.wrongResults }

// isWaivedAt reports whether a waiver that is in force at that time covers the hold.
func (h hold) isWaivedAt(now time.Time) bool {
	return h.waivedBy != nil && h.waivedBy.waiver.HoldsAt(now)
}

// waiversInForce returns the waived failures that are still open, the first to end first.
func (l *ledger) waiversInForce(now time.Time) []Waived {
	inForce := []Waived{}
	for _, s := range l.suspects {
		holds := those(s.holds(), func(h hold) bool { return h.isWaivedAt(now) })
		for _, covered := range lists.GroupBy(holds, func(h hold) *failure { return h.waivedBy }) {
			h := covered[0]
			inForce = append(inForce, Waived{Failure: h.waivedBy.shownAt(h.at), Waiver: *h.waivedBy.waiver})
		}
	}
	slices.SortStableFunc(inForce, func(a, b Waived) int {
		return cmp.Or(cmp.Compare(a.Waiver.Until, b.Waiver.Until), cmp.Compare(a.Host, b.Host))
	})
	return inForce
}

// withoutWaived drops the outliers that are slow in a way that a waiver has accepted.
func withoutWaived(outliers []Outlier, waivers []Waived) []Outlier {
	return those(outliers, func(o Outlier) bool {
		return !slices.ContainsFunc(waivers, func(w Waived) bool {
			return w.Host == o.Host && w.Part == o.Part && w.UUID == o.UUID && catalog.StandsForRate(w.Check, o.Figure)
		})
	})
}

// markWaivers notes each node's waivers, both those in force and those that have ended.
func (f *Fleet) markWaivers(latest map[string]*run) {
	for _, s := range f.NotRetested {
		if s.Waiver != nil {
			latest[s.Host].remark("the waiver of " + s.Check + " on " + s.Part.Label() + " ended on " + s.Waiver.Until)
		}
	}
	for _, w := range f.Waivers {
		latest[w.Host].hasWaiver = true
		latest[w.Host].remark(w.Check + " on " + w.Part.Label() + " is waived until " + w.Waiver.Until)
	}
}

func waiverTable(waivers []Waived) table {
	t := table{Title: "Waivers in force", Head: cardHead("Check", "Found", "Until (UTC)", "Reason", "Report")}
	for _, w := range waivers {
		t.add(w.cells(w.Check, w.Found, w.Waiver.Until, w.Waiver.Reason, w.File)...)
	}
	return t
}

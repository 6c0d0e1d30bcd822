package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"gpush/internal/load/workload"
	"gpush/internal/result/event"
)

// A workload's results may be hours away when it sees its first wrong value, and a node that computes
// wrongly may not live that long. So that value gets a check at once, which the journal keeps.
// The check is interim: it is withdrawn once the step's final checks account for the same wrong values.

const (
	// secondLook is how long it takes until more is known of a wrong value: the workload has
	// run the same data again, or every member of a group has told what it received.
	secondLook = time.Second
	// longWait decides whether the report keeps a first error beside the workload's results.
	// It does if the results come at least this much later.
	longWait = 30 * time.Second
)

// firstErrors are a step's interim checks.
type firstErrors struct {
	mu       sync.Mutex
	standing map[event.PartID]event.Status // of the interim checks not yet withdrawn; the key "" is the node
	// doubted is a first error that the host's IOMMU may explain, and so has been recorded with the status Error.
	// It is kept here with the status Fail, to be recorded if the IOMMU is ruled out.
	doubted *event.Check
}

// reportFirstError records the first wrong value that a rank has seen. It returns by the end of the attempt.
func (f *follower) reportFirstError(ctx context.Context, b workload.Beat) {
	c := f.step.wrongValuesCheck(firstErrorCheck, &f.subject, b)
	if f.subject.isLone() {
		f.step.recordInterim(c)
		f.keepEarlyFirstError()
		return
	}

	// Any of the GPUs may be the cause, so for now the wrong value counts against the node.
	c.Part = ""
	c.Peer = nil
	if f.subject.among != nil {
		c.Detail += fmt.Sprintf(", seen on %v", f.subject.GPU)
	}
	if f.step.callerAssignsBlame {
		c.Status = event.Error // Any node of the job may be the cause, so this is no evidence against this one.
		f.step.recordInterim(c)
		return
	}
	c.Action = "if the run ends before it names a GPU, take the node out of service and run gpush p2p"
	c.Remedy = event.Investigate
	if f.step.iommuFits(ctx, f.earlier) && anyOverPCIe(ctx, f.subject.gpus()) {
		f.step.recordDoubted(c)
	} else {
		f.step.recordInterim(c)
	}
	if b.Damage != nil && f.stillRunsAfter(secondLook) {
		f.traceFirstError(ctx)
	}
}

// stillRunsAfter waits for d, or until the attempt ends, and reports whether the attempt is still running.
func (a *attempt) stillRunsAfter(d time.Duration) bool {
	return a.step.node.Clock.Wait(context.Background(), a.ended, d) != nil
}

// keepEarlyFirstError makes a lone part's first error final if its results are far off, since it then
// tells when the fault began. That is only done for the part's first wrong value of the whole run.
func (f *follower) keepEarlyFirstError() {
	s := f.step
	// If the plan shows that the results are far off, wait only until more is known of the wrong value.
	// Otherwise the workload may have no planned duration, so wait and see whether it lasts.
	wait := longWait
	if s.timeLeft() > longWait {
		wait = secondLook
	}
	if !f.stillRunsAfter(wait) {
		return
	}
	c := s.wrongValuesCheck(firstErrorCheck, &f.subject, f.latestBeat())
	_, hadWrongValues := s.node.partsWithWrongValues.LoadOrStore(c.Part, true)
	if hadWrongValues {
		return
	}
	s.firstErrors.mu.Lock()
	defer s.firstErrors.mu.Unlock()
	delete(s.firstErrors.standing, c.Part) // The final check takes its place in the report.
	s.node.Emit(event.Event{Check: &c})
}

// traceFirstError looks at what all members of a running group have received so far.
// If only one GPU is blamed, and for more than one trial, the first error moves from the node to that GPU.
func (f *follower) traceFirstError(ctx context.Context) {
	s := f.step
	var soFar evidence
	for _, member := range f.followers {
		soFar = append(soFar, damageTrials(f.subject.among, member.subject.GPU, member.latestBeat())...)
	}
	if s.iommuExplains(ctx, soFar) {
		s.recordIOMMU()
		return
	}
	s.reviewDoubtedError(ctx, soFar)

	blamed := soFar.blame()
	for g, trials := range blamed {
		if len(blamed) == 1 && len(trials) > 1 {
			c := s.wrongValuesCheck(firstErrorCheck, &f.subject, mergeTrials(trials))
			c.Part = g.id
			s.recordInterim(c)
			s.withdrawFirstError("")
		}
	}
}

// recordDoubted records a first error that the host's IOMMU may explain. It is no failure until that is ruled out.
func (s *step) recordDoubted(failure event.Check) {
	s.firstErrors.mu.Lock()
	s.firstErrors.doubted = &failure
	s.firstErrors.mu.Unlock()

	c := failure
	c.Status = event.Error
	c.Detail += "; the host's IOMMU is translating addresses, which may be the cause"
	c.Action = "" // The declaration has the advice for this case.
	c.Remedy = ""
	s.recordInterim(c)
}

// reviewDoubtedError turns a doubted first error into a failure, if the evidence rules the IOMMU out.
func (s *step) reviewDoubtedError(ctx context.Context, e evidence) {
	s.firstErrors.mu.Lock()
	failure := s.firstErrors.doubted
	s.firstErrors.mu.Unlock()
	if failure != nil && !s.iommuFits(ctx, e) {
		s.recordInterim(*failure)
	}
}

// recordInterim records a first error, unless the step already has one as bad for that part.
func (s *step) recordInterim(c event.Check) {
	s.firstErrors.mu.Lock()
	defer s.firstErrors.mu.Unlock()
	if !c.Status.WorseThan(s.firstErrors.standing[c.Part]) {
		return
	}
	s.firstErrors.standing[c.Part] = c.Status
	c.Interim = true
	s.node.Emit(event.Event{Check: &c})
}

// withdrawFirstError takes back a part's interim check, if it has one.
func (s *step) withdrawFirstError(part event.PartID) {
	s.firstErrors.mu.Lock()
	defer s.firstErrors.mu.Unlock()
	if _, stands := s.firstErrors.standing[part]; !stands {
		return
	}
	delete(s.firstErrors.standing, part)
	s.firstErrors.doubted = nil
	s.node.Emit(event.Event{Withdraw: &event.Withdrawal{Name: s.checkName(firstErrorCheck), Part: part}})
}

// withdrawFirstErrors takes back all of the step's interim checks.
// Call it only after the checks that account for the wrong values, so that the journal is never without them.
func (s *step) withdrawFirstErrors() {
	s.firstErrors.mu.Lock()
	parts := slices.Sorted(maps.Keys(s.firstErrors.standing))
	s.firstErrors.mu.Unlock()
	for _, part := range parts {
		s.withdrawFirstError(part)
	}
}

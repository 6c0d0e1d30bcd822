package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gpush/internal/event"
	"gpush/internal/telemetry"
	"gpush/internal/units"
	"gpush/internal/worker"
	"gpush/internal/workload"
)

func isPlanted[R any](spec workload.Spec[R]) bool {
	p, ok := spec.(workload.Planter[R])
	return ok && p.Planted()
}

// judge records what a workload found, so that a recipe that forgets to look
// cannot pass. A pass takes a job that ended in order with verified results.
func judge[R any](ctx context.Context, s *step, spec workload.Spec[R], o *Outcome[R]) {
	r := &o.Result
	record := func(c event.Check) {
		if c.Status != event.Pass && r.Error == nil {
			r.Error = new(c.Detail)
		}
		s.node.emit(event.Event{Check: &c})
	}
	aborted := ctx.Err() != nil
	if r.err == nil && r.Batches == 0 && !aborted {
		r.err = errors.New("it ended before any result was verified")
	}
	r.Completed, r.Seed = r.err == nil && !aborted, s.Seed
	switch {
	case isPlanted(spec) && r.Completed:
		record(s.planted(r, spec.(workload.Planter[R]).Found(&o.Figures, r.Wrong)))
	case r.Wrong > 0 && !isPlanted(spec):
		record(s.wrongValues("results", r, r.beat))
		if r.Peer == nil {
			r.GPU.condemned.Store(true)
		}
	case r.Completed:
		r.OK = true
		c := s.wrongValues("results", r, workload.Beat{Where: fmt.Sprintf("%d batches verified", r.Batches)})
		c.Status, c.Action = event.Pass, ""
		record(c)
		s.node.mu.Lock()
		s.event.Verified = append(s.event.Verified, r.GPU.Index)
		s.node.mu.Unlock()
	}
	s.mention(r)
	if r.err != nil && !(aborted && blameless(r.err)) { //nolint:staticcheck // reads better so
		record(s.incomplete(r))
	}
}

// mention warns of Xids and other processes. Judging them is for a recipe, but
// one that does not look should not pass in silence.
func (s *step) mention(r *Result) {
	warn := func(name, detail, action string) {
		c := s.check(name, r)
		c.Status, c.Detail, c.Action = event.Warn, detail, action
		s.node.emit(event.Event{Check: &c})
	}
	if i := slices.IndexFunc(r.Xids, func(x Xid) bool { return !x.Ours }); i >= 0 {
		warn("xid", fmt.Sprintf("Xid %d under load", r.Xids[i].Code), workload.ActionReset)
	}
	if r.OK && len(r.OtherProcesses) > 0 {
		warn("shared", "the GPU was shared with "+describeProcesses(r.OtherProcesses), "stop it, and test again")
	}
}

// blameless reports whether err may be no more than the effect of an abort,
// such as a scheduler's signal to every process of the job.
func blameless(err error) bool {
	return !errors.Is(err, worker.ErrHung) && workload.Classify(err).Blame != workload.Hardware
}

func (s *step) check(name string, r *Result) event.Check {
	c := event.Check{Name: s.Check + "." + name}
	if r.GPU != nil {
		c.GPU = &r.GPU.Index
	}
	if r.Peer != nil {
		c.Peer = &r.Peer.Index
	}
	return c
}

func (s *step) wrongValues(name string, r *Result, b workload.Beat) event.Check {
	c := s.check(name, r)
	c.Status, c.Value, c.Limit, c.Unit, c.Detail, c.Action = event.Fail, event.Count(b.Wrong), event.Count(0), "wrong values", b.Where, workload.ActionReturn
	if b.Wrong > 0 && r.GPU != nil {
		c.Rerun = rerunCommand(r, cmp.Or(b.Rerun, s.Call))
	}
	switch {
	case r.Peer != nil:
		from, to := r.GPU, r.Peer
		if b.OnPeer {
			from, to = to, from
		}
		if r.blamePeer {
			c.GPU, c.Peer = c.Peer, c.GPU
		}
		c.Detail = fmt.Sprintf("%s, from %v to %v", b.Where, from, to)
		c.Action = "reseat both cards and their bridge or baseboard, and check the IOMMU and ACS settings; if it recurs, return them"
	case s.Local && b.Wrong > 0:
		c.Detail = "between the host and the GPU: " + b.Where
		c.Action = "reseat the card and its riser, and test the host's memory; if it recurs, return the card"
	}
	return c
}

// rerunCommand is the shell's command that makes a script's call on the GPUs of a result.
func rerunCommand(r *Result, call string) string {
	gpus := fmt.Sprint(r.GPU.Index)
	if r.Peer != nil && r.Peer != r.GPU {
		gpus += fmt.Sprint(",", r.Peer.Index)
	}
	return fmt.Sprintf("gpush --gpus %s -c '%s'", gpus, strings.ReplaceAll(call, "'", `'\''`))
}

func (s *step) planted(r *Result, found bool) event.Check {
	c, of := workload.PlantedCheck(s.Check, found, r.Wrong, r.beat.Where), s.check("planted", r)
	c.GPU, c.Peer = of.GPU, of.Peer
	return c
}

// incomplete says why a job did not run to its end, and whose fault that is.
func (s *step) incomplete(r *Result) event.Check {
	c, f := s.check("completed", r), workload.Classify(r.err)
	c.Status, c.Detail, c.Action = event.Error, f.Message, f.Action
	at := r.GPU
	if f.OnPeer {
		at, c.GPU, c.Peer = r.Peer, c.Peer, c.GPU
	}
	var down downError
	switch {
	case errors.As(r.err, &down):
		c.Status, c.Action = event.Skip, ""
	case errors.Is(r.err, worker.ErrHung):
		c.Status, c.Action = event.Fail, workload.ActionReset
		if r.Peer == nil && at != nil {
			at.mu.Lock()
			at.down = "the GPU hung earlier"
			at.mu.Unlock()
		}
	case f.Blame == workload.Hardware:
		c.Status = event.Fail
	case f.Blame == workload.Unsupported && s.Optional:
		c.Status, c.Action = event.Skip, ""
	case at != nil && at.whyDown() != nil: // lost, which explains the error and has its own check
		c.Status, c.Detail, c.Action = event.Skip, at.whyDown().Error(), ""
	case len(r.OtherProcesses) > 0:
		c.Detail += "; the GPU is in use by " + describeProcesses(r.OtherProcesses)
	}
	return c
}

func describeProcesses(processes []telemetry.Process) string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = fmt.Sprintf("pid %d", p.PID)
		if p.Name != nil {
			names[i] = *p.Name + " (" + names[i] + ")"
		}
		if p.MemoryBytes != nil {
			names[i] += " with " + units.FormatSize(*p.MemoryBytes)
		}
	}
	return strings.Join(names, ", ")
}

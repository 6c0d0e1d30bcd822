package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"gpush/internal/base/clock"
	"gpush/internal/load/trail"
	"gpush/internal/machine/telemetry"
	"gpush/internal/result/event"
)

// A ProgramRunner runs a user's own program on this node's GPUs, under the watch. The program is no worker,
// and does not report its progress, so the caller has to stop one that hangs.
type ProgramRunner struct{ step *step }

// WithProgramRunner calls f within a step on the GPUs. Only f can tell whether a program's results were right,
// so it has to end each GPU's result with Conclude.
func (n *Node) WithProgramRunner(ctx context.Context, p Plan, gpus []*GPU, f func(ProgramRunner)) {
	n.withStep(ctx, p, gpus, func(s *step) { f(ProgramRunner{step: s}) })
}

// NewResult returns the result in which a GPU's runs are summed up.
// It records the processes that are on the GPU already. Any that appears later is taken to be the user's program.
func (p ProgramRunner) NewResult(ctx context.Context, g *GPU) Result {
	r := newResult([]Part{g.Part()})
	r.Seed = p.step.Seed
	r.addOthers(g.otherProcesses(ctx))
	return r
}

// Run runs a job on a result's GPU, and adds the sensors' readings to the result.
// Calls for different GPUs may run at the same time.
// usedGPU says that a new process was seen on the GPU, or else that the GPU was seen to work.
func (p ProgramRunner) Run(ctx context.Context, r *Result, job trail.Job, round int) (run trail.Run, usedGPU bool) {
	g := r.GPU
	c := p.step.node.Clock
	if err := g.whyDown(); err != nil {
		return trail.Run{Err: err}, false
	}
	g.SetUserKernel(true)
	defer g.SetUserKernel(false)
	before := g.otherProcesses(ctx)
	recordedOthers := r.OtherProcesses

	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	a := newAttempt(p.step, []*Result{r}, false)
	c.Go(func() {
		defer close(a.ended)
		run = p.step.node.RunProgram(running, job, trail.Place{UUID: g.UUID, GPU: g.Index, Run: round})
	})
	noticed := clock.Start(c, func() { usedGPU = g.awaitUse(running, before, a.ended) })
	a.sampleWhileRunning(ctx, abort)
	clock.Join(c, a.ended)
	clock.Join(c, noticed)

	r.Seconds += c.Now().Sub(a.started).Seconds()
	r.OtherProcesses = recordedOthers // The sampling took the program itself for another process.
	// The Xids of a program that has faulted or been killed say nothing of the GPU, and come a moment later.
	// They are read even if ctx has ended, since that is also how a run that takes too long is stopped.
	if run.Err != nil {
		g.ExcuseXids(context.WithoutCancel(ctx))
	}
	r.Xids = g.xidsSince(context.WithoutCancel(ctx), p.step.started)
	return run, usedGPU
}

// useInterval is how often awaitUse looks. Making a CUDA context takes longer.
const useInterval = 50 * time.Millisecond

// awaitUse reports whether a program used the GPU before it ended. before lists the processes from before its start.
// In some containers the driver lists none, and only the GPU's utilization tells.
func (g *GPU) awaitUse(ctx context.Context, before []telemetry.Process, ended <-chan struct{}) bool {
	isNew := func(p telemetry.Process) bool {
		return !slices.ContainsFunc(before, func(old telemetry.Process) bool { return old.PID == p.PID })
	}
	// Utilization is a mean over the past, so at first it may still show an earlier load.
	wasIdle := false
	for errors.Is(g.node.Clock.Wait(ctx, ended, useInterval), clock.ErrTimeout) {
		if slices.ContainsFunc(g.otherProcesses(ctx), isNew) {
			return true
		}
		if sample, _ := g.sample(ctx); sample.UtilizationPct != nil && len(before) == 0 {
			if wasIdle && *sample.UtilizationPct > 0 {
				return true
			}
			wasIdle = *sample.UtilizationPct == 0
		}
	}
	return false
}

// StillWorks probes a result's GPU, after a run has gone wrong on it. If it does not work, a check says so.
func (p ProgramRunner) StillWorks(ctx context.Context, r *Result) bool {
	g := r.GPU
	failed := p.step.probe(ctx, []*GPU{g})
	if w := g.latestWorker(); w != nil && w.Idle() {
		p.step.node.retire(w)
	}
	down := g.whyDown()
	if len(failed) == 0 && down == nil {
		return true
	}
	r.err = errors.New("the GPU has stopped working")
	if len(failed) == 0 { // It was down already, and so was not probed.
		r.err = down
		p.step.recordOutcome(ctx, r, nil)
	}
	r.Error = new(r.err.Error())
	return false
}

// Conclude records the check that judges a result's runs.
func (p ProgramRunner) Conclude(ctx context.Context, r *Result, c event.Check) {
	s := p.step
	s.node.record(r.GPU.id, c)
	r.OK = c.Status == event.Pass
	if r.OK {
		s.noteVerified(r.GPU)
	} else {
		r.Error = new(c.Detail)
	}
	r.Usable = r.GPU.whyDown() == nil && len(r.OtherProcesses) == 0
	s.recordWarnings(ctx, r)
}

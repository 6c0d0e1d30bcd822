package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gpush/host"
	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/worker"
	"gpush/internal/workload"
)

// A Plan says how a workload is run and what its checks are called.
type Plan struct {
	Step     string        // "stress.burn"
	Check    string        // "burn", for burn.results and burn.completed
	Duration time.Duration // 0 if it runs until its work is done
	InTurn   bool          // one GPU at a time
	InStep   bool          // the workers are all brought up first, so that they start together
	Local    bool          // the job is told the CPUs of the GPU's NUMA node
	Optional bool          // what the GPU or the node lacks is a skip, not an error
	Seed     uint64
	Call     string // the script's call, with its seed, for the command that reruns a failure
	// Stop, when done, ends the workload early, with its checks. It may be nil.
	Stop context.Context
}

// A Result is what every workload says of one GPU or pair.
type Result struct {
	GPU  *GPU `json:"gpu"`
	Peer *GPU `json:"peer"`
	// OK says that the workload ran and that every result was right.
	OK bool `json:"ok"`
	// Completed says that it ran to its end, so that its figures hold even if values were wrong.
	Completed bool    `json:"completed"`
	Error     *string `json:"error"`
	Seed      uint64  `json:"seed"`
	Seconds   float64 `json:"seconds"`
	Batches   uint64  `json:"batches"` // launches or copies that were verified
	Wrong     uint64  `json:"wrong_values"`
	Load

	beat      workload.Beat // the last
	blamePeer bool          // for the wrong values
	err       error
}

// An Outcome is a Result with the workload's own figures.
type Outcome[R any] struct {
	Result
	Figures R `json:",inline"`
}

// A step is a Plan under way.
type step struct {
	Plan
	node  *Node
	event event.Step
	job   workload.Job
	cpus  map[string][]int // by PCI address
}

func (n *Node) begin(ctx context.Context, p Plan, gpus []*GPU) *step {
	n.mu.Lock()
	n.steps++
	s := &step{Plan: p, node: n, event: event.Step{ID: n.steps, Name: p.Step, PlannedS: p.Duration.Seconds()}, cpus: map[string][]int{}}
	n.mu.Unlock()
	for _, g := range gpus {
		s.event.GPUs = append(s.event.GPUs, g.Index)
	}
	n.emit(event.Event{Step: new(s.event)})

	s.job = workload.Job{Pace: n.Pace(p.Duration), Seed: p.Seed}
	if m, err := n.Host.Memory(); err == nil {
		// Filling the memory that a GPU shares with the host would wedge the host.
		s.job.HostBudget = m.AvailableBytes - min(max(m.AvailableBytes/10, 4<<30), m.AvailableBytes/2)
	}
	if p.Local {
		devices, _ := clock.Call(ctx, n.Clock, readDeadline, func() ([]host.PCIDevice, error) { return n.Host.PCIDevices() })
		for _, d := range devices {
			if d.NUMANode != nil {
				s.cpus[d.PCI] = d.LocalCPUs
			}
		}
	}
	return s
}

func (s *step) end() {
	s.event.Done = true
	slices.Sort(s.event.Verified)
	s.event.Verified = slices.Compact(s.event.Verified)
	s.node.emit(event.Event{Step: new(s.event)})
}

// Run runs a workload on each of the GPUs and records its checks. Any goroutine
// may call it. It returns an error only if there is no GPU or ctx aborts it.
func Run[R any](ctx context.Context, n *Node, p Plan, gpus []*GPU, spec func(*GPU) workload.Spec[R]) ([]Outcome[R], error) {
	if len(gpus) == 0 {
		return nil, ErrNoGPU
	}
	s := n.begin(ctx, p, gpus)
	defer s.end()
	if p.InTurn || p.InStep {
		s.probe(ctx, gpus)
	}
	s.job.Epoch = n.Clock.Now().Add(setUpTime)
	outcomes := make([]Outcome[R], len(gpus))
	run := func(i int, g *GPU) {
		outcomes[i].GPU = g
		work := spec(g)
		if w, err := g.ownWorker(); err != nil {
			outcomes[i].err = err
		} else {
			attempt(ctx, s, w, work, &outcomes[i], worker.Patience)
		}
		judge(ctx, s, work, &outcomes[i])
	}
	if p.InTurn {
		for i, g := range gpus {
			run(i, g)
		}
	} else {
		clock.Each(n.Clock, gpus, run)
	}
	return outcomes, context.Cause(ctx)
}

// setUpTime is how soon a worker that has its context is ready for load.
const setUpTime = 300 * time.Millisecond

// warmPatience is enough for a worker that already has its context.
const warmPatience = 5 * time.Second

// probe has each GPU's own worker do a trifle, and returns those that hung,
// were lost or faulted, which it records. Lesser errors are left to the workload.
func (s *step) probe(ctx context.Context, gpus []*GPU) (culprits []*GPU) {
	failed := make([]*GPU, len(gpus))
	clock.Each(s.node.Clock, gpus, func(i int, g *GPU) {
		patience := worker.Patience
		if g.warm() {
			patience = warmPatience
		}
		w, err := g.ownWorker()
		if err != nil {
			return
		}
		o := Outcome[struct{}]{Result: Result{GPU: g}}
		attempt(ctx, s, w, workload.Probe{}, &o, patience)
		if o.err != nil && (!w.Alive() || g.whyDown() != nil) {
			failed[i] = g
			judge(ctx, s, workload.Probe{}, &o)
		}
	})
	return slices.DeleteFunc(failed, func(g *GPU) bool { return g == nil })
}

// attempt runs a job and watches the sensors of o.GPU meanwhile.
func attempt[R any](ctx context.Context, s *step, w *worker.Worker, spec workload.Spec[R], o *Outcome[R], patience time.Duration) {
	g, c := o.GPU, s.node.Clock
	var mu sync.Mutex
	var latest workload.Beat
	last := func() workload.Beat {
		mu.Lock()
		defer mu.Unlock()
		return latest
	}
	started := c.Now()
	watch := watcher{step: s, result: &o.Result, started: started, sampled: started, planted: isPlanted(spec)}
	order := worker.Order{Job: s.job, Patience: patience + s.job.Pace.Slack(), Stop: s.Stop, OnBeat: func(b workload.Beat) {
		mu.Lock()
		defer mu.Unlock()
		if b.Wrong > latest.Wrong {
			watch.noteWrong(ctx, b.Wrong-latest.Wrong)
		}
		latest = b
	}}
	order.GPU, order.CPUs = g.UUID, s.cpus[g.PCI]

	job, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var figures R
	var err error
	var took time.Duration
	done := clock.Start(c, func() {
		figures, err = worker.Run(job, w, spec, order)
		took = c.Now().Sub(started)
	})

	for errors.Is(c.Wait(ctx, done, watch.interval()), clock.ErrTimeout) {
		watch.look(ctx, last(), false)
		if down := g.whyDown(); down != nil {
			abort(down)
		}
	}
	clock.Join(c, done)
	beat := last()
	watch.awaitNotes()
	o.Figures, o.err, o.Seconds, o.Batches, o.Wrong, o.beat = figures, err, took.Seconds(), beat.Batches, beat.Wrong, beat
	if !w.Alive() && err != nil && workload.Classify(err).Blame != workload.Hardware {
		g.ExcuseXids(ctx)
	}
	if ctx.Err() == nil {
		watch.look(ctx, beat, true)
		o.Xids = g.xidsSince(ctx, started)
	}
}

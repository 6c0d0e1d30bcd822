package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"gpush/cudart"
	"gpush/internal/base/clock"
	"gpush/internal/load/worker"
	"gpush/internal/load/workload"
)

// Each rank of NCCL has a process of its own, as in training. NCCL reads its settings from the environment
// only once, and waits for ever when a rank is missing. So gpush must be able to start each
// rank with an environment of its own, and to kill it.

// A Seat describes the process in which a GPU is a rank.
type Seat struct {
	GPU *GPU
	Env []string // NCCL's settings
	// Alone hides the step's other GPUs from the process, which then starts sooner. It must not talk to them.
	Alone bool
}

// seated is a Seat whose process has been started.
type seated struct {
	Seat
	worker *worker.Worker
}

// errAnotherRank is the cause with which a rank is stopped when another has failed.
var errAnotherRank = downError("another GPU of the group has failed")

// stragglerWait is how long the other ranks go on after one has failed. The rank that caused
// the failure may report its error a moment later than the ranks that failed because of it.
const stragglerWait = time.Second / 2

// Ranks runs NCCL on this node's GPUs, for communicators that may span other nodes too.
type Ranks struct{ step *step }

// WithRanks calls f within a step on the GPUs. A failure or a wrong sum may come from a rank on another node,
// which this node cannot tell by itself, so f has to record the results.
// The step records only what the watch sees, and the first wrong value.
func (n *Node) WithRanks(ctx context.Context, p Plan, gpus []*GPU, f func(Ranks)) {
	n.withStep(ctx, p, gpus, func(s *step) {
		s.callerAssignsBlame = true
		f(Ranks{step: s})
	})
}

// Verified notes that a GPU's sums were right.
func (r Ranks) Verified(g *GPU) { r.step.noteVerified(g) }

// WithdrawFirstError takes back the node's interim error for its first wrong sum, if it has one.
// Call it once checks have been recorded that account for every wrong sum that the ranks have seen.
func (r Ranks) WithdrawFirstError() { r.step.withdrawFirstErrors() }

// NewID makes the unique ID by which a communicator's ranks find each other. It runs in the process of one of them.
func (r Ranks) NewID(ctx context.Context, at Seat) (cudart.CommID, error) {
	s := r.step
	w, err := s.seat(ctx, at)
	if err != nil {
		return cudart.CommID{}, err
	}
	options := s.workerOptions(at.GPU, s.deadlines.ncclPatience)
	id, err := worker.Run(ctx, w, workload.NewCommID{}, options)
	return id, markOwnDeath(err, at.GPU)
}

// Sum runs a collective, and returns an outcome for each seat. The seats are the ranks from spec.NCCL.Rank on.
// When one of them fails, the others are stopped.
func (r Ranks) Sum(
	ctx context.Context, seats []Seat, spec workload.Collective, patience time.Duration,
) []*Outcome[workload.CollectiveResult] {
	gpus := make([]*GPU, len(seats))
	for i, at := range seats {
		gpus[i] = at.GPU
	}
	members := newMembers[workload.CollectiveResult](gpus)
	r.step.sum(ctx, seats, spec, members, patience)
	return members
}

// sumInNode makes one attempt at a collective through NCCL whose ranks are all on this node.
func (s *step) sumInNode(ctx context.Context, spec workload.Collective, members []*Outcome[workload.CollectiveResult]) {
	seats := make([]Seat, len(members))
	for i, o := range members {
		seats[i].GPU = o.GPU
	}
	ranks := Ranks{step: s}
	id, err := ranks.NewID(ctx, seats[0])
	if err != nil {
		setErrors(members, err)
		return
	}
	spec.NCCL = &workload.NCCLRank{
		ID:           id,
		Ranks:        len(members),
		Seed:         s.Seed,
		TraceSenders: spec.Kind.TellsSender(len(members)),
	}
	s.sum(ctx, seats, spec, members, s.deadlines.ncclPatience)
}

// sum runs a rank in each of the seats, and fills in the member of the same index.
func (s *step) sum(
	ctx context.Context, seats []Seat, spec workload.Collective, members []*Outcome[workload.CollectiveResult],
	patience time.Duration,
) {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	clock.Each(s.node.Clock, seats, func(i int, at Seat) {
		o := members[i]
		if w, err := s.seat(ctx, at); err != nil {
			o.err = err
		} else {
			followMembers(running, s, w, specOfRank(spec, i, at.GPU), members[i:i+1], patience)
		}
		if o.err == nil {
			return
		}
		// A rank that was stopped for another's sake says only that, unless it has met a hardware fault of its own.
		wasStopped := errors.Is(context.Cause(running), errAnotherRank)
		if wasStopped && workload.Classify(o.err).Blame != workload.Hardware {
			o.err = errAnotherRank
			return
		}
		o.err = markOwnDeath(o.err, at.GPU)
		_ = clock.Sleep(running, s.node.Clock, stragglerWait)
		abort(errAnotherRank)
	})
	if running.Err() == nil {
		return
	}

	// A communicator that has failed or been interrupted cannot be closed, so its processes are ended instead.
	var workers []*worker.Worker
	for _, o := range members {
		if o.worker != nil {
			workers = append(workers, o.worker)
		}
	}
	s.node.retireAll(workers)
}

// specOfRank returns a copy of spec for GPU g, whose rank is spec.NCCL.Rank plus offset.
func specOfRank(spec workload.Collective, offset int, g *GPU) workload.Collective {
	place := *spec.NCCL
	place.Rank += offset
	spec.NCCL = &place
	spec.GPUs = []string{g.UUID}
	return spec
}

// markOwnDeath marks the death of a rank's process as that rank's own failure. Other errors stay as they are.
func markOwnDeath(err error, g *GPU) error {
	f, ok := errors.AsType[*workload.Failure](err)
	// A failure of a CUDA or NCCL call sets one of these fields. The death of the process sets none.
	isDeath := ok && f.GPU == "" && f.Code == 0 && !f.AnyRank
	if !isDeath {
		return err
	}
	own := *f
	own.GPU = g.UUID
	return &own
}

// seat returns the process for a seat, which it starts unless the GPU has one with the same settings.
func (s *step) seat(ctx context.Context, at Seat) (*worker.Worker, error) {
	s.node.mu.Lock()
	old, found := s.seats[at.GPU]
	s.node.mu.Unlock()
	if found {
		sameSettings := old.Alone == at.Alone && slices.Equal(old.Env, at.Env)
		if sameSettings && old.worker.Alive() {
			return old.worker, nil
		}
		s.node.retire(old.worker)
	}

	if err := at.GPU.whyDown(); err != nil {
		return nil, err
	}
	visible := []*GPU{at.GPU}
	if !at.Alone {
		visible = s.workingGPUs()
	}
	w, err := s.node.startOn(ctx, visible, at.Env)
	if err != nil {
		return nil, err
	}
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	s.seats[at.GPU] = seated{Seat: at, worker: w}
	return w, nil
}

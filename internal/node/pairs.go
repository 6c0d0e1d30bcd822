package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gpush/cudart"
	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/worker"
	"gpush/internal/workload"
)

// A Pair is the two ends of a copy, which may be one GPU.
type Pair struct{ From, To *GPU }

// AllPairs returns every ordered pair of the GPUs, or a lone one with itself.
func AllPairs(gpus []*GPU) []Pair {
	var pairs []Pair
	for _, from := range gpus {
		for _, to := range gpus {
			if from != to || len(gpus) == 1 {
				pairs = append(pairs, Pair{from, to})
			}
		}
	}
	return pairs
}

// rounds deals the pairs, by their indexes, into rounds in which no GPU comes twice.
func rounds(pairs []Pair) [][]int {
	order := make([]int, len(pairs))
	for i := range order {
		order[i] = i
	}
	// Pairs with the same XOR are disjoint, which fills every round when the GPUs number a power of two.
	xor := func(i int) int { return pairs[i].From.Index ^ pairs[i].To.Index }
	slices.SortStableFunc(order, func(a, b int) int { return xor(a) - xor(b) })
	var dealt [][]int
	for _, i := range order {
		ends := []*GPU{pairs[i].From, pairs[i].To}
		at := slices.IndexFunc(dealt, func(round []int) bool {
			return !slices.ContainsFunc(round, func(j int) bool { return slices.Contains(ends, pairs[j].From) || slices.Contains(ends, pairs[j].To) })
		})
		if at < 0 {
			at, dealt = len(dealt), append(dealt, nil)
		}
		dealt[at] = append(dealt[at], i)
	}
	return dealt
}

func endsOf(pairs ...Pair) []*GPU {
	var gpus []*GPU
	for _, p := range pairs {
		gpus = append(gpus, p.From, p.To)
	}
	slices.SortFunc(gpus, func(a, b *GPU) int { return a.Index - b.Index })
	return slices.Compact(gpus)
}

type peerOutcome = Outcome[workload.PeerCopyResult]

// A peerRun is a step in the one worker that sees several GPUs.
type peerRun struct {
	*step
	gpus     []*GPU
	culprits []*GPU // that took the worker down, and are left out from then on
	spec     workload.PeerCopy
	worker   *worker.Worker
	pairs    []Pair
	outcomes []peerOutcome
}

// RunPairs is Run for copies between GPUs. The plan's duration is shared among the rounds.
func RunPairs(ctx context.Context, n *Node, p Plan, pairs []Pair, link workload.Link) ([]Outcome[workload.PeerCopyResult], error) {
	if len(pairs) == 0 {
		return nil, ErrNoGPU
	}
	gpus, dealt := endsOf(pairs...), rounds(pairs)
	r := &peerRun{step: n.begin(ctx, p, gpus), gpus: gpus, spec: workload.PeerCopy{Link: link}, pairs: pairs, outcomes: make([]peerOutcome, len(pairs))}
	defer r.end()
	r.spec.Duration /= time.Duration(len(dealt))
	for _, round := range dealt {
		if ctx.Err() == nil {
			r.round(ctx, round)
		}
	}
	r.judgeDamage(ctx)
	if r.worker != nil {
		n.retire(r.worker) // its contexts would keep memory from the memory test
	}
	return r.outcomes, context.Cause(ctx)
}

// round runs and judges disjoint pairs. One bad GPU takes the worker down with
// all of them, so then it finds out whose fault that was before it blames any.
func (r *peerRun) round(ctx context.Context, round []int) {
	r.attempt(ctx, round)
	var fallen []int
	var involved []Pair
	for _, i := range round {
		if o := &r.outcomes[i]; o.err != nil && o.Wrong == 0 && r.worker != nil && !r.worker.Alive() && ctx.Err() == nil && o.Seconds > 0 {
			fallen, involved = append(fallen, i), append(involved, r.pairs[i])
		} else {
			r.judge(ctx, o)
		}
	}
	if len(fallen) == 0 {
		return
	}
	cause := r.outcomes[fallen[0]].err
	culprits := r.probe(ctx, endsOf(involved...))
	r.culprits = append(r.culprits, culprits...)
	explained := len(culprits) > 0
	for _, i := range fallen {
		r.attempt(ctx, []int{i})
		r.judge(ctx, &r.outcomes[i])
		explained = explained || !r.outcomes[i].OK
	}
	if !explained && ctx.Err() == nil {
		c := r.incomplete(&Result{err: cause})
		c.Detail += ", in a round of copies that then passed one by one"
		r.node.emit(event.Event{Check: &c})
	}
}

// judge leaves damaged copies until all rounds have run.
func (r *peerRun) judge(ctx context.Context, o *peerOutcome) {
	if o.Wrong == 0 {
		judge(ctx, r.step, r.spec, o)
	}
}

// judgeDamage lays each damaged copy to the end that more of them have in
// common, and else to the sender: one bad receiver must not condemn all others.
func (r *peerRun) judgeDamage(ctx context.Context) {
	involved := map[*GPU]int{}
	for _, o := range r.outcomes {
		if o.Wrong > 0 {
			involved[o.GPU]++
			involved[o.Peer]++
		}
	}
	for i := range r.outcomes {
		if o := &r.outcomes[i]; o.Wrong > 0 {
			o.blamePeer = involved[o.Peer] > involved[o.GPU] || involved[o.Peer] == involved[o.GPU] && o.beat.OnPeer
			judge(ctx, r.step, r.spec, o)
		}
	}
}

// attempt runs pairs. In exclusive-process mode a GPU takes one context only,
// so its own worker then makes way, and is started again when it is next needed.
func (r *peerRun) attempt(ctx context.Context, round []int) {
	r.attemptOnce(ctx, round)
	if slices.ContainsFunc(round, func(i int) bool {
		return r.outcomes[i].err != nil && workload.Classify(r.outcomes[i].err).Code == cudart.DeviceUnavailable
	}) {
		clock.Each(r.node.Clock, r.gpus, func(_ int, g *GPU) { g.retireIdleWorker() })
		r.attemptOnce(ctx, round)
	}
}

func (r *peerRun) attemptOnce(ctx context.Context, round []int) {
	err := r.ensureWorker(ctx)
	clock.Each(r.node.Clock, round, func(_, i int) {
		pair, o, spec := r.pairs[i], &r.outcomes[i], r.spec
		*o = peerOutcome{Result: Result{GPU: pair.From, Peer: pair.To}}
		if o.err = cmp.Or(r.whyOut(pair.From), r.whyOut(pair.To), err); o.err == nil {
			spec.Peer = pair.To.UUID
			attempt(ctx, r.step, r.worker, spec, o, worker.Patience)
		}
		if link, _ := pair.From.Link(ctx, pair.To); link != "" && pair.From != pair.To {
			o.Figures.Link = &link
		}
		if o.err != nil && ctx.Err() == nil && !pair.To.Valid(ctx) {
			o.err = cmp.Or(r.whyOut(pair.To), o.err)
		}
	})
}

func (r *peerRun) whyOut(g *GPU) error {
	if slices.Contains(r.culprits, g) || g.whyDown() != nil {
		return downError(g.String() + " has failed")
	}
	return nil
}

func (r *peerRun) ensureWorker(ctx context.Context) error {
	if r.worker != nil {
		if r.worker.Alive() {
			return nil
		}
		r.node.retire(r.worker)
	}
	uuids := []string{}
	for _, g := range r.gpus {
		if r.whyOut(g) == nil {
			g.otherProcesses(ctx) // notes who was there before us
			uuids = append(uuids, g.UUID)
		}
	}
	var err error
	if r.worker, err = r.node.start(uuids, nil); err != nil {
		return err
	}
	for _, g := range r.gpus {
		g.mu.Lock()
		g.guests = append(g.guests, r.worker)
		g.mu.Unlock()
	}
	return nil
}

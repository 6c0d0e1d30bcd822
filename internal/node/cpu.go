package node

import (
	"context"
	"fmt"
	"time"

	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/workload"
)

// CPUResult holds the figures of a load on the host.
type CPUResult struct {
	Cores      []int   `json:"cores"`
	GFLOPS     float64 `json:"gflops"` // of all of them
	WrongCores []int   `json:"wrong_cores"`
}

// RunCPU loads the given cores with verified arithmetic and records its check.
// plant, for the self-test, spoils the first core's first result.
func RunCPU(ctx context.Context, n *Node, p Plan, cores []int, plant bool) ([]Outcome[CPUResult], error) {
	s := n.begin(ctx, p, nil)
	defer s.end()
	stop, cancel := context.WithCancel(ctx)
	defer cancel()
	if p.Stop != nil {
		defer context.AfterFunc(p.Stop, cancel)()
	}
	type tally struct{ batches, rounds, wrong uint64 }
	tallies := make([]tally, len(cores))
	started := n.Clock.Now()
	left := func() time.Duration { return p.Duration - n.Clock.Now().Sub(started) }
	round := workload.NewRound(p.Seed)
	clock.Each(n.Clock, cores, func(i, core int) {
		for t := &tallies[i]; t.batches == 0 || stop.Err() == nil && (p.Stop == nil || p.Stop.Err() == nil) && left() > 0; t.batches++ {
			rounds, digest := n.CPU.Spin(stop, core, round, min(s.job.Pace.Sample, left()))
			if plant && i == 0 && t.batches == 0 {
				digest ^= 1
			}
			if t.rounds += rounds; rounds == 0 || digest != rounds*round.Answer {
				t.wrong++
			}
		}
	})

	o := Outcome[CPUResult]{Result: Result{Completed: ctx.Err() == nil, Seed: p.Seed, Seconds: n.Clock.Now().Sub(started).Seconds()}, Figures: CPUResult{Cores: cores}}
	for i, t := range tallies {
		o.Batches, o.Wrong = o.Batches+t.batches, o.Wrong+t.wrong
		o.Figures.GFLOPS += float64(t.rounds) * workload.RoundFlops / 1e9 / o.Seconds
		if t.wrong > 0 {
			o.Figures.WrongCores = append(o.Figures.WrongCores, cores[i])
		}
	}
	o.beat = workload.Beat{Wrong: o.Wrong, Where: fmt.Sprintf("on CPU cores %v", o.Figures.WrongCores)}
	c := s.wrongValues("results", &o.Result, o.beat)
	c.Action = "check the CPU's cooling, voltage and microcode; if it recurs, replace the CPU"
	switch {
	case plant:
		c = s.planted(&o.Result, o.Wrong == 1)
	case o.Wrong > 0:
		o.Error = &o.beat.Where
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		o.OK, c.Status, c.Detail, c.Action = true, event.Pass, fmt.Sprintf("%d batches verified on %d cores", o.Batches, len(cores)), ""
	}
	n.emit(event.Event{Check: &c})
	return []Outcome[CPUResult]{o}, context.Cause(ctx)
}

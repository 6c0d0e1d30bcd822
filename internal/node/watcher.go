package node

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/telemetry"
	"gpush/internal/workload"
)

// A watcher samples one GPU while it runs one job.
type watcher struct {
	step             *step
	result           *Result
	started, sampled time.Time
	loaded           bool // at the last look
	// steady is the last sample if load ran before it. It counts as under
	// steady load once the job has outlasted the next one too.
	steady  *telemetry.Sample
	planted bool
	// noting holds a channel that closes when the last call of noteWrong has been recorded.
	noting atomic.Pointer[<-chan struct{}]
}

// noteWrong records wrong values with the sensors as they are now. It does not
// wait for them, since its caller is the one that reads the worker's replies.
func (w *watcher) noteWrong(ctx context.Context, values uint64) {
	if w.planted {
		return
	}
	g, n, earlier := w.result.GPU, w.step.node, w.noting.Load()
	w.noting.Store(new(clock.Start(n.Clock, func() {
		s, _ := g.sample(ctx)
		if earlier != nil {
			clock.Join(n.Clock, *earlier)
		}
		n.emit(event.Event{Wrong: &event.Wrong{GPU: g.Index, Step: w.step.event.ID, Values: values, TempC: s.TempC, SMClockMHz: s.SMClockMHz, PowerW: s.PowerW}})
	})))
}

func (w *watcher) awaitNotes() {
	if last := w.noting.Load(); last != nil {
		clock.Join(w.step.node.Clock, *last)
	}
}

// earlyNotice is how long a job must have left for a GPU's first wrong value to get
// a check of its own, which survives if the node does not.
const earlyNotice = 30 * time.Second

// interval varies a little, or the samples of a pulse could all fall in one phase of it.
func (w *watcher) interval() time.Duration {
	_, share := math.Modf(float64(w.result.Samples) * math.Phi)
	return time.Duration(float64(w.step.job.Pace.Sample) * (1 - share/4))
}

func (w *watcher) look(ctx context.Context, b workload.Beat, final bool) {
	r, g, n := w.result, w.result.GPU, w.step.node
	sample, dropped := g.sample(ctx)
	if ctx.Err() != nil {
		return
	}
	r.addOthers(g.otherProcesses(ctx))
	g.collectXids(ctx)
	if w.steady != nil && !final {
		r.addMeans(*w.steady, true)
	}
	if final && r.Samples > 0 {
		return // the load has ended
	}
	r.DroppedReadings += dropped
	span := sample.Time.Sub(w.sampled)
	r.add(sample, span)
	if w.loaded {
		w.steady = &sample
	}
	w.sampled, w.loaded = sample.Time, b.Batches > 0
	n.emit(event.Event{Sample: &event.Sample{GPU: g.Index, Step: w.step.event.ID, SpanS: span.Round(time.Millisecond).Seconds(),
		PowerW: sample.PowerW, TempC: sample.TempC, MemoryTempC: sample.MemoryTempC,
		SMClockMHz: sample.SMClockMHz, MemoryClockMHz: sample.MemoryClockMHz, Throttle: sample.Throttle}})
	n.emit(event.Event{Progress: &event.Progress{Step: w.step.event.ID, GPU: g.Index, Rate: b.Rate, Unit: b.Unit, Errors: b.Wrong}})

	if b.Wrong > 0 && !w.planted && r.Peer == nil && w.started.Add(w.step.Duration).Sub(sample.Time) > earlyNotice && !g.condemned.Swap(true) {
		n.emit(event.Event{Check: new(w.step.wrongValues("first_error", r, b))})
	}
}

package node

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"gpush/internal/base/clock"
	"gpush/internal/load/worker"
	"gpush/internal/load/workload"
	"gpush/internal/machine/telemetry"
	"gpush/internal/result/event"
)

// hostPatience is the patience for the load on the CPUs, and is in effect unlimited. That load runs at the
// lowest priority, so a long silence means that it is starved of CPU time, and not that it has hung.
const hostPatience = 10 * 365 * 24 * time.Hour

// follow runs a workload once in a worker, and returns its figures. Meanwhile it samples the sensors and reports
// progress and wrong values. It fills in a result for each of the workload's ranks, of which most have just one.
func follow[R any](
	ctx context.Context, s *step, w *worker.Worker, spec workload.Spec[R], results []*Result, patience time.Duration,
) R {
	c := s.node.Clock
	a := newAttempt(s, results, isPlanted(spec))
	options := s.workerOptions(results[0].GPU, patience)
	options.MustVacate = func() bool { return s.node.IsVacating(ctx) }
	options.OnBeat = func(b workload.Beat) { a.followers[b.Rank].onBeat(ctx, b) }

	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var figures R
	var err error
	var took time.Duration
	c.Go(func() {
		defer close(a.ended)
		figures, err = worker.Run(running, w, spec, options)
		took = c.Now().Sub(a.started)
	})
	if results[0].GPU != nil {
		a.sampleWhileRunning(ctx, abort)
	}
	clock.Join(c, a.ended)

	for _, f := range a.followers {
		f.result.worker = w
		f.result.err = err
		f.result.Seconds = took.Seconds()
		f.finish(ctx)
	}
	return figures
}

// followMembers is follow for a workload whose figures are a list, with an item for each member of a group.
func followMembers[R any](
	ctx context.Context, s *step, w *worker.Worker, spec workload.Spec[[]R], members []*Outcome[R],
	patience time.Duration,
) {
	results := make([]*Result, len(members))
	for i, o := range members {
		results[i] = &o.Result
	}
	for i, figures := range follow(ctx, s, w, spec, results, patience) {
		members[i].Figures = figures
	}
}

// workerOptions returns the options for one of the step's jobs. g is nil for a job on the host.
func (s *step) workerOptions(g *GPU, patience time.Duration) worker.Options {
	options := worker.Options{Setup: s.setup, Patience: hostPatience, Grace: s.deadlines.grace, Stop: s.Stop}
	if g != nil {
		options.GPU = g.UUID
		options.CPUs = s.cpus[g.PCI]
		options.Patience = patience
		options.NCCLStart = max(s.deadlines.ncclStart, patience)
	}
	return options
}

// An attempt is one run of a workload in a worker.
type attempt struct {
	step      *step
	planted   bool        // The workload is a self-test, so its wrong values are expected.
	followers []*follower // by rank
	started   time.Time
	ended     chan struct{}
	// earlier is the step's evidence when the attempt began.
	earlier evidence
}

func newAttempt(s *step, results []*Result, planted bool) *attempt {
	now := s.node.Clock.Now()
	a := &attempt{step: s, planted: planted, started: now, ended: make(chan struct{}), earlier: s.evidence}
	for _, r := range results {
		a.followers = append(a.followers, &follower{attempt: a, result: r, subject: *r, sampled: now})
	}
	return a
}

// sampleWhileRunning returns when the attempt or ctx has ended. It aborts the attempt if one of its GPUs is lost.
func (a *attempt) sampleWhileRunning(ctx context.Context, abort context.CancelCauseFunc) {
	for {
		err := a.step.node.Clock.Wait(ctx, a.ended, a.sampleInterval())
		if !errors.Is(err, clock.ErrTimeout) {
			return
		}
		for _, f := range a.followers {
			f.sample(ctx, false)
			if down := f.result.GPU.whyDown(); down != nil {
				abort(down)
			}
		}
	}
}

// sampleInterval returns the time until the next sample, which is up to a quarter shorter than the step's pace.
// It has to vary, or all samples of a pulsed load could fall in the same phase of the pulse.
// The fractional parts of multiples of the golden ratio spread most evenly between 0 and 1.
func (a *attempt) sampleInterval() time.Duration {
	samples := float64(a.followers[0].result.Samples)
	_, fraction := math.Modf(samples * math.Phi)
	return time.Duration(float64(a.step.setup.Pace.Sample) * (1 - fraction/4))
}

// A follower keeps up with one rank of an attempt: its beats, its wrong values and its GPU's sensors.
type follower struct {
	*attempt
	result *Result // Only the goroutine that called follow may use it.
	// subject is a copy of the result from before the attempt. It never changes,
	// so other goroutines can read from it which parts the rank runs on.
	subject Result

	sampled time.Time // when the last sample was taken
	loaded  bool      // The load had begun by the last sample.
	// A sample counts toward the steady means only if load was running at the samples before and after it.
	// pending holds the last sample until the next one shows that.
	pending *telemetry.Sample

	mu   sync.Mutex
	beat workload.Beat // the latest
	// loadBegan is when the first batch was verified. Until then the worker compiles and allocates, and the GPU idles.
	loadBegan time.Time
	// Wrong values are reported in the background. firstReported is closed when reportFirstError has returned,
	// and latestReported when the latest call of reportWrongValues has. Each is nil until its call has been started.
	firstReported, latestReported <-chan struct{}
}

func (f *follower) latestBeat() workload.Beat {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.beat
}

// onBeat must not wait, since its caller is the one that reads the worker's replies.
func (f *follower) onBeat(ctx context.Context, b workload.Beat) {
	f.mu.Lock()
	before := f.beat
	f.beat = b
	isFirstBatch := b.Batches > 0 && before.Batches == 0
	if isFirstBatch {
		f.loadBegan = f.step.node.Clock.Now()
	}
	f.mu.Unlock()

	if isFirstBatch && f.step.Loading != nil {
		f.step.Loading()
	}
	if f.planted {
		return
	}
	if b.Wrong > before.Wrong {
		f.startReports(ctx, before, b)
	}
	if f.step.SteadyBurn != "" && b.Batches > before.Batches && b.Rate > 0 {
		f.subject.GPU.noteBatch(f.step.SteadyBurn, b.Rate)
	}
}

// startReports reports the wrong values that have come since the beat before, in the background.
func (f *follower) startReports(ctx context.Context, before, b workload.Beat) {
	c := f.step.node.Clock
	f.mu.Lock()
	defer f.mu.Unlock()
	if before.Wrong == 0 {
		f.firstReported = clock.Start(c, func() { f.reportFirstError(ctx, b) })
	}
	// What a member of a group sees may be another member's doing, so its own sensors would mislead.
	if f.subject.GPU != nil && f.subject.among == nil {
		previous := f.latestReported
		f.latestReported = clock.Start(c, func() { f.reportWrongValues(ctx, b.Wrong-before.Wrong, previous) })
	}
}

// reportWrongValues reports some wrong values with the sensors as they are now.
// It lets the previous report go first, unless that is nil.
func (f *follower) reportWrongValues(ctx context.Context, values uint64, previous <-chan struct{}) {
	n := f.step.node
	sample, _ := f.subject.GPU.sample(ctx)
	if previous != nil {
		clock.Join(n.Clock, previous)
	}
	n.Emit(event.Event{Wrong: &event.Wrong{
		GPU:        f.subject.GPU.Index,
		Step:       f.step.event.ID,
		Values:     values,
		TempC:      sample.TempC,
		SMClockMHz: sample.SMClockMHz,
		PowerW:     sample.PowerW,
	}})
}

func (f *follower) awaitReports() {
	f.mu.Lock()
	reports := []<-chan struct{}{f.firstReported, f.latestReported}
	f.mu.Unlock()
	for _, done := range reports {
		if done != nil {
			clock.Join(f.step.node.Clock, done)
		}
	}
}

// finish completes the result of an attempt that has ended.
func (f *follower) finish(ctx context.Context) {
	f.awaitReports()
	r := f.result
	r.beat = f.latestBeat()
	r.Batches = r.beat.Batches
	r.Wrong = r.beat.Wrong
	if r.GPU == nil {
		return
	}
	// A worker that is killed under load makes the driver log Xids, which say nothing of the GPU.
	killed := r.err != nil && !r.worker.Alive() && workload.Classify(r.err).Blame != workload.Hardware
	if killed {
		for _, g := range gpusOf(r.group) {
			g.ExcuseXids(ctx)
		}
	}
	if ctx.Err() == nil {
		f.sample(ctx, true)
		r.Xids = r.GPU.xidsSince(ctx, f.started)
	}
}

// sample reads the GPU's sensors into the result, and reports them with the job's progress.
func (f *follower) sample(ctx context.Context, loadHasEnded bool) {
	r := f.result
	beat := f.latestBeat()
	sample, dropped := r.GPU.watchedSample(ctx)
	if ctx.Err() != nil {
		return
	}
	r.addOthers(r.GPU.otherProcesses(ctx))
	if loadHasEnded && r.Samples > 0 {
		return // A sample from after the load is used only if there is no other.
	}
	if f.pending != nil {
		r.addMeans(*f.pending, true)
		r.addClock(*f.pending)
	}

	span := sample.Time.Sub(f.sampled)
	r.add(sample, span)
	r.DroppedReadings += dropped
	if f.loaded {
		f.pending = &sample
	}
	f.sampled = sample.Time
	f.loaded = beat.Batches > 0
	f.reportSample(sample, min(span, f.loadTimeAt(sample.Time)))
	f.reportProgress(beat)
}

// loadTimeAt returns how long the load had run by t.
func (f *follower) loadTimeAt(t time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.loadBegan.IsZero() {
		return 0
	}
	return max(t.Sub(f.loadBegan), 0)
}

// reportSample reports a sample that stands for that span of load.
// An idle start is no part of the span, or the heat finding would take it for cool time without wrong results.
func (f *follower) reportSample(sample telemetry.Sample, span time.Duration) {
	f.step.node.Emit(event.Event{Sample: &event.Sample{
		GPU:            f.subject.GPU.Index,
		Step:           f.step.event.ID,
		SpanS:          span.Round(time.Millisecond).Seconds(),
		PowerW:         sample.PowerW,
		TempC:          sample.TempC,
		MemoryTempC:    sample.MemoryTempC,
		SMClockMHz:     sample.SMClockMHz,
		MemoryClockMHz: sample.MemoryClockMHz,
		Throttle:       sample.Throttle,
	}})
}

func (f *follower) reportProgress(b workload.Beat) {
	progress := event.Progress{Step: f.step.event.ID, GPU: f.subject.GPU.Index, Rate: b.Rate, Unit: b.Unit}
	// The wrong values that a member of a group sees may be another member's doing.
	if f.subject.among == nil {
		progress.Errors = b.Wrong
	}
	f.step.node.Emit(event.Event{Progress: &progress})
}

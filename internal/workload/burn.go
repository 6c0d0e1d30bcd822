package workload

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"gpush/cudart/kernels"
	"gpush/internal/clock"
)

// Burn is the known-answer load: matrix products whose operands stay on chip.
type Burn struct {
	Duration  time.Duration
	Precision kernels.Precision // empty for the one that loads the GPU hardest
	Path      kernels.Path      // likewise
	// Duty is the share of the time with load on, above 0 and up to 1.
	Duty float64
	// Period, if set, is that of a pulse, which all GPUs keep in step.
	Period time.Duration
	// MemoryTraffic runs the memory test beside the load.
	MemoryTraffic bool
	// PlantSM, for the self-test, spoils one accumulator in mid-launch on the
	// SM of this rank, modulo their number.
	PlantSM *int
}

// BurnResult holds a Burn's figures.
type BurnResult struct {
	Precision  kernels.Precision `json:"precision"`
	Kernel     kernels.Path      `json:"kernel"`
	Capability string            `json:"capability"`
	Rate
	SMCount   int           `json:"sm_count"`
	SMsSeen   int           `json:"sms_seen"`
	Faults    []SMFault     `json:"faults"`
	PlantedSM *int          `json:"planted_sm"`
	Pulses    int           `json:"pulses"`
	Memory    *MemoryResult `json:"memory"` // of the traffic beside it, if any
}

// Name implements Spec.
func (Burn) Name() string { return "burn" }

// intensityPeriod is short enough for a power supply to see an even load.
const intensityPeriod = 20 * time.Millisecond

// Run implements Spec.
func (b Burn) Run(s *Session, r *BurnResult) error {
	q := s.openStream(s.GPU, true)
	if q.err != nil {
		return q.err
	}
	kernel, err := chooseBurn(q.Traits, b.Precision, b.Path)
	if err != nil {
		return err
	}
	if b.MemoryTraffic {
		kernel.BlocksPerSM = 1 // a second would take the registers that the traffic needs
	}
	run := burnRun{Burn: b, kernel: kernel, load: newBurnLoad(q, kernel, newSMFaults())}
	run.load.calibrate()
	r.PlantedSM = run.load.plant(b.PlantSM)

	var trafficErr error
	traffic := clock.Start(s.rig.Clock, func() {
		if b.MemoryTraffic && q.err == nil {
			r.Memory = &MemoryResult{}
			if trafficErr = (Memory{Duration: b.Duration, Fraction: 0.95, beside: true}).Run(s, r.Memory); trafficErr != nil {
				s.cancel()
			}
		}
	})
	if b.Duty < 1 {
		run.pulse()
	} else {
		run.until(s.started.Add(b.Duration))
	}
	s.cancel()
	clock.Join(s.rig.Clock, traffic)

	r.Precision, r.Kernel, r.Capability = kernel.Precision, kernel.Path, q.capability()
	r.Rate = run.meter.rate(q.peak().TFLOPS(kernel.Precision, kernel.Path != kernels.FMA))
	r.SMCount, r.SMsSeen, r.Faults, r.Pulses = q.SMs, len(run.load.seen), run.load.faults.list(), run.pulses
	return cmp.Or(run.load.covered(), trafficErr, plausible(r.TFLOPS, r.PeakTFLOPS, "TFLOP/s"))
}

func chooseBurn(t Traits, precision kernels.Precision, path kernels.Path) (kernels.Burn, error) {
	var offered []string
	for _, b := range kernels.Burns(t.Capability) {
		if cmp.Or(precision, b.Precision) == b.Precision && cmp.Or(path, b.Path) == b.Path {
			return b, nil
		}
		offered = append(offered, string(b.Path)+" "+string(b.Precision))
	}
	return kernels.Burn{}, unsupportedf("compute capability %s has no %s burn, only %s", t.capability(),
		strings.TrimSpace(string(path)+" "+string(precision)), strings.Join(slices.Compact(offered), ", "))
}

type burnRun struct {
	Burn
	kernel kernels.Burn
	load   *knownLoad
	meter  meter
	pulses int
}

// until keeps the GPU busy up to end, with the next launch always queued. It
// runs at least one.
func (b *burnRun) until(end time.Time) {
	q, s := b.load.q, b.load.q.session
	queued := s.now() // up to when the GPU has work
	next := func() *flight {
		d := min(s.Pace.Batch, max(end.Sub(queued), 0))
		queued = queued.Add(d)
		return b.load.launch(max(d, realBatch/200))
	}
	for flying := next(); flying != nil; {
		var following *flight
		if q.err == nil && !s.stopped() && queued.Before(end) {
			following = next()
		}
		took, trips := b.load.land(flying)
		if q.err != nil {
			return
		}
		// Off-time counts, so that the rate is the one delivered.
		rate := b.meter.add(b.kernel.FlopsPerTrip()*float64(b.load.blocks)*float64(trips)/1e12, time.Duration(float64(took)/b.Duty))
		s.beat(rate, "TFLOP/s")
		if flying = following; queued.Before(end) {
			queued = s.now().Add(s.Pace.Batch)
		}
	}
}

func (b *burnRun) pulse() {
	q, s := b.load.q, b.load.q.session
	period, offset := cmp.Or(b.Period, intensityPeriod), time.Duration(0)
	if s.Pace.Stretched() {
		period = max(period, s.Pace.Batch)
	}
	if b.Period == 0 { // no pulse was asked for, so the GPUs keep out of step
		offset = time.Duration(crc32.ChecksumIEEE([]byte(s.GPU))) % period
	}
	end := s.started.Add(b.Duration)
	for q.err == nil && (b.pulses == 0 || !s.over(b.Duration)) {
		q.idle(min(s.untilPhase(period, offset), end.Sub(s.now())))
		if b.pulses > 0 && s.over(b.Duration) {
			return
		}
		b.until(s.now().Add(min(time.Duration(b.Duty*float64(period)), end.Sub(s.now()))))
		b.pulses++
	}
}

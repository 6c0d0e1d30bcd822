package workload

import (
	"time"

	"gpush/cudart/kernels"
)

// Units gets known answers from each unit of every SM in turn.
type Units struct {
	Duration time.Duration
	// PlantSM, for the self-test, spoils one value of each unit, as in Burn.
	PlantSM *int
}

// UnitsResult holds the figures of Units.
type UnitsResult struct {
	Units     []UnitResult `json:"units"`
	SMCount   int          `json:"sm_count"`
	Faults    []SMFault    `json:"faults"`
	PlantedSM *int         `json:"planted_sm"`
}

// UnitResult says how far one unit was tested.
type UnitResult struct {
	Unit     string `json:"unit"`
	Launches int    `json:"launches"`
	SMsSeen  int    `json:"sms_seen"`
}

// Name implements Spec.
func (Units) Name() string { return "units" }

// Run implements Spec.
func (u Units) Run(s *Session, r *UnitsResult) error {
	q := s.open(s.GPU)
	if q.err != nil {
		return q.err
	}
	faults := newSMFaults()
	var loads []*knownLoad
	for _, unit := range kernels.Units() {
		loads = append(loads, newUnitLoad(q, unit, faults))
	}
	if best := kernels.Burns(q.Capability)[0]; best.Path != kernels.FMA {
		loads = append(loads, newBurnLoad(q, best, faults))
	}
	for _, l := range loads {
		l.calibrate()
		r.PlantedSM = l.plant(u.PlantSM)
	}
	// Every unit gets one turn, however short the duration.
	for turn := 0; q.err == nil && (turn < len(loads) || !s.over(u.Duration)); turn++ {
		l := loads[turn%len(loads)]
		if l.land(l.launch(s.Pace.Batch / 2)); q.err == nil {
			s.beat(0, "")
		}
	}

	r.SMCount, r.Faults = q.SMs, faults.list()
	for _, l := range loads {
		r.Units = append(r.Units, UnitResult{l.unit, int(l.launches), len(l.seen)})
		q.fail(l.covered())
	}
	return q.err
}

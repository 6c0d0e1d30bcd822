package main

import (
	"math/rand/v2"
	"testing"

	"gpush/cudart/kernels"
)

// A rewritten kernel may be so slow that each launch has only a trip or two.
func TestADefectStrikesOnceInLaunchesOfAnyLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trips := uint32(1); trips < 2*onceTrips; trips++ {
		d := justOnce("once", 0, 0, random)
		s := saboteur{attempt: attempt{defect: &d, budget: 1000, stop: func() {}}}
		armed := 0 // the launches in which it is armed, and which reach its result
		for first := uint64(0); first < s.budget; first += uint64(trips) {
			c := s.controlFor(kernels.Fresh{FirstTrip: first, Trips: trips})
			resultsBefore := -c.Count
			if c.SM == d.SM && resultsBefore < leastResultsPerTrip*trips {
				armed++
			}
		}
		if armed != 1 {
			t.Errorf("in launches of %d trips it can strike in %d", trips, armed)
		}
	}
}

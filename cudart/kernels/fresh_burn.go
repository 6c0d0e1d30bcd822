package kernels

import (
	"math"
	"strings"
)

// A layout says how a fresh burn spreads its products over threads. In each of
// its steps a thread draws aRegisters of A, and adds depth products to each of its sums.
type layout struct {
	sums, steps, depth     int
	aRegisters, bRegisters int
	// pairs calls f for each pair of registers whose products a step adds to a sum.
	pairs func(thread, sum, step int, f func(a, b register))
}

// A register is one of those that a thread draws, counted in each step for A and in each trip for B.
type register struct{ thread, index int }

// wgmmaTripsPerB is how long the B in shared memory lasts.
const wgmmaTripsPerB = 4

func (b Burn) layout() layout {
	switch {
	case b.Path == FMA:
		l := layout{sums: 64, steps: 256, depth: 1, aRegisters: 1, bRegisters: 64,
			pairs: func(thread, sum, _ int, f func(a, b register)) { f(register{thread, 0}, register{thread, sum}) }}
		if b.Precision == FP64 {
			l.sums, l.steps, l.bRegisters = 32, 64, 32
		}
		return l
	case b.Module == VoltaModule:
		return layout{sums: 64, steps: 32, depth: 4, aRegisters: 4, bRegisters: 8, pairs: voltaPairs}
	case b.Path == WGMMA:
		return layout{sums: 128, steps: 12, depth: 32 / b.Precision.Size(), aRegisters: 4, bRegisters: 64, pairs: wgmmaPairs}
	case b.Precision == FP64:
		return layout{sums: 64, steps: 12, depth: 4, aRegisters: 4, bRegisters: 8, pairs: mmaPairs(1)}
	}
	return layout{sums: 64, steps: 12, depth: 32 / b.Precision.Size(), aRegisters: 8, bRegisters: 16, pairs: mmaPairs(2)}
}

// mmaPairs is for a warp's 2×8 tiles of 16×8. Four lanes share a row of A or a
// column of B, and each has so many registers of it.
func mmaPairs(perLane int) func(int, int, int, func(a, b register)) {
	return func(thread, sum, _ int, f func(a, b register)) {
		column := thread%4*2 + sum%2
		for k := range 4 * perLane {
			f(register{thread&^3 + k%4, sum/32*2*perLane + k/4*2 + sum/2%2}, register{thread&^31 + 4*column + k%4, sum/4%8*perLane + k/4})
		}
	}
}

// wgmmaPairs has A as mmaPairs does. Each thread of a warpgroup draws two columns of B, of 32 registers each.
func wgmmaPairs(thread, sum, step int, f func(a, b register)) {
	column := sum/4*8 + thread%4*2 + sum%2
	for k := range 8 {
		f(register{thread&^3 + k%4, k/4*2 + sum/2%2}, register{thread&^127 + column%128, column/128*32 + step%4*8 + k})
	}
}

// voltaPairs is for 2×4 tiles of 8×8, in which one lane has a whole row of A and a whole column of B.
func voltaPairs(thread, sum, _ int, f func(a, b register)) {
	first := thread &^ 19 // of the tile's eight lanes
	row, column := first+thread&17+sum&2, first+sum&4*4+thread&2+sum&1
	for k := range 2 {
		f(register{row, sum/32*2 + k}, register{column, sum/8%4*2 + k})
	}
}

// Fresh returns the kernel that makes the burn's load.
func (b Burn) Fresh() Test {
	l := b.layout()
	t := Test{Kernel: Kernel{b.Module, strings.Replace(b.Name, "burn_", "fresh_", 1)}, Unit: "tensor", Turns: 1,
		FlopsPerTrip: float64(2 * Threads * l.sums * l.steps * l.depth), operands: b.Precision, terms: l.steps * l.depth}
	switch b.Path {
	case FMA:
		t.Unit = string(b.Precision)
	case WGMMA:
		t.footprint = func(Room) Footprint { return Footprint{Shared: 2*BurnColumns*burnRowBytes + 1024} }
	}
	t.answers = func(s *sampledTrip) {
		sums := sampledSums{Burn: b, layout: l, trip: s, a: map[int][]uint64{}, b: map[int][]uint64{}}
		for _, sum := range []int{0, 1, int(Mix(s.number) % uint64(l.sums))} {
			sums.expect(sum)
		}
	}
	return t
}

// sampledSums derives sums of the sampled thread.
type sampledSums struct {
	Burn
	layout
	trip *sampledTrip
	a, b map[int][]uint64 // by thread
}

// draw repeats a thread's draws for the trip.
func (s *sampledSums) draw(thread int) {
	if s.a[thread] != nil {
		return
	}
	forA := s.trip.random(thread)
	forB := forA
	if s.Path == WGMMA {
		forB = newRandom(^s.trip.key, s.trip.number/wgmmaTripsPerB, thread)
	}
	s.b[thread] = forB.registers(s.Precision, s.trip.B, s.bRegisters)
	s.a[thread] = forA.registers(s.Precision, s.trip.A, s.aRegisters*s.steps)
}

// expect adds the answer for one sum. Tensor cores do not round as IEEE 754
// says, and differ by architecture. All of them align a step's terms to the
// largest and cut off the rest, so each term may lose a unit in the last place
// of that largest one. The tolerance is twice the most that this can add up to.
func (s *sampledSums) expect(sum int) {
	p, sums, kept := s.Precision, FP32.format(), 23
	switch p {
	case FP64:
		sums, kept = FP64.format(), 51 // the CPU's own sum rounds too
	case FP8: // Ada and Hopper keep 13 bits of fraction
		kept = 13
	}
	least := p.format().leastNormal() // a subnormal operand is aligned as if it were this large
	var total, tolerance float64
	for step := range s.steps {
		size := math.Abs(total) + tolerance
		s.pairs(s.trip.thread, sum, step, func(a, b register) {
			s.draw(a.thread)
			s.draw(b.thread)
			ofA, ofB := s.a[a.thread][step*s.aRegisters+a.index], s.b[b.thread][b.index]
			for i := range p.perRegister() {
				x, y := p.element(ofA, i), p.element(ofB, i)
				total, size = total+x*y, size+max(math.Abs(x), least)*max(math.Abs(y), least)
			}
		})
		tolerance += float64(s.depth+2) * (size*powerOfTwo(1-kept) + sums.leastNormal())
	}
	if s.trip.offset = sum * sums.bits() / 8; p == INT8 {
		s.trip.words(uint32(int32(total)))
	} else {
		s.trip.near(sums, total, tolerance)
	}
}

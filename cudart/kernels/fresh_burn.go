package kernels

import (
	"math"
	"strings"
)

// A layout says how a fresh burn spreads its products over threads. In each of
// its steps a thread stirs its registers of A, and adds depth products to each of its sums.
type layout struct {
	sums, steps, depth     int
	aRegisters, bRegisters int
	stirB                  bool
	tripsPerB              uint64 // if B is in shared memory, and outlasts a trip
	// pairs calls f for each pair of registers whose products a step adds to a sum.
	pairs func(thread, sum, step int, f func(a, b register))
}

// A register is one of those that a thread draws, of A or of B.
type register struct{ thread, index int }

func (b Burn) layout() layout {
	switch {
	case b.Path == FMA:
		l := layout{sums: 88, steps: 512, depth: 1, aRegisters: 1, bRegisters: 88,
			pairs: func(thread, sum, _ int, f func(a, b register)) { f(register{thread, 0}, register{thread, sum}) }}
		if b.Precision == FP64 {
			l.sums, l.steps, l.bRegisters = 32, 64, 32
		}
		return l
	case b.Module == VoltaModule:
		return layout{sums: 64, steps: 32, depth: 4, aRegisters: 4, bRegisters: 8, pairs: voltaPairs}
	case b.Path == WGMMA:
		l := layout{sums: 128, steps: 12, depth: 32 / b.Precision.Size(), aRegisters: 4, bRegisters: 64, tripsPerB: 4, pairs: wgmmaPairs}
		if b.Precision == BF16 {
			l.steps, l.tripsPerB = 48, 8
		}
		return l
	case b.Precision == FP64:
		return layout{sums: 64, steps: 48, depth: 4, aRegisters: 4, bRegisters: 8, stirB: true, pairs: mmaPairs(8, 1)}
	}
	l := layout{sums: 64, steps: 24, depth: 32 / b.Precision.Size(), aRegisters: 4, bRegisters: 32, pairs: mmaPairs(16, 2)}
	if b.Precision == BF16 {
		l.steps = 96
	}
	return l
}

// mmaPairs is for a warp's 16 tiles of 16×8, in so many columns. Four lanes share
// a row of A or a column of B, and each has perLane registers of it.
func mmaPairs(columns, perLane int) func(int, int, int, func(a, b register)) {
	return func(thread, sum, _ int, f func(a, b register)) {
		tile, column := sum/4, thread%4*2+sum%2
		for k := range 4 * perLane {
			f(register{thread&^3 + k%4, tile/columns*2*perLane + k/4*2 + sum/2%2}, register{thread&^31 + 4*column + k%4, tile%columns*perLane + k/4})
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
		for _, sum := range []int{PlantedWord * 4 / b.sums().bytes(), int(Mix(s.number) % uint64(l.sums))} {
			b.expect(s, l, sum)
		}
	}
	return t
}

// sums is the format of the burn's sums, unless they are integers.
func (b Burn) sums() format {
	if b.Precision == FP64 {
		return FP64.format()
	}
	return FP32.format()
}

// A drawing repeats one thread's draws, a step at a time.
type drawing struct {
	random *random
	steps  int
	a, b   []uint64
}

func (d *drawing) reach(step int, s *sampledTrip, p Precision, l *layout, thread int) *drawing {
	if d.random == nil {
		d.random = s.random(thread)
		forB := d.random
		if l.tripsPerB > 0 {
			forB = newRandom(^s.key, s.number/l.tripsPerB, thread)
		}
		d.b = forB.registers(p, s.B, l.bRegisters)
		d.a = d.random.registers(p, s.A, l.aRegisters)
	}
	for ; d.steps <= step; d.steps++ {
		if d.random.stir(p, s.A, d.a); l.stirB {
			d.random.stir(p, s.B, d.b)
		}
	}
	return d
}

// expect adds the answer for one sum. Tensor cores do not round as IEEE 754
// says, and differ by architecture. All of them align a step's terms to the
// largest and cut off the rest, so each term may lose a unit in the last place
// of that largest one. The tolerance is twice the most that this can add up to.
func (b Burn) expect(s *sampledTrip, l layout, sum int) {
	p, sums, kept := b.Precision, b.sums(), 23
	switch p {
	case FP64:
		kept = 51 // the CPU's own sum rounds too
	case FP8: // Ada and Hopper keep 13 bits of fraction
		kept = 13
	}
	least := p.format().leastNormal() // a subnormal operand is aligned as if it were this large
	var threads [Threads]drawing
	var total, tolerance float64
	for step := range l.steps {
		size := math.Abs(total) + tolerance
		l.pairs(s.thread, sum, step, func(a, b register) {
			ofA := threads[a.thread].reach(step, s, p, &l, a.thread).a[a.index]
			ofB := threads[b.thread].reach(step, s, p, &l, b.thread).b[b.index]
			for i := range p.perRegister() {
				x, y := p.element(ofA, i), p.element(ofB, i)
				total, size = total+x*y, size+max(math.Abs(x), least)*max(math.Abs(y), least)
			}
		})
		tolerance += float64(l.depth+2) * (size*powerOfTwo(1-kept) + sums.leastNormal())
	}
	if s.offset = sum * sums.bytes(); p == INT8 {
		s.words(uint32(int32(total)))
	} else {
		s.near(sums, total, tolerance)
	}
}

package kernels

import (
	"math"
	"math/bits"
	"slices"
)

// UnitTests lists the fresh unit tests that a compute capability can run. That
// of the tensor cores is a Burn's Fresh.
func UnitTests(capability int) []Test {
	const own = 1024 // shared memory that a kernel declares itself, at most
	tests := []Test{
		{Kernel: Kernel{Module: UnitsModule}, Unit: "fp32", operands: FP32, answers: rounds(12, arithmetic(FP32))},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "fp64", operands: FP64, answers: rounds(8, arithmetic(FP64))},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "integer", Turns: 2, answers: rounds(4, integerRound)},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "special", answers: rounds(6, specialRound)},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "shared", answers: writtenAndRead,
			footprint: func(r Room) Footprint { return Footprint{Bytes: r.SharedBytes - own, Shared: r.SharedBytes - own} }},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "registers", answers: registersTrip},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "fp16", operands: FP16, answers: rounds(16, arithmetic(FP16))},
		{Kernel: Kernel{Module: Units80Module}, Unit: "bf16", operands: BF16, answers: rounds(24, bf16Round)},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "convert", answers: rounds(4, convertRound)},
		{Kernel: Kernel{Module: Units90Module}, Unit: "fp8", answers: rounds(12, fp8Round)},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "atomic", Turns: 4, answers: atomicTrip,
			footprint: func(Room) Footprint { return Footprint{Bytes: 4 * (atomicWords*Threads + 32), Scratch: true} }},
		{Kernel: Kernel{Module: UnitsModule}, Unit: "shuffle", answers: shuffleTrip},
		{Kernel: Kernel{Module: Units75Module}, Unit: "ldmatrix", answers: ldmatrixTrip},
		// Half of the L2, since a GPU whose L2 has two halves keeps some lines in both.
		{Kernel: Kernel{Module: UnitsModule}, Unit: "l2", answers: writtenAndRead,
			footprint: func(r Room) Footprint { return Footprint{Bytes: max(r.L2Bytes/2/r.SMs&^4095, 4096), Scratch: true} }},
		{Kernel: Kernel{Module: Units90Module}, Unit: "tma", Turns: 2, answers: writtenAndRead,
			footprint: func(Room) Footprint { return Footprint{Bytes: 48 << 10, Shared: 96 << 10, Scratch: true} }},
	}
	for i := range tests {
		t := &tests[i]
		t.Name, t.Turns = "fresh_unit_"+t.Unit, max(t.Turns, 1)
	}
	return slices.DeleteFunc(tests, func(t Test) bool { return !t.Module.LoadsOn(capability) })
}

// rounds is a trip in which the thread needs no other thread's data.
func rounds(count int, round func(s *sampledTrip, r *random, i int)) func(*sampledTrip) {
	return func(s *sampledTrip) {
		r := s.random(s.thread)
		for i := range count {
			round(s, r, i)
		}
	}
}

// operands draws a register each of a, b and c.
func (s *sampledTrip) operands(r *random, p Precision) (a, b, c uint64) {
	return r.registers(p, s.A, 1)[0], r.registers(p, s.B, 1)[0], r.registers(p, s.C, 1)[0]
}

// packed expects an operation on each operand of three registers.
func (s *sampledTrip) packed(p Precision, a, b, c uint64, op func(a, b, c float64) float64) {
	for i := range p.perRegister() {
		s.rounded(p.format(), op(p.element(a, i), p.element(b, i), p.element(c, i)))
	}
}

func arithmetic(p Precision) func(*sampledTrip, *random, int) {
	product := func(a, b, _ float64) float64 { return p.format().round(float64(a * b)) } // the conversion keeps Go from fusing it
	return func(s *sampledTrip, r *random, _ int) {
		a, b, c := s.operands(r, p)
		s.packed(p, a, b, c, math.FMA)
		s.packed(p, a, b, c, product)
		s.packed(p, a, b, c, func(a, b, c float64) float64 { return product(a, b, c) + c })
		if p == FP32 {
			s.packed(p, a, b, c, func(a, b, c float64) float64 { return greater(product(a, b, c), c) })
		}
	}
}

// greater ignores a NaN, as the GPU's max does.
func greater(x, y float64) float64 {
	if math.IsNaN(x) || y > x {
		return y
	}
	return x
}

func fp32Of[T uint32 | uint64](bits T) float64 { return FP32.format().value(uint64(bits)) }

func bf16Round(s *sampledTrip, r *random, _ int) {
	a, b, c := s.operands(r, BF16)
	s.packed(BF16, a, b, c, math.FMA)
	s.rounded(BF16.format(), fp32Of(b), fp32Of(a))
}

func anySize(x, shift uint32, round int) uint32 {
	if round%4 == 3 {
		return uint32(int32(x) >> (shift >> 27))
	}
	return x
}

func integerRound(s *sampledTrip, r *random, round int) {
	x, b, c := r.next(), r.next(), r.next()
	a := anySize(x, c, round)
	high, _ := bits.Mul32(a, b)
	pair := uint64(b)<<32 | uint64(a)
	var picked uint32
	for i := range 4 {
		choice := c >> (4 * i)
		one := int8(pair >> (choice & 7 * 8))
		if choice&8 != 0 {
			one >>= 7
		}
		picked |= uint32(uint8(one)) << (8 * i)
	}
	s.words(a*b+c, high, a+b, min(a, b), a&b|^a&c, uint32(pair>>(c%32)), picked,
		uint32(bits.OnesCount32(a)), uint32(bits.LeadingZeros32(a)), bits.Reverse32(a))
}

// flushed is x, or zero if it is subnormal in FP32.
func flushed(x float64) float64 {
	if math.Abs(x) < FP32.format().leastNormal() {
		return math.Copysign(0, x)
	}
	return x
}

// specialRound allows an error of 2^-18, some eight times what the PTX manual gives for these functions.
func specialRound(s *sampledTrip, r *random, _ int) {
	f, x := FP32.format(), flushed(fp32Of(r.next()))
	approximately := func(want, scale float64) {
		s.near(f, want, min(greater(math.Abs(want), scale), f.largest())/(1<<18)+f.leastNormal())
	}
	approximately(math.Exp2(x), 0)
	approximately(math.Log2(x), 1)
	approximately(1/x, 0)
	approximately(1/math.Sqrt(x), 0)
	approximately(math.Sqrt(x), 0)
	if math.Abs(x) <= math.Pi {
		approximately(math.Sin(x), 1)
		approximately(math.Cos(x), 1)
	} else { // where no accuracy is promised
		s.skip(8)
	}
}

func convertRound(s *sampledTrip, r *random, round int) {
	x, y := r.next(), r.next()
	s.rounded(FP16.format(), fp32Of(x), 0)
	s.rounded(FP32.format(), FP16.element(uint64(x), 1))
	var whole int32
	if !math.IsNaN(fp32Of(x)) {
		whole = int32(max(math.MinInt32, min(math.RoundToEven(fp32Of(x)), math.MaxInt32)))
	}
	s.words(uint32(whole))
	s.rounded(FP32.format(), float64(int32(anySize(x, y, round))))
	if round%4 == 1 {
		y &= 0xF0000000 | 1<<(x%32)
	}
	s.rounded(FP32.format(), math.Float64frombits(uint64(x)<<32|uint64(y)))
	s.rounded(FP64.format(), fp32Of(x))
}

func fp8Round(s *sampledTrip, r *random, round int) {
	a, b := r.next(), r.next()
	if keep := uint32(0xFFF80000) | 1<<(s.number%32); round%4 == 3 {
		a, b = a&keep, b&keep
	}
	for _, f := range []format{FP8.format(), {5, 2}} {
		saturated := func(bits uint32) float64 { return max(-f.largest(), min(fp32Of(bits), f.largest())) }
		s.rounded(f, saturated(b), saturated(a), 0, 0)
	}
	s.rounded(FP16.format(), FP8.element(uint64(a), 2), FP8.element(uint64(a), 3))
}

func shuffleTrip(s *sampledTrip) {
	own, warp := s.thread%32, s.thread&^31
	for round := range 8 {
		value := func(lane int) uint32 {
			if lane < 0 || lane > 31 {
				lane = own
			}
			return s.random(warp + lane).words(2*round + 1)[2*round]
		}
		n := int(s.random(s.thread).words(2*round + 2)[2*round+1] >> 27)
		s.words(value(n), value(own^n), value(own-n), value(own+n))
	}
}

const atomicWords = 8

func atomicTrip(s *sampledTrip) {
	const passes = 8
	r, f := s.random(s.thread), FP32.format()
	// held is what word i holds after the compare-and-swap, which fails on every fourth.
	held := func(v []uint32, i int) uint32 {
		if i%4 == 0 {
			return v[4*i] + v[4*i+1]
		}
		return v[4*i+2]
	}
	r.next()
	for _, global := range []bool{false, true} {
		r.words((passes - 2) * 4 * atomicWords)
		before, v := r.words(4*atomicWords), r.words(4*atomicWords)
		for i := range atomicWords {
			// The exchange returns what the pass before left.
			if old, operand := held(before, i), before[4*i+3]; global {
				sum := flushed(fp32Of(old)) + flushed(fp32Of(operand))
				s.near(f, sum, f.spacing(sum)/2+2*f.leastNormal())
			} else {
				s.words(max(old, operand))
			}
			s.words(v[4*i], v[4*i]+v[4*i+1], held(v, i))
		}
		s.skip(4) // the sum of the earlier passes
	}
	var sum uint32
	for thread := s.thread % 32; thread < Threads; thread += 32 {
		sum += s.random(thread).next()
	}
	s.words(sum, sum)
}

func ldmatrixTrip(s *sampledTrip) {
	lane := s.thread % 32
	var rows [32][]uint32
	for i := range rows {
		rows[i] = s.random(s.thread - lane + i).words(16)
	}
	for round := range 4 {
		for matrix := range 4 {
			s.words(rows[8*matrix+lane/4][4*round+lane%4])
		}
		for matrix := range 4 {
			half := func(row int) uint32 { return rows[8*matrix+row][4*round+lane/8] >> (lane / 4 % 2 * 16) & 0xFFFF }
			s.words(half(lane%4*2) | half(lane%4*2+1)<<16)
		}
	}
}

// writtenAndRead sums what another thread wrote.
func writtenAndRead(s *sampledTrip) {
	writer := Threads - 1 - s.thread
	r := s.random(writer)
	var sums [4]uint32
	for i := writer; i < s.bytes/VectorBytes; i += Threads {
		for j := range sums {
			sums[j] = bits.RotateLeft32(sums[j], 7) + r.next()
		}
	}
	s.words(sums[:]...)
}

func registersTrip(s *sampledTrip) {
	random := s.random(s.thread)
	r := random.words(224)
	factor := random.next() | 1
	for range 4 {
		for i := range r {
			r[i] = r[i]*factor + r[(i+1)%len(r)]
		}
	}
	s.words(r...)
}

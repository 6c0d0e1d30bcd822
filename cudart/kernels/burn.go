package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
)

// The shape of the burn's product D, and the length of its operands' rows.
const (
	BurnRows     = 64
	BurnColumns  = 256
	burnRowBytes = 128
	// OperandBytes holds A1, A2, A3 = -(A1 + A2) and B.
	OperandBytes = (3*BurnRows + BurnColumns) * burnRowBytes
)

// A Path is the kind of instruction that a burn runs on.
type Path string

// The paths, fastest first.
const (
	WGMMA Path = "wgmma"
	MMA   Path = "mma"
	FMA   Path = "fma"
)

// A Burn is the known-answer kernel of one burn; Fresh gives the kernel that
// makes its load. Each block computes D = A1·B and then adds A1·B + A2·B + A3·B
// on every trip, so the answer does not depend on the trips.
type Burn struct {
	Kernel
	Path        Path
	Precision   Precision
	BlocksPerSM int
	Copies      int // of D in a block
}

// Burns lists the burns of a compute capability (90 is 9.0), the one that loads it hardest first.
func Burns(capability int) []Burn {
	var burns []Burn
	for _, m := range ArchitectureOf(capability).Modules {
		burns = append(burns, slices.DeleteFunc(AllBurns(), func(b Burn) bool { return b.Module != m })...)
	}
	rank := func(b Burn) int {
		n := 2 * slices.Index([]Path{WGMMA, MMA, FMA}, b.Path)
		if b.Precision == FP64 { // last on its path
			n++
		}
		return n
	}
	slices.SortStableFunc(burns, func(a, b Burn) int { return rank(a) - rank(b) })
	return burns
}

// AllBurns lists the burns of every architecture. A GPU of capability 9.0 can load them all.
func AllBurns() []Burn {
	var burns []Burn
	add := func(m Module, prefix string, path Path, blocks, copies int, precisions ...Precision) {
		for _, p := range precisions {
			burns = append(burns, Burn{Kernel{m, "burn_" + prefix + "_" + string(p)}, path, p, blocks, copies})
		}
	}
	add(HopperModule, "wgmma", WGMMA, 1, 2, BF16, FP16, TF32, FP8, INT8)
	add(HopperModule, "hopper", MMA, 1, 1, FP64)
	add(TensorModule, "mma", MMA, 2, 1, BF16, FP16, TF32, INT8)
	add(TensorModule, "mma", MMA, 1, 1, FP64)
	add(FP8Module, "mma", MMA, 2, 1, FP8)
	add(TuringModule, "turing", MMA, 2, 1, FP16, INT8)
	add(VoltaModule, "volta", MMA, 1, 1, FP16)
	add(CoresModule, "fma", FMA, 2, 1, FP32)
	add(CoresModule, "fma", FMA, 1, 1, FP64)
	return burns
}

// FlopsPerTrip counts one block's operations.
func (b Burn) FlopsPerTrip() float64 {
	return float64(b.Copies * 3 * 2 * BurnRows * BurnColumns * burnRowBytes / b.Precision.Size())
}

// operandRange bounds A1, A2 and B: as many random bits as leave A3 exact in
// the precision and every partial sum exact in the accumulator. Data matters,
// since on zeros the kernel draws less than half the power.
func (p Precision) operandRange() (a, b int) {
	switch p {
	case FP64:
		return 1<<22 - 1, 1<<24 - 1
	case FP8: // Hopper keeps about 14 bits of these sums
		return 7, 7
	case INT8:
		return 63, 127
	default:
		return 127, 255
	}
}

// Operands returns seeded random operands for a burn.
func Operands(p Precision, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, golden))
	rangeA, rangeB := p.operandRange()
	depth := burnRowBytes / p.Size()
	a := make([]int, 3*BurnRows*depth)
	for i, n := 0, BurnRows*depth; i < n; i++ {
		a[i], a[n+i] = random.IntN(2*rangeA+1)-rangeA, random.IntN(2*rangeA+1)-rangeA
		a[2*n+i] = -a[i] - a[n+i]
	}
	operands := make([]byte, 0, OperandBytes+1)
	for _, x := range a {
		operands = p.Append(operands, float64(x))
	}
	for range BurnColumns * depth {
		operands = p.Append(operands, float64(random.IntN(2*rangeB+1)-rangeB))
	}
	return operands
}

// Product returns D = A1·B, by rows.
func Product(p Precision, operands []byte) []float64 {
	depth := burnRowBytes / p.Size()
	a, b := p.Values(operands[:BurnRows*burnRowBytes]), p.Values(operands[3*BurnRows*burnRowBytes:])
	d := make([]float64, BurnRows*BurnColumns)
	for i := range d {
		d[i] = dot(a[i/BurnColumns*depth:][:depth], b[i%BurnColumns*depth:])
	}
	return d
}

// dot keeps four sums going, which hides the latency of each addition.
func dot(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return s0 + s1 + s2 + s3
}

// ElementDigest is what element i of D adds to its block's digest.
func ElementDigest(i int, value float64) uint64 {
	return Mix(math.Float64bits(value) + uint64(i)*golden)
}

// ProductDigest is what each copy of D adds to its block's digest.
func ProductDigest(d []float64) uint64 {
	var sum uint64
	for i, value := range d {
		sum += ElementDigest(i, value)
	}
	return sum
}

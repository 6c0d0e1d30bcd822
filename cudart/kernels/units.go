package kernels

import (
	"math"
	"math/bits"
)

// A Unit is the known-answer kernel of one part of an SM.
type Unit struct {
	Kernel
	Part        string
	BlocksPerSM int
	// AllShared says that it takes all the shared memory that a block may have.
	AllShared bool

	trip func(start uint32, thread, sharedWords int) uint64
}

// Units lists them. That of the tensor cores is a Burn.
func Units() []Unit {
	unit := func(part string, blocks int, trip func(uint32, int, int) uint64) Unit {
		return Unit{Kernel{CoresModule, "unit_" + part}, part, blocks, part == "shared", trip}
	}
	return []Unit{
		unit("fp32", 4, chain(stepFP32)),
		unit("fp64", 4, chain(stepFP64)),
		unit("integer", 4, chain(stepInteger)),
		unit("special", 4, chain(stepSpecial)),
		unit("shared", 1, tripShared),
		unit("registers", 1, tripRegisters),
	}
}

// Digest is what each trip adds to a block's digest.
func (u Unit) Digest(seed uint32, sharedBytes int) uint64 {
	var sum uint64
	for thread := range Threads {
		sum += u.trip(uint32(Mix(uint64(seed)+uint64(thread)*golden)), thread, sharedBytes/4)
	}
	return sum
}

const odd = 0x9E3779B1

func chain(step func(uint32) uint32) func(uint32, int, int) uint64 {
	return func(x uint32, _, _ int) uint64 {
		for i := range uint32(256) {
			x = x*odd + step(x) + i
		}
		return uint64(x)
	}
}

// The conversions below keep the compiler from fusing operations that the GPU does not.

func stepFP32(x uint32) uint32 {
	of := func(x uint32) float32 { return math.Float32frombits(0x3F800000 | x>>9) }
	a, b, c := of(x), of(x<<9), of(^x*odd)
	fused := float32(float64(a)*float64(b) + float64(c)) // exact in FP64, so rounded once
	return math.Float32bits(float32(fused*a) - b)
}

func stepFP64(x uint32) uint32 {
	of := func(x uint32) float64 { return math.Float64frombits(uint64(0x3FF00000|x>>12)<<32 | uint64(x*odd)) }
	a, b, c := of(x), of(x<<9), of(^x*odd)
	r := math.Float64bits(float64(math.FMA(a, b, c)*a) - b)
	return uint32(r>>32) ^ uint32(r)
}

func stepInteger(x uint32) uint32 {
	high, _ := bits.Mul32(x, odd)
	return (bits.RotateLeft32(high, int(x%32)) ^ bits.Reverse32(x)) + uint32(bits.OnesCount32(x)+bits.LeadingZeros32(high)) + min(x, high)
}

// stepSpecial weighs four functions, each undone by its inverse, by 1, 3, 5 and 7.
func stepSpecial(x uint32) uint32 { return 16 * (x>>18 + 1) }

// tripShared credits each word to the thread that wrote it: only the block's sum counts.
func tripShared(x uint32, thread, words int) uint64 {
	var sum uint64
	for i := thread; i < words; i += Threads {
		x = x*odd + 1
		sum += uint64(x)*uint64(4*i+1) + uint64(^x)*uint64(4*i+3)
	}
	return sum
}

func tripRegisters(x uint32, _, _ int) uint64 {
	var r [224]uint32
	for i := range r {
		x = x*odd + 1
		r[i] = x
	}
	for range 16 {
		for i := range len(r) - 1 {
			r[i] = r[i]*odd + r[i+1]
		}
		r[len(r)-1] = r[len(r)-1]*odd + r[0]
	}
	for _, value := range r {
		x = (x^x>>15)*odd + value
	}
	return uint64(x)
}

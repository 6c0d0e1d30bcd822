package kernels

import (
	"math"
	"math/bits"
)

const (
	unrolledMultiplier = 1664525 // with the increment, a full-period generator modulo 2^32
	unrolledIncrement  = 1013904223
	unrolledSpread     = 0x9e3779b1
	unrolledRotation   = 13
)

// factors are %s and %t. With 1 and -1 a step has period 6; integers wrap, so any will do.
func (u Unrolled) factors() (s, t int32) {
	switch {
	case u.Type != "i32":
		return 1, -1
	case u.Op == "add":
		return 1, 1
	}
	return 40503, -25173
}

// seedShift leaves a starting value few enough bits for the sum of two to be exact.
func (u Unrolled) seedShift() int {
	return map[string]int{"f32": 9, "f64": 2, "f16": 22, "i32": 1}[u.Type]
}

// bits is a register that holds v, and for f16 also high.
func (u Unrolled) bits(v, high int32) uint64 {
	switch u.Type {
	case "f32":
		return uint64(math.Float32bits(float32(v)))
	case "f64":
		return math.Float64bits(float64(v))
	case "f16":
		half := func(whole int32) uint64 {
			single := uint64(math.Float32bits(float32(whole)))
			return single>>16&0x8000 | (single&0x7fffffff-(127-15)<<23)>>13
		}
		return half(v) | half(high)<<16
	}
	return uint64(uint32(v))
}

// Answer is what one block adds to each word of the output. It takes time that
// grows with the logarithm of Trips.
func (u Unrolled) Answer(nonce uint32) [UnrolledThreads]uint64 {
	advance, shift := u.advance(), u.seedShift()
	var answer [UnrolledThreads]uint64
	for thread := range uint32(UnrolledThreads) {
		seed := thread*unrolledSpread + nonce
		digest := (seed | 1) * unrolledPower(unrolledMultiplier, uint32(u.passes()))
		draw := func() uint32 {
			seed = seed*unrolledMultiplier + unrolledIncrement
			return seed>>shift | 1
		}
		value := func() (low, high uint32) {
			if u.Type == "f16" {
				return draw(), draw()
			}
			return draw(), 1
		}
		mix := func(word uint64) { digest = bits.RotateLeft32((digest^uint32(word))*unrolledSpread, unrolledRotation) }
		for range unrolledPairs {
			x, xHigh := value()
			y, yHigh := value()
			x, y = advance(x, y)
			xHigh, yHigh = advance(xHigh, yHigh)
			for _, register := range []uint64{u.bits(int32(x), int32(xHigh)), u.bits(int32(y), int32(yHigh))} {
				if mix(register); u.Type == "f64" {
					mix(register >> 32)
				}
			}
		}
		answer[thread] = uint64(digest)
	}
	return answer
}

// advance returns what all the trips do to one pair, modulo 2^32.
func (u Unrolled) advance() func(x, y uint32) (uint32, uint32) {
	signedS, signedT := u.factors()
	s, t := uint32(signedS), uint32(signedT)
	switch {
	case u.Op == "mul" && u.Type == "i32":
		// Multiplying adds exponents, and an odd number's powers repeat within 2^32.
		m := unrolledMatrix{1, 1, 1, 2}.power(u.Trips)
		return func(x, y uint32) (uint32, uint32) {
			return unrolledPower(x, m[0]) * unrolledPower(y, m[1]), unrolledPower(x, m[2]) * unrolledPower(y, m[3])
		}
	case u.Op == "mul":
		return unrolledMatrix{t, 0, 0, t}.power(u.Trips).apply
	}
	return unrolledMatrix{1, s, t, 1 + s*t}.power(u.Trips).apply
}

// An unrolledMatrix is 2×2, by rows.
type unrolledMatrix [4]uint32

func (m unrolledMatrix) apply(x, y uint32) (uint32, uint32) { return m[0]*x + m[1]*y, m[2]*x + m[3]*y }

func (m unrolledMatrix) times(o unrolledMatrix) (p unrolledMatrix) {
	p[0], p[2] = m.apply(o[0], o[2])
	p[1], p[3] = m.apply(o[1], o[3])
	return p
}

func (m unrolledMatrix) power(n int) unrolledMatrix {
	result := unrolledMatrix{1, 0, 0, 1}
	for ; n > 0; n, m = n/2, m.times(m) {
		if n%2 == 1 {
			result = result.times(m)
		}
	}
	return result
}

func unrolledPower(x, n uint32) uint32 { return unrolledMatrix{x, 0, 0, 1}.power(int(n))[0] }

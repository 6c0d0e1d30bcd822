package kernels

import (
	"encoding/binary"
	"math"
)

// A format is the layout of a floating-point number: a sign bit, and then so
// many bits of exponent and of fraction.
type format struct{ exponent, fraction int }

func (f format) bits() int  { return 1 + f.exponent + f.fraction }
func (f format) bytes() int { return f.bits() / 8 }
func (f format) bias() int  { return 1<<(f.exponent-1) - 1 }

// nonFinite has the bits that are all set in an infinity or a NaN. E4M3 has no
// infinity, and only its last value is NaN.
func (f format) nonFinite() uint64 {
	if f.exponent == 4 {
		return 0x7F
	}
	return (1<<f.exponent - 1) << f.fraction
}

func (f format) largest() float64     { return f.value(f.nonFinite() - 1) }
func (f format) leastNormal() float64 { return f.value(1 << f.fraction) }

// value decodes the number in the low bits.
func (f format) value(bits uint64) float64 {
	switch f.bits() {
	case 64:
		return math.Float64frombits(bits)
	case 32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	e, m := int(bits>>f.fraction&(1<<f.exponent-1)), bits&(1<<f.fraction-1)
	var x float64
	switch finite := bits&f.nonFinite() != f.nonFinite(); {
	case !finite && m != 0:
		return math.NaN()
	case !finite:
		x = math.Inf(1)
	case e == 0:
		x = float64(m) * powerOfTwo(1-f.bias()-f.fraction)
	default:
		x = float64(m|1<<f.fraction) * powerOfTwo(e-f.bias()-f.fraction)
	}
	if bits>>(f.bits()-1)&1 != 0 {
		return -x
	}
	return x
}

func powerOfTwo(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// encode rounds x to the nearest number of the format, and ties to even.
func (f format) encode(x float64) uint64 {
	switch {
	case f.bits() == 64:
		return math.Float64bits(x)
	case math.IsNaN(x):
		return 1<<(f.bits()-1) - 1
	}
	e, size := f.exponentOf(x), math.Abs(x)
	bits := f.nonFinite()
	if e <= f.bias()+1 {
		bits = min(bits, uint64(e+f.bias()-1)<<f.fraction+uint64(math.RoundToEven(size*powerOfTwo(f.fraction-e))))
	}
	if x < 0 {
		bits |= 1 << (f.bits() - 1)
	}
	return bits
}

// exponentOf is that of x or, if x is subnormal in the format, the lowest.
func (f format) exponentOf(x float64) int { return max(math.Ilogb(x), 1-f.bias()) }

func (f format) round(x float64) float64 { return f.value(f.encode(x)) }

// spacing is the distance between the numbers of the format around x.
func (f format) spacing(x float64) float64 {
	return math.Ldexp(1, min(f.exponentOf(x), f.bias()+1)-f.fraction)
}

func (f format) append(b []byte, x float64) []byte {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], f.encode(x))
	return append(b, word[:f.bytes()]...)
}

func (f format) read(b []byte) float64 {
	var word [8]byte
	copy(word[:], b[:f.bytes()])
	return f.value(binary.LittleEndian.Uint64(word[:]))
}

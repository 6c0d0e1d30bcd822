package kernels

import (
	"encoding/binary"
	"math"
)

// A Precision is the type of a product's operands.
type Precision string

// The precisions. FP8 is E4M3.
const (
	FP64 Precision = "fp64"
	FP32 Precision = "fp32"
	TF32 Precision = "tf32"
	FP16 Precision = "fp16"
	BF16 Precision = "bf16"
	FP8  Precision = "fp8"
	INT8 Precision = "int8"
)

// Size is the width of one operand in bytes.
func (p Precision) Size() int {
	switch p {
	case FP64:
		return 8
	case FP32, TF32:
		return 4
	case FP16, BF16:
		return 2
	default:
		return 1
	}
}

// format gives the widths of a small float's exponent and fraction.
func (p Precision) format() (exponent, fraction int) {
	switch p {
	case FP16:
		return 5, 10
	case BF16:
		return 8, 7
	default:
		return 4, 3
	}
}

// Append appends x, which must be in range, rounded to the precision.
func (p Precision) Append(b []byte, x float64) []byte {
	switch p {
	case FP64:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
	case FP32, TF32:
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(x)))
	case INT8:
		return append(b, byte(int8(x)))
	}
	exponent, fraction := p.format()
	lowest := 2 - 1<<(exponent-1) // the exponent of subnormal numbers
	e := max(math.Ilogb(x), lowest)
	bits := uint16((e-lowest)<<fraction) + uint16(math.RoundToEven(math.Ldexp(math.Abs(x), fraction-e)))
	if x < 0 {
		bits |= 1 << (exponent + fraction)
	}
	return binary.LittleEndian.AppendUint16(b, bits)[:len(b)+p.Size()]
}

// Bytes is Append for many values.
func (p Precision) Bytes(values []float64) []byte {
	b := make([]byte, 0, len(values)*p.Size()+1)
	for _, x := range values {
		b = p.Append(b, x)
	}
	return b
}

// Values is the inverse of Append, for finite numbers.
func (p Precision) Values(b []byte) []float64 {
	values := make([]float64, len(b)/p.Size())
	for i := range values {
		var word [8]byte
		copy(word[:p.Size()], b[i*p.Size():])
		values[i] = p.value(binary.LittleEndian.Uint64(word[:]))
	}
	return values
}

func (p Precision) value(bits uint64) float64 {
	switch p {
	case FP64:
		return math.Float64frombits(bits)
	case FP32, TF32:
		return float64(math.Float32frombits(uint32(bits)))
	case INT8:
		return float64(int8(bits))
	}
	exponent, fraction := p.format()
	e, m := int(bits>>fraction&(1<<exponent-1)), bits&(1<<fraction-1)
	if e > 0 {
		e, m = e-1, m|1<<fraction
	}
	x := math.Ldexp(float64(m), e+2-1<<(exponent-1)-fraction)
	if bits>>(exponent+fraction) != 0 {
		return -x
	}
	return x
}

package kernels

import (
	"math/bits"
	"unsafe"
)

// Numbers with exponents from the whole of their format would test little: in
// most sums one term would dwarf the others, and hide their errors. So a fresh
// kernel takes its exponents from windows, and moves on to other windows every
// rangeTrips trips. Signs and fractions are always random.
//
// Each operand in a register has a window of its own, anywhere in the format,
// subnormals and the largest numbers too. Its partner's window is placed so
// that all products are of about one size, which may be any that the sums can
// hold. Most windows are narrow, so that every bit of every term counts. The
// wide ones put large gaps between the exponents of a sum's terms.
const (
	rangeCount = 4096
	rangeTrips = 16
)

// A Mask turns a random word into operands. In FP64 it is for the upper word.
type Mask struct{ Free, Fixed uint32 }

func (m Mask) apply(word uint32) uint32 { return word&m.Free | m.Fixed }

// A Range has the masks for the operands of a·b + c.
type Range struct {
	A, B, C Mask
	_       [2]uint32
}

// Ranges returns the table that the kernel needs for a key, or nil if it needs none.
func (t Test) Ranges(key uint64) []byte {
	if t.operands == "" {
		return nil
	}
	table := make([]Range, rangeCount)
	for i := range table {
		table[i] = t.rangeAt(key, uint64(i))
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&table[0])), len(table)*int(unsafe.Sizeof(table[0])))
}

// choices is a stream of random numbers that costs nothing to start.
type choices uint64

// between returns a number from low to high, or high if that is less.
func (c *choices) between(low, high int) int {
	*c += golden
	n, _ := bits.Mul64(Mix(uint64(*c)), uint64(max(high-low, 0)+1))
	return high - int(n)
}

func (t Test) rangeAt(key, index uint64) Range {
	// A unit test also gets infinities and NaNs, since none of its results feeds a long sum.
	if anything := (Mask{Free: ^uint32(0)}); t.operands == "" || t.operands == INT8 || t.terms == 0 && index%4 == 3 {
		return Range{A: anything, B: anything, C: anything}
	}
	f, sums := t.operands.format(), t.operands.format()
	if t.terms > 0 && t.operands != FP64 {
		sums = FP32.format()
	}
	c := choices(Mix(key ^ Mix(index)))
	w := windows{format: f, choices: &c, span: c.between(0, 3)}
	switch {
	case index%8 >= 6:
		w.span = min(c.between(4, 6), f.exponent)
	case index%8 > 0 && f == sums: // the lowest bit of a term shows only if the term is near the sum
		w.span = 2
	case index%8 > 0:
		w.span = min(3, f.exponent-2)
	}
	if t.operands == FP64 {
		w.fraction -= 32
	}

	// Exponents are biased here. A product's is the sum of its operands' highest.
	highest := 1<<f.exponent - 1
	var lead [4]int
	low, high := 2*f.bias()-sums.bias()-sums.fraction/2, 2*f.bias()+sums.bias()-2-bits.Len(uint(t.terms))
	ceiling := high
	for i := range t.operands.perRegister() {
		lead[i] = c.between(0, highest)
		low, high = max(low, w.top(lead[i])+w.top(0)), min(high, w.top(lead[i])+highest)
	}
	product := min(c.between(low, high), ceiling)

	var r Range
	for i := range t.operands.perRegister() {
		w.add(&r.A, i, lead[i])
		w.add(&r.B, i, w.below(product-w.top(lead[i])))
		w.add(&r.C, i, product-f.bias()-w.top(0)+c.between(-4, 4))
	}
	if index/8%2 == 1 {
		r.A, r.B = r.B, r.A
	}
	if t.operands == TF32 { // whose last 13 bits are not part of the number
		r.A.Free, r.B.Free = r.A.Free>>13<<13, r.B.Free>>13<<13
	}
	return r
}

// windows makes masks that leave the lowest span bits of an exponent random.
type windows struct {
	format
	span    int
	choices *choices
}

// top is the highest exponent in the window of e.
func (w windows) top(e int) int { return e | (1<<w.span - 1) }

// below is an exponent of the highest window that does not reach above limit.
func (w windows) below(limit int) int { return (limit+1)>>w.span<<w.span - 1 }

// add gives operand i of a register the window around exponent e.
func (w windows) add(m *Mask, i, e int) {
	free := uint32(1<<(w.bits()-1) | (1<<(w.fraction+w.span) - 1))
	fixed := uint32(min(max(e, 0), 1<<w.exponent-1)) << w.fraction &^ free
	// The last window would hold infinity or NaN, so one of the bits that those need stays 0.
	if needed := uint32(w.nonFinite()); (free|fixed)&needed == needed {
		if free&needed == 0 {
			fixed -= 1 << w.fraction
		} else {
			free &^= 1 << (bits.TrailingZeros32(needed) + w.choices.between(0, bits.OnesCount32(free&needed)-1))
		}
	}
	m.Free, m.Fixed = m.Free|free<<(w.bits()*i), m.Fixed|fixed<<(w.bits()*i)
}

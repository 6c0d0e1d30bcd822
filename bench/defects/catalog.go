package main

import (
	"cmp"
	"regexp"
	"strings"

	"gpush/cudart/kernels"
)

// An instruction is a PTX instruction whose operands get defects. Addresses get none, since a wrong one ends the
// kernel, which fails the GPU without naming an SM. A place in a tensor does get them: see misplacing.
type instruction struct {
	opcode   string
	operands []operand
	// inputBits is how many bits of input it has, if that is 32 or fewer. Otherwise it is manyBits.
	inputBits int
	// rarest limits its defects to one input in 2^rarest, if it is not 0.
	rarest int
}

// manyBits is the inputBits of an instruction with more than 32. It is the field's default.
const manyBits = 0

// An operand is a register, or a vector of them. Its masks follow from the instruction's definition,
// or from its purpose where a comment says so. They never hold what gpush's random data happens to leave out.
type operand struct {
	name    string
	place   int    // in the instruction, from 0
	width   int    // in bits
	ignored uint64 // bits that the instruction does not read
	zero    uint64 // bits of a result that are 0 for every input
	// Two kinds of source also get defects that depend on their value alone:
	// a factor of an fma, mma or wgmma, and what a store writes.
	factor, stored bool
}

// plain returns an instruction with a result and the given number of sources, all of one width in bits.
func plain(opcode string, width, sources int) instruction {
	in := instruction{opcode: opcode, operands: []operand{{name: "result", width: width}}}
	multiplies := strings.Contains(opcode, "ma.") // fma, mma or wgmma
	for i, name := range []string{"a", "b", "c"}[:sources] {
		isFactor := multiplies && i < 2 // they compute a*b + c
		in.operands = append(in.operands, operand{name: name, place: i + 1, width: width, factor: isFactor})
	}
	if sources == 1 && width == 32 {
		in.inputBits = 32
	}
	return in
}

// ignoring marks bits of operands[index] as ones that the instruction does not read.
func (in instruction) ignoring(index int, bits uint64) instruction {
	in.operands[index].ignored = bits
	return in
}

// neverSetting marks bits of the result as 0 for every input.
func (in instruction) neverSetting(bits uint64) instruction {
	in.operands[0].zero = bits
	return in
}

// withFewResults marks a product of 8-bit numbers whose operands are in shared memory. Only its result can set
// a defect off, together with the operands' 64 layouts. That makes about 2^24 inputs, of which 2^4 should be struck.
func (in instruction) withFewResults() instruction {
	in.rarest = 20
	return in
}

// convert returns an instruction whose sources have fromWidth bits, and whose result has toWidth.
func convert(opcode string, toWidth, fromWidth, sources int) instruction {
	in := plain(opcode, fromWidth, sources)
	in.operands[0].width = toWidth
	if fromWidth == 16 {
		in.inputBits = 16
	}
	return in
}

func unary(opcode string) instruction { return plain(opcode, 32, 1) }

// resultOnly returns an instruction of which only the result gets defects, such as a load.
func resultOnly(opcode string) instruction { return plain(opcode, 32, 0) }

func store(opcode string) instruction {
	return instruction{opcode: opcode, operands: []operand{{name: "data", place: 1, width: 32, stored: true}}}
}

func atomic(opcode string, sources int) instruction {
	in := plain(opcode, 32, sources)
	for i := range sources {
		in.operands[i+1].place++ // after the address
	}
	in.inputBits = manyBits // the word in memory is an input too
	return in
}

func arithmetic(suffix string, width int) []instruction {
	return []instruction{
		plain("fma.rn."+suffix, width, 3),
		plain("mul.rn."+suffix, width, 2),
		plain("add.rn."+suffix, width, 2),
	}
}

// Masks of an operand's bits.
const (
	allBits    = 0xFFFFFFFF
	signBit    = 1 << 31
	above5Bits = 0xFFFFFFE0 // which a shift or a lane's number does not use
	above6Bits = 0xFFFFFFC0 // which a count of up to 32 does not set
	upperHalf  = 0xFFFF0000

	unusedInTF32   = 1<<13 - 1
	zeroInFP8Sums  = 1<<10 - 1 // wgmma keeps only 13 of the 23 fraction bits in a sum of FP8 products
	zeroInWideFP32 = 1<<29 - 1 // a widened FP32 fills only 23 of an FP64's 52 fraction bits
)

// unitInstructions lists the instructions that the test of one of the SM's units exercises.
// A defect in TMA or in a memory is planted in the store that feeds it and the load that reads it.
func unitInstructions(unit string) []instruction {
	switch unit {
	case "fp32":
		return append(arithmetic("f32", 32), plain("max.f32", 32, 2))
	case "fp64":
		return arithmetic("f64", 64)
	case "fp16":
		return arithmetic("f16x2", 32)
	case "bf16":
		return []instruction{plain("fma.rn.bf16x2", 32, 3), plain("cvt.rn.bf16x2.f32", 32, 2)}
	case "integer":
		return []instruction{
			plain("mad.lo.u32", 32, 3),
			plain("mul.hi.u32", 32, 2),
			plain("add.u32", 32, 2),
			plain("min.u32", 32, 2),
			plain("lop3.b32", 32, 3),
			// This shifts b:a right by at most 31, so the top bit of b never reaches the result.
			plain("shf.r.wrap.b32", 32, 3).ignoring(2, signBit).ignoring(3, above5Bits),
			plain("prmt.b32", 32, 3).ignoring(3, upperHalf),
			unary("popc.b32").neverSetting(above6Bits),
			unary("clz.b32").neverSetting(above6Bits),
			unary("brev.b32"),
		}
	case "special":
		return []instruction{
			unary("lg2.approx.ftz.f32"),
			unary("rcp.approx.ftz.f32"),
			unary("rsqrt.approx.ftz.f32"),
			unary("sqrt.approx.ftz.f32"),
			unary("sin.approx.ftz.f32"),
			unary("cos.approx.ftz.f32").ignoring(1, signBit),
			unary("ex2.approx.ftz.f32").neverSetting(signBit),
		}
	case "convert":
		return []instruction{
			convert("cvt.rn.f16.f32", 16, 32, 1),
			convert("cvt.f32.f16", 32, 16, 1),
			unary("cvt.rni.s32.f32"),
			unary("cvt.rn.f32.s32"),
			convert("cvt.rn.f32.f64", 32, 64, 1),
			convert("cvt.f64.f32", 64, 32, 1).neverSetting(zeroInWideFP32),
		}
	case "fp8":
		return []instruction{
			convert("cvt.rn.satfinite.e4m3x2.f32", 16, 32, 2),
			convert("cvt.rn.satfinite.e5m2x2.f32", 16, 32, 2),
			convert("cvt.rn.f16x2.e4m3x2", 32, 16, 1),
		}
	case "shuffle":
		return []instruction{
			plain("shfl.sync.idx.b32", 32, 2).ignoring(2, above5Bits),
			plain("shfl.sync.bfly.b32", 32, 2).ignoring(2, above5Bits),
			plain("shfl.sync.up.b32", 32, 2).ignoring(2, above5Bits),
			plain("shfl.sync.down.b32", 32, 2).ignoring(2, above5Bits),
		}
	case "atomic":
		return []instruction{
			atomic("atom.shared.add.u32", 1),
			atomic("atom.shared.max.u32", 1),
			atomic("atom.shared.exch.b32", 1),
			atomic("atom.global.add.u32", 1),
			atomic("atom.global.add.f32", 1),
			atomic("atom.global.exch.b32", 1),
			atomic("atom.shared.cas.b32", 2),
			atomic("atom.global.cas.b32", 2),
		}
	case "ldmatrix":
		return []instruction{
			resultOnly("ldmatrix.sync.aligned.m8n8.x4.shared.b16"),
			resultOnly("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16"),
		}
	case "shared", "tma":
		return []instruction{store("st.volatile.shared.v4.b32"), resultOnly("ld.volatile.shared.v4.b32")}
	case "l2":
		return []instruction{store("st.global.cg.v4.u32"), resultOnly("ld.global.cg.v4.u32")}
	case "registers", "reallocation":
		// The operand b is not among the registers under test.
		return []instruction{plain("mad.lo.u32", 32, 3).ignoring(2, allBits)}
	}
	return asyncInstructions(unit)
}

// rarestAmongForms is the rarest defect, one input in 2^24, for a test that divides its time among many forms of
// an instruction. Each form gets too few inputs to meet a rarer one.
const rarestAmongForms = 24

// asyncInstructions lists the instructions of the tests of Hopper's asynchronous units, or none for another unit.
func asyncInstructions(unit string) (all []instruction) {
	const (
		tensorLoad     = "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
		notInZeroToOne = 3 << 30 // the sign, and the exponent's highest bit
	)
	// TMA and wgmma keep their data out of registers. So its defects are planted where a thread
	// writes it to shared memory for them, and where it reads what they have delivered.
	fed := store("st.volatile.shared.v4.b32")
	delivered := resultOnly("ld.volatile.shared.v4.b32")
	switch unit {
	case "tensor_map":
		all = []instruction{fed, delivered, misplacing(tensorLoad)}
	case "cluster":
		all = []instruction{
			delivered,
			misplacing(tensorLoad + ".multicast::cluster"),
			resultOnly("ld.shared::cluster.v4.b32"),
			store("st.shared::cluster.v4.b32"),
			store("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"),
			store("red.relaxed.cluster.shared::cluster.add.u32"),
		}
	case "wgmma":
		all = []instruction{
			fed,
			wgmma("m64n128k16.f32.bf16.bf16"),
			wgmma("m64n128k16.f32.f16.f16"),
			wgmma("m64n128k8.f32.tf32.tf32"),
			wgmma("m64n128k32.f32.e4m3.e5m2").neverSetting(zeroInFP8Sums).withFewResults(),
			wgmma("m64n128k32.f32.e5m2.e5m2").neverSetting(zeroInFP8Sums).withFewResults(),
			wgmma("m64n128k32.s32.s8.s8").withFewResults(),
		}
	case "attention":
		// A softmax takes the highest score off all others, so no exponential is above 1.
		exponential := resultOnly("ex2.approx.ftz.f32").neverSetting(notInZeroToOne)
		all = []instruction{wgmma("m64n64k16.f32.bf16.bf16"), exponential}
	}
	for i := range all {
		all[i].rarest = cmp.Or(all[i].rarest, rarestAmongForms)
	}
	return all
}

// wgmma returns a product whose operands are in shared memory, so that only its result gets defects.
func wgmma(form string) instruction { return resultOnly("wgmma.mma_async.sync.aligned." + form) }

// misplacing returns a load by tensor map, whose defects move its box.
func misplacing(opcode string) instruction {
	return instruction{opcode: opcode, operands: []operand{{name: "coordinate", place: 1, width: 32}}}
}

// productOpcode finds the multiply-add that a burn is made of: an mma, a wgmma or an fma.
var productOpcode = regexp.MustCompile(`(?m)^\s*((wg)?mma\.(mma_async\.)?sync\S+|fma\.rn\S+)`)

// burnInstructions lists the instructions with which a burn computes A*B + C.
//
// That is one instruction, except for wgmma. It reads B from shared memory, so B's defects are planted
// in the store that puts it there. It also adds to its own result, so the result's defects stand for C's.
func burnInstructions(b kernels.Burn) []instruction {
	const (
		placeOfA = 1
		placeOfB = 2
	)
	opcode := productOpcode.FindStringSubmatch(b.Fresh().PTX())[1]
	width := max(32, 8*b.Precision.Size()) // narrower numbers are packed into 32-bit registers
	product := plain(opcode, width, 3)
	product.operands[placeOfA].factor = true
	// The FMA burn seldom changes B, so it gets no defects that depend on B alone.
	// Those are planted in the unit test of the same instruction.
	product.operands[placeOfB].factor = b.Path != kernels.FMA
	if b.Precision == kernels.TF32 {
		product = product.ignoring(placeOfA, unusedInTF32).ignoring(placeOfB, unusedInTF32)
	}
	if b.Path != kernels.WGMMA {
		return []instruction{product}
	}

	if b.Precision == kernels.FP8 {
		product = product.neverSetting(zeroInFP8Sums)
	}
	stored := product.operands[placeOfB]
	stored.place = 1                               // after the store's address
	product.operands = product.operands[:placeOfB] // the result and A
	return []instruction{product, {opcode: "st.shared.v4.b32", operands: []operand{stored}}}
}

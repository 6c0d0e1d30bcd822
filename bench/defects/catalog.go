package main

import (
	"fmt"
	"regexp"
	"strings"

	"gpush/cudart/kernels"
)

// An instruction is one whose operands get defects. Addresses get none: a wrong
// one ends the kernel, which fails the GPU without naming an SM.
type instruction struct {
	opcode   string
	operands []operand
	// inputBits is how many bits of input it has, if that is 32 or fewer.
	inputBits int
}

// An operand is a register, or a vector of them. Its masks hold only what follows from the
// instruction's definition, never what gpush's data happens to leave out.
type operand struct {
	name         string
	place, width int
	ignored      uint64 // bits that the instruction does not read
	zero         uint64 // bits of a result that are 0 for every input
	// factor says that it is multiplied, and gets defects that depend on its value alone.
	factor bool
}

// plain is an instruction with a result and so many sources, all of one width.
func plain(opcode string, width, sources int) instruction {
	in := instruction{opcode: opcode, operands: []operand{{name: "result", width: width}}}
	for i := range sources {
		in.operands = append(in.operands, operand{name: "abc"[i : i+1], place: i + 1, width: width, factor: i < 2 && strings.Contains(opcode, "ma.")})
	}
	if sources == 1 && width == 32 {
		in.inputBits = 32
	}
	return in
}

func (in instruction) ignoring(place int, bits uint64) instruction {
	in.operands[place].ignored = bits
	return in
}

func (in instruction) neverSetting(bits uint64) instruction {
	in.operands[0].zero = bits
	return in
}

func convert(opcode string, to, from, sources int) instruction {
	in := plain(opcode, from, sources)
	if in.operands[0].width = to; from == 16 {
		in.inputBits = 16
	}
	return in
}

func load(opcode string) instruction { return plain(opcode, 32, 0) }

func store(opcode string) instruction {
	return instruction{opcode: opcode, operands: []operand{{name: "data", place: 1, width: 32}}}
}

func atomic(opcode string, sources int) instruction {
	in := plain(opcode, 32, sources)
	for i := range sources {
		in.operands[i+1].place++ // after the address
	}
	in.inputBits = 0
	return in
}

func arithmetic(suffix string, width int) []instruction {
	return []instruction{plain("fma.rn."+suffix, width, 3), plain("mul.rn."+suffix, width, 2), plain("add.rn."+suffix, width, 2)}
}

func each(one func(string) instruction, format string, names ...string) (all []instruction) {
	for _, name := range names {
		all = append(all, one(fmt.Sprintf(format, name)))
	}
	return all
}

// unitInstructions lists what a unit test is there to test. A defect in TMA or
// in a memory is planted in the store that feeds it and the load that reads it.
func unitInstructions(unit string) []instruction {
	const above5, sign = 0xFFFFFFE0, 1 << 31
	unary := func(opcode string) instruction { return plain(opcode, 32, 1) }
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
		return []instruction{plain("mad.lo.u32", 32, 3), plain("mul.hi.u32", 32, 2), plain("add.u32", 32, 2), plain("min.u32", 32, 2), plain("lop3.b32", 32, 3),
			plain("shf.r.wrap.b32", 32, 3).ignoring(2, sign).ignoring(3, above5), plain("prmt.b32", 32, 3).ignoring(3, 0xFFFF0000),
			unary("popc.b32").neverSetting(0xFFFFFFC0), unary("clz.b32").neverSetting(0xFFFFFFC0), unary("brev.b32")}
	case "special":
		return append(each(unary, "%s.approx.ftz.f32", "lg2", "rcp", "rsqrt", "sqrt", "sin"),
			unary("cos.approx.ftz.f32").ignoring(1, sign), unary("ex2.approx.ftz.f32").neverSetting(sign))
	case "convert":
		return []instruction{convert("cvt.rn.f16.f32", 16, 32, 1), convert("cvt.f32.f16", 32, 16, 1), unary("cvt.rni.s32.f32"), unary("cvt.rn.f32.s32"),
			convert("cvt.rn.f32.f64", 32, 64, 1), convert("cvt.f64.f32", 64, 32, 1).neverSetting(1<<29 - 1)}
	case "fp8":
		return []instruction{convert("cvt.rn.satfinite.e4m3x2.f32", 16, 32, 2), convert("cvt.rn.satfinite.e5m2x2.f32", 16, 32, 2), convert("cvt.rn.f16x2.e4m3x2", 32, 16, 1)}
	case "shuffle":
		return each(func(opcode string) instruction { return plain(opcode, 32, 2).ignoring(2, above5) }, "shfl.sync.%s.b32", "idx", "bfly", "up", "down")
	case "atomic":
		return append(each(func(opcode string) instruction { return atomic(opcode, 1) }, "atom.%s",
			"shared.add.u32", "shared.max.u32", "shared.exch.b32", "global.add.u32", "global.add.f32", "global.exch.b32"),
			atomic("atom.shared.cas.b32", 2), atomic("atom.global.cas.b32", 2))
	case "ldmatrix":
		return each(load, "ldmatrix.sync.aligned.m8n8.%s.shared.b16", "x4", "x4.trans")
	case "shared", "tma":
		return []instruction{store("st.volatile.shared.v4.b32"), load("ld.volatile.shared.v4.b32")}
	case "l2":
		return []instruction{store("st.global.cg.v4.u32"), load("ld.global.cg.v4.u32")}
	case "registers":
		return []instruction{plain("mad.lo.u32", 32, 3).ignoring(2, 0xFFFFFFFF)} // whose b is not among the registers under test
	}
	return nil
}

var productOpcode = regexp.MustCompile(`(?m)^\s*((wg)?mma\.(mma_async\.)?sync\S+|fma\.rn\S+)`)

// burnInstructions lists a burn's product. wgmma reads B from shared memory, so
// B's defects are planted in the store, and it adds to its own result, so that stands for C too.
func burnInstructions(b kernels.Burn) []instruction {
	product := plain(productOpcode.FindStringSubmatch(b.Fresh().PTX())[1], max(32, 8*b.Precision.Size()), 3)
	// The FMA burn seldom changes B. The unit test of the same instruction has the defects that depend on that alone.
	product.operands[1].factor, product.operands[2].factor = true, b.Path != kernels.FMA
	if b.Precision == kernels.TF32 {
		product = product.ignoring(1, 1<<13-1).ignoring(2, 1<<13-1)
	}
	if b.Path != kernels.WGMMA {
		return []instruction{product}
	}
	if b.Precision == kernels.FP8 { // its sums have 13 bits of fraction
		product = product.neverSetting(1<<10 - 1)
	}
	feed := instruction{opcode: "st.shared.v4.b32", operands: []operand{product.operands[2]}}
	feed.operands[0].place, product.operands = 1, product.operands[:2]
	return []instruction{product, feed}
}

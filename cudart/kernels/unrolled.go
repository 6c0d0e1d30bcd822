package kernels

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Unrolled describes a generated kernel: a loop of Trips steps with Unroll of
// them in each pass, and the rest written out after it.
//
// Each thread keeps four pairs of values in %x0 to %x3 and %y0 to %y3, and a step
// does one operation on all eight. The step is invertible, so an error is never
// forgotten, and in floating point it cycles through whole numbers, so nothing
// is rounded. Its factors %s and %t arrive at run time, so it cannot be folded.
type Unrolled struct {
	Op     string // one of UnrolledOps; unused with a Body
	Type   string // one of UnrolledTypes
	Unroll int    // Trips or more leaves no loop
	Trips  int
	Body   string // the user's own step in PTX, whose answer is not known
}

// The shape of an Unrolled kernel and the limits on one.
const (
	UnrolledName     = "unrolled"
	UnrolledThreads  = 256 // per block
	UnrolledOutput   = 8 * UnrolledThreads
	UnrolledMaxSteps = 4096    // written out; the driver takes several seconds to compile that many
	UnrolledMaxTrips = 1 << 26 // a few seconds on an H100
	unrolledMaxText  = 8 << 20
	unrolledPairs    = 4
	unrolledHeading  = "// unrolled op=%s type=%s unroll=%d trips=%d\n"
)

// UnrolledOps lists the operations.
func UnrolledOps() []string { return []string{"fma", "add", "mul"} }

// UnrolledTypes lists the types. An f16 register holds two values.
func UnrolledTypes() []string { return []string{"f32", "f64", "f16", "i32"} }

// Check says what is wrong with u. The other methods need a u that passes.
func (u Unrolled) Check() error {
	switch steps := min(u.Unroll, u.Trips); {
	case u.Body == "" && !slices.Contains(UnrolledOps(), u.Op):
		return fmt.Errorf("got op %q, want one of %s", u.Op, strings.Join(UnrolledOps(), ", "))
	case !slices.Contains(UnrolledTypes(), u.Type):
		return fmt.Errorf("got dtype %q, want one of %s", u.Type, strings.Join(UnrolledTypes(), ", "))
	case u.Trips < 1 || u.Trips > UnrolledMaxTrips:
		return fmt.Errorf("got %d trips, want 1 to %d", u.Trips, UnrolledMaxTrips)
	case steps < 1 || steps > UnrolledMaxSteps:
		return fmt.Errorf("got %d steps to write out, want 1 to %d", steps, UnrolledMaxSteps)
	case len(u.Body)*steps > unrolledMaxText:
		return errors.New("the body, written out that many times, is over 8 MiB")
	}
	return nil
}

// passes is how many times the loop runs, or 0 if there is none.
func (u Unrolled) passes() int {
	if u.Unroll >= u.Trips {
		return 0
	}
	return u.Trips / u.Unroll
}

// Operations is how many one thread does, with an FMA as two.
func (u Unrolled) Operations() float64 {
	n := float64(2 * unrolledPairs * u.Trips)
	if u.Op == "fma" {
		n *= 2
	}
	if u.Type == "f16" {
		n *= 2
	}
	return n
}

// Params are the arguments of a launch. Each thread adds a digest of its values
// to the 64-bit word at out that has its index in the block. The nonce decides
// the starting values.
func (u Unrolled) Params(out uint64, nonce uint32) []byte {
	s, t := u.factors()
	params := binary.LittleEndian.AppendUint64(nil, out)
	params = binary.LittleEndian.AppendUint64(params, u.bits(s, s))
	params = binary.LittleEndian.AppendUint64(params, u.bits(t, t))
	return binary.LittleEndian.AppendUint32(params, nonce)
}

// UnrolledArgs undoes Params.
func UnrolledArgs(params []byte) (out uint64, nonce uint32) {
	return binary.LittleEndian.Uint64(params), binary.LittleEndian.Uint32(params[24:])
}

// ParseUnrolled undoes PTX, for a kernel with no Body.
func ParseUnrolled(ptx string) (u Unrolled, ok bool) {
	_, err := fmt.Sscanf(ptx, unrolledHeading, &u.Op, &u.Type, &u.Unroll, &u.Trips)
	return u, err == nil && u.Check() == nil && u.PTX() == ptx
}

// PTX is the kernel's source, for every GPU from Pascal on.
func (u Unrolled) PTX() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "\t"+format+";\n", args...) }
	register := map[string]string{"f32": "f32", "f64": "f64", "f16": "b32", "i32": "b32"}[u.Type]
	if u.Body == "" {
		fmt.Fprintf(&b, unrolledHeading, u.Op, u.Type, u.Unroll, u.Trips)
	}
	b.WriteString(".version 8.0\n.target sm_60\n.address_size 64\n\n")
	b.WriteString(".visible .entry unrolled(.param .u64 out, .param .b64 s, .param .b64 t, .param .u32 nonce)\n{\n")
	line(".reg .%s %%x<4>, %%y<4>, %%s, %%t", register)
	line(".reg .b16 %%low16, %%high16")
	line(".reg .b32 %%seed, %%low, %%high, %%left, %%digest")
	line(".reg .b64 %%out, %%sum")
	line(".reg .pred %%more")
	line("ld.param.%s %%s, [s]", register)
	line("ld.param.%s %%t, [t]", register)
	line("ld.param.u32 %%seed, [nonce]")
	line("mov.u32 %%low, %%tid.x")
	line("mad.lo.u32 %%seed, %%low, %d, %%seed", uint32(unrolledSpread))
	line("or.b32 %%digest, %%seed, 1")
	draw := func(to string) {
		line("mad.lo.u32 %%seed, %%seed, %d, %d", unrolledMultiplier, unrolledIncrement)
		line("shr.u32 %s, %%seed, %d", to, u.seedShift())
		line("or.b32 %s, %[1]s, 1", to)
	}
	for _, value := range unrolledValues() {
		draw("%low")
		switch u.Type {
		case "i32":
			line("mov.b32 %s, %%low", value)
		case "f16":
			draw("%high")
			line("cvt.rn.f16.u32 %%low16, %%low")
			line("cvt.rn.f16.u32 %%high16, %%high")
			line("mov.b32 %s, {%%low16, %%high16}", value)
		default:
			line("cvt.rn.%s.u32 %s, %%low", u.Type, value)
		}
	}

	step := u.step()
	if u.passes() > 0 {
		line("mov.u32 %%left, %d", u.passes())
		b.WriteString("pass:\n")
		line(`.pragma "nounroll"`)
		b.WriteString(strings.Repeat(step, u.Unroll))
		// The values cycle, so only this shows that no pass was skipped.
		line("mul.lo.u32 %%digest, %%digest, %d", unrolledMultiplier)
		line("sub.u32 %%left, %%left, 1")
		line("setp.ne.u32 %%more, %%left, 0")
		line("@%%more bra pass")
	}
	b.WriteString(strings.Repeat(step, u.Trips-u.passes()*u.Unroll))

	mix := func(word string) {
		line("xor.b32 %%digest, %%digest, %s", word)
		line("mul.lo.u32 %%digest, %%digest, %d", uint32(unrolledSpread))
		line("shf.l.wrap.b32 %%digest, %%digest, %%digest, %d", unrolledRotation)
	}
	for _, value := range unrolledValues() {
		if u.Type == "f64" {
			line("mov.b64 {%%low, %%high}, %s", value)
			mix("%low")
			mix("%high")
		} else {
			line("mov.b32 %%low, %s", value)
			mix("%low")
		}
	}
	line("ld.param.u64 %%out, [out]")
	line("cvta.to.global.u64 %%out, %%out")
	line("mov.u32 %%low, %%tid.x")
	line("mad.wide.u32 %%out, %%low, 8, %%out")
	line("cvt.u64.u32 %%sum, %%digest")
	line("red.global.add.u64 [%%out], %%sum")
	line("ret")
	return b.String() + "}\n"
}

func unrolledValues() []string {
	return []string{"%x0", "%y0", "%x1", "%y1", "%x2", "%y2", "%x3", "%y3"}
}

// step is one trip. With the factors in constant memory, no instruction reads
// three registers, so none meets a bank conflict.
func (u Unrolled) step() string {
	if u.Body != "" {
		return "\t{\n" + u.Body + "\n\t}\n"
	}
	x, y := "fma.rn.T %x#, %y#, %s, %x#", "fma.rn.T %y#, %x#, %t, %y#"
	switch integer := u.Type == "i32"; {
	case integer && u.Op == "fma":
		x, y = "mad.lo.u32 %x#, %y#, %s, %x#", "mad.lo.u32 %y#, %x#, %t, %y#"
	case integer && u.Op == "add":
		x, y = "add.u32 %x#, %x#, %y#", "add.u32 %y#, %y#, %x#"
	case integer:
		x, y = "mul.lo.u32 %x#, %x#, %y#", "mul.lo.u32 %y#, %y#, %x#"
	case u.Op == "add":
		x, y = "add.rn.T %x#, %x#, %y#", "sub.rn.T %y#, %y#, %x#"
	case u.Op == "mul":
		x, y = "mul.rn.T %x#, %x#, %t", "mul.rn.T %y#, %y#, %t"
	}
	var b strings.Builder
	for _, instruction := range []string{x, y} {
		for pair := range unrolledPairs {
			b.WriteString("\t" + strings.ReplaceAll(instruction, "#", fmt.Sprint(pair)) + ";\n")
		}
	}
	return strings.ReplaceAll(b.String(), ".T", "."+strings.Replace(u.Type, "f16", "f16x2", 1))
}

package kernels

import (
	"encoding/binary"
	"math"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func eachUnrolled(t *testing.T, test func(*testing.T, Unrolled)) {
	for _, op := range UnrolledOps() {
		for _, dtype := range UnrolledTypes() {
			t.Run(op+"/"+dtype, func(t *testing.T) { test(t, Unrolled{Op: op, Type: dtype}) })
		}
	}
}

// interpretUnrolled runs one thread of the generated PTX and returns what it adds
// to the output. Before each instruction it calls tamper with the registers.
func interpretUnrolled(t *testing.T, u Unrolled, nonce, thread uint32, tamper func(step int, r map[string]uint64)) uint64 {
	params := append(u.Params(0, nonce), 0, 0, 0, 0)
	r := map[string]uint64{"%tid.x": uint64(thread)}
	for i, name := range []string{"[out]", "[s]", "[t]", "[nonce]"} {
		r[name] = binary.LittleEndian.Uint64(params[8*i:])
	}
	_, code, _ := strings.Cut(u.PTX(), "%more;\n")
	lines, loop := strings.Split(code, "\n"), 0
	for at, step := 0, 0; ; at, step = at+1, step+1 {
		tamper(step, r)
		f := strings.FieldsFunc(lines[at], func(c rune) bool { return strings.ContainsRune("\t ,;{}", c) })
		var in [3]uint64
		for i := 2; i < len(f); i++ {
			var err error
			if in[i-2], err = strconv.ParseUint(f[i], 10, 64); err != nil {
				in[i-2] = r[f[i]]
			}
		}
		a, b, c := uint32(in[0]), uint32(in[1]), uint32(in[2])
		parts := strings.Split(f[0], ".")
		set := func(v uint32) { r[f[1]] = uint64(v) }
		switch op := parts[0]; {
		case op == "red":
			return in[0]
		case op == "pass:":
			loop = at
		case op == "@%more" && r["%more"] != 0:
			at = loop
		case op == "@%more" || op == "" || op == "cvta":
		case op == "mov" && strings.Contains(lines[at], "b64 {"):
			r[f[1]], r[f[2]] = in[1]&math.MaxUint32, in[1]>>32
		case op == "mov" || op == "ld" || op == "setp" || f[0] == "cvt.u64.u32":
			r[f[1]] = in[0] | in[1]<<16
		case op == "cvt":
			r[f[1]] = encodeFloat(t, parts[2], float64(a))
		case parts[1] == "rn":
			r[f[1]] = floatInstruction(t, op, parts[2], in)
		case op == "mad" || op == "mul":
			set(a*b + c)
		default:
			set(map[string]uint32{"add": a + b, "sub": a - b, "or": a | b, "xor": a ^ b, "shr": a >> b, "shf": bits.RotateLeft32(a, int(c))}[op])
		}
	}
}

func floatInstruction(t *testing.T, op, dtype string, in [3]uint64) uint64 {
	if dtype == "f16x2" {
		return floatInstruction(t, op, "f16", in) | floatInstruction(t, op, "f16", [3]uint64{in[0] >> 16, in[1] >> 16, in[2] >> 16})<<16
	}
	decode := func(v uint64) float64 {
		return map[string]float64{"f64": math.Float64frombits(v), "f32": float64(math.Float32frombits(uint32(v))),
			"f16": (1 - float64(v>>14&2)) * math.Ldexp(float64(1024+v&1023), int(v>>10&31)-25)}[dtype]
	}
	a, b, c := decode(in[0]), decode(in[1]), decode(in[2])
	return encodeFloat(t, dtype, map[string]float64{"fma": a*b + c, "add": a + b, "sub": a - b, "mul": a * b}[op])
}

func encodeFloat(t *testing.T, dtype string, v float64) uint64 {
	fraction, exponent := math.Frexp(math.Abs(v))
	if whole := math.Ldexp(fraction, map[string]int{"f16": 11, "f32": 24, "f64": 53}[dtype]); v == 0 || whole != math.Trunc(whole) {
		t.Fatalf("%v is zero or would be rounded in %s", v, dtype)
	}
	return map[string]uint64{"f64": math.Float64bits(v), "f32": uint64(math.Float32bits(float32(v))),
		"f16": math.Float64bits(v)>>63<<15 | uint64(exponent+14)<<10 | uint64(fraction*2048)&1023}[dtype]
}

func TestUnrolledAnswer(t *testing.T) {
	eachUnrolled(t, func(t *testing.T, u Unrolled) {
		for _, shape := range [][2]int{{1, 1}, {1, 12}, {4, 23}, {9, 9}, {64, 10}} {
			u.Unroll, u.Trips = shape[0], shape[1]
			answer := u.Answer(0xfeedf00d)
			for _, thread := range []uint32{0, 77, 255} {
				if got := interpretUnrolled(t, u, 0xfeedf00d, thread, func(int, map[string]uint64) {}); got != answer[thread] {
					t.Errorf("%+v, thread %d: the PTX gives %#x, the answer is %#x", u, thread, got, answer[thread])
				}
			}
			if parsed, ok := ParseUnrolled(u.PTX()); !ok || parsed != u || u.Answer(1) == answer {
				t.Errorf("%+v: parsed as %+v, or the nonce does not matter", u, parsed)
			}
		}
	})
}

func TestUnrolledShowsFaults(t *testing.T) {
	eachUnrolled(t, func(t *testing.T, u Unrolled) {
		u.Unroll, u.Trips = 6, 60
		for name, fault := range map[string]func(map[string]uint64){
			"a skipped pass": func(r map[string]uint64) { r["%left"]-- },
			"a flipped bit": func(r map[string]uint64) {
				r["%x2"] ^= map[string]uint64{"f64": 1 << 63, "f16": 1 << 15, "f32": 1 << 31, "i32": 2}[u.Type]
			},
		} {
			got := interpretUnrolled(t, u, 5, 3, func(step int, r map[string]uint64) {
				if step == 150 {
					fault(r)
				}
			})
			if got == u.Answer(5)[3] {
				t.Errorf("%s went unseen", name)
			}
		}
	})
}

// The assembler must keep every operation, and unroll no further.
func TestUnrolledMachineCode(t *testing.T) {
	for _, tool := range []string{"ptxas", "nvdisasm"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	eachUnrolled(t, func(t *testing.T, u Unrolled) {
		opcode := map[string]string{"f32": "F(FMA|ADD|MUL)", "f64": "D(FMA|ADD|MUL)", "f16": "H(FMA|ADD|MUL)2", "i32": "(IMAD|IADD3|VIADD)"}[u.Type]
		u.Unroll, u.Trips = 16, 1024
		ptx, cubin := filepath.Join(t.TempDir(), "k.ptx"), filepath.Join(t.TempDir(), "k.cubin")
		if err := os.WriteFile(ptx, []byte(u.PTX()), 0o600); err != nil {
			t.Fatal(err)
		}
		if out, err := exec.Command("ptxas", "-arch=sm_90", "-o", cubin, ptx).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		sass, err := exec.Command("nvdisasm", "-c", cubin).Output()
		if err != nil {
			t.Fatal(err)
		}
		loop := regexp.MustCompile(`(?s)\.L_x_0:.*?BRA`).Find(sass)
		useful := len(regexp.MustCompile(`\s`+opcode+`\b`).FindAll(loop, -1))
		if all := strings.Count(string(loop), ";"); useful < 8*16 || all > 8*16+5 {
			t.Errorf("the loop has %d operations among %d instructions, want 128:\n%s", useful, all, loop)
		}
	})
}

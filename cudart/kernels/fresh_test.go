package kernels

import (
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func allTests() []Test {
	tests := UnitTests(90)
	for _, b := range AllBurns() {
		tests = append(tests, b.Fresh())
	}
	return tests
}

func floatBurns() (tests []Test) {
	for _, b := range AllBurns() {
		if b.Precision != INT8 {
			tests = append(tests, b.Fresh())
		}
	}
	return tests
}

// largest returns operand i of a mask's register with every free bit set.
func largest(p Precision, m Mask, i int) float64 {
	register := uint64(m.apply(math.MaxUint32))
	if p == FP64 {
		register = register<<32 | math.MaxUint32
	}
	return math.Abs(p.element(register, i))
}

// Whatever a burn draws, no sum can be infinite or NaN, which would hide the errors in its terms.
func TestBurnSumsStayFinite(t *testing.T) {
	for _, test := range floatBurns() {
		p, limit := test.operands, math.MaxFloat32
		if p == FP64 {
			limit = math.MaxFloat64
		}
		for index := range uint64(4 * rangeCount) {
			r := test.rangeAt(index/rangeCount, index%rangeCount)
			for i := range p.perRegister() {
				if a, b := largest(p, r.A, i), largest(p, r.B, i); !(a*b*float64(test.terms) <= limit) {
					t.Fatalf("%s: %+v allows %d terms of %g times %g", test.Name, r, test.terms, a, b)
				}
			}
		}
	}
}

// A burn's ranges reach every finite exponent of each operand in a register, and leave signs and fractions random.
func TestRangesCoverTheFormat(t *testing.T) {
	for _, test := range floatBurns() {
		p, f := test.operands, test.operands.format()
		if p == FP64 {
			f.fraction -= 32
		}
		wanted := 1<<f.exponent - 1
		if p == FP8 {
			wanted++
		}
		for slot := range 2 * p.perRegister() {
			exponents, free := map[uint32]bool{}, uint32(0)
			for index := range uint64(rangeCount) {
				r := test.rangeAt(7, index)
				m := []Mask{r.A, r.B}[slot%2]
				m = Mask{m.Free >> (slot / 2 * f.bits()), m.Fixed >> (slot / 2 * f.bits())}
				free |= m.Free
				for e := range uint32(64) {
					exponents[m.apply(e<<f.fraction)>>f.fraction&(1<<f.exponent-1)] = true
				}
			}
			needed := uint32(1<<(f.bits()-1) | (1<<f.fraction - 1))
			if p == TF32 {
				needed &^= 1<<13 - 1
			}
			// Of FP64's 2,047 a table may miss the few at the top, which the next seed has.
			if len(exponents) < wanted-wanted/500 || len(exponents) > wanted || free&needed != needed {
				t.Errorf("%s, operand %d: %d of %d exponents, and the free bits are %#x", test.Name, slot, len(exponents), wanted, free)
			}
		}
	}
}

// A defect may need both halves of a register to have certain values, however far apart they are.
func TestRangesPairAllExponents(t *testing.T) {
	test, random := AllBurns()[0].Fresh(), rand.New(rand.NewPCG(1, 2))
	var masks []Mask
	for index := range uint64(rangeCount) {
		masks = append(masks, test.rangeAt(3, index).A)
	}
	covered := 0
	for range 1000 {
		word := random.Uint32()
		for _, m := range masks {
			if m.apply(word) == word {
				covered++
				break
			}
		}
	}
	if covered < 950 {
		t.Errorf("the ranges of one key can give only %d of 1000 random BF16 pairs", covered)
	}
}

// The sample check takes what a sound GPU gives, and refuses the planted value and the last trip's results.
func TestAnswers(t *testing.T) {
	for _, test := range allTests() {
		stale := 0
		for launch := range uint64(200) {
			f := Fresh{Key: Mix(launch), FirstTrip: Mix(launch) >> 20, Trips: 9, SampleThread: uint32(launch * 37 % Threads),
				Bytes: uint32(test.Footprint(Room{SharedBytes: 48 << 10, L2Bytes: 6 << 20, SMs: 80}).Bytes)}
			sample := make([]byte, SampleBytes)
			refused := func(f Fresh) bool {
				for _, a := range test.Answers(f) {
					if a.Check(sample) != nil {
						return true
					}
				}
				return false
			}
			for _, a := range test.Answers(f) {
				a.Put(sample)
			}
			if refused(f) {
				t.Fatalf("%s refuses its own answers for %+v", test.Name, f)
			}
			later := f
			if later.FirstTrip, later.Trips = f.FirstTrip+8, 1; refused(later) {
				t.Fatalf("%s: a trip's data depends on the launch that it is in", test.Name)
			}
			if later.Trips++; !refused(later) {
				stale++
			}
			if copy(sample[4*PlantedWord:], Encode(uint32(PlantedValue))); !refused(f) {
				t.Fatalf("%s takes the planted value for %+v", test.Name, f)
			}
		}
		// Sums that underflow are all within the tolerance of zero.
		if stale > 20 {
			t.Errorf("%s takes the results of the trip before in %d of 200 launches", test.Name, stale)
		}
	}
}

func TestFormatsRound(t *testing.T) {
	for _, c := range []struct {
		format  format
		x, want float64
	}{
		{FP16.format(), 1 + 0x1p-11, 1},
		{FP16.format(), 1 + 3*0x1p-11, 1 + 0x1p-9},
		{FP16.format(), 65519, 65504},
		{FP16.format(), -65520, math.Inf(-1)},
		{FP16.format(), 1e300, math.Inf(1)},
		{FP16.format(), 0x1.8p-24, 0x1p-23},
		{FP8.format(), 450, 448},
		{format{5, 2}, 57344, 57344},
		{FP32.format(), 0x1.000001p0, 1},
		{FP32.format(), 0x1.8p-149, 0x1p-148},
		{BF16.format(), math.Inf(1), math.Inf(1)},
	} {
		if got := c.format.round(c.x); got != c.want {
			t.Errorf("%+v rounds %v to %v, want %v", c.format, c.x, got, c.want)
		}
	}
}

// The table's claims about instructions are held to what NVIDIA's assembler makes of the kernels.
func TestArchitecturesRunWhatTheyReport(t *testing.T) {
	if _, err := exec.LookPath("nvdisasm"); err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	source, cubin := filepath.Join(dir, "k.ptx"), filepath.Join(dir, "k.cubin")
	for _, a := range Architectures() {
		for i, b := range Burns(a.Capability) {
			if b.Path != MMA || i > 0 && b.Precision != FP8 {
				continue
			}
			if err := os.WriteFile(source, []byte(b.Fresh().PTX()), 0o600); err != nil {
				t.Fatal(err)
			}
			if out, err := exec.Command("ptxas", "-arch=sm_"+strconv.Itoa(a.Capability), "-o", cubin, source).CombinedOutput(); err != nil {
				t.Fatalf("%s for %s: %v\n%s", b.Name, a.Version(), err, out)
			}
			want := "HMMA"
			if a.Runs(b) == FP8 {
				want = "QMMA"
			}
			if out, err := exec.Command("nvdisasm", "-c", cubin).Output(); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("%s has no %s instruction on %s (%v)", b.Name, want, a.Version(), err)
			}
		}
	}
}

func TestEachPathHasItsDefaultPrecision(t *testing.T) {
	for _, c := range []struct {
		capability int
		path       Path
		want       string
	}{
		{90, WGMMA, "burn_wgmma_bf16"}, {90, MMA, "burn_mma_bf16"}, {90, FMA, "burn_fma_fp32"}, {100, MMA, "burn_mma_bf16"},
		{70, MMA, "burn_volta_fp16"}, {72, MMA, "burn_volta_fp16"}, {75, MMA, "burn_turing_fp16"}, {61, FMA, "burn_fma_fp32"},
	} {
		burns := Burns(c.capability)
		if i := slices.IndexFunc(burns, func(b Burn) bool { return b.Path == c.path }); i < 0 || burns[i].Name != c.want {
			t.Errorf("capability %d has %v, want %s first on %s", c.capability, burns, c.want, c.path)
		}
	}
}

// A defect may need any combination of its operands' lowest bits.
func TestSuccessiveWordsHaveIndependentLowBits(t *testing.T) {
	seen := map[[3]uint32]bool{}
	for trip := range uint64(2000) {
		r := newRandom(1, trip, 0)
		seen[[3]uint32{r.next() & 3, r.next() & 3, r.next() & 3}] = true
	}
	if len(seen) != 64 {
		t.Errorf("three words have only %d of the 64 combinations of their two lowest bits", len(seen))
	}
}

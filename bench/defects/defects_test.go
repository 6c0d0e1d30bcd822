package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpush/cudart"
	"gpush/cudart/kernels"
)

// Every kernel has instructions in the catalog, and each is there to be rewritten.
func TestEverySiteIsInItsKernel(t *testing.T) {
	_, err := exec.LookPath("ptxas")
	assemble := err == nil && !testing.Short()
	for _, target := range targets(90) {
		if len(target.instructions) == 0 {
			t.Errorf("%s gets no defect", target.Name)
		}
		for _, in := range target.instructions {
			for _, o := range in.operands {
				ptx, err := site{opcode: in.opcode, operand: o.place, long: o.place == 0 && target.Name == "fresh_fma_fp32"}.rewrite(target.PTX())
				if err != nil {
					t.Fatalf("%s: %v", target.Name, err)
				}
				if entry, err := cudart.FindEntry(ptx, target.Name); err != nil || entry.Size != len(kernels.Encode(kernels.Fresh{}))+len(kernels.Encode(control{})) {
					t.Fatalf("%s takes %d bytes of arguments (%v)", target.Name, entry.Size, err)
				}
				if !assemble {
					continue
				}
				source := filepath.Join(t.TempDir(), "k.ptx")
				if err := os.WriteFile(source, []byte(ptx), 0o600); err != nil {
					t.Fatal(err)
				}
				if out, err := exec.Command("ptxas", "-arch=sm_90a", "-O0", "-o", os.DevNull, source).CombinedOutput(); err != nil {
					t.Fatalf("%s, %s, %s: %v\n%.600s", target.Name, in.opcode, o.name, err, out)
				}
			}
		}
	}
}

func TestEveryBitIsStuckBothWays(t *testing.T) {
	in := plain("shf.r.wrap.b32", 32, 3).ignoring(3, 0xFFFFFFE0).neverSetting(1)
	for place, want := range []int{63, 64, 64, 10} {
		stuck := map[string]bool{}
		for _, d := range in.defects(in.operands[place], 32, []uint32{5}, rand.New(rand.NewPCG(1, 1))) {
			if d.class == "stuck bit" {
				stuck[fmt.Sprint(d.Keep, d.Flip)] = true
			}
		}
		if len(stuck) != want {
			t.Errorf("operand %d has %d stuck bits, want %d", place, len(stuck), want)
		}
	}
}

// The score holds only while the burn-in gives each kernel as much time as was scored.
func TestTheBurninGivesEveryUnitItsShare(t *testing.T) {
	shares, err := sharesOf("burnin", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range targets(90) {
		used := target.FlopsPerTrip == 0 || target.Module == kernels.HopperModule || strings.HasSuffix(target.Name, "fma_fp32")
		if used && shares[target.Name] < 600*time.Millisecond {
			t.Errorf("%s gets %v of a minute", target.Name, shares[target.Name])
		}
	}
}

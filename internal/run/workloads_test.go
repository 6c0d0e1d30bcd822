package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpush/internal/e2e/expect"
	"gpush/internal/machine/sim"
	"gpush/internal/result/report"
)

// Every driver call that a workload makes is failed in turn: its first use, which is in the set-up,
// and for the calls of its loop a later one too.
func TestNoFailedCallPasses(t *testing.T) {
	loopCalls := []string{"cuLaunchKernel", "cuEventSynchronize", "cuMemcpyDtoH"}
	otherCalls := []string{
		"cuDevicePrimaryCtxRetain", "cuStreamCreate", "cuEventCreate", "cuMemAlloc", "cuMemcpyHtoD",
		"cuModuleLoadData", "cuModuleGetFunction", "cuEventRecord", "cuEventElapsedTime", "cuMemFree",
	}
	// Each script has here the calls that it makes besides those above.
	ownCalls := map[string][]string{
		"stress.burn(1)":                        nil,
		"stress.burn(1, memory_traffic = True)": {"cuMemGetInfo"},
		"stress.units(1)":                       nil,
		"stress.memory(1)":                      {"cuMemGetInfo", "cuMemsetAsync"},
		"stress.gemm(1, size = 256)":            {"cublasCreate", "cublasGemmEx"},
		"bench.memory(plant = True)":            {"cuMemGetInfo"},
		"bench.host_copy()":                     {"cuMemHostAlloc", "cuMemcpyAsync"},
		"bench.peer_copy()":                     {"cuMemcpyAsync"},
	}
	for script, own := range ownCalls {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			if r := simulate(t, "h100x1", script); r.Verdict != report.Pass {
				t.Fatal("with no fault: ", r.Reason)
			}
			for _, call := range slices.Concat(own, otherCalls, loopCalls) {
				expectErrorOfCall(t, script, call, 0)
			}
			for _, call := range loopCalls {
				expectErrorOfCall(t, script, call, 3)
			}
		})
	}
}

// expectErrorOfCall makes a driver call fail after the given number of successes.
// The run must be an error that names the call.
func expectErrorOfCall(t *testing.T, script, call string, succeeding int) {
	t.Helper()
	r := simulate(t, fmt.Sprintf("h100x1 cuda-error:call=%s,skip=%d", call, succeeding), script)
	if r.ExitCode != 3 || r.GPUs[0].LoadVerified || !strings.Contains(r.Reason, call) {
		t.Errorf("%s failing after %d: exit status %d, %s", call, succeeding, r.ExitCode, r.Reason)
	}
}

// One worker process makes the copies of all pairs. When a GPU fails in it, the other GPUs must still pass.
func TestPeerWorkerBlamesTheRightGPU(t *testing.T) {
	const script = `
stress.burn(1)
pairs = bench.peer_copy(duration = "12s")
record("ok", len([pair for pair in pairs if pair.ok]))`
	faults := []string{
		"hang:gpu=2,at=5s", "lost:gpu=2,at=5s", "no-work:gpu=2,at=5s",
		"stuck-bit:gpu=2,offset=1MiB", "cuda-error:gpu=2,code=700,at=5s",
	}
	for _, fault := range faults {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := simulate(t, "h100x4 "+fault, script)
			expect.Verdicts(t, r, "ppfp")
			if ok := firstRecord(t, r); ok < 6 {
				t.Errorf("only %v pairs ran, and six have healthy ends", ok)
			}
		})
	}
}

func TestACountPast32BitsIsExact(t *testing.T) {
	// Only the first launch does nothing, and so every word is wrong.
	r := simulate(t, "h100x1 no-work:times=1", `stress.memory(patterns = ["address"])`)
	expect.Words(t, summary(r), "10540810240 wrong values")
}

func TestAMemoryTestOfLittleMemorySaysSo(t *testing.T) {
	shared := simulate(t, "h100x1 busy", "stress.memory(1)")
	expect.Words(t, summary(shared), "shared with python3")

	// Three allocations are refused and halved, one chunk is given, and then nothing more.
	const (
		outOfMemory    = "cuda-error:call=cuMemAlloc,code=2"
		refusesThree   = outOfMemory + ",skip=2,times=3"
		refusesTheRest = outOfMemory + ",skip=3"
	)
	refused := simulate(t, "h100x1 "+refusesThree+" "+refusesTheRest, "stress.memory(1)")
	expect.Words(t, summary(refused), "only 9.82 GiB of the 78.5")
}

func TestWrongResultsKeepTheirConditions(t *testing.T) {
	const onsetC = 65 // the temperature at which the fault sm-hot begins on an H100
	for fault, followsHeat := range map[string]bool{"sm-hot": true, "sm-wrong": false} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := simulate(t, "h100x1 "+fault, "sdc")
			expect.Words(t, summary(r), "Heat: the first wrong result came after")
			series := r.Series[0]
			if series.FollowsHeat == nil || *series.FollowsHeat != followsHeat {
				t.Errorf("follows heat: %v, from %+v", series.FollowsHeat, series.Heat)
			}
			first := series.WrongResults[0]
			if first.TempC == nil || first.PowerW == nil || first.SMClockMHz == nil {
				t.Fatalf("the first wrong result lacks a reading: %+v", first)
			}
			if followsHeat && *first.TempC < onsetC {
				t.Errorf("the first wrong result came at %v C", *first.TempC)
			}
		})
	}
}

func TestAnIdleStartIsNotCountedAsCoolTime(t *testing.T) {
	const contextS = 0.2 // the simulator takes that long to make a CUDA context
	r := simulate(t, "h100x1 sm-wrong", `stress.burn("4s")`)
	var countedS float64
	for _, band := range r.Series[0].Heat {
		countedS += band.Seconds
	}
	if countedS < 3 || countedS > 4-contextS {
		t.Errorf("of a burn of 4 s, %v s count as load", countedS)
	}
}

// The simulator does not look ahead: faults that are yet to come change nothing, whatever their kind.
func TestALaterFaultChangesNothingBeforeIt(t *testing.T) {
	t.Parallel()
	const script = `record("batches", stress.burn("1h", devices = [0])[0].batches)`
	// These kinds of fault need a node other than the H100's.
	profileWithPart := map[string]string{"c2c-down": "gb200x2", "iommu": "a100pciex2"}
	laterFaults := map[string]string{} // by profile
	for _, kind := range sim.FaultKinds() {
		profile, special := profileWithPart[kind]
		if !special {
			profile = "h100x2"
		}
		laterFaults[profile] += " " + kind + ":at=100h"
	}
	for profile, faults := range laterFaults {
		sound := simulate(t, profile, script)
		doomed := simulate(t, profile+faults, script)
		if got, want := firstRecord(t, doomed), firstRecord(t, sound); got != want {
			t.Errorf("%s: with faults at hour 100, the first hour has %v batches, want %v", profile, got, want)
		}
		if doomed.Duration() != sound.Duration() || findings(doomed) != "" {
			t.Errorf("%s: it took %v, want %v\n%s", profile, doomed.Duration(), sound.Duration(), summary(doomed))
		}
	}
}

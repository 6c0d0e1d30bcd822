package hardware

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpush/builtins/internal/bind"
	"gpush/internal/load/workload"
	"gpush/internal/node"
	"gpush/internal/result/view"
)

func stressModule() bind.Module {
	return bind.Module{
		Name:  "stress",
		Loads: true,
		Doc: "Verified load. Each call runs on all `devices` together and returns a list with one result per " +
			"GPU, or with `background=True` a Job. It records `NAME.results`, and `NAME.completed` if it could not " +
			"finish, so a wrong value, a hang or a lost GPU fails the run whether or not the script looks. With " +
			"`optional=True`, what a GPU or the node lacks is a skip and not an error. `seed` decides the data; by " +
			"default each call gets a new one, which follows from the run's. The `plant` arguments are for the " +
			"self-test: the call then records `NAME.planted`, which passes only if exactly that fault is found. With " +
			"`plant_sm`, `plant_kind` is one (an odd SM), two, alike (all SMs have the same wrong value), split (no " +
			"majority) or anchor (a wrong known answer).",
		Members: []bind.Decl{
			workloadDecl(bind.Decl{
				Sig: "burn(duration, precision=best, intensity=1.0, kernel=best, *, memory_traffic=False, " +
					`first_trip=0, plant_sm=None, plant_kind="one", devices=all, background=False, optional=False, ` +
					"seed=None)",
				Doc: "Full-power matrix products of data that is new on every trip. The SMs vote, so a wrong one " +
					"is named. `precision` is bf16, fp16, tf32, fp8, int8, fp64 or fp32, and `kernel` is wgmma, mma " +
					"or fma. `intensity` is the share of each 20 ms with load on. `memory_traffic` runs the memory " +
					"test beside it. `first_trip` starts further on in the seed's data; a failure names the trip to " +
					"rerun from.",
				Example: "for r in stress.burn(\"10s\"):\n" +
					`    print(fmt("{}: {:.0f} TFLOP/s at {:.0f} W", r.gpu, r.tflops, r.power_w))`,
			}, prepareBurn),
			workloadDecl(bind.Decl{
				Sig: "memory(duration=None, passes=None, fraction=1.0, patterns=None, *, wait=None, " +
					"plant_offset=None, plant_bit=0, devices=all, background=False, optional=False, seed=None)",
				Doc: "Pattern tests over a `fraction` of the free memory, for a `duration` or a number of " +
					"`passes` (one by default). The patterns are address, random, inversions, inversions_8bit, " +
					"inversions_shifting, inversions_random, walking_address, block_move, modulo20 and bit_fade. " +
					"bit_fade runs only if it is named or `wait` is given, and waits 1 minute by default.",
				Example: "r = stress.memory(passes = 1, patterns = [\"address\", \"modulo20\"])[0]\n" +
					"print(r.coverage_pct, r.errors)",
			}, prepareMemory),
			workloadDecl(bind.Decl{
				Sig: `units(duration, *, units=None, first_trip=0, plant_sm=None, plant_kind="one", devices=all, ` +
					"background=False, optional=False, seed=None)",
				Doc: "Tests each unit of every SM in turn, on data that is new on every trip. A fault names the " +
					"SM and the unit. `units` chooses among " +
					strings.Join(workload.UnitNames(), ", ") +
					"; those that the GPU lacks are left out. The `duration` counts from when the kernels have been " +
					"compiled.",
				Example: "print(stress.units(\"2s\")[0].units)",
			}, prepareUnits),
			programsDecl(),
			workloadDecl(bind.Decl{
				Sig: `gemm(duration, precision="bf16", size=8192, *, plant=False, devices=all, background=False, ` +
					"optional=False, seed=None)",
				Doc: "Verified cuBLAS products of `size`×`size` matrices in fp64, fp32, tf32, fp16, bf16 or fp8. " +
					"Every element of the first is checked against the CPU, and every later one bit for bit.",
				Example: "print(stress.gemm(\"2s\", \"fp16\", size = 1024, devices = [0])[0].tflops)",
			}, prepareGemm),
			workloadDecl(bind.Decl{
				Sig: `pulse(duration, period="1s", duty=0.5, *, devices=all, background=False, optional=False, ` +
					"seed=None)",
				Doc: "Turns the burn on for a share `duty` of each `period`, in step on all GPUs, to try the " +
					"power supplies. A weak one may shut the node down.",
				Example: "print(stress.pulse(\"5s\", period = \"500ms\")[0].pulses)",
			}, preparePulse),
			linksDecl(),
			agreeDecl(),
			workloadDecl(bind.Decl{
				Sig: "cpu(duration, cores=all, *, memory=0.25, plant=False, background=False)",
				Doc: "Verified vector FMA on the host, at the lowest priority. `memory` is the share of the host's " +
					"spare memory to test: each core spends a sixteenth of the time checking patterns in its part. " +
					"`cores` is a count or a list of ids. It returns a list of one result, whose `gpu` is None. " +
					"Each socket gets its own check, as the part `cpu0`, `cpu1`...",
				Example: "print(stress.cpu(\"1s\", cores = 2)[0].gflops)",
			}, prepareCPU),
		},
	}
}

func prepareBurn(c *bind.Call, w *workloadCall) (work[workload.BurnResult], error) {
	var spec workload.Burn
	err := w.unpack(c,
		bind.Positive(&w.Duration),
		burnPrecision(&spec.Precision),
		bind.Between(&spec.Duty, 0.01, 1),
		burnKernel(&spec.Path),
		&spec.MemoryTraffic,
		bind.Between(&spec.FirstTrip, 0, node.MaxSeed),
		&spec.PlantSM,
		plantKind(&spec.Kind),
	)
	if err != nil {
		return nil, err
	}
	spec.Duration = w.Duration
	if spec.Precision == "" {
		// The precision is left to each GPU, so it cannot be named yet.
		w.Detail = view.Join(", ", "main precision", w.Detail)
	}
	// Only a burn that never rests, and has the GPU to itself, can be expected to hold its rate.
	if spec.Duty == 1 && !spec.MemoryTraffic {
		w.SteadyBurn = fmt.Sprint(spec.Precision, " on ", spec.Path)
	}
	return onAll(c, w, spec)
}

func preparePulse(c *bind.Call, w *workloadCall) (work[workload.BurnResult], error) {
	var spec workload.Burn
	err := w.unpack(c,
		bind.Positive(&w.Duration),
		bind.Between(&spec.Period, 2*time.Millisecond, time.Hour),
		bind.Between(&spec.Duty, 0.01, 0.99),
	)
	if err != nil {
		return nil, err
	}
	spec.Duration = w.Duration
	w.InStep = true
	return onAll(c, w, spec)
}

// defaultFadeWait is how long the bit_fade pattern leaves the memory alone.
const defaultFadeWait = time.Minute

func prepareMemory(c *bind.Call, w *workloadCall) (work[workload.MemoryResult], error) {
	spec := workload.Memory{Passes: 1}
	var plantOffset *bind.Size
	err := w.unpack(c,
		bind.Positive(&w.Duration),
		bind.Positive(&spec.Passes),
		bind.Between(&spec.Fraction, 0.001, 1),
		someOf(&spec.Patterns, "pattern", workload.MemoryPatterns()),
		bind.Positive(&spec.Wait),
		&plantOffset,
		bind.Between(&spec.PlantBit, 0, 63),
	)
	if err != nil {
		return nil, err
	}
	if c.Given("duration") && c.Given("passes") {
		return nil, errors.New("got both duration and passes, want one of them")
	}
	// Without patterns=, a wait is enough to add bit_fade to the default patterns.
	namesBitFade := slices.Contains(spec.Patterns, workload.BitFade)
	omitsBitFade := spec.Patterns != nil && !namesBitFade
	switch {
	case namesBitFade && spec.Wait == 0:
		spec.Wait = defaultFadeWait
	case omitsBitFade && spec.Wait > 0:
		return nil, errors.New("got a wait, but bit_fade is not among the patterns")
	}
	spec.Duration = w.Duration
	spec.PlantOffset = (*uint64)(plantOffset)
	return onAll(c, w, spec)
}

func prepareUnits(c *bind.Call, w *workloadCall) (work[workload.UnitsResult], error) {
	var spec workload.Units
	err := w.unpack(c,
		bind.Positive(&w.Duration),
		someOf(&spec.Only, "unit", workload.UnitNames()),
		bind.Between(&spec.FirstTrip, 0, node.MaxSeed),
		&spec.PlantSM,
		plantKind(&spec.Kind),
	)
	if err != nil {
		return nil, err
	}
	spec.Duration = w.Duration
	return onAll(c, w, spec)
}

func prepareGemm(c *bind.Call, w *workloadCall) (work[workload.GemmResult], error) {
	var spec workload.Gemm
	var size int
	err := w.unpack(c, bind.Positive(&w.Duration), gemmPrecision(&spec.Precision), gemmSize(&size), &spec.Plant)
	if err != nil {
		return nil, err
	}
	spec.Sizes = []int{size}
	spec.Duration = w.Duration
	return onAll(c, w, spec)
}

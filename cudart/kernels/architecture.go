package kernels

import (
	"fmt"
	"slices"
)

// An Architecture is all that gpush knows of one compute capability.
type Architecture struct {
	Capability int // 90 is 9.0
	Name       string
	// Modules hold its burns, the one that loads it hardest first.
	Modules []Module
	// PerClock is zero where a rate is unknown or the unit is absent.
	PerClock PerClock
	// Floors are for the burn on each path. They leave room for the slowest card of the family.
	Floors map[Path]Floor
	// FP8 says that mma.sync has FP8 instructions there. Elsewhere the driver
	// compiles it to conversions and FP16 instructions.
	FP8 bool
	// NeedsLibrary says that its fastest tensor instructions are ones that no
	// kernel here uses, so that only cuBLAS can test them.
	NeedsLibrary bool
	// Confirmed says that the kernels and the floors have run on such a card.
	Confirmed bool
}

// PerClock is the operations of one SM in one cycle; a multiply-add is two.
type PerClock struct {
	FP64       float64 `json:"fp64"`
	FP64Tensor float64 `json:"fp64_tensor"`
	FP32       float64 `json:"fp32"`
	TF32       float64 `json:"tf32"`
	FP16       float64 `json:"fp16"`
	BF16       float64 `json:"bf16"`
	FP8        float64 `json:"fp8"`
	INT8       float64 `json:"int8"`
}

// A Floor is the least rate of a sound card's burn: a share of the theoretical
// rate or, if that is less, so much for each watt of the power limit above idle.
type Floor struct {
	PeakShare  float64 `json:"peak_share"`
	TFLOPSPerW float64 `json:"tflops_per_w"`
	IdleW      float64 `json:"idle_w"`
}

// Architectures lists those that gpush knows, the oldest first.
func Architectures() []Architecture {
	pascal, ampere, ada := []Module{CoresModule}, []Module{TensorModule, CoresModule}, []Module{TensorModule, FP8Module, CoresModule}
	return []Architecture{
		{Capability: 60, Name: "Pascal", Modules: pascal, PerClock: PerClock{FP64: 64, FP32: 128},
			Floors: map[Path]Floor{FMA: {0.4, 0.02, 25}}},
		{Capability: 61, Name: "Pascal", Modules: pascal, PerClock: PerClock{FP64: 8, FP32: 256},
			Floors: map[Path]Floor{FMA: {0.4, 0.02, 10}}},
		{Capability: 70, Name: "Volta", Modules: []Module{VoltaModule, CoresModule}, PerClock: PerClock{FP64: 64, FP32: 128, FP16: 1024},
			Floors: map[Path]Floor{MMA: {0.4, 0.2, 25}, FMA: {0.4, 0.03, 25}}},
		{Capability: 75, Name: "Turing", Modules: []Module{TuringModule, CoresModule}, PerClock: PerClock{FP64: 4, FP32: 128, FP16: 1024, INT8: 2048},
			Floors: map[Path]Floor{MMA: {0.25, 0.2, 15}, FMA: {0.4, 0.03, 15}}},
		{Capability: 80, Name: "Ampere", Modules: ampere, PerClock: PerClock{64, 128, 128, 1024, 2048, 2048, 0, 4096},
			Floors: map[Path]Floor{MMA: {0.47, 0.5, 60}}},
		{Capability: 86, Name: "Ampere", Modules: ampere, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 0, 2048},
			Floors: map[Path]Floor{MMA: {0.26, 0.26, 25}}},
		{Capability: 89, Name: "Ada", Modules: ada, FP8: true, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 2048, 2048},
			Floors: map[Path]Floor{MMA: {0.26, 0.43, 25}}},
		{Capability: 90, Name: "Hopper", Modules: slices.Insert(ada, 0, HopperModule), Confirmed: true, PerClock: PerClock{128, 256, 256, 2048, 4096, 4096, 8192, 8192},
			Floors: map[Path]Floor{WGMMA: {0.51, 0.97, 120}, MMA: {0.32, 0.6, 120}}},
		{Capability: 100, Name: "Blackwell", Modules: ada, NeedsLibrary: true, PerClock: PerClock{128, 128, 256, 4096, 8192, 8192, 16384, 16384},
			Floors: map[Path]Floor{MMA: {0.1, 0.34, 150}}},
		{Capability: 103, Name: "Blackwell", Modules: ada, NeedsLibrary: true},
		{Capability: 120, Name: "Blackwell", Modules: ada, FP8: true, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 2048, 2048},
			Floors: map[Path]Floor{MMA: {0.26, 0.34, 25}}},
		{Capability: 121, Name: "Blackwell", Modules: ada, FP8: true},
	}
}

// ArchitectureOf returns the row of a compute capability. One that is not listed
// gets the portable kernels that it can load, and no rates or floors.
func ArchitectureOf(capability int) Architecture {
	for _, a := range Architectures() {
		if a.Capability == capability {
			return a
		}
	}
	modules := []Module{TensorModule, FP8Module, CoresModule}
	if !TensorModule.LoadsOn(capability) {
		modules = []Module{TuringModule, VoltaModule, CoresModule}
	}
	return Architecture{Capability: capability, Name: "unknown", NeedsLibrary: capability >= 100,
		Modules: slices.DeleteFunc(modules, func(m Module) bool { return !m.LoadsOn(capability) })}
}

// Version writes the compute capability as NVIDIA does: "9.0".
func (a Architecture) Version() string {
	return fmt.Sprintf("%d.%d", a.Capability/10, a.Capability%10)
}

// Runs gives the precision of the instructions that a burn becomes on the architecture.
func (a Architecture) Runs(b Burn) Precision {
	if b.Module == FP8Module && !a.FP8 {
		return FP16
	}
	return b.Precision
}

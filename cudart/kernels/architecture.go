package kernels

import (
	"fmt"
	"slices"
	"strings"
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
	// Variants are the cards of this capability whose units are slower.
	Variants []Variant
}

// A Variant is a family of cards with rates of its own. No attribute tells them apart, so their names do.
type Variant struct {
	Words    []string // of which the card's name has one
	PerClock PerClock
	Floors   map[Path]Floor // nil for the architecture's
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
	// These cards sum in FP32, as the burn does, at half of the professional cards' rate.
	halfRate := func(fp8 float64, words ...string) []Variant {
		return []Variant{{Words: append(words, "GeForce"), PerClock: PerClock{4, 0, 256, 256, 512, 512, fp8, 2048}}}
	}
	return []Architecture{
		{Capability: 60, Name: "Pascal", Modules: pascal, PerClock: PerClock{FP64: 64, FP32: 128},
			Floors: map[Path]Floor{FMA: {0.4, 0.02, 25}}},
		{Capability: 61, Name: "Pascal", Modules: pascal, PerClock: PerClock{FP64: 8, FP32: 256},
			Floors: map[Path]Floor{FMA: {0.4, 0.02, 10}}},
		{Capability: 70, Name: "Volta", Modules: []Module{VoltaModule, CoresModule}, PerClock: PerClock{FP64: 64, FP32: 128, FP16: 1024},
			Floors: map[Path]Floor{MMA: {0.4, 0.2, 25}, FMA: {0.4, 0.03, 25}}},
		{Capability: 75, Name: "Turing", Modules: []Module{TuringModule, CoresModule}, PerClock: PerClock{FP64: 4, FP32: 128, FP16: 1024, INT8: 2048},
			Floors: map[Path]Floor{MMA: {0.4, 0.2, 15}, FMA: {0.4, 0.03, 15}},
			Variants: []Variant{
				// These have no tensor cores, and run mma in their FP16 units.
				{Words: []string{"GTX", "T400", "T600", "T1000", "T1200", "T2000"}, PerClock: PerClock{FP64: 4, FP32: 128}, Floors: map[Path]Floor{FMA: {0.4, 0.03, 15}}},
				{Words: []string{"GeForce"}, PerClock: PerClock{FP64: 4, FP32: 128, FP16: 512, INT8: 2048}},
			}},
		{Capability: 80, Name: "Ampere", Modules: ampere, PerClock: PerClock{64, 128, 128, 1024, 2048, 2048, 0, 4096},
			Floors: map[Path]Floor{MMA: {0.47, 0.5, 60}}},
		{Capability: 86, Name: "Ampere", Modules: ampere, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 0, 2048},
			Floors: map[Path]Floor{MMA: {0.52, 0.26, 25}}, Variants: halfRate(0, "A10G")},
		{Capability: 87, Name: "Ampere", Modules: ampere, PerClock: PerClock{4, 0, 256, 1024, 2048, 2048, 0, 4096},
			Floors: map[Path]Floor{MMA: {0.2, 0.2, 5}}},
		{Capability: 89, Name: "Ada", Modules: ada, FP8: true, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 2048, 2048},
			Floors: map[Path]Floor{MMA: {0.52, 0.43, 25}}, Variants: halfRate(1024, "L40", "L20")},
		{Capability: 90, Name: "Hopper", Modules: slices.Insert(ada, 0, HopperModule), Confirmed: true, PerClock: PerClock{128, 256, 256, 2048, 4096, 4096, 8192, 8192},
			Floors: map[Path]Floor{WGMMA: {0.51, 0.97, 120}, MMA: {0.32, 0.6, 120}},
			Variants: []Variant{
				{Words: []string{"H800"}, PerClock: PerClock{4, 4, 256, 2048, 4096, 4096, 8192, 8192}},
				{Words: []string{"H20", "H20-3e"}, PerClock: PerClock{8, 8, 256, 512, 1024, 1024, 2048, 2048},
					Floors: map[Path]Floor{WGMMA: {0.51, 0.25, 120}, MMA: {0.32, 0.15, 120}}},
			}},
		{Capability: 100, Name: "Blackwell", Modules: ada, NeedsLibrary: true, PerClock: PerClock{128, 128, 256, 4096, 8192, 8192, 16384, 16384},
			Floors: map[Path]Floor{MMA: {0.1, 0.34, 150}}},
		{Capability: 103, Name: "Blackwell", Modules: ada, NeedsLibrary: true, PerClock: PerClock{4, 4, 256, 4096, 8192, 8192, 16384, 0},
			Floors: map[Path]Floor{MMA: {0.1, 0.24, 150}}},
		{Capability: 120, Name: "Blackwell", Modules: ada, FP8: true, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 2048, 2048},
			Floors: map[Path]Floor{MMA: {0.52, 0.34, 25}}, Variants: halfRate(1024)},
		{Capability: 121, Name: "Blackwell", Modules: ada, FP8: true, PerClock: PerClock{4, 0, 256, 512, 1024, 1024, 2048, 2048},
			Floors: map[Path]Floor{MMA: {0.4, 0.34, 10}}},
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

// For returns the row as it holds for a card of that name.
func (a Architecture) For(name string) Architecture {
	for _, v := range a.Variants {
		if slices.ContainsFunc(strings.Fields(name), func(word string) bool { return slices.Contains(v.Words, word) }) {
			if a.PerClock, a.Confirmed = v.PerClock, false; v.Floors != nil {
				a.Floors = v.Floors
			}
			break
		}
	}
	return a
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

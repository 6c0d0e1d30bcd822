// Package kernels holds gpush's GPU kernels: their CUDA C++ source (src/), the
// PTX compiled from it (ptx/), and in Go what each one must compute. A result
// is verified against the Go, never against the GPU's own earlier result.
package kernels

import (
	"bytes"
	"embed"
	"fmt"
	"unsafe"
)

//go:embed ptx/*.ptx
var ptx embed.FS

// A Module is one file of PTX.
type Module string

// The modules, by the least compute capability that loads them.
const (
	MemoryModule Module = "memory" // 6.0
	CoresModule  Module = "cores"  // 6.0
	GemmModule   Module = "gemm"   // 6.0
	TensorModule Module = "tensor" // 8.0
	FP8Module    Module = "fp8"    // 8.9, and driver 550
	HopperModule Module = "hopper" // 9.0 only
)

// A Kernel is an entry point of a module.
type Kernel struct {
	Module Module
	Name   string
}

// PTX returns the kernel as a module of its own. The driver compiles all that it
// is given, so this starts a load several times sooner than the whole file would.
func (k Kernel) PTX() string {
	const entry = ".visible .entry "
	text, _ := ptx.ReadFile("ptx/" + string(k.Module) + ".ptx")
	header, _, _ := bytes.Cut(text, []byte(entry))
	_, body, found := bytes.Cut(text, []byte(entry+k.Name+"("))
	if !found {
		panic(fmt.Sprintf("kernels: no %s in module %s", k.Name, k.Module))
	}
	body, _, _ = bytes.Cut(body, []byte(entry))
	return string(header) + entry + k.Name + "(" + string(body)
}

// Threads is the size of most kernels' blocks.
const Threads = 256

// ThreadsOf is the size of a kernel's blocks.
func ThreadsOf(kernel string) uint32 {
	switch kernel {
	case MemChase:
		return 1
	case WideCopy:
		return 1024
	}
	return Threads
}

// Encode returns the bytes of a struct of this package. Go and the GPU lay them
// out alike, on every host that a GPU runs on.
func Encode[T any](v T) []byte { return bytesOf(&v) }

// Decode is the inverse of Encode. data must be long enough.
func Decode[T any](data []byte) (v T) {
	copy(bytesOf(&v), data[:unsafe.Sizeof(v)])
	return v
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

const golden = 0x9E3779B97F4A7C15

// Mix is a bijection in which every bit of x reaches every bit of the result.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

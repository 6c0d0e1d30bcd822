package sim

import (
	"errors"

	"gpush/cudart"
)

// lowLevel is the part of a context that only a script's own calls use.
type lowLevel struct {
	cudart.Pool
	cudart.Settings
}

var errNotSimulated = errors.New("the simulator cannot do this")

func (d device) Attribute(a cudart.Attribute) (int, error) {
	g := d.gpu
	values := map[cudart.Attribute]int{
		cudart.MultiprocessorCount: g.sms, cudart.ClockRate: 1000 * g.clockMHz, cudart.MemoryClockRate: 1000 * g.memoryMHz,
		cudart.GlobalMemoryBusWidth: g.busBit, cudart.L2CacheSize: g.l2Bytes, cudart.MaxSharedMemoryPerBlockOptin: g.sharedBytes,
		cudart.ComputeCapabilityMajor: g.capability / 10, cudart.ComputeCapabilityMinor: g.capability % 10,
	}
	if g.integrated {
		values[cudart.Integrated] = 1
	}
	return values[a], nil
}

// otherFunction finds a kernel that is not one of the checked-in ones.
func (m *module) otherFunction(string) (cudart.Function, error) { return nil, errNotSimulated }

// denseProduct computes a product of a script's own matrices. Its time is queued already.
func (b *blas) denseProduct(cudart.Gemm) error { return errNotSimulated }

func (c *gpuContext) NewSolver(cudart.Stream) (cudart.Solver, error) { return nil, errNotSimulated }

func (c *gpuContext) Compile(cudart.Source) (cudart.Program, error) {
	return cudart.Program{}, errNotSimulated
}

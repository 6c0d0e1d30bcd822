package builtins

import "gpush/internal/device"

// modules lists every declaration, in the order of the reference page.
func modules() []Module {
	return []Module{
		paramsModule(), recordModule(), formatModule(), tableModule(), plotModule(), numbersModule(), coreModule(),
		checkModule(),

		gpuModule(),
		deviceType(),
		bufferType(),
		kernelModule(),
		unrolledType(),
		kernelType(),

		stressModule(), benchModule(), jobType(),

		monitorModule(),
		monitorType(),
		hostModule(),
		hostAlloc(),

		jsonModule(),
		mathModule(),
		timeModule(),
	}
}

// state is what the modules keep during a run. Its zero value is ready for use.
type state struct {
	devices  map[int]*Device // by index, so that a GPU is always the same value
	lowLevel *device.Set

	monitors map[*Monitor]bool // those running
}

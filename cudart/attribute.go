package cudart

// Attribute is a CUdevice_attribute.
type Attribute int

// The attributes that gpush's own kernels depend on.
const (
	MultiprocessorCount          Attribute = 16
	ClockRate                    Attribute = 13 // kHz
	Integrated                   Attribute = 18
	MemoryClockRate              Attribute = 36 // kHz
	GlobalMemoryBusWidth         Attribute = 37 // bits
	L2CacheSize                  Attribute = 38
	ComputeCapabilityMajor       Attribute = 75
	ComputeCapabilityMinor       Attribute = 76
	MaxSharedMemoryPerBlockOptin Attribute = 97
	MemoryPoolsSupported         Attribute = 115
)

package normal

import "gpush/internal/result/catalog"

// This file has a function for each way of taking a figure. It names the source, and gives the room that
// the method needs. shipped.go has the values.

// The sources. Each but the first is a repository on GitHub.
const (
	byGpush       = "measured by gpush"
	mlEngineering = "published in stas00/ml-engineering"
	gpuBenchmark  = "published in mag-/gpu_benchmark"
	torchData     = "published in zzc0721/torch-performance-test-data"
	deviceBench   = "published in chsasank/device-benchmarks"
	gpuBenches    = "published in RRZE-HPC/gpu-benches"
	spareCores    = "published in SpareCores/sc-inspector-data"
	azureGuide    = "published in Azure/AI-benchmarking-guide"
	ncclTests     = "published in NVIDIA/nccl-tests"
	dcgm          = "published in NVIDIA/DCGM"
	tinygrad      = "published in tinygrad/open-gpu-kernel-modules"
	aikitoria     = "published in aikitoria/open-gpu-kernel-modules"
)

// The room that each difference of method needs, in percent.
const (
	// otherToolRoom is for another tool's steady figure of the same quantity.
	otherToolRoom = 10
	// burstRoom is for the best of some short products. Under sustained load the power limit lowers the clock:
	// an H100 reaches 795 TFLOP/s in a burst, and sustains 678.
	burstRoom = 20
	// pcieCardBurstRoom is the same for a card that has about half of that power, and so loses more.
	pcieCardBurstRoom = 30
	// smallCardBurstRoom is for a card of up to 150 W. For a T4, both 42 and 25 TFLOP/s are published.
	smallCardBurstRoom = 40
	// hostRoom is for copies to and from the host. Sound Hopper cards copy at 33 to 55 GB/s, depending on the host.
	// A link with half its lanes or speed gives at most 27 GB/s, which fails even with this room.
	hostRoom = 40
	// ringRoom lets NCCL use a ring where the figure is for sums inside the NVSwitches (NVLS).
	// Eight H200s give 366 GB/s in a ring, and 473 with NVLS.
	ringRoom = 25
	// ownKernelRoom is for gpush's own all-reduce, which is held against NCCL's ring.
	// No card has shown how near it comes.
	ownKernelRoom = 30
)

func figure(rate catalog.Figure, value float64, source, method string, roomPct float64) Figure {
	return Figure{
		Check:    rate.Name,
		Value:    &value,
		Unit:     rate.Unit,
		Measured: source == byGpush,
		Source:   source,
		Method:   method,
		RoomPct:  roomPct,
	}
}

// atWatts adds the power limit under which a figure was taken.
func (f Figure) atWatts(powerLimitW float64) Figure {
	f.PowerLimitW = &powerLimitW
	return f
}

// hopperWorkPerClock holds for every Hopper GPU with full-rate tensor cores, since their SMs are the same.
func hopperWorkPerClock() Figure {
	return figure(catalog.WorkPerClock, 4038, byGpush, "the burn, on H100 SXM and H200", 0)
}

// burst is the best rate of some short matrix products in BF16, or in FP16 before Ampere.
func burst(tflops float64, source string, roomPct float64) Figure {
	return figure(catalog.LibraryRate, tflops, source, "the best of short PyTorch products", roomPct)
}

// alsoAsBurnRate gives a figure of cuBLAS to the burn too, for a GPU whose main tensor path only cuBLAS reaches.
func alsoAsBurnRate(library Figure) []Figure {
	burn := library
	burn.Check = catalog.BurnRate.Name
	return []Figure{burn, library}
}

// The methods of published memory figures. Each counts bytes read plus bytes written, as gpush does.
// Where ECC costs bandwidth, the figure is with ECC on.
const (
	localCopy    = "nvbandwidth's device_local_copy, doubled"
	streamKernel = "a STREAM kernel"
	profTester   = "dcgmproftester, which reads up to a quarter under gpush"
	p2pSample    = "p2pBandwidthLatencyTest's diagonal"
)

func memory(gbyteS float64, source, method string) Figure {
	return figure(catalog.MemoryRate, gbyteS, source, method, otherToolRoom)
}

// A pcieLink is a generation and a number of lanes. The zero value stands for a C2C link.
type pcieLink struct{ gen, width int }

var (
	gen3x16 = pcieLink{gen: 3, width: 16}
	gen4x8  = pcieLink{gen: 4, width: 8}
	gen4x16 = pcieLink{gen: 4, width: 16}
	gen5x16 = pcieLink{gen: 5, width: 16}
	c2c     = pcieLink{}
)

// hostCopies returns the figures of pinned copies in the two directions.
func hostCopies(toGPU, fromGPU float64, link pcieLink, source string) []Figure {
	method := "nvbandwidth"
	if source == byGpush {
		method = "the copy engine, on the fastest hosts"
	}
	return []Figure{
		onLink(link, figure(catalog.CopyToGPU, toGPU, source, method, hostRoom)),
		onLink(link, figure(catalog.CopyFromGPU, fromGPU, source, method, hostRoom)),
	}
}

func onLink(link pcieLink, f Figure) Figure {
	if link != c2c {
		f.PCIeGen = &link.gen
		f.PCIeWidth = &link.width
	}
	return f
}

// peerCopy is a copy one way, over that many NVLinks.
func peerCopy(gbyteS float64, nvlinks int, source string) Figure {
	f := figure(catalog.CopyToPeer, gbyteS, source, "nvbandwidth", otherToolRoom)
	f.NVLinks = &nvlinks
	return f
}

// A group is the conditions of an all-reduce.
type group struct {
	gpus    int
	nvlinks int // of each GPU
	sizeGiB uint64
}

func (g group) apply(f Figure) Figure {
	f.GPUs = &g.gpus
	f.NVLinks = &g.nvlinks
	f.SizeBytes = new(g.sizeGiB << 30)
	return f
}

// nvls is NCCL's bus bandwidth when it adds inside the NVSwitches.
func nvls(gbyteS float64, g group, source string) Figure {
	return g.apply(figure(catalog.NCCLRate, gbyteS, source, "NCCL with NVLS", ringRoom))
}

// ring is NCCL's bus bandwidth in a ring.
func ring(gbyteS float64, g group, source string) Figure {
	return g.apply(figure(catalog.NCCLRate, gbyteS, source, "NCCL in a ring", otherToolRoom))
}

// ownAllReduce is the figure for gpush's own all-reduce. It is taken from NCCL's ring, which moves the same bytes.
func ownAllReduce(gbyteS float64, g group, source string) Figure {
	return g.apply(figure(catalog.AllReduceRate, gbyteS, source, "NCCL in a ring", ownKernelRoom))
}

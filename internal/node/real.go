package node

import (
	"fmt"
	"math/rand/v2"
	"os"

	"gpush/cudart"
	"gpush/host"
	"gpush/internal/clock"
	"gpush/internal/telemetry"
	"gpush/internal/worker"
	"gpush/internal/workload"
)

// RealHardware returns this machine, with a new seed.
func RealHardware() Hardware {
	name, _ := os.Hostname()
	return Hardware{HostName: name, Clock: clock.Real{}, Host: host.NewMachine("/"), NVML: telemetry.Open, CUDA: cudart.Open,
		Spawn: worker.Spawn, CPU: workload.RealCPU{}, Pace: workload.RealPace, LookupEnv: os.LookupEnv, Seed: uint64(rand.Uint32())}
}

// A worker is this same program, started again with a hidden argument. Serving it
// here, before main, lets any program that imports gpush be its own worker.
func init() {
	if len(os.Args) != 2 || os.Args[1] != worker.Command {
		return
	}
	if err := worker.Serve(workload.Platform{Clock: clock.Real{}, CUDA: cudart.Open, Near: workload.Near, CPU: workload.RealCPU{}, Answers: &workload.Answers{}}); err != nil {
		fmt.Fprintln(os.Stderr, "gpush:", err)
		os.Exit(2)
	}
	os.Exit(0)
}

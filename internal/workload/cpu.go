package workload

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpush/cudart/kernels"
	"gpush/internal/clock"
)

// CPU is the host's processors, as the load on them needs them.
type CPU interface {
	// Cores lists those that this process may run on.
	Cores() []int
	// Socket returns the number of the package that holds a core.
	Socket(core int) int
	// Spin repeats a Round on one core for about d, or until ctx is done, and
	// returns how many it made and the sum of their digests.
	Spin(ctx context.Context, core int, r *Round, d time.Duration) (rounds, digest uint64)
}

// CPULoad loads some of the host's cores with verified arithmetic.
type CPULoad struct {
	Duration time.Duration
	Cores    []int
	// Plant, for the self-test, spoils the first core's first result.
	Plant bool
}

// CPUResult holds the figures of a CPULoad.
type CPUResult struct {
	Cores      []int   `json:"cores"`
	GFLOPS     float64 `json:"gflops"` // of all of them
	WrongCores []int   `json:"wrong_cores"`
}

// Name implements Spec.
func (CPULoad) Name() string { return "cpu" }

// Run implements Spec.
func (spec CPULoad) Run(s *Session, r *CPUResult) error {
	var mu sync.Mutex
	var total uint64
	round := NewRound(s.Seed)
	clock.Each(s.runtime.Clock, spec.Cores, func(i, core int) {
		for first := true; first || !s.over(spec.Duration); first = false {
			rounds, digest := s.runtime.CPU.Spin(s.stop, core, round, min(s.Pace.Sample, spec.Duration-s.now().Sub(s.started)))
			if spec.Plant && first && i == 0 {
				digest ^= 1
			}
			mu.Lock()
			if total += rounds; rounds == 0 || digest != rounds*round.Answer {
				r.WrongCores = slices.Compact(slices.Sorted(slices.Values(append(r.WrongCores, core))))
				s.wrong("cpu", 1, fmt.Sprintf("on CPU cores %v", r.WrongCores))
			}
			mu.Unlock()
			s.beat(0, "")
		}
	})
	r.Cores, r.GFLOPS = spec.Cores, float64(total)*RoundFlops/1e9/s.now().Sub(s.started).Seconds()
	return nil
}

const roundSize = 48 // so that the matrices stay in the first two caches

// A Round is a product of matrices of whole numbers in floating point, which is
// exact, so that integer arithmetic gives its answer independently.
type Round struct {
	a, b   [roundSize][roundSize]float64
	Answer uint64
}

// RoundFlops counts the operations of a Round.
const RoundFlops = 2 * roundSize * roundSize * roundSize

// NewRound returns a seeded Round.
func NewRound(seed uint64) *Round {
	r := &Round{}
	for i := range roundSize * roundSize {
		bits := kernels.Mix(seed<<32 + uint64(i))
		r.a[i/roundSize][i%roundSize], r.b[i/roundSize][i%roundSize] = float64(int32(bits)>>8), float64(int64(bits)>>40)
	}
	for i := range roundSize * roundSize {
		var sum int64
		for k := range roundSize {
			sum += int64(r.a[i/roundSize][k]) * int64(r.b[i%roundSize][k])
		}
		r.Answer += kernels.ElementDigest(i, float64(sum))
	}
	return r
}

// digest computes the product, four independent sums at a time.
func (r *Round) digest() (digest uint64) {
	for i := range r.a {
		for j := 0; j < roundSize; j += 4 {
			var s0, s1, s2, s3 float64
			for k, x := range &r.a[i] {
				s0, s1, s2, s3 = math.FMA(x, r.b[j][k], s0), math.FMA(x, r.b[j+1][k], s1), math.FMA(x, r.b[j+2][k], s2), math.FMA(x, r.b[j+3][k], s3)
			}
			for n, sum := range [...]float64{s0, s1, s2, s3} {
				digest += kernels.ElementDigest(i*roundSize+j+n, sum)
			}
		}
	}
	return digest
}

// RealCPU is this machine's processors.
type RealCPU struct{}

// Cores implements CPU.
func (RealCPU) Cores() []int {
	var allowed unix.CPUSet
	var cores []int
	_ = unix.SchedGetaffinity(0, &allowed) // which leaves no core, and that is an error later
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

// Socket implements CPU. Where the kernel does not say, all cores are on socket 0.
func (RealCPU) Socket(core int) int {
	text, _ := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/physical_package_id", core))
	socket, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(socket, 0)
}

// Spin implements CPU. It runs at the lowest priority, so that the workers that
// feed the GPUs are not kept waiting.
func (RealCPU) Spin(ctx context.Context, core int, r *Round, d time.Duration) (rounds, digest uint64) {
	Near([]int{core}, func() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), 19)
		for end := time.Now().Add(d); rounds == 0 || ctx.Err() == nil && time.Now().Before(end); rounds++ {
			digest += r.digest()
		}
	})
	return rounds, digest
}

// Near is Platform.Near on a real host. It runs f on a thread of its own that
// ends with it, so no other goroutine inherits the affinity.
func Near(cpus []int, f func()) bool {
	moved := make(chan bool)
	go func() {
		runtime.LockOSThread()
		var wanted unix.CPUSet
		for _, cpu := range cpus {
			wanted.Set(cpu)
		}
		err := unix.SchedSetaffinity(0, &wanted) // the kernel keeps to the cpuset
		f()
		moved <- err == nil
	}()
	return <-moved
}

package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"gpush/host"
	"gpush/internal/base/clock"
	"gpush/internal/load/worker"
	"gpush/internal/load/workload"
	"gpush/internal/result/event"
)

// A Plan says how a workload is run and what its checks are called.
type Plan struct {
	Step     string        // the builtin's name, such as "stress.burn"
	Detail   string        // what tells it from other calls, such as "fp16"
	Check    string        // the start of its checks' names: "burn", for burn.results and burn.completed
	Duration time.Duration // 0 if it runs until its work is done

	// InTurn runs one GPU at a time.
	InTurn bool
	// InStep brings all the workers up first, so that they start together.
	InStep bool
	// Local is for copies to and from the host. The job is told the CPUs of the GPU's NUMA node.
	Local bool
	// Optional makes it a skip, and not an error, if the GPU or the node lacks what is needed.
	Optional bool
	// SteadyBurn names the precision and kernel of a full-power burn, whose rate the watch expects to stay steady.
	// It is empty for any other workload.
	SteadyBurn string

	Seed uint64
	// Call is the script's call, with its seed, for the command that reruns a failure.
	Call string
	// Loading, unless it is nil, is called when a job has verified its first batch.
	Loading func()
	// Stop may be nil. When it is done, the workload ends early, and its checks are recorded as usual.
	Stop context.Context
}

// ErrNotWaitedFor is the cause with which Plan.Stop ends a background job that the script has left running.
var ErrNotWaitedFor = errors.New("the script ended while it ran")

// A step is a Plan under way. It holds what its jobs share.
type step struct {
	Plan
	node      *Node
	parts     []Part
	started   time.Time
	event     event.Step
	setup     workload.Setup
	deadlines deadlines
	cpus      map[string][]int // those that are near each GPU, by its PCI address

	// worker is the one that sharedWorker returns. workerTurn is its lock: receive to lock, and send to unlock.
	// It is a channel so that the wait for it can go through the node's clock, which may be simulated.
	worker     *worker.Worker
	workerTurn chan struct{}
	// seats are the processes of NCCL's ranks. The node's lock guards the map.
	seats map[*GPU]seated

	// The runner adds to these two between attempts, when no job is running.
	culprits []*GPU // They have brought a job of several GPUs down, and are left out from then on.
	evidence evidence

	firstErrors firstErrors
	// callerAssignsBlame says that a wrong value may come from another node, so the caller decides who is at fault.
	callerAssignsBlame bool
}

// begin starts a step on these parts, and tells the report.
func (n *Node) begin(ctx context.Context, p Plan, parts []Part) *step {
	s := &step{
		Plan:        p,
		node:        n,
		parts:       parts,
		started:     n.Clock.Now(),
		event:       event.Step{ID: n.nextStepID(), Name: p.Step, Detail: p.Detail, PlannedS: p.Duration.Seconds()},
		deadlines:   n.workerDeadlines(),
		workerTurn:  make(chan struct{}, 1),
		seats:       map[*GPU]seated{},
		firstErrors: firstErrors{standing: map[event.PartID]event.Status{}},
	}
	s.workerTurn <- struct{}{}
	for _, part := range parts {
		n.Announce(part)
		if part.GPU != nil {
			s.event.GPUs = append(s.event.GPUs, part.GPU.Index)
			part.GPU.countStep(+1)
		} else {
			s.event.Parts = append(s.event.Parts, part.ID)
		}
	}
	n.Emit(event.Event{Step: new(s.event)})

	s.setup = workload.Setup{Pace: n.Pace(p.Duration), Seed: p.Seed, HostBudget: n.hostBudget()}
	if p.Local {
		s.cpus = n.nearCPUs(ctx)
	}
	return s
}

func (n *Node) nextStepID() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.steps++
	return n.steps
}

// hostBudget is how much of the host's memory a job may fill, or 0 if that is not known.
// Some GPUs share their memory with the host, and filling all of it would wedge the host.
func (n *Node) hostBudget() uint64 {
	memory, err := n.Host.Memory()
	if err != nil {
		return 0
	}
	// Leave the host a tenth of what is available and at least 4 GiB, but never more than half.
	const leastReserve = 4 << 30
	available := memory.AvailableBytes
	reserve := max(available/10, leastReserve)
	return available - min(reserve, available/2)
}

// nearCPUs returns the CPUs of each PCI device's NUMA node, by the device's address, as far as they can be read.
func (n *Node) nearCPUs(ctx context.Context) map[string][]int {
	list := func() ([]host.PCIDevice, error) { return n.Host.PCIDevices() }
	devices, _ := clock.Call(ctx, n.Clock, n.Timing.ReadDeadline, list)
	cpus := map[string][]int{}
	for _, d := range devices {
		if d.NUMANode != nil {
			cpus[d.PCI] = d.LocalCPUs
		}
	}
	return cpus
}

// timeLeft is what remains of the planned duration. It is negative once that is over.
func (s *step) timeLeft() time.Duration {
	return s.started.Add(s.Duration).Sub(s.node.Clock.Now())
}

// noteVerified notes that load has run on a GPU and was found right. g is nil for load on the host.
func (s *step) noteVerified(g *GPU) {
	if g == nil {
		return
	}
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	s.event.Verified = append(s.event.Verified, g.Index)
}

// withStep calls f within a watched step on the GPUs, for a caller that puts on the load and judges it by itself.
// Idle workers are ended first, since that load may need all of the memory, or the only context.
func (n *Node) withStep(ctx context.Context, p Plan, gpus []*GPU, f func(*step)) {
	s := n.begin(ctx, p, asParts(gpus))
	defer s.end()
	stopWatching := s.watch(ctx)
	defer stopWatching()
	s.retireIdleWorkers()
	f(s)
}

// end ends the step's own workers, and tells the report that the step is done.
func (s *step) end() {
	s.retireWorkers() // Their contexts would keep memory from the memory test.
	for _, g := range gpusOf(s.parts) {
		g.countStep(-1)
	}
	s.event.Done = true
	slices.Sort(s.event.Verified)
	s.event.Verified = slices.Compact(s.event.Verified)
	s.node.Emit(event.Event{Step: new(s.event)})
}

package node

import (
	"context"
	"os"
	"slices"
	"time"

	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/telemetry"
)

// Sample reads the sensors. Any goroutine may call it. Where the GPU cannot be
// reached every reading is nil and a check says why; only ctx gives an error.
func (g *GPU) Sample(ctx context.Context) (telemetry.Sample, error) {
	s, _ := g.sample(ctx)
	return s, context.Cause(ctx)
}

// sample also returns how many readings it dropped as impossible.
func (g *GPU) sample(ctx context.Context) (telemetry.Sample, int) {
	s, _ := read(ctx, g, func() (telemetry.Sample, error) { return g.device.Sample() })
	s.Time = g.node.Clock.Now()
	dropped := 0
	within := func(reading **float64, low, high float64) {
		if x := *reading; x != nil && (*x < low || *x > high) {
			*reading = nil
			dropped++
		}
	}
	within(&s.TempC, 1, 150)
	within(&s.MemoryTempC, 1, 150)
	within(&s.PowerW, 0, 5000)
	within(&s.PowerLimitW, 1, 5000)
	within(&s.SMClockMHz, 0, 10000)
	within(&s.MemoryClockMHz, 0, 50000)
	within(&s.UtilizationPct, 0, 100)
	return s, dropped
}

// Health is a GPU's counters and flags, and what has happened to it in this run.
type Health struct {
	telemetry.Health
	Processes []telemetry.Process `json:"processes"` // other than gpush's own
	Xids      []Xid               `json:"xids"`      // since the run began
	// XidEvents says whether the driver delivers Xids here; if not, Xids is empty for want of them.
	XidEvents bool    `json:"xid_events"`
	Error     *string `json:"error"` // why the GPU could not be read
}

// Health reads the counters and flags. Where the GPU cannot be reached every
// reading is nil and a check says why; only ctx gives an error.
func (g *GPU) Health(ctx context.Context) (Health, error) {
	var h Health
	var err error
	if h.Health, err = read(ctx, g, func() (telemetry.Health, error) { return g.device.Health() }); err != nil {
		h.Error = new(err.Error())
	} else {
		h.Processes = g.otherProcesses(ctx)
	}
	h.Xids = g.xidsSince(ctx, time.Time{})
	h.XidEvents = g.xidEvents.Load()
	return h, context.Cause(ctx)
}

// An Xid is an error that the driver reported during the run.
type Xid struct {
	Time  time.Time `json:"time"` // of the first
	Code  int       `json:"code"`
	Count int       `json:"count"`
	// Ours is set where a user's kernel, or gpush's killing a worker, caused it.
	Ours bool `json:"ours"`

	last time.Time
}

// isApplicationXid reports whether a faulting or killed program causes this code.
func isApplicationXid(code int) bool { return slices.Contains([]int{13, 31, 43, 45}, code) }

// ExcuseXids says that a user's kernel has just faulted, or a worker has been
// killed in mid-launch, so that the Xids which follow are not the GPU's fault.
func (g *GPU) ExcuseXids(ctx context.Context) {
	const margin = 2 * time.Second
	now := g.node.Clock.Now()
	g.mu.Lock()
	g.excuse = now.Add(margin)
	for i, x := range g.xids {
		g.xids[i].Ours = x.Ours || isApplicationXid(x.Code) && now.Sub(x.Time) < margin
	}
	g.mu.Unlock()
	// The driver posts them a moment after the fault, and they carry no time.
	_ = clock.Sleep(ctx, g.node.Clock, 200*time.Millisecond)
	g.collectXids(ctx)
}

// SetUserKernel says whether a user's kernel may be running. One that nobody
// waits for can fault unseen, and its Xids are not the GPU's fault either.
func (g *GPU) SetUserKernel(running bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.userKernel = running
}

func (g *GPU) collectXids(ctx context.Context) {
	codes, _ := read(ctx, g, func() ([]int, error) { return g.device.Xids() })
	g.xidEvents.Store(codes != nil)
	now := g.node.Clock.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, code := range codes {
		ours := isApplicationXid(code) && (g.userKernel || now.Before(g.excuse))
		i := slices.IndexFunc(g.xids, func(x Xid) bool { return x.Code == code && x.Ours == ours })
		if i < 0 {
			i, g.xids = len(g.xids), append(g.xids, Xid{Time: now, Code: code, Ours: ours})
		}
		if x := &g.xids[i]; x.Count == 0 || now.Sub(x.last) >= time.Second {
			g.node.emit(event.Event{Xid: &event.Xid{GPU: g.Index, Code: code}})
		}
		g.xids[i].Count++
		g.xids[i].last = now
	}
}

// xidsSince returns the Xids that last came after t.
func (g *GPU) xidsSince(ctx context.Context, t time.Time) []Xid {
	g.collectXids(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.xids), func(x Xid) bool { return !x.last.After(t) })
}

// otherProcesses lists the processes on the GPU that are not gpush's. In a
// container NVML may give the host's PIDs, so each of our contexts that matches
// none accounts for one process that was not there at the last look.
func (g *GPU) otherProcesses(ctx context.Context) []telemetry.Process {
	ours := g.ownPIDs()
	all, _ := read(ctx, g, func() ([]telemetry.Process, error) { return g.device.Processes() })
	ours = append(ours, g.ownPIDs()...) // a worker may come or go during the call
	slices.Sort(ours)
	ours = slices.Compact(ours)

	g.mu.Lock()
	defer g.mu.Unlock()
	known := g.mine
	g.mine = map[int]bool{}
	unmatched := len(ours)
	for _, p := range all {
		if g.mine[p.PID] = known[p.PID] || slices.Contains(ours, p.PID); g.mine[p.PID] {
			unmatched--
		}
	}
	hostPIDs := !slices.ContainsFunc(all, func(p telemetry.Process) bool { return slices.Contains(ours, p.PID) })
	for _, p := range all {
		if _, seen := known[p.PID]; hostPIDs && !seen && unmatched > 0 {
			g.mine[p.PID] = true
			unmatched--
		}
	}
	return slices.DeleteFunc(all, func(p telemetry.Process) bool { return g.mine[p.PID] })
}

func (g *GPU) ownPIDs() []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	var pids []int
	if g.ownContext {
		pids = append(pids, os.Getpid())
	}
	g.guests = slices.DeleteFunc(g.guests, hasEnded)
	for _, w := range g.guests {
		pids = append(pids, w.PID())
	}
	return pids
}

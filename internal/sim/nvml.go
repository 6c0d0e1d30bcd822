package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gpush/internal/clock"
	"gpush/internal/telemetry"
)

type nvml struct{ node *Node }

func (n *Node) openNVML() (telemetry.Library, error) {
	n.enterNVML()
	return nvml{n}, nil
}

func (n *Node) enterNVML() {
	if n.active(nvmlHang, every) != nil {
		n.sleep(n.alive, clock.Forever)
	}
}

func (nvml) Versions() telemetry.Versions {
	return telemetry.Versions{Driver: "580.178.04", NVML: "13.580.178.04", CUDA: "13.0"}
}

// listed is the GPUs that NVML counts.
func (l nvml) listed() []*gpu {
	return slices.DeleteFunc(slices.Clone(l.node.gpus), func(g *gpu) bool { return !g.granted || !g.driven() })
}

func (l nvml) Count() (int, error) { return len(l.listed()), nil }

func (l nvml) Device(index int) (telemetry.Device, error) {
	s := &sensors{gpu: l.listed()[index]}
	return s, s.enter()
}

// sensors is a GPU as NVML sees it.
type sensors struct {
	*gpu
	delivered int // of its Xids
}

func (s *sensors) enter() error {
	s.node.enterNVML()
	switch {
	case s.gone():
		return telemetry.ErrLost
	case s.has(nvmlError):
		return errors.New("NVML: Unknown Error")
	}
	return nil
}

// given is value if the model has the reading, and else nil.
func given[T any](has bool, value T) *T {
	if !has {
		return nil
	}
	return &value
}

func (s *sensors) Identity() (telemetry.Identity, error) {
	return telemetry.Identity{Name: s.name, UUID: s.uuid, PCI: s.pci(), VBIOS: &s.vbios, Minor: &s.slot,
		Serial:     given(s.dataCenter, fmt.Sprintf("165%010d", s.node.hash("serial", s.slot)%1e10)),
		PartNumber: given(s.dataCenter, s.part), ModuleID: given(s.nvlinks > 0, s.slot+1)}, s.enter()
}

// effort gives the share of the power limit that the present work draws.
func (g *gpu) effort() (share float64, loaded bool) {
	for a, share := range [activities]float64{onTensor: 0.994, onCores: 0.8, onMemory: 0.67, onLink: 0.2} {
		if g.doing(activity(a)) {
			return share, true
		}
	}
	return 0.11, false
}

func (s *sensors) Sample() (telemetry.Sample, error) {
	if err := s.enter(); err != nil {
		return telemetry.Sample{}, err
	}
	s.readings++
	share, loaded := s.effort()
	clockMHz, throttle := float64(s.clockMHz), []string{}
	gen, width := s.link()
	switch {
	case s.doing(onTensor):
		clockMHz, throttle = 0.82*clockMHz*s.quality, append(throttle, telemetry.PowerCap)
	case !loaded:
		clockMHz, throttle = 345, append(throttle, telemetry.Idle)
		if s.idleGen > 0 && s.node.clock.Now().Sub(s.busyUntil[onLink]) > time.Second {
			gen = s.idleGen
		}
	}
	power := s.powerLimitW() * share * (1 + 0.004*noise(s.readings<<8|uint64(s.slot)))

	now, target := s.node.clock.Now(), 30+(s.maxTempC-44)*share/s.quality/s.quality
	s.tempC, s.tempAt = target+(s.tempC-target)*math.Exp(-now.Sub(s.tempAt).Seconds()/20), now
	temp := s.tempC
	if s.has(thermal) {
		temp, power, throttle = s.maxTempC, 0.85*power, append(throttle, telemetry.SoftwareThermal)
	}
	if s.has(powerBrake) {
		power, throttle = 0.5*power, append(throttle, telemetry.Slowdown, telemetry.PowerBrake)
	}
	sample := telemetry.Sample{TempC: new(math.Round(temp)), MemoryTempC: given(s.dataCenter, math.Round(s.tempC+4)),
		PowerW: new(math.Round(power*100) / 100), PowerLimitW: given(!s.integrated, s.powerLimitW()),
		SMClockMHz: new(math.Round(clockMHz * s.clockShare())), MemoryClockMHz: given(!s.integrated, float64(s.memoryMHz)),
		UtilizationPct: new(0.0), MemoryUsedBytes: given(!s.integrated, s.memoryBytes-s.freeBytes()),
		PCIeGen: given(!s.integrated, gen), PCIeWidth: given(!s.integrated, width), Throttle: throttle}
	if loaded {
		sample.UtilizationPct = new(100.0)
	}
	if s.has(badSensor) && s.readings%3 == 0 {
		sample.UtilizationPct, sample.TempC, sample.PowerW = new(float64(math.MaxUint32)), new(-2.0), new(4294967.295)
	}
	return sample, nil
}

func (s *sensors) Processes() ([]telemetry.Process, error) {
	var list []telemetry.Process
	if s.has(busy) {
		list = append(list, telemetry.Process{PID: 31337, Name: new("python3"), MemoryBytes: new(s.memoryBytes / 10 * 9)})
	}
	for _, p := range s.node.processes {
		if p.contexts[s.gpu] == nil {
			continue
		}
		pid := p.pid
		if s.onBus > 0 { // a container, in which NVML gives the host's PIDs
			pid += 5_000_000
		}
		list = append(list, telemetry.Process{PID: pid, Name: new("gpush"), MemoryBytes: new(uint64(contextBytes))})
	}
	return list, s.enter()
}

// A raisedXid is an Xid and its time since the run began.
type raisedXid struct {
	at   time.Duration
	code int
}

// xids lists the GPU's Xids so far.
func (g *gpu) xids() []raisedXid {
	var raised []raisedXid
	for f := range g.node.started(oldXid, g.slot) {
		raised = append(raised, raisedXid{-time.Hour, f.code})
	}
	for f := range g.node.started(xid, g.slot) {
		raised = append(raised, raisedXid{max(f.at, time.Second), f.code})
	}
	for f := range g.node.started(lost, g.slot) {
		raised = append(raised, raisedXid{f.at, 79})
	}
	slices.SortStableFunc(raised, func(a, b raisedXid) int { return int(a.at - b.at) })
	return slices.DeleteFunc(raised, func(x raisedXid) bool { return x.at > g.node.elapsed() })
}

func (s *sensors) Xids() ([]int, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	codes := []int{}
	for _, x := range s.xids() {
		if x.at >= 0 {
			codes = append(codes, x.code)
		}
	}
	codes, s.delivered = codes[s.delivered:], len(codes)
	return codes, nil
}

func (s *sensors) Link(other telemetry.Device) (string, error) {
	peer := other.(*sensors).gpu
	switch links := s.linksTo(peer); {
	case links > 0:
		return fmt.Sprintf("NV%d", links), s.enter()
	case s.numaNode() != peer.numaNode():
		return "SYS", s.enter()
	}
	return "NODE", s.enter()
}

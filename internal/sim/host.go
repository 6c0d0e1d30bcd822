package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpush/host"
	"gpush/internal/workload"
)

const (
	sockets        = 2
	coresPerSocket = 8
	uptime         = 30 * 24 * time.Hour // when the run begins
)

type hostReader struct{ *Node }

func (n *Node) hostBytes() uint64 {
	if n.model.integrated {
		return n.model.memoryBytes
	}
	return 2 << 40
}

func (g *gpu) numaNode() int { return g.slot * sockets / max(len(g.node.gpus), sockets) }

func coresOf(socket, count int) []int {
	cores := make([]int, count)
	for i := range cores {
		cores[i] = socket*coresPerSocket + i
	}
	return cores
}

func (h hostReader) Info() (host.Info, error) {
	return host.Info{Name: h.name, Kernel: new("6.8.0"), OS: new("Simulated Linux"), Arch: "amd64", CPUModel: new("Simulated CPU"),
		Sockets: new(sockets), Cores: sockets * coresPerSocket, NUMANodes: new(sockets), UptimeS: new((uptime + h.elapsed()).Seconds())}, nil
}

func (h hostReader) CPUStats() ([]host.CPUStat, error) {
	var stats []host.CPUStat
	total := (uptime + h.elapsed()).Seconds()
	for core, load := range h.coreLoad {
		spun := (load.seconds - max(load.until.Sub(h.clock.Now()), 0)).Seconds()
		stats = append(stats, host.CPUStat{Core: core, User: 0.02*(total-spun) + spun, System: 0.01 * (total - spun), Idle: 0.97 * (total - spun)})
	}
	return stats, nil
}

func (h hostReader) Sensors() ([]host.Sensor, error) {
	var sensors []host.Sensor
	for socket := range sockets {
		temp := 41.0 + float64(socket)
		if h.clock.Now().Before(h.coreLoad[socket*coresPerSocket].until) {
			temp += 30
		}
		sensors = append(sensors, host.Sensor{ID: fmt.Sprintf("hwmon%d/temp1", socket), Chip: "coretemp",
			Label: new(fmt.Sprintf("Package id %d", socket)), Socket: &socket, TempC: &temp, CriticalC: new(100.0)})
	}
	return append(sensors, host.Sensor{ID: "thermal_zone0", Chip: "acpitz", TempC: new(28.0)}), nil
}

func (h hostReader) Memory() (host.Memory, error) {
	available := h.hostBytes() - 6<<30
	if h.model.integrated && len(h.gpus) > 0 {
		available -= min(available, h.gpus[0].memoryBytes-h.gpus[0].freeBytes())
	}
	return host.Memory{TotalBytes: h.hostBytes(), AvailableBytes: available}, nil
}

func (h hostReader) PCIDevices() ([]host.PCIDevice, error) {
	var devices []host.PCIDevice
	for _, g := range h.gpus {
		d := host.PCIDevice{PCI: g.pci(), Kind: "gpu", DeviceID: g.deviceID, Driver: new("nvidia"), Initialized: new(g.driven()), Accessible: new(g.granted),
			NUMANode: new(g.numaNode()), LocalCPUs: coresOf(g.numaNode(), coresPerSocket),
			SlotGen: given(!g.integrated, g.pcieGen), SlotWidth: given(!g.integrated, 16)}
		if !g.driven() && g.has(vfio) {
			d.Driver = new("vfio-pci")
		}
		devices = append(devices, d)
	}
	for i := range 4 * int(count(h.model.nvlinks > 0 && len(h.gpus) > 1)) {
		devices = append(devices, host.PCIDevice{PCI: fmt.Sprintf("0000:%02x:00.0", 5+i), Kind: "nvswitch", DeviceID: "22a3", Driver: new("nvidia-nvswitch")})
	}
	return devices, nil
}

func (h hostReader) Xids() ([]host.Xid, error) {
	if h.active(noKernelLog, every) != nil {
		return nil, errors.New("open /dev/kmsg: operation not permitted")
	}
	var log []host.Xid
	for _, g := range h.gpus {
		for _, x := range g.xids() {
			log = append(log, host.Xid{Time: h.booted.Add(x.at), PCI: g.pci(), Code: x.code, Message: "simulated",
				Line: fmt.Sprintf("NVRM: Xid (PCI:%s): %d, simulated", strings.TrimSuffix(g.pci(), ".0"), x.code)})
		}
	}
	slices.SortStableFunc(log, func(a, b host.Xid) int { return a.Time.Compare(b.Time) })
	for i := range log {
		log[i].Sequence = uint64(i)
	}
	return log, nil
}

func (h hostReader) InfiniBand() ([]host.InfiniBandPort, error) {
	var ports []host.InfiniBandPort
	for i := range len(h.gpus) * int(count(h.model.nvlinks > 0 && len(h.gpus) > 1)) {
		ports = append(ports, host.InfiniBandPort{Device: fmt.Sprintf("mlx5_%d", i), Part: fmt.Sprintf("mlx5_%d", i), Port: 1, State: new("active"),
			LinkLayer: new("InfiniBand"), RateGbitS: new(400.0), Errors: new(uint64(0)), LinkDowned: new(uint64(0))})
	}
	return ports, nil
}

// coreLoad is the work that a core has been given, which it does until then.
type coreLoad struct {
	seconds time.Duration
	until   time.Time
}

type cpu struct{ *Node }

func (cpu) Socket(core int) int { return core / coresPerSocket }

func (cpu) Cores() []int { return coresOf(0, sockets*coresPerSocket) }

func (c cpu) Spin(ctx context.Context, core int, r *workload.Round, d time.Duration) (rounds, digest uint64) {
	d = max(d, time.Millisecond)
	c.coreLoad[core] = coreLoad{c.coreLoad[core].seconds + d, c.clock.Now().Add(d)}
	c.sleep(ctx, d)
	rounds = uint64(d.Seconds() * 5e9 / workload.RoundFlops)
	digest = rounds * r.Answer
	if f := c.active(cpuWrong, every); f != nil && f.core == core {
		digest++
	}
	return rounds, digest
}

func (hostReader) CurrentCore() (int, error) { return 0, nil }

package host

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A GPU that cannot start takes the driver about 4 s to give up on.
const initDeadline = 5 * time.Second

const pciDevices = "sys/bus/pci/devices"

func (r *reader) PCIDevices() ([]PCIDevice, error) {
	entries, err := os.ReadDir(r.path(pciDevices))
	if err != nil {
		return nil, err
	}
	devices := []PCIDevice{}
	var addresses []string
	for _, e := range entries {
		dir := filepath.Join(r.root, pciDevices, e.Name())
		if attribute(dir, "vendor") != "0x10de" || linkName(dir, "physfn") != "" { // a virtual function is no card
			continue
		}
		d := PCIDevice{PCI: e.Name(), DeviceID: strings.TrimPrefix(attribute(dir, "device"), "0x")}
		switch class := attribute(dir, "class"); {
		case strings.HasPrefix(class, "0x03"):
			d.Kind = "gpu"
		case strings.HasPrefix(class, "0x0680"):
			d.Kind = "nvswitch"
		default:
			continue
		}
		d.Driver = nonempty(linkName(dir, "driver"))
		d.NUMANode = natural(attribute(dir, "numa_node"))
		d.LocalCPUs = cpuList(attribute(dir, "local_cpulist"))
		d.SlotGen, d.SlotWidth = slot(dir)
		devices, addresses = append(devices, d), append(addresses, d.PCI)
	}
	log := sync.OnceValue(func() string {
		text, _ := r.kernelLog() // without it, fewer cases can be told
		return text
	})
	seen := slices.Clone(devices) // a late read must not share memory with the result
	type state struct{ initialized, accessible *bool }
	probe := func(i int) state {
		info := attribute(r.root, "proc/driver/nvidia/gpus", seen[i].PCI, "information")
		return state{r.initialized(seen[i], info, seen, log), r.accessible(info)}
	}
	for i, s := range within(r, initDeadline, addresses, probe) {
		devices[i].Initialized, devices[i].Accessible = s.initialized, s.accessible
	}
	return devices, nil
}

// slot is what the port above a device can do, unless a hypervisor made it up.
func slot(device string) (gen, width *int) {
	resolved, err := filepath.EvalSymlinks(device)
	if err != nil {
		return nil, nil
	}
	port := filepath.Dir(resolved)
	portGen, portWidth := link(port, "max")
	nowGen, nowWidth := link(device, "current")
	if emulated(port) || portGen == 0 || portWidth == 0 || portGen < nowGen || portWidth < nowWidth {
		return nil, nil
	}
	return &portGen, &portWidth
}

// link gives 0 for what is unknown.
func link(device, which string) (gen, width int) {
	if rate := leading(attribute(device, which+"_link_speed")); rate != nil {
		gen = slices.Index([]float64{2.5, 5, 8, 16, 32, 64, 128}, *rate) + 1
	}
	if n := natural(attribute(device, which+"_link_width")); n != nil && *n <= 32 {
		width = *n
	}
	return gen, width
}

func (d PCIDevice) boundTo(driver string) bool { return d.Driver != nil && *d.Driver == driver }

// initialized is false only on evidence: a healthy GPU that nothing has open
// also shows question marks in /proc, and a container hides its entry there.
func (r *reader) initialized(d PCIDevice, info string, all []PCIDevice, log func() string) *bool {
	dir := filepath.Join(r.root, pciDevices, d.PCI)
	if d.Kind != "gpu" || d.Driver != nil && !d.boundTo("nvidia") {
		return nil
	}
	if strings.HasPrefix(attribute(dir, "config"), "\xff\xff\xff\xff") { // it no longer answers on the bus
		return new(false)
	}
	if d.Driver == nil {
		// The driver took a card just like it, and nobody set this one aside.
		override := attribute(dir, "driver_override")
		if (override == "" || override == "(null)") && slices.ContainsFunc(all, func(o PCIDevice) bool { return o.DeviceID == d.DeviceID && o.boundTo("nvidia") }) {
			return new(false)
		}
		return nil
	}
	if lookup(info, "GPU Excluded", ":") == "Yes" {
		return nil
	}
	if vbios := lookup(info, "Video BIOS", ":"); vbios != "" && !strings.Contains(vbios, "?") {
		return new(true)
	}
	failed := strings.Contains(log(), "NVRM: GPU "+d.PCI+": RmInitAdapter failed")
	// Opening its node brings a GPU up, as for nvidia-smi. A cgroup refuses with EPERM.
	if minor := lookup(info, "Device Minor", ":"); natural(minor) != nil && !failed {
		switch err := r.openDevice(r.path("dev/nvidia" + minor)); {
		case err == nil:
			return new(true)
		case errors.Is(err, unix.EIO):
			failed = true
		}
	}
	if failed {
		return new(false)
	}
	return nil
}

// accessible asks without opening the file. A cgroup's rules apply to that too.
func (r *reader) accessible(info string) *bool {
	minor := lookup(info, "Device Minor", ":")
	if natural(minor) == nil {
		return nil
	}
	return new(unix.Access(r.path("dev/nvidia"+minor), unix.R_OK|unix.W_OK) == nil)
}

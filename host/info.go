package host

import (
	"cmp"
	"os"
	"runtime"
	"strings"
)

func (r *reader) Info() (Info, error) {
	release := cmp.Or(attribute(r.root, "etc/os-release"), attribute(r.root, "usr/lib/os-release"))
	info := Info{
		Name:     attribute(r.root, "proc/sys/kernel/hostname"),
		Kernel:   nonempty(attribute(r.root, "proc/sys/kernel/osrelease")),
		OS:       nonempty(strings.Trim(lookup(release, "PRETTY_NAME", "="), `"'`)),
		Arch:     runtime.GOARCH,
		CPUModel: cpuModel(attribute(r.root, "proc/cpuinfo")),
		Cores:    cmp.Or(len(cpuList(attribute(r.root, "sys/devices/system/cpu/online"))), runtime.NumCPU()),
		UptimeS:  leading(attribute(r.root, "proc/uptime")),
	}
	dmi := func(name string) *string { return nonempty(attribute(r.root, "sys/class/dmi/id", name)) }
	info.Vendor, info.Product, info.Serial = dmi("sys_vendor"), dmi("product_name"), dmi("product_serial")
	info.BIOS, info.BIOSDate, info.IOMMU = dmi("bios_version"), dmi("bios_date"), r.iommu()
	if n := r.sockets(); n > 0 {
		info.Sockets = &n
	}
	if n := len(cpuList(attribute(r.root, "sys/devices/system/node/online"))); n > 0 {
		info.NUMANodes = &n
	}
	var err error
	if info.Name == "" {
		info.Name, err = os.Hostname()
	}
	return info, err
}

// iommu is nil where the kernel does not say, as before 4.14.
func (r *reader) iommu() *string {
	groups, err := os.ReadDir(r.path("sys/kernel/iommu_groups"))
	if err != nil {
		return nil
	}
	if len(groups) == 0 {
		return new("off")
	}
	var mode *string
	for _, g := range groups {
		switch kind := attribute(r.root, "sys/kernel/iommu_groups", g.Name(), "type"); {
		case strings.HasPrefix(kind, "DMA"):
			return new("translating")
		case kind == "identity":
			mode = new("passthrough")
		}
	}
	return mode
}

func cpuModel(cpuinfo string) *string {
	if part := lookup(cpuinfo, "CPU part", ":"); part != "" { // Arm kernels give numbers in place of a name
		return new("Arm implementer " + lookup(cpuinfo, "CPU implementer", ":") + " part " + part)
	}
	return nonempty(lookup(cpuinfo, "model name", ":"))
}

// sockets is 0 if the kernel does not say.
func (r *reader) sockets() int {
	packages := map[int]bool{}
	for _, cpu := range numbered(r.path("sys/devices/system/cpu"), "cpu[0-9]*") {
		if id := natural(attribute(cpu, "topology/physical_package_id")); id != nil {
			packages[*id] = true
		}
	}
	return len(packages)
}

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

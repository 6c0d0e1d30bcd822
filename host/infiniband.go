package host

import (
	"path/filepath"
	"strings"
	"time"
)

// An adapter's firmware answers for its counters, and may be stuck.
const portDeadline = time.Second

// InfiniBand reads each port's own files: procfs fails as a whole on one odd adapter.
func (r *reader) InfiniBand() ([]InfiniBandPort, error) {
	var dirs []string
	for _, adapter := range numbered(r.path("sys/class/infiniband"), "*") {
		dirs = append(dirs, numbered(filepath.Join(adapter, "ports"), "[0-9]*")...)
	}
	ports := within(r, portDeadline, dirs, func(i int) InfiniBandPort {
		p := readPort(dirs[i])
		p.readAdapter(filepath.Join(dirs[i], "../.."))
		return p
	})
	for i, dir := range dirs {
		ports[i].Device = filepath.Base(filepath.Join(dir, "../.."))
		ports[i].Part = ports[i].Device
		if n := natural(filepath.Base(dir)); n != nil {
			ports[i].Port = *n
		}
	}
	return ports, nil
}

func readPort(dir string) InfiniBandPort {
	_, state, _ := strings.Cut(attribute(dir, "state"), ": ") // "4: ACTIVE"
	_, physical, _ := strings.Cut(attribute(dir, "phys_state"), ": ")
	p := InfiniBandPort{
		SubnetManager: nonempty(attribute(dir, "sm_lid")),
		PhysicalState: nonempty(strings.ToLower(physical)),
		State:         nonempty(strings.ToLower(state)),
		LinkLayer:     nonempty(attribute(dir, "link_layer")),
		RateGbitS:     leading(attribute(dir, "rate")),
		LinkDowned:    counter(attribute(dir, "counters/link_downed")),
	}
	for _, name := range []string{"symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors"} {
		if n := counter(attribute(dir, "counters", name)); n != nil {
			if p.Errors != nil {
				*n += *p.Errors
			}
			p.Errors = n
		}
	}
	return p
}

func (p *InfiniBandPort) readAdapter(dir string) {
	p.GUID, p.Firmware = nonempty(attribute(dir, "node_guid")), nonempty(attribute(dir, "fw_ver"))
	p.Model, p.Board = nonempty(attribute(dir, "hca_type")), nonempty(attribute(dir, "board_id"))
	p.NUMANode, p.VirtualFunction = natural(attribute(dir, "device/numa_node")), linkName(dir, "device/physfn") != ""
	if device := linkName(dir, "device"); pciAddress.MatchString(device) { // a software adapter has none
		p.PCI = &device
	}
}

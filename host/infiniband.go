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
	ports := within(r, portDeadline, dirs, func(i int) InfiniBandPort { return readPort(dirs[i]) })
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
	p := InfiniBandPort{
		State:      nonempty(strings.ToLower(state)),
		LinkLayer:  nonempty(attribute(dir, "link_layer")),
		RateGbitS:  leading(attribute(dir, "rate")),
		LinkDowned: counter(attribute(dir, "counters/link_downed")),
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

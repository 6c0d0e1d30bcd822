package host

import (
	"fmt"
	"path/filepath"
	"regexp"
	"time"
)

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pathDeadline allows for a sleeping device, which the kernel wakes to read its link.
const pathDeadline = time.Second

func (r *reader) PCIePath(pci string) ([]PCIeHop, error) {
	if !pciAddress.MatchString(pci) {
		return nil, fmt.Errorf("got %.40q, want a PCI address such as 0000:4e:00.0", pci)
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(r.root, pciDevices, pci))
	if err != nil {
		return nil, fmt.Errorf("sysfs has no PCI device %s", pci)
	}
	path := within(r, pathDeadline, []string{dir}, func(int) (hops []PCIeHop) {
		for at := dir; pciAddress.MatchString(filepath.Base(at)) && (at == dir || !emulated(at)); at = filepath.Dir(at) {
			hops = append(hops, readHop(at))
		}
		return hops
	})[0]
	if path == nil {
		return nil, fmt.Errorf("the PCI device %s does not answer", pci)
	}
	return path, nil
}

// emulated reports whether a hypervisor made the port up, so that its link says nothing of the hardware.
func emulated(port string) bool {
	const qemu, vmware, amazon = "0x1b36", "0x15ad", "0x1d0f"
	vendor := attribute(port, "vendor")
	return vendor == qemu || vendor == vmware || vendor == amazon
}

func readHop(dir string) PCIeHop {
	known := func(gen, width int) (*int, *int) {
		if gen == 0 || width == 0 {
			return nil, nil
		}
		return &gen, &width
	}
	total := func(file, key string) *uint64 { return counter(lookup(attribute(dir, file), key, " ")) }
	h := PCIeHop{PCI: filepath.Base(dir), Correctable: total("aer_dev_correctable", "TOTAL_ERR_COR"),
		Nonfatal: total("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"), Fatal: total("aer_dev_fatal", "TOTAL_ERR_FATAL")}
	h.Gen, h.Width = known(link(dir, "current"))
	h.MaxGen, h.MaxWidth = known(link(dir, "max"))
	return h
}

// Nearness says how close two devices are, by their paths: the number of ports that both hang from.
func Nearness(a, b []PCIeHop) int {
	shared := 0
	for shared < min(len(a), len(b)) && a[len(a)-1-shared].PCI == b[len(b)-1-shared].PCI {
		shared++
	}
	return shared
}

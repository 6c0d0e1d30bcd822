package host

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	port = "sys/devices/pci0000:4a/0000:4a:02.0/"
	gpu  = port + "0000:4e:00.0/"
	proc = "proc/driver/nvidia/gpus/0000:4e:00.0/information"
)

// card puts a device under the port.
func card(address, vendor, class, driver string) string {
	return strings.NewReplacer("@", port+address, "ADDRESS", address).Replace(`
		sys/bus/pci/devices/ADDRESS -> ../../../../@
		@/vendor = ` + vendor + `
		@/class = ` + class + `
		@/device = 0x2330
		@/numa_node = -1
		@/driver -> ../../drivers/` + driver)
}

func h100(t *testing.T, changes ...string) *reader {
	return tree(t, card("0000:4e:00.0", "0x10de", "0x030200", "nvidia"),
		port+"max_link_speed = 32.0 GT/s PCIe", port+"max_link_width = 16",
		gpu+"current_link_speed = 16.0 GT/s PCIe", gpu+"current_link_width = 16", gpu+"numa_node = 1", gpu+"local_cpulist = 2-4,9",
		proc+` = Model: NVIDIA H100\nVideo BIOS: 	 96.00.da.00.0c\nDevice Minor: 	 3`, strings.Join(changes, "\n"))
}

func TestPCIDevices(t *testing.T) {
	r := h100(t, card("0000:4e:00.1", "0x10de", "0x040300", "snd_hda_intel"), card("0000:50:00.0", "0x1a03", "0x030000", "ast"),
		card("0000:4e:00.4", "0x10de", "0x030200", "nvidia"), port+"0000:4e:00.4/physfn -> ../0000:4e:00.0",
		card("0000:51:00.0", "0x10de", "0x068000", "nvidia-nvswitch"))
	equal(t, "devices", must(r.PCIDevices()), []PCIDevice{
		{"0000:4e:00.0", "gpu", "2330", new("nvidia"), new(true), new(1), []int{2, 3, 4, 9}, new(5), new(16), new(false)},
		{"0000:51:00.0", "nvswitch", "2330", new("nvidia-nvswitch"), nil, nil, nil, new(5), new(16), nil},
	})
	equal(t, "with its device file", must(h100(t, "dev/nvidia3 = x").PCIDevices())[0].Accessible, new(true))
	for _, emulated := range []string{"vendor = 0x1b36", "max_link_speed = 2.5 GT/s", "max_link_width = 1", "max_link_speed = Unknown"} {
		equal(t, emulated, must(h100(t, port+emulated).PCIDevices())[0].SlotGen, nil)
	}
	if _, err := tree(t).PCIDevices(); err == nil {
		t.Error("no error without /sys")
	}
}

func TestInitialized(t *testing.T) {
	const (
		down    = proc + ` = GPU UUID: 	 GPU-????????-????-????-????-????????????\nVideo BIOS: 	 ??.??.??.??.??\nDevice Minor: 	 3`
		logged  = "dev/kmsg = 4,9,5000,-;NVRM: GPU 0000:4e:00.0: RmInitAdapter failed! (0x62:0x65:1792)"
		unbound = gpu + "driver absent"
	)
	twin := card("0000:5d:00.0", "0x10de", "0x030200", "nvidia")
	yes, no := new(true), new(false)
	for name, c := range map[string]struct {
		changes []string
		open    error
		want    *bool
	}{
		"up, behind a cgroup":        {nil, unix.EPERM, yes},
		"up after a failure":         {[]string{logged}, unix.EPERM, yes},
		"idle without persistence":   {[]string{down}, nil, yes},
		"idle, behind a cgroup":      {[]string{down}, unix.EPERM, nil},
		"hidden by a container":      {[]string{"proc/driver absent"}, unix.ENOENT, nil},
		"will not open":              {[]string{down}, unix.EIO, no},
		"failed, says the log":       {[]string{down, logged}, unix.EPERM, no},
		"another failed":             {[]string{down, strings.Replace(logged, "4e", "5d", 1)}, unix.EPERM, nil},
		"excluded on purpose":        {[]string{down + `\nGPU Excluded:	 Yes`}, unix.EIO, nil},
		"off the bus":                {[]string{gpu + "config = \xff\xff\xff\xff"}, nil, no},
		"passed to a guest":          {[]string{twin, gpu + "driver -> vfio-pci"}, nil, nil},
		"unbound, no driver at all":  {[]string{unbound}, nil, nil},
		"unbound, its twin is bound": {[]string{twin, unbound, gpu + "driver_override = (null)"}, nil, no},
		"unbound, kept for a guest":  {[]string{twin, unbound, gpu + "driver_override = vfio-pci"}, nil, nil},
		"unbound, another model":     {[]string{twin, unbound, gpu + "device = 0x128b"}, nil, nil},
	} {
		r := h100(t, c.changes...)
		r.openDevice = func(path string) error {
			equal(t, name, path, r.path("dev/nvidia3"))
			return c.open
		}
		equal(t, name, must(r.PCIDevices())[0].Initialized, c.want)
	}
}

package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpush/internal/clock"
	"gpush/internal/units"
)

type faultKind string

// docs/simulator.md says what each does.
const (
	smWrong          faultKind = "sm-wrong"
	smData           faultKind = "sm-data"
	smHot            faultKind = "sm-hot"
	smsAlike         faultKind = "sms-alike"
	smsSplit         faultKind = "sms-split"
	nan              faultKind = "nan"
	noWork           faultKind = "no-work"
	stuckBit         faultKind = "stuck-bit"
	alias            faultKind = "alias"
	slow             faultKind = "slow"
	thermal          faultKind = "thermal"
	powerBrake       faultKind = "power-brake"
	powerLimit       faultKind = "power-limit"
	eccFew           faultKind = "ecc-few"
	eccStorm         faultKind = "ecc-storm"
	eccUncorrectable faultKind = "ecc-uncorrectable"
	sramThreshold    faultKind = "sram-threshold"
	remapPending     faultKind = "remap-pending"
	remapFailed      faultKind = "remap-failed"
	needsReset       faultKind = "needs-reset"
	xid              faultKind = "xid"
	oldXid           faultKind = "old-xid"
	hang             faultKind = "hang"
	lost             faultKind = "lost"
	missing          faultKind = "missing"
	vfio             faultKind = "vfio"
	pcieWidth        faultKind = "pcie-width"
	pcieGen          faultKind = "pcie-gen"
	pcieReplays      faultKind = "pcie-replays"
	hostCorrupt      faultKind = "host-corrupt"
	hostContention   faultKind = "host-contention"
	nvlinkDown       faultKind = "nvlink-down"
	nvlinkErrors     faultKind = "nvlink-errors"
	peerCorrupt      faultKind = "peer-corrupt"
	busy             faultKind = "busy"
	mig              faultKind = "mig"
	exclusive        faultKind = "exclusive"
	cudaError        faultKind = "cuda-error"
	nvmlError        faultKind = "nvml-error"
	badSensor        faultKind = "bad-sensor"
	counterReset     faultKind = "counter-reset"
	initFails        faultKind = "init"
	nvmlHang         faultKind = "nvml-hang"
	noKernelLog      faultKind = "no-kernel-log"
	cpuWrong         faultKind = "cpu-wrong"
	noCuBLAS         faultKind = "no-cublas"
)

// faultKeys gives each kind's keys, besides at.
func faultKeys() map[faultKind]string {
	return map[faultKind]string{
		smWrong: "gpu sm", smData: "gpu sm", smHot: "gpu sm temp", smsAlike: "gpu", smsSplit: "gpu",
		nan: "gpu", noWork: "gpu times", stuckBit: "gpu offset bit", alias: "gpu", slow: "gpu factor for",
		thermal: "gpu for", powerBrake: "gpu for", powerLimit: "gpu factor", eccFew: "gpu", eccStorm: "gpu", eccUncorrectable: "gpu",
		sramThreshold: "gpu", remapPending: "gpu", remapFailed: "gpu", needsReset: "gpu", xid: "gpu code", oldXid: "gpu code",
		hang: "gpu", lost: "gpu", missing: "gpu", vfio: "gpu", pcieWidth: "gpu width", pcieGen: "gpu gen", pcieReplays: "gpu",
		hostCorrupt: "gpu skip times", hostContention: "gpu for", nvlinkDown: "gpu link", nvlinkErrors: "gpu", peerCorrupt: "gpu peer skip times", busy: "gpu", mig: "gpu", exclusive: "gpu",
		cudaError: "gpu call code skip times", nvmlError: "gpu", badSensor: "gpu", counterReset: "gpu",
		initFails: "code", nvmlHang: "", noKernelLog: "", noCuBLAS: "", cpuWrong: "core",
	}
}

// FaultKinds names the faults.
func FaultKinds() []string {
	var kinds []string
	for kind := range maps.Keys(faultKeys()) {
		kinds = append(kinds, string(kind))
	}
	slices.Sort(kinds)
	return kinds
}

// every stands for gpu=all and link=all.
const every = -1

type fault struct {
	kind       faultKind
	gpu        int
	at, length time.Duration

	sm, tempC, bit, code, width, gen, link, peer, core int
	offset                                             uint64
	factor                                             float64
	call                                               string
	skip, times                                        int // calls or copies that succeed first, and then fail
}

// strikes counts a call or a copy, and reports whether it is one of those that fail.
func (f *fault) strikes() bool {
	f.skip--
	return f.skip < 0 && -f.skip <= f.times
}

// parseFault reads KIND[:key=value,...] for a node of count GPUs of model m.
func parseFault(spec string, m model, count int) (fault, error) {
	name, settings, _ := strings.Cut(spec, ":")
	kind := faultKind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-"))
	list, known := faultKeys()[kind]
	if !known {
		return fault{}, fmt.Errorf("no such fault: want one of %s", strings.Join(FaultKinds(), ", "))
	}
	keys := append(strings.Fields(list), "at")
	f := fault{kind: kind, length: clock.Forever, sm: 77 % m.sms, tempC: int(m.maxTempC) - 22, offset: 5 << 30, bit: 3, factor: 0.5, width: 8, gen: m.pcieGen - 1, peer: every, call: "cuLaunchKernel", times: 1 << 30}
	f.code = map[faultKind]int{xid: 31, oldXid: 79, initFails: 802, cudaError: 999}[kind]
	if keys[0] != "gpu" {
		f.gpu = every
	}
	for setting := range strings.SplitSeq(settings, ",") {
		key, value, found := strings.Cut(setting, "=")
		if key = strings.ToLower(strings.TrimSpace(key)); key == "" && !found {
			continue
		}
		if !found || !slices.Contains(keys, key) {
			return f, fmt.Errorf("got %.40q, want key=value with one of the keys %s", setting, strings.Join(keys, ", "))
		}
		if err := f.set(key, strings.TrimSpace(value), m, count); err != nil {
			return f, fmt.Errorf("%s: %w", key, err)
		}
	}
	if f.peer == every && count > 0 {
		f.peer = (f.gpu + 1) % count
	}
	return f, f.fits(m, count)
}

func (f *fault) set(key, value string, m model, count int) (err error) {
	number := func(dst *int, low, high int) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < low || n > high {
			return fmt.Errorf("got %.40q, want %d to %d", value, low, high)
		}
		*dst = n
		return nil
	}
	numberOrAll := func(dst *int, count int) error {
		if *dst = every; strings.EqualFold(value, "all") {
			return nil
		}
		return number(dst, 0, count-1)
	}
	switch key {
	case "gpu":
		return numberOrAll(&f.gpu, count)
	case "link":
		return numberOrAll(&f.link, m.nvlinks)
	case "peer":
		return number(&f.peer, 0, count-1)
	case "sm":
		return number(&f.sm, 0, m.sms-1)
	case "core":
		return number(&f.core, 0, sockets*coresPerSocket-1)
	case "temp":
		return number(&f.tempC, 0, 150)
	case "bit":
		return number(&f.bit, 0, 63)
	case "code":
		return number(&f.code, 1, 9999)
	case "width":
		return number(&f.width, 1, 16)
	case "gen":
		return number(&f.gen, 1, m.pcieGen)
	case "skip":
		return number(&f.skip, 0, 1<<30)
	case "times":
		return number(&f.times, 1, 1<<30)
	case "call":
		f.call = value
	case "at":
		f.at, err = units.ParseDuration(value)
	case "for":
		f.length, err = units.ParseDuration(value)
	case "offset":
		if f.offset, err = strconv.ParseUint(value, 0, 64); err != nil {
			f.offset, err = units.ParseSize(value)
		}
		if err == nil && f.offset >= m.memoryBytes {
			err = fmt.Errorf("got %s, want less than the GPU's %s", value, units.FormatSize(m.memoryBytes))
		}
	case "factor":
		if f.factor, err = strconv.ParseFloat(value, 64); err != nil || !(f.factor >= 0.01 && f.factor <= 1) { // also NaN
			err = fmt.Errorf("got %.40q, want 0.01 to 1", value)
		}
	}
	return err
}

// fits refuses a fault in a part that the node lacks, which would pass unnoticed.
func (f *fault) fits(m model, count int) error {
	is := func(kinds ...faultKind) bool { return slices.Contains(kinds, f.kind) }
	switch {
	case f.gpu >= count:
		return errors.New("the node has no GPU")
	case is(nvlinkDown, nvlinkErrors) && (m.nvlinks == 0 || count < 2):
		return errors.New("this node has no NVLink")
	case is(eccFew, eccStorm, eccUncorrectable, sramThreshold, remapPending, remapFailed, mig) && !m.dataCenter:
		return fmt.Errorf("a %s has no ECC, row remapping or MIG", m.profile)
	case is(pcieWidth, pcieGen, pcieReplays, powerLimit) && m.integrated:
		return fmt.Errorf("a %s has no PCIe link or power limit", m.profile)
	case is(peerCorrupt) && (count < 2 || f.peer == f.gpu):
		return errors.New("want another GPU as the peer")
	}
	return nil
}

// active returns the first fault of that kind that now affects the GPU in a slot.
func (n *Node) active(kind faultKind, slot int) *fault {
	for f := range n.started(kind, slot) {
		if n.elapsed()-f.at < f.length {
			return f
		}
	}
	return nil
}

// started yields the faults of that kind and slot whose time has come, even if it is over.
func (n *Node) started(kind faultKind, slot int) func(func(*fault) bool) {
	return func(yield func(*fault) bool) {
		for i := range n.faults {
			if f := &n.faults[i]; f.kind == kind && (f.gpu == every || f.gpu == slot) && n.elapsed() >= f.at && !yield(f) {
				return
			}
		}
	}
}

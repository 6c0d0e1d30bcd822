package sim

import "gpush/internal/telemetry"

// reservedBytes is the memory that NVML counts and CUDA does not.
const reservedBytes = 503316480

func count(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

// leftOver is what each error counter held before the run, as on any card that has been in use.
func (g *gpu) leftOver() uint64 { return 2 * count(!g.has(counterReset)) }

func (s *sensors) Health() (telemetry.Health, error) {
	sample, err := s.Sample()
	if err != nil {
		return telemetry.Health{}, err
	}
	h := telemetry.Health{
		RecoveryAction: new("none"),
		Throttled: telemetry.Throttled{PowerCapS: new(0.0), SyncBoostS: new(0.0), HardwareThermalS: new(0.0),
			SoftwareThermalS: new(s.secondsOf(thermal)), PowerBrakeS: new(s.secondsOf(powerBrake))},
		Limits: telemetry.Limits{PowerW: sample.PowerLimitW, DefaultPowerW: given(!s.integrated, s.powerW), TempC: &s.maxTempC,
			MemoryTempC: given(s.dataCenter, 95.0), SMClockMHz: new(float64(s.clockMHz)), MemoryClockMHz: sample.MemoryClockMHz},
	}
	if s.has(needsReset) {
		h.RecoveryAction = new("gpu_reset")
	}
	if !s.integrated {
		h.MemoryTotalBytes, h.MemoryFreeBytes = new(s.memoryBytes+reservedBytes), new(s.freeBytes())
		h.PCIe = telemetry.PCIe{Gen: sample.PCIeGen, MaxGen: &s.pcieGen, CardGen: &s.pcieGen, Width: sample.PCIeWidth, MaxWidth: new(16),
			Replays: new(s.leftOver() + uint64(20000*s.hostGBytes))}
	}
	if s.dataCenter {
		s.addMemoryHealth(&h)
	}
	up, _ := s.nvlinksUp()
	for link, works := range up {
		errors := s.leftOver() + count(link == 0)*uint64(20000*s.peerGBytes)
		h.NVLinks = append(h.NVLinks, telemetry.NVLink{Link: link, Up: works, Errors: &errors, GByteS: given(works, nvlinkGByteS), ToSwitch: given(works, true)})
		h.Fabric = telemetry.Fabric{State: new("completed"), Healthy: new(true), Status: new("Success")}
	}
	return h, nil
}

func (s *sensors) addMemoryHealth(h *telemetry.Health) {
	correctable := s.leftOver() + uint64(2000*s.loadedS)
	if s.has(eccFew) && s.node.elapsed().Seconds() > 1 {
		correctable += 3
	}
	uncorrectable := count(s.has(eccUncorrectable))
	h.ECC = telemetry.ECC{Enabled: new(true), Correctable: &correctable, Uncorrectable: &uncorrectable,
		LifetimeCorrectable: &correctable, LifetimeUncorrectable: &uncorrectable,
		Locations: []telemetry.ECCLocation{
			{Location: "dram", Correctable: &correctable, Uncorrectable: &uncorrectable},
			{Location: "sram", Correctable: new(uint64(0)), Uncorrectable: new(uint64(0))},
		},
		SRAMThresholdExceeded: new(s.has(sramThreshold)), Unrepairable: new(false), RepairPending: new(false)}
	h.Remap = telemetry.Remap{Correctable: new(uint64(0)), Uncorrectable: new(count(s.has(remapPending) || s.has(remapFailed))),
		Pending: new(s.has(remapPending)), Failed: new(s.has(remapFailed)), BanksWithoutSpares: new(count(s.has(remapFailed)))}
	h.InfoROM, h.MIG = telemetry.InfoROM{Version: new("G520.0200.00.05"), Valid: new(true)}, new(s.has(mig))
}

// secondsOf is how long faults of that kind have been active.
func (g *gpu) secondsOf(kind faultKind) (seconds float64) {
	for f := range g.node.started(kind, g.slot) {
		seconds += min(g.node.elapsed()-f.at, f.length).Seconds()
	}
	return seconds
}

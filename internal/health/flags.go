package health

import (
	"cmp"
	"fmt"
	"strings"

	"gpush/internal/advice"
	"gpush/internal/event"
	"gpush/internal/telemetry"
)

// flags judges the states that mean a fault by themselves, with no limit to choose.
func flags(h telemetry.Health) []event.Check {
	checks := make([]event.Check, 0, 12)
	// A nil flag is a feature that the card lacks.
	flag := func(name string, bad *bool, detail, action string) {
		switch {
		case bad == nil:
		case *bad:
			checks = append(checks, event.Check{Name: name, Status: event.Fail, Detail: detail, Action: action})
		default:
			checks = append(checks, event.Check{Name: name, Status: event.Pass})
		}
	}
	flag("gpu.reachable", new(false), "", "")
	if n := h.ECC.Uncorrectable; n != nil {
		flag("ecc.uncorrectable", new(*n > 0), uncorrectable(h.ECC), advice.Reset+"; if they recur, return the card")
	}
	flag("ecc.sram_threshold", h.ECC.SRAMThresholdExceeded, "the SRAM has had too many uncorrectable errors", "return the card: it has reached NVIDIA's threshold for that")
	flag("ecc.unrepairable", h.ECC.Unrepairable, "the memory cannot be repaired", advice.Return)
	flag("ecc.repair_pending", h.ECC.RepairPending, "a memory channel or TPC waits to be repaired", advice.Reset)
	flag("remap.pending", h.Remap.Pending, "a memory row waits to be remapped", "reset the GPU (nvidia-smi -r) to apply the remap, and test again")
	flag("remap.failed", h.Remap.Failed, "a memory row could not be remapped", advice.Return)
	flag("retired_pages.pending", h.RetiredPages.Pending, "a memory page waits to be retired", "reboot the node to retire it, and test again")
	if action := h.RecoveryAction; action != nil {
		flag("gpu.recovery_action", new(*action != "none"), "the driver asks for "+*action, recovery(*action))
	}
	if f := h.Fabric; f.Healthy != nil {
		flag("fabric.health", new(!*f.Healthy), "the NVLink fabric reports: "+*cmp.Or(f.Status, new("a fault")),
			"restart Fabric Manager and reset the GPUs; if it recurs, check the NVSwitches")
	}
	return checks
}

func uncorrectable(ecc telemetry.ECC) string {
	if *ecc.Uncorrectable == 0 {
		return ""
	}
	var places []string
	for _, l := range ecc.Locations {
		if l.Uncorrectable != nil && *l.Uncorrectable > 0 {
			places = append(places, l.Location)
		}
	}
	return fmt.Sprintf("%d since the driver loaded, in %s", *ecc.Uncorrectable, cmp.Or(strings.Join(places, ", "), "memory"))
}

func recovery(action string) string {
	if action == "node_reboot" {
		return advice.Reboot
	}
	return "stop the GPU's work and reset it (nvidia-smi -r)"
}

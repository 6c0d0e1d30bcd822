package telemetry

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// linkStates lists the links that the driver knows. A PCIe card without
// bridges has all of them down, and a lone GPU in a virtual machine has none.
func (d *device) linkStates(q *query) []NVLink {
	links := []NVLink{}
	var down []field
	for n := range nvml.NVLINK_MAX_LINKS {
		state := optional(q, "nvmlDeviceGetNvLinkState", with(d.gpu.GetNvLinkState, n))
		if state == nil {
			continue
		}
		links = append(links, NVLink{Link: n, Up: *state == nvml.FEATURE_ENABLED})
		if *state != nvml.FEATURE_ENABLED {
			down = append(down, field{nvml.FI_DEV_NVLINK_GET_STATE, uint32(n)})
		}
	}
	states := q.fields(d.gpu, down...)
	for i := range links {
		l := &links[i]
		if state := states.get(nvml.FI_DEV_NVLINK_GET_STATE, uint32(l.Link)); state != nil && *state == nvml.NVLINK_STATE_SLEEP {
			l.Up = true // only saving power
		}
		if !l.Up {
			continue
		}
		kind := optional(q, "nvmlDeviceGetNvLinkRemoteDeviceType", with(d.gpu.GetNvLinkRemoteDeviceType, l.Link))
		if kind != nil && *kind != nvml.NVLINK_DEVICE_TYPE_UNKNOWN {
			l.ToSwitch = new(*kind == nvml.NVLINK_DEVICE_TYPE_SWITCH)
		}
	}
	return links
}

func (d *device) nvlinks(q *query) []NVLink {
	const (
		replay   = nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY
		recovery = nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY
		crc      = nvml.FI_DEV_NVLINK_ERROR_DL_CRC
		// From Blackwell on. Its raw and symbol errors are corrected, and normal.
		retrained = nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS
		received  = nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS
		speed     = nvml.FI_DEV_NVLINK_GET_SPEED
		oldSpeed  = nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON
	)
	links := d.linkStates(q)
	var wanted []field
	for _, l := range links {
		if l.Up {
			for _, id := range [...]uint32{replay, recovery, crc, retrained, received, speed, oldSpeed} {
				wanted = append(wanted, field{id, uint32(l.Link)})
			}
		}
	}
	f := q.fields(d.gpu, wanted...)
	for i := range links {
		l, n := &links[i], uint32(links[i].Link)
		if !l.Up {
			continue
		}
		l.GByteS = scaled(cmp.Or(nonzero(f.get(speed, n)), nonzero(f.get(oldSpeed, n))), 1e3)
		if l.Errors = sum(f.get(replay, n), f.get(recovery, n), f.get(crc, n)); l.Errors == nil {
			l.Errors = sum(f.get(retrained, n), f.get(received, n))
		}
		if l.Errors == nil {
			l.Errors = d.oldLinkErrors(q, l.Link)
		}
	}
	return links
}

// oldLinkErrors reads the counters that cards before Hopper have.
func (d *device) oldLinkErrors(q *query, link int) (total *uint64) {
	for _, counter := range [...]nvml.NvLinkErrorCounter{
		nvml.NVLINK_ERROR_DL_REPLAY, nvml.NVLINK_ERROR_DL_RECOVERY, nvml.NVLINK_ERROR_DL_CRC_FLIT, nvml.NVLINK_ERROR_DL_CRC_DATA,
	} {
		total = sum(total, optional(q, "nvmlDeviceGetNvLinkErrorCounter", func() (uint64, nvml.Return) {
			return d.gpu.GetNvLinkErrorCounter(link, counter)
		}))
	}
	return total
}

// linksTo counts the links that are up to switches and straight to one GPU.
func (d *device) linksTo(q *query, pci string) (switched, direct int) {
	for _, l := range d.linkStates(q) {
		switch {
		case !l.Up:
		case l.ToSwitch != nil && *l.ToSwitch:
			switched++
		default:
			remote := optional(q, "nvmlDeviceGetNvLinkRemotePciInfo_v2", with(d.gpu.GetNvLinkRemotePciInfo, l.Link))
			if remote != nil && address(*remote) == pci {
				direct++
			}
		}
	}
	return switched, direct
}

func (d *device) Link(peer Device) (string, error) {
	other, ok := peer.(*device)
	if !ok {
		return "", errors.New("the peer was not opened through NVML")
	}
	if other.gpu == d.gpu {
		return "", nil
	}
	q := query{lib: d.lib}
	switched, direct := d.linksTo(&q, address(required(&q, "nvmlDeviceGetPciInfo_v3", other.gpu.GetPciInfo)))
	if switched > 0 {
		theirs, _ := other.linksTo(&q, "")
		switched = min(switched, theirs)
	}
	if n := switched + direct; n > 0 && q.err == nil {
		return fmt.Sprintf("NV%d", n), nil
	}
	level := optional(&q, "nvmlDeviceGetTopologyCommonAncestor", with(d.gpu.GetTopologyCommonAncestor, other.gpu))
	if level == nil {
		return "", q.err
	}
	return map[nvml.GpuTopologyLevel]string{
		nvml.TOPOLOGY_INTERNAL: "PIX", nvml.TOPOLOGY_SINGLE: "PIX", nvml.TOPOLOGY_MULTIPLE: "PXB",
		nvml.TOPOLOGY_HOSTBRIDGE: "PHB", nvml.TOPOLOGY_NODE: "NODE", nvml.TOPOLOGY_SYSTEM: "SYS",
	}[*level], nil
}

func (d *device) fabric(q *query) Fabric {
	info := optional(q, "nvmlDeviceGetGpuFabricInfoV", d.gpu.GetGpuFabricInfoV().V3)
	if info == nil { // drivers before 580 have no health summary
		old := optional(q, "nvmlDeviceGetGpuFabricInfoV", d.gpu.GetGpuFabricInfoV().V2)
		if old != nil {
			info = &nvml.GpuFabricInfo_v3{State: old.State, Status: old.Status}
		} else if v1 := optional(q, "nvmlDeviceGetGpuFabricInfo", d.gpu.GetGpuFabricInfo); v1 != nil {
			info = &nvml.GpuFabricInfo_v3{State: v1.State, Status: v1.Status}
		} else {
			return Fabric{}
		}
	}
	switch info.State {
	case nvml.GPU_FABRIC_STATE_NOT_STARTED:
		return Fabric{State: new("not_started")}
	case nvml.GPU_FABRIC_STATE_IN_PROGRESS:
		return Fabric{State: new("in_progress")}
	case nvml.GPU_FABRIC_STATE_COMPLETED: // only now does the status mean anything
		status := nvml.Return(info.Status)
		if status == nvml.ERROR_NOT_SUPPORTED {
			return Fabric{}
		}
		words, healthy := status.String(), status == nvml.SUCCESS
		switch {
		case !healthy:
		case info.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY:
			words, healthy = "Unhealthy", false
		case info.HealthSummary == nvml.GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY:
			words, healthy = "Limited Capacity", false
		}
		return Fabric{State: new("completed"), Healthy: &healthy, Status: &words}
	}
	return Fabric{}
}

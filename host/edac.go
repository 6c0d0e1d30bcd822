package host

import (
	"errors"
	"path/filepath"
)

func (r *reader) DIMMs() ([]DIMM, error) {
	var dimms []DIMM
	for _, controller := range numbered(r.path("sys/devices/system/edac/mc"), "mc[0-9]*") {
		name := filepath.Base(controller)
		modules := append(numbered(controller, "dimm[0-9]*"), numbered(controller, "rank[0-9]*")...)
		for _, dir := range modules {
			d := DIMM{Part: name + "-" + filepath.Base(dir), Label: nonempty(attribute(dir, "dimm_label")),
				Correctable: counter(attribute(dir, "dimm_ce_count")), Uncorrectable: counter(attribute(dir, "dimm_ue_count"))}
			if mib := counter(attribute(dir, "size")); mib != nil {
				d.SizeBytes = new(*mib << 20)
			}
			dimms = append(dimms, d)
		}
		// The controller stands for the errors that it could lay to no module, or for all if it lists none.
		kind := "_noinfo_count"
		if len(modules) == 0 {
			kind = "_count"
		}
		rest := DIMM{Part: name, Label: new("a DIMM that this memory controller does not name"),
			Correctable: counter(attribute(controller, "ce"+kind)), Uncorrectable: counter(attribute(controller, "ue"+kind))}
		if rest.Correctable != nil && rest.Uncorrectable != nil {
			dimms = append(dimms, rest)
		}
	}
	if dimms == nil {
		return nil, errors.New("no EDAC driver watches the host's memory, as in a virtual machine")
	}
	return dimms, nil
}

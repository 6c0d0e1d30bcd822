package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gpush/host"
	"gpush/internal/event"
)

// A Part is a piece of hardware that a workload can load and a check can name.
type Part struct {
	event.Part
	GPU *GPU // nil for any other kind
}

// Part returns the GPU as a part.
func (g *GPU) Part() Part { return Part{event.Part{ID: g.id, Kind: event.KindGPU}, g} }

// Socket returns the CPU socket with that number.
func (n *Node) Socket(number int) Part {
	p := Part{Part: event.Part{ID: event.PartID(host.SocketPart(number)), Kind: "socket"}}
	if info, err := n.Host.Info(); err == nil && info.CPUModel != nil {
		p.Description = *info.CPUModel
	}
	return p
}

// NamedPart returns the part that a script calls by that id: one of the run's GPUs,
// one of the host's parts, or else a part of which nothing more is known.
func (n *Node) NamedPart(ctx context.Context, id event.PartID) (Part, error) {
	if index := id.GPU(); index != nil {
		g, err := n.Find(ctx, fmt.Sprint(*index))
		if err != nil {
			return Part{}, err
		}
		return g.Part(), nil
	}
	if n.hostParts == nil {
		n.hostParts = n.listHostParts()
	}
	if p, ok := n.hostParts[id]; ok {
		return p, nil
	}
	return Part{Part: event.Part{ID: id, Kind: event.KindOther}}, nil
}

// listHostParts leaves out what cannot be read. A check can still name it.
func (n *Node) listHostParts() map[event.PartID]Part {
	parts := map[event.PartID]Part{}
	if n.Host == nil {
		return parts
	}
	add := func(id, kind, description, serial string) {
		parts[event.PartID(id)] = Part{Part: event.Part{ID: event.PartID(id), Kind: kind, Description: description, Serial: serial}}
	}
	info, _ := n.Host.Info()
	for socket := range *cmp.Or(info.Sockets, new(1)) {
		p := n.Socket(socket)
		parts[p.ID] = p
	}
	ports, _ := n.Host.InfiniBand()
	for _, p := range ports {
		add(p.Part, "adapter", "", "")
	}
	return parts
}

// Announce tells the report what a part is, unless it knows already.
func (n *Node) Announce(p Part) {
	if p.GPU != nil || p.ID == "" || p.Kind == event.KindOther {
		return
	}
	if _, known := n.announced.LoadOrStore(p.Part, true); !known {
		n.Emit(event.Event{Part: &p.Part})
	}
}

func gpusOf(parts []Part) (gpus []*GPU) {
	for _, p := range parts {
		if p.GPU != nil {
			gpus = append(gpus, p.GPU)
		}
	}
	return gpus
}

// Blame picks the part at fault in each of the groups that went wrong. It is the member
// that is in the most such groups, since one bad part spoils every group that it is in
// and must not condemn the others. On a tie it is the first of them in the group.
func Blame[P comparable](groups [][]P) []P {
	count := map[P]int{}
	for _, group := range groups {
		for i, member := range group {
			if slices.Index(group, member) == i {
				count[member]++
			}
		}
	}
	blamed := make([]P, len(groups))
	for i, group := range groups {
		blamed[i] = slices.MaxFunc(group, func(a, b P) int { return count[a] - count[b] })
	}
	return blamed
}

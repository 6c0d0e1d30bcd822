package device

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"gpush/cudart"
	"gpush/internal/clock"
	"gpush/internal/node"
)

// Versions are those of the driver and of the optional libraries; nil where one is absent.
type Versions struct {
	Driver   *string `json:"driver" label:"Driver"`
	CUDA     *string `json:"cuda" label:"CUDA driver API"`
	NVML     *string `json:"nvml" label:"NVML"`
	Runtime  *string `json:"runtime" label:"CUDA runtime"`
	CuBLAS   *string `json:"cublas" label:"cuBLAS"`
	CuSOLVER *string `json:"cusolver" label:"cuSOLVER"`
	NVRTC    *string `json:"nvrtc" label:"NVRTC"`
}

// Versions gives what NVML knows even where CUDA cannot start. With toolkit it loads the libraries.
func (s *Set) Versions(ctx context.Context, toolkit bool) (Versions, error) {
	v, err := s.node.Versions(ctx)
	if err != nil {
		return Versions{}, err
	}
	var t cudart.ToolkitVersions
	if driver, err := s.node.Driver(ctx); err == nil && toolkit {
		t, _ = clock.Call(ctx, s.node.Clock, patience, func() (cudart.ToolkitVersions, error) { return driver.Toolkit(), nil })
	}
	known := func(version string) *string {
		if version == "" {
			return nil
		}
		return &version
	}
	return Versions{known(v.Driver), known(v.CUDA), known(v.NVML), known(t.Runtime), known(t.CuBLAS), known(t.CuSOLVER), known(t.NVRTC)}, context.Cause(ctx)
}

// Problems says why any of the run's GPUs cannot be used, and what to do. It has
// each set some memory, in a context that it drops again unless there was one.
func (s *Set) Problems(ctx context.Context) []error {
	if _, err := s.Valid(ctx); err != nil {
		return []error{err}
	}
	if _, err := s.node.Driver(ctx); cmp.Or(err, s.fault) != nil {
		return []error{cmp.Or(err, s.fault)}
	}
	gpus, _ := s.node.GPUs(ctx)
	var problems []error
	for _, g := range gpus {
		if err := s.Device(g).probe(ctx); err != nil {
			if problems = append(problems, err); s.fault != nil || s.busy != nil {
				break
			}
		}
	}
	return problems
}

func (d *Device) probe(ctx context.Context) error {
	if !d.GPU.Valid(ctx) {
		return fmt.Errorf("%v does not answer: look for its Xid in the kernel log, and reboot the node", d.GPU)
	}
	return d.runWithin(ctx, probePatience, func() (err error) {
		if d.session == nil {
			defer func() { err = cmp.Or(err, d.reset()) }()
		}
		if err := d.open(); err != nil {
			return err
		}
		s, got := d.session, make([]byte, 4)
		p, err := s.Alloc(4)
		if err != nil {
			return err
		}
		if err := cmp.Or(s.stream.Memset(p, 0x5a, 1, 4), s.wait(), s.Read(got, p), s.Free(p)); err != nil {
			return err
		}
		if !bytes.Equal(got, []byte("ZZZZ")) {
			return errors.New(d.GPU.String() + " gave back other bytes than it was given: run gpush memtest")
		}
		return nil
	})
}

// Topology is how the run's GPUs are connected.
type Topology struct {
	GPUs  []Seat `json:"gpus"`
	Pairs []Pair `json:"pairs"` // each GPU with every other one, in order
}

// A Seat is where a GPU is in the host.
type Seat struct {
	GPU       *node.GPU `json:"gpu"`
	NUMANode  *int      `json:"numa_node"`
	LocalCPUs []int     `json:"local_cpus"`
}

// A Pair is the way from one GPU to another.
type Pair struct {
	GPU        *node.GPU `json:"gpu"`
	Peer       *node.GPU `json:"peer"`
	PeerAccess *bool     `json:"peer_access"` // nil if CUDA cannot tell
	Link       *string   `json:"link"`        // as nvidia-smi topo names it
}

// Topology makes no context.
func (s *Set) Topology(ctx context.Context) (Topology, error) {
	gpus, err := s.node.GPUs(ctx)
	if err != nil {
		return Topology{}, err
	}
	bus, _ := s.node.Host.PCIDevices() // without it the NUMA nodes are unknown
	var t Topology
	for _, g := range gpus {
		seat := Seat{GPU: g}
		for _, d := range bus {
			if d.PCI == g.PCI {
				seat.NUMANode, seat.LocalCPUs = d.NUMANode, d.LocalCPUs
			}
		}
		t.GPUs = append(t.GPUs, seat)
		for _, peer := range gpus {
			if peer != g {
				t.Pairs = append(t.Pairs, s.pair(ctx, g, peer))
			}
		}
	}
	return t, context.Cause(ctx)
}

func (s *Set) pair(ctx context.Context, g, peer *node.GPU) Pair {
	p := Pair{GPU: g, Peer: peer}
	if link, _ := g.Link(ctx, peer); link != "" {
		p.Link = &link
	}
	if can, err := s.Device(g).CanAccessPeer(ctx, s.Device(peer)); err == nil {
		p.PeerAccess = &can
	}
	return p
}

// Page writes the matrix of links.
func (t Topology) Page() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, seat := range t.GPUs {
		fmt.Fprintf(w, "\t%v", seat.GPU)
	}
	fmt.Fprintln(w, "\tNUMA node")
	pairs, note := t.Pairs, ""
	for _, seat := range t.GPUs {
		fmt.Fprint(w, seat.GPU)
		for _, other := range t.GPUs {
			cell := "-"
			if other.GPU != seat.GPU {
				cell = *cmp.Or(pairs[0].Link, new("n/a"))
				if can := pairs[0].PeerAccess; can != nil && !*can {
					cell, note = cell+"*", "* no peer access"
				}
				pairs = pairs[1:]
			}
			fmt.Fprint(w, "\t", cell)
		}
		if seat.NUMANode == nil {
			fmt.Fprintln(w, "\tn/a")
		} else {
			fmt.Fprintf(w, "\t%d\n", *seat.NUMANode)
		}
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String() + note
}

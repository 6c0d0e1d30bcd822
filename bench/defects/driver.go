package main

import (
	"errors"
	"strings"
	"sync"

	"gpush/cudart"
	"gpush/cudart/kernels"
)

// A saboteur stands between a workload and the real driver. It rewrites one
// kernel as that is loaded, and can damage one copy.
type saboteur struct {
	kernel string // the name of the one to rewrite
	site   *site  // nil leaves the kernel as it is

	mu sync.Mutex
	attempt
}

// An attempt is the state of one run of a workload.
type attempt struct {
	defect *defect // nil for none
	// The defect is armed in launches that end within budget trips. The first launch past that calls stop.
	budget uint64
	stop   func()
	trips  uint64 // that have been launched
	// struckOnce says that a defect which strikes only once has had its launch.
	struckOnce bool

	copies      int // that have been queued
	damagedCopy int // which of them to damage, counted from 1
}

func (s *saboteur) open() (cudart.Driver, error) {
	return openWrapped(func(c cudart.Context) cudart.Context {
		return gpuContext{Context: c, s: s, sizes: map[cudart.Ptr]uint64{}, spare: map[uint64][]cudart.Ptr{}}
	})
}

// The types below wrap the driver's context and stream, to reach Load, Launch and Copy.

type gpuContext struct {
	cudart.Context
	s *saboteur
	// Small buffers are kept for the next attempt, since freeing them takes the driver longer than the attempt does.
	sizes map[cudart.Ptr]uint64   // of every buffer
	spare map[uint64][]cudart.Ptr // the kept buffers, by size
}

func (c gpuContext) Alloc(size uint64) (cudart.Ptr, error) {
	if spare := c.spare[size]; len(spare) > 0 {
		c.spare[size] = spare[1:]
		return spare[0], nil
	}
	p, err := c.Context.Alloc(size)
	c.sizes[p] = size
	return p, err
}

func (c gpuContext) Free(p cudart.Ptr) error {
	const small = 64 << 20
	if size := c.sizes[p]; size < small {
		c.spare[size] = append(c.spare[size], p)
		return nil
	}
	return c.Context.Free(p)
}

func (c gpuContext) Load(ptx string) (_ cudart.Module, err error) {
	if c.s.site != nil && strings.Contains(ptx, ".entry "+c.s.kernel+"(") {
		ptx, err = c.s.site.rewrite(ptx)
		if err != nil {
			return nil, err
		}
	}
	return c.Context.Load(ptx)
}

func (c gpuContext) EncodeTensorMap(v cudart.TensorView) (cudart.TensorMap, error) {
	return c.Context.(cudart.TensorMapper).EncodeTensorMap(v)
}

func (c gpuContext) NewStream(urgent bool) (cudart.Stream, error) {
	inner, err := c.Context.NewStream(urgent)
	return stream{Stream: inner, gpuContext: c}, err
}

type stream struct {
	cudart.Stream
	gpuContext gpuContext
}

func (q stream) Launch(l cudart.Launch) error {
	s := q.gpuContext.s
	switch l.Function.Name() {
	case kernels.LinkCopy:
		move := kernels.Decode[kernels.Move](l.Params)
		return q.copied(q.Stream.Launch(l), move.Dst, move.Count*kernels.VectorBytes)
	case s.kernel:
		c := s.controlFor(kernels.Decode[kernels.Fresh](l.Params))
		if s.site != nil { // only a rewritten kernel takes a control
			l.Params = append(l.Params, kernels.Encode(c)...)
		}
	}
	return q.Stream.Launch(l)
}

// warmUpTrips is how many trips a job runs before a defect that strikes once is armed.
const warmUpTrips = 16

// controlFor counts a launch toward the budget, and says what the defect is to do in it.
func (s *saboteur) controlFor(launch kernels.Fresh) control {
	s.mu.Lock()
	defer s.mu.Unlock()
	const noSM = ^uint32(0)
	harmless := control{Keep: keepAll, SM: noSM}
	end := launch.FirstTrip + uint64(launch.Trips)
	if end > s.budget || s.struckOnce {
		s.stop()
		return harmless
	}
	s.trips = max(s.trips, end)
	if s.defect == nil {
		return harmless
	}
	if !s.defect.once {
		return s.defect.control
	}
	// The first launches are short, since they only measure a trip. A defect that strikes once lets them pass.
	if end < warmUpTrips {
		return harmless
	}
	s.struckOnce = true
	return s.defect.fittedTo(launch.Trips)
}

func (q stream) Copy(dst, src cudart.Ptr, size uint64) error {
	return q.copied(q.Stream.Copy(dst, src, size), dst, size)
}

// copied counts a copy that has been queued and, if its turn has come, flips a bit of what arrived.
// err is the error from queuing the copy.
func (q stream) copied(err error, dst cudart.Ptr, size uint64) error {
	s := q.gpuContext.s
	s.mu.Lock()
	s.copies++
	damaged := s.copies == s.damagedCopy
	at := dst + cudart.Ptr(kernels.Mix(uint64(s.copies))%size)
	s.mu.Unlock()
	if err != nil || !damaged {
		return err
	}
	b := make([]byte, 1)
	err = errors.Join(q.Sync(), q.gpuContext.Read(b, at))
	b[0] ^= 1
	return errors.Join(err, q.gpuContext.Write(at, b))
}

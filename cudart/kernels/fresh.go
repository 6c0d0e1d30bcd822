package kernels

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"gpush/cudart"
)

// Fresh is the argument of a fresh kernel, which runs one block on each SM.
// The data of a trip depends only on Key and the trip's number, however the
// trips are divided among launches.
type Fresh struct {
	Ranges  cudart.Ptr // the Test's, for this Key
	Results cudart.Ptr // a BlockResult for each block
	Sample  cudart.Ptr // SampleBytes, for one thread's results of the last trip
	Scratch cudart.Ptr // Bytes for each block, if its Footprint says so

	Key, FirstTrip            uint64
	Trips, Nonce              uint32 // at least one trip
	Bytes                     uint32 // the Footprint's
	SampleBlock, SampleThread uint32

	Plant    Plant
	PlantSMs [2]uint32 // for PlantOdd; they may be the same
}

// SampleBytes is the most that a thread has of results in one trip.
const SampleBytes = 1024

// A Plant has a fresh kernel spoil one result, for the self-test.
type Plant uint32

// The plants.
const (
	PlantNone  Plant = iota
	PlantOdd         // on the SMs that Fresh names, in mid-launch
	PlantAlike       // on every SM alike: the sample's word PlantedWord becomes PlantedValue
	PlantSplit       // on every SM in its own way
)

// What PlantAlike does.
const (
	PlantedWord  = 1
	PlantedValue = 0x7F75A5A5
)

// A Test is a fresh kernel.
type Test struct {
	Kernel
	Unit string // the part of an SM that it tests
	// Turns is its weight among the unit tests. A slow unit needs more time to try as many inputs.
	Turns int
	// FlopsPerTrip counts one block's operations, for a burn.
	FlopsPerTrip float64

	operands  Precision // empty if its data is random bits
	terms     int       // of a burn's sums; 0 in a unit test
	footprint func(Room) Footprint
	answers   func(*sampledTrip)
}

// Room is what a GPU has for a Test.
type Room struct {
	SharedBytes int // the most that a block may have
	L2Bytes     int
	SMs         int
}

// A Footprint is the memory that each block of a Test needs.
type Footprint struct {
	Bytes   int  // for Fresh
	Shared  int  // dynamic shared memory
	Scratch bool // it needs Bytes of global memory
}

// Footprint fits the test to a GPU.
func (t Test) Footprint(r Room) Footprint {
	if t.footprint == nil {
		return Footprint{}
	}
	return t.footprint(r)
}

// Answers returns what the sample of a launch must hold. For a burn that is
// two of the thread's sums, since each takes hundreds of products.
func (t Test) Answers(f Fresh) []Answer {
	last := f.FirstTrip + uint64(f.Trips) - 1
	s := sampledTrip{key: f.Key, number: last, thread: int(f.SampleThread), bytes: int(f.Bytes), Range: t.rangeAt(f.Key, last/rangeTrips%rangeCount)}
	t.answers(&s)
	return s.answers
}

// An Answer is what one value of a sample must be.
type Answer struct {
	offset          int
	format          format // zero for a 32-bit word
	want, tolerance float64
}

// Check returns an error that gives both values, unless the sample has the answer.
func (a Answer) Check(sample []byte) error {
	if a.format == (format{}) {
		if got := binary.LittleEndian.Uint32(sample[a.offset:]); got != uint32(a.want) {
			return fmt.Errorf("%#08x where the CPU has %#08x", got, uint32(a.want))
		}
		return nil
	}
	// An infinity counts as the largest number, so that a result at the edge of the range may round either way.
	got, limit := a.format.read(sample[a.offset:]), a.format.largest()
	clamp := func(x float64) float64 { return max(-limit, min(x, limit)) }
	if math.Abs(clamp(got)-clamp(a.want)) <= a.tolerance || math.IsNaN(got) && math.IsNaN(a.want) {
		return nil
	}
	return fmt.Errorf("%.9g where the CPU has %.9g", got, a.want)
}

// Put writes the answer into a sample, as a sound GPU would.
func (a Answer) Put(sample []byte) {
	if a.format == (format{}) {
		binary.LittleEndian.PutUint32(sample[a.offset:], uint32(a.want))
		return
	}
	a.format.append(sample[:a.offset], a.want)
}

// A sampledTrip gathers the answers of one thread for one trip, in the order in which the kernel puts them.
type sampledTrip struct {
	Range
	key, number   uint64
	thread, bytes int

	offset  int
	answers []Answer
}

// random returns the generator that a thread has for the trip.
func (s *sampledTrip) random(thread int) *random { return newRandom(s.key, s.number, thread) }

func (s *sampledTrip) words(words ...uint32) {
	for _, w := range words {
		s.answers = append(s.answers, Answer{offset: s.offset, want: float64(w)})
		s.offset += 4
	}
}

func (s *sampledTrip) near(f format, want, tolerance float64) {
	s.answers = append(s.answers, Answer{s.offset, f, want, tolerance})
	s.offset += f.bytes()
}

// rounded expects the numbers of the format that are nearest to the exact values.
func (s *sampledTrip) rounded(f format, exact ...float64) {
	for _, x := range exact {
		s.near(f, x, f.spacing(x)/2)
	}
}

// skip leaves bytes of results to the vote alone.
func (s *sampledTrip) skip(bytes int) { s.offset += bytes }

// random is the twin of the kernels' Random.
type random struct{ x, step uint32 }

func newRandom(key, trip uint64, thread int) *random {
	x := Mix(key + (trip*Threads+uint64(thread))*golden)
	return &random{uint32(x), uint32(x >> 32)}
}

func (r *random) advance() uint32 {
	r.x = r.x*0x915F77F5 + r.step
	return r.x
}

func (r *random) next() uint32 {
	r.x = bits.RotateLeft32(r.advance(), 7)
	return r.x
}

func (r *random) words(count int) []uint32 {
	words := make([]uint32, count)
	for i := range words {
		words[i] = r.next()
	}
	return words
}

// registers draws count registers of operands: 64 bits each in FP64, and else 32.
func (r *random) registers(p Precision, m Mask, count int) []uint64 {
	registers := make([]uint64, count)
	for i := range registers {
		if p == FP64 {
			low := r.next()
			registers[i] = uint64(m.apply(r.next()))<<32 | uint64(low)
		} else {
			registers[i] = uint64(m.apply(r.next()))
		}
	}
	return registers
}

// stir gives the registers new values, by flipping the same random bits in each.
func (r *random) stir(p Precision, m Mask, registers []uint64) {
	word := r.advance()
	flipped := uint64(word & m.Free)
	if p == FP64 {
		flipped = flipped<<32 | uint64(bits.RotateLeft32(word, 7))
	}
	for i := range registers {
		registers[i] ^= flipped
	}
}

// perRegister is how many operands a register holds.
func (p Precision) perRegister() int { return max(4/p.Size(), 1) }

// element returns operand i of a register.
func (p Precision) element(register uint64, i int) float64 {
	if register >>= 8 * p.Size() * i; p == INT8 {
		return float64(int8(register))
	}
	return p.format().value(register)
}

package main

import (
	"fmt"
	"math/bits"
	"math/rand/v2"

	"gpush/cudart/kernels"
)

// A defect is one way for an operand to go wrong. Its control tells the rewritten kernel what to do.
type defect struct {
	class string // defects of a class are scored together
	what  string // a description, for the log
	control
	// once says that it is armed in one launch only.
	once bool
	// required says that gpush promises to catch it.
	required bool
}

// promised is how rare a defect the burn-in must still catch: one that strikes one input in 2^promised.
// Less is promised for an instruction with a rarest of its own, and for Volta's kernel.
const promised = 28

const (
	// always is the Threshold of a defect that strikes whatever the inputs are.
	always = ^uint32(0)
	// keepAll is the Keep of a defect that only flips bits.
	keepAll = ^uint64(0)
)

// defects lists the defects of one operand, each on an SM that is drawn at random from sms.
// None is rarer than one input in 2^rarest.
func (in instruction) defects(o operand, rarest int, sms []uint32, random *rand.Rand) []defect {
	widthMask := uint64(1)<<o.width - 1
	used := widthMask &^ o.ignored
	if used == 0 {
		return nil
	}
	var all []defect
	add := func(d defect) {
		d.SM = sms[random.IntN(len(sms))]
		all = append(all, d)
	}

	for bit := range o.width {
		if used&(1<<bit) == 0 {
			continue
		}
		if o.zero&(1<<bit) == 0 { // if the bit is always 0, being stuck at 0 is no defect
			add(stuck(bit, 0))
		}
		add(stuck(bit, 1))
	}

	// The remaining defects flip a bit. Most flip the lowest that can vary, since that is the hardest to see.
	lowest := bits.TrailingZeros64(used &^ o.zero)
	thread := uint32(random.IntN(kernels.Threads))
	add(inOneLane(lowest, thread))

	isResult := o.place == 0
	if isResult {
		add(justOnce("once, the lowest bit", lowest, thread, random))
		add(justOnce("once, a middle bit", (lowest+o.width)/2, thread, random))
	}

	// Defects that depend on the data are planted in results, factors and what is stored.
	if !isResult && !o.factor && !o.stored {
		return all
	}
	inputBits := in.inputBits
	if o.factor {
		inputBits = bits.OnesCount64(used)
	}
	// A hash of some values decides when a defect strikes. For a source, that is the source itself.
	// For a result it is the sources and the result. But if the sources fit in the 32-bit hash, they go in alone:
	// the hash then takes every value once, so the defect is exactly as rare as it is meant to be.
	hashOwnValue := in.inputBits == manyBits || !isResult
	for _, k := range []int{8, 12, 16, 20, 24, 28, 32} {
		// Some input must set the defect off. With 32 bits of input or more, the hash can take any value.
		// With fewer it takes only some, so k must be small enough that about 2^4 inputs are struck.
		wideInput := inputBits == manyBits || inputBits >= 32
		hasSuchInputs := wideInput || k <= inputBits-4
		isTooRare := k > rarest || (in.rarest != 0 && k > in.rarest)
		if hasSuchInputs && !isTooRare {
			add(rare(k, lowest, hashOwnValue, random))
		}
	}
	return all
}

// stuck holds a bit at value, 0 or 1, in every thread of the SM.
func stuck(bit int, value uint64) defect {
	return defect{
		class:    "stuck bit",
		what:     fmt.Sprintf("bit %d stuck at %d", bit, value),
		control:  control{Keep: ^(1 << bit), Flip: value << bit, Thread: everyThread, Threshold: always},
		required: true,
	}
}

// inOneLane flips a bit of every value of one thread.
func inOneLane(bit int, thread uint32) defect {
	return defect{
		class:    "one lane",
		what:     fmt.Sprintf("bit %d flips in thread %d", bit, thread),
		control:  control{Keep: keepAll, Flip: 1 << bit, Thread: thread, Threshold: always},
		required: true,
	}
}

const (
	// onceTrips is how far into a launch a defect that strikes once may do so.
	onceTrips = 16
	// leastResultsPerTrip is how often a trip reaches any site, at the least.
	leastResultsPerTrip = 4
)

// justOnce flips a bit of a single result. With no weights and a Threshold of 0, it strikes only when
// Count is 0. Count starts below 0, wrapped around, and each result adds 1 to it.
func justOnce(class string, bit int, thread uint32, random *rand.Rand) defect {
	resultsBefore := uint32(random.IntN(leastResultsPerTrip * onceTrips))
	return defect{
		class:   class,
		what:    fmt.Sprintf("bit %d flips once", bit),
		control: control{Keep: keepAll, Flip: 1 << bit, Thread: thread, Count: -resultsBefore, Step: 1, OnlyFirst: 1},
		once:    true,
	}
}

// fittedTo returns the control of justOnce for a launch of the given length. If the launch would end
// before the result that was drawn, an earlier one is struck.
func (c control) fittedTo(trips uint32) control {
	resultsBefore := -c.Count
	resultsBefore %= leastResultsPerTrip * min(trips, onceTrips)
	c.Count = -resultsBefore
	return c
}

// rare flips a bit for one input in 2^k. Random weights and a random Count choose which inputs those are.
// hashOwnValue says that the value to be struck is itself among the inputs.
func rare(k, bit int, hashOwnValue bool, random *rand.Rand) defect {
	c := control{
		Keep:      keepAll,
		Flip:      1 << bit,
		Thread:    everyThread,
		Threshold: always >> min(k, 32),
		Count:     random.Uint32(),
		LowMask:   1<<max(k-32, 0) - 1, // the hash has only 32 bits, so this tests the other k-32
	}
	// The weights are odd, so that every bit of an input counts.
	for i := range c.Sources {
		c.Sources[i] = random.Uint32() | 1
	}
	if hashOwnValue {
		c.Own = [2]uint32{random.Uint32() | 1, random.Uint32() | 1}
	}
	return defect{
		class:    fmt.Sprintf("one input in 2^%02d", k),
		what:     fmt.Sprintf("bit %d flips for one input in 2^%d", bit, k),
		control:  c,
		required: k <= promised,
	}
}

package main

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
)

// A defect is one control at one site.
type defect struct {
	class string // defects of a class are scored together
	what  string
	control
	// once says that it is armed in one launch only.
	once bool
	// required says that gpush promises to catch it.
	required bool
}

// promised is the k of the rarest defect, one input in 2^k, that the burn-in must catch.
const promised = 28

const always = ^uint32(0)

// defects lists those of one operand, each on an SM of its own drawing.
func (in instruction) defects(o operand, rarest int, sms []uint32, random *rand.Rand) []defect {
	var all []defect
	add := func(d defect) {
		d.SM = sms[random.IntN(len(sms))]
		all = append(all, d)
	}
	used := ^o.ignored & (1<<o.width - 1)
	if used == 0 {
		return nil
	}
	for bit := range o.width {
		for value := range uint64(2) {
			if used>>bit&1 == 1 && (value == 1 || o.zero>>bit&1 == 0) {
				add(defect{class: "stuck bit", what: fmt.Sprintf("bit %d stuck at %d", bit, value), required: true,
					control: control{Keep: ^(1 << bit), Flip: value << bit, Thread: everyThread, Threshold: always}})
			}
		}
	}

	// The others flip the lowest bit, which is the hardest to see.
	lowest := bits.TrailingZeros64(used &^ o.zero)
	flip := control{Keep: ^uint64(0), Flip: 1 << lowest, Thread: uint32(random.IntN(256)), Threshold: always}
	add(defect{class: "one lane", what: fmt.Sprintf("bit %d flips in thread %d", lowest, flip.Thread), required: true, control: flip})
	inputBits := in.inputBits
	switch {
	case o.place == 0:
		for class, bit := range []int{lowest, (lowest + o.width) / 2} {
			once := flip
			once.Flip, once.Threshold, once.Count, once.Step, once.OnlyFirst = 1<<bit, 0, -uint32(random.IntN(4*onceTrips)), 1, 1
			add(defect{class: []string{"once, the lowest bit", "once, a middle bit"}[class], what: fmt.Sprintf("bit %d flips once", bit), once: true, control: once})
		}
	case o.factor:
		inputBits = bits.OnesCount64(used)
	case !in.isStore():
		return all
	}
	for _, k := range []int{8, 12, 16, 20, 24, 28, 32} {
		// There must be such inputs. Where the hash is not one to one, that takes room to spare.
		if k <= rarest && (inputBits == 0 || inputBits >= 32 || k <= inputBits-4) {
			add(rare(k, lowest, in.inputBits == 0 || o.place > 0, random))
		}
	}
	return all
}

func (in instruction) isStore() bool { return in.operands[0].place > 0 }

// rare flips a bit for one input in 2^k. own says that the struck value itself is among the inputs.
func rare(k, bit int, own bool, random *rand.Rand) defect {
	c := control{Keep: ^uint64(0), Flip: 1 << bit, Thread: everyThread, Threshold: always >> min(k, 32), Count: random.Uint32(), LowMask: 1<<max(k-32, 0) - 1}
	for i := range c.Sources {
		c.Sources[i] = random.Uint32() | 1
	}
	if own {
		c.Own = [2]uint32{random.Uint32() | 1, random.Uint32() | 1}
	}
	return defect{class: fmt.Sprintf("one input in 2^%02d", k), what: fmt.Sprintf("bit %d flips for one input in 2^%d", bit, k), required: k <= promised, control: c}
}

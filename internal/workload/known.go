package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpush/cudart"
	"gpush/cudart/kernels"
)

// A knownLoad runs one known-answer kernel on every SM and checks each block's digest.
type knownLoad struct {
	q       *queue
	unit    string // the part of an SM that it tests
	kernel  kernels.Kernel
	blocks  int
	shared  int
	answers []answer
	faults  *smFaults
	plantSM uint32

	launches uint32
	perTrip  float64 // seconds
	flights  [2]flight
	seen     map[uint32]bool
}

type answer struct {
	args     kernels.Known
	digest   func(trips uint32) uint64
	expected []float64
}

// A flight is a launch that has been queued.
type flight struct {
	watch   *stopwatch
	results cudart.Ptr
	args    kernels.Known
	answer  *answer
}

func newKnownLoad(q *queue, unit string, k kernels.Kernel, blocksPerSM int, faults *smFaults) *knownLoad {
	l := &knownLoad{q: q, unit: unit, kernel: k, blocks: blocksPerSM * q.SMs, faults: faults, plantSM: kernels.NoPlant, seen: map[uint32]bool{}}
	for i := range l.flights {
		// Zeroed, or an earlier job's results could lie there with the same nonce.
		l.flights[i] = flight{watch: q.newStopwatch(), results: q.upload(make([]byte, l.blocks*kernels.BlockResultSize))}
	}
	return l
}

func newBurnLoad(q *queue, b kernels.Burn, faults *smFaults) *knownLoad {
	unit := "tensor"
	if b.Path == kernels.FMA {
		unit = string(b.Precision)
	}
	l := newKnownLoad(q, unit, b.Kernel, b.BlocksPerSM, faults)
	for _, p := range q.session.rig.products(b.Precision) {
		l.answers = append(l.answers, answer{kernels.Known{Operands: q.upload(p.operands), Expected: q.upload(p.encoded)},
			func(uint32) uint64 { return uint64(b.Copies) * p.digest }, p.expected})
	}
	return l
}

func newUnitLoad(q *queue, u kernels.Unit, faults *smFaults) *knownLoad {
	l := newKnownLoad(q, u.Part, u.Kernel, u.BlocksPerSM, faults)
	if u.AllShared {
		l.shared = q.SharedBytes - 1024 // less the kernel's own
	}
	for seed := range uint32(seeds) {
		digest := q.session.rig.unitDigest(u, seed, l.shared)
		l.answers = append(l.answers, answer{args: kernels.Known{Seed: seed, SharedBytes: uint32(l.shared)},
			digest: func(trips uint32) uint64 { return uint64(trips) * digest }})
	}
	return l
}

// calibrate learns how long a trip takes, from launches that start tiny.
func (l *knownLoad) calibrate() {
	for took := time.Duration(0); took < realBatch/16 && l.q.err == nil && l.launches < 8; {
		took, _ = l.land(l.launch(realBatch / 8))
	}
}

// launch queues a launch that should last d. At most two may be in flight.
func (l *knownLoad) launch(d time.Duration) *flight {
	l.launches++
	f := &l.flights[l.launches%2]
	f.answer = &l.answers[int(l.launches)%len(l.answers)]
	f.args = f.answer.args
	f.args.Results, f.args.Nonce, f.args.Trips, f.args.PlantSM = f.results, l.launches, 2, l.plantSM
	if l.perTrip > 0 {
		f.args.Trips = uint32(min(max(d.Seconds()/l.perTrip, 2), 1<<31))
	}
	l.plantSM = kernels.NoPlant
	l.q.function(l.kernel, l.shared) // compiled before the watch starts
	l.q.mark(f.watch, func() {
		l.q.launch(call{kernel: l.kernel, blocks: uint32(l.blocks), shared: l.shared, params: kernels.Encode(f.args)})
	})
	return f
}

// land waits for a launch, verifies it, and returns its time and trips.
func (l *knownLoad) land(f *flight) (time.Duration, uint32) {
	took := l.q.elapsed(f.watch)
	data := l.q.read(f.results, l.blocks*kernels.BlockResultSize)
	if l.q.err != nil {
		return 0, 0
	}
	want, absent := f.answer.digest(f.args.Trips)+uint64(f.args.Nonce), 0
	var wrong uint64
	for block := range slices.Chunk(data, kernels.BlockResultSize) {
		r := kernels.Decode[kernels.BlockResult](block)
		if r.Nonce != f.args.Nonce {
			absent++
			continue
		}
		l.seen[r.SMStart], l.seen[r.SMEnd] = true, true
		if r.Digest != want || r.Wrong > 0 {
			wrong += l.faults.add(l.unit, r, f.answer.expected)
		}
	}
	if wrong > 0 {
		l.q.session.wrong("sm", wrong, l.faults.String())
	}
	if absent > 0 {
		l.q.fail(noWork("%d of %d blocks of %s wrote no result", absent, l.blocks, l.kernel.Name))
	}
	// Never under a quarter of the last estimate once that is good, so that one
	// wrongly quick launch cannot make the next one look like a hang.
	if perTrip := took.Seconds() / float64(f.args.Trips); l.launches > 8 {
		l.perTrip = max(perTrip, l.perTrip/4)
	} else {
		l.perTrip = perTrip
	}
	return took, f.args.Trips
}

// covered is an error unless every SM has run the load.
func (l *knownLoad) covered() error {
	if l.q.err != nil || len(l.seen) >= l.q.SMs {
		return l.q.err
	}
	return &Failure{Blame: Untested, Message: fmt.Sprintf("only %d of %d SMs ran %s", len(l.seen), l.q.SMs, l.kernel.Name),
		Action: "stop MPS or whatever else shares the GPU, and test again"}
}

// An SMFault counts the wrong values of one unit of one SM.
type SMFault struct {
	SM    *int   `json:"sm"` // nil if the block moved between SMs while it ran
	Unit  string `json:"unit"`
	Wrong uint64 `json:"wrong_values"`
}

type smUnit struct {
	sm   int
	unit string
}

// smFaults gathers wrong values by where they came from.
type smFaults struct {
	counts  map[smUnit]uint64
	example string
}

func newSMFaults() *smFaults { return &smFaults{counts: map[smUnit]uint64{}} }

// add takes a wrong block and returns how many wrong values it stands for.
func (f *smFaults) add(unit string, r kernels.BlockResult, expected []float64) uint64 {
	at := smUnit{int(r.SMStart), unit}
	if r.SMStart != r.SMEnd {
		at.sm = -1
	}
	if f.example == "" && r.Wrong > 0 && int(r.Index) < len(expected) {
		f.example = fmt.Sprintf("; the first was %s where %.0f is right", strconv.FormatFloat(r.Got, 'g', 17, 64), expected[r.Index])
	}
	n := uint64(max(r.Wrong, 1))
	f.counts[at] += n
	return n
}

// list returns the faults, the worst first.
func (f *smFaults) list() []SMFault {
	var faults []SMFault
	for _, at := range slices.SortedFunc(maps.Keys(f.counts), func(a, b smUnit) int {
		return cmp.Or(cmp.Compare(f.counts[b], f.counts[a]), cmp.Compare(a.sm, b.sm), cmp.Compare(a.unit, b.unit))
	}) {
		fault := SMFault{Unit: at.unit, Wrong: f.counts[at]}
		if at.sm >= 0 {
			fault.SM = &at.sm
		}
		faults = append(faults, fault)
	}
	return faults
}

func (f *smFaults) String() string {
	const named = 4
	var sms []string
	units := map[string][]string{}
	for _, fault := range f.list() {
		sm := "an unknown SM"
		if fault.SM != nil {
			sm = fmt.Sprintf("SM %d", *fault.SM)
		}
		if units[sm] == nil {
			sms = append(sms, sm)
		}
		units[sm] = append(units[sm], fault.Unit)
	}
	var places []string
	for _, sm := range sms[:min(len(sms), named)] {
		places = append(places, fmt.Sprintf("%s (%s)", sm, strings.Join(units[sm], ", ")))
	}
	text := "on " + strings.Join(places, ", ")
	switch {
	case len(sms) == 1:
		text = "all " + text
	case len(sms) > named:
		text += fmt.Sprintf(" and %d more SMs", len(sms)-named)
	}
	return text + f.example
}

// plant has the next launch spoil a value on the SM of that rank among those
// seen, whose ids may have gaps, and returns the id. A nil rank plants nothing.
func (l *knownLoad) plant(rank *int) *int {
	if rank == nil || len(l.seen) == 0 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(l.seen))
	l.plantSM = ids[*rank%len(ids)]
	return new(int(l.plantSM))
}

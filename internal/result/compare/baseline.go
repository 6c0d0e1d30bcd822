package compare

// This file makes a baseline, which is a fleet's own normal figures, from the samples of baseline_samples.go.

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpush/internal/base/lists"
	"gpush/internal/base/stats"
	"gpush/internal/base/units"
	"gpush/internal/result/catalog"
	"gpush/internal/result/normal"
	"gpush/internal/result/view"
)

// leastNodes is how many sound nodes a figure must rest on. Of two, either may be the odd one.
const leastNodes = 3

// scatter is how much slower than the median, as a share, a sound GPU may be by chance.
// It is half of what warn_normal_pct allows, which leaves the other half for the noise of the next run.
const scatter = 0.04

// A fleetBaseline is a baseline, with what its maker should know of it.
type fleetBaseline struct {
	normal.Baseline
	// gaps says what got no figure, and why.
	gaps []string
}

// baseline returns the fleet's own normal figures, or an error if it has none.
func (f *Fleet) baseline() (*fleetBaseline, error) {
	sound := len(those(f.Nodes, Node.isSound))
	if sound < leastNodes {
		return nil, fmt.Errorf("it takes %d nodes with no standing failure, waived or not, "+
			"and these reports have %d of %d", leastNodes, sound, len(f.Nodes))
	}
	b := &fleetBaseline{Baseline: normal.Baseline{Format: normal.Format, Simulated: f.Simulated}}
	models := lists.GroupBy(samplesOf(f.runs, f.Nodes), func(s sample) normal.Card { return s.model })
	slices.SortFunc(models, func(a, b []sample) int { return cmp.Compare(titleOfModel(a), titleOfModel(b)) })
	for _, samples := range models {
		b.addModel(samples)
	}
	if len(b.Models) == 0 {
		return nil, fmt.Errorf("no rate was measured on %d sound nodes with one model and power limit: "+
			"run gpush burnin on them", leastNodes)
	}
	return b, nil
}

func titleOfModel(samples []sample) string { return modelTitle(samples[0].model) }

func modelTitle(card normal.Card) string {
	if card.DeviceID == "" {
		return card.Name
	}
	return card.Name + " (" + card.DeviceID + ")"
}

// addModel takes the samples of one model, the latest first.
func (b *fleetBaseline) addModel(all []sample) {
	card := all[0].model
	model := normal.Model{Name: card.Name, DeviceIDs: []string{}}
	if card.DeviceID != "" {
		model.DeviceIDs = []string{card.DeviceID}
	}

	limitW := commonestPowerLimit(all)
	atLimit := those(all, func(s sample) bool { return s.powerLimitW() == limitW })
	byFigure := lists.GroupBy(atLimit, sample.like)
	slices.SortFunc(byFigure, func(a, b []sample) int { return a[0].like().compare(b[0].like()) })

	var tooFew []string
	for _, samples := range byFigure {
		nodes := lists.GroupBy(samples, sample.host)
		if len(nodes) < leastNodes {
			tooFew = appendNew(tooFew, samples[0].title())
			continue
		}
		figure := b.newFigure(samples, nodes)
		b.warnIfUnderShipped(card, &figure)
		model.Figures = append(model.Figures, figure)
	}
	gap := fmt.Sprintf("%s: fewer than %d sound nodes at one power limit have measured ", modelTitle(card), leastNodes)
	if len(model.Figures) == 0 {
		b.gaps = append(b.gaps, gap+"any one rate")
		return
	}
	if len(tooFew) > 0 {
		b.gaps = append(b.gaps, gap+view.Join(", ", tooFew...))
	}
	if card.DeviceID == "" {
		b.Warnings = append(b.Warnings, card.Name+": its reports have no device id, so its figures were not "+
			"held against the shipped ones, and a fleet that is slow all alike would not show")
	}
	b.Models = append(b.Models, model)
}

// compare orders the figures of a model.
func (m likeMeasure) compare(other likeMeasure) int {
	rates := catalog.NormalRates()
	return cmp.Or(
		cmp.Compare(slices.Index(rates, m.rate), slices.Index(rates, other.rate)),
		cmp.Compare(m.gpus, other.gpus),
		cmp.Compare(m.sizeClass, other.sizeClass),
	)
}

func (m measure) title() string {
	if m.isAllReduce() {
		size := units.FormatSize(m.collective.SizeBytes)
		return fmt.Sprintf("%s over %d GPUs at %s", m.rate.Name, m.collective.GPUs, size)
	}
	return m.rate.Name
}

// newFigure takes the samples of one figure, and the same samples by node.
func (b *fleetBaseline) newFigure(samples []sample, nodes [][]sample) normal.Figure {
	first := samples[0]
	median := stats.UpperMedian(valuesOf(samples))
	gpusPerSample := max(first.collective.GPUs, 1) // only an all-reduce has several
	gpus := len(samples) * gpusPerSample
	basis := view.Count(gpus, "GPU") + " in " + view.Count(len(nodes), "node")
	figure := normal.Figure{
		Check:    first.rate.Name,
		Value:    &median,
		Unit:     first.rate.Unit,
		Measured: true,
		Source:   "a baseline of " + basis,
		Method:   "the median of the latest readings of " + basis,
		RoomPct:  roomPct(median, slowestSoundValue(first.rate, nodes)),
	}
	if b.Simulated {
		figure.Source = "a simulated baseline of " + basis
	}
	if dependsOnPower(first.rate) && first.powerLimitW() > 0 {
		figure.PowerLimitW = new(first.powerLimitW())
	}
	if first.isAllReduce() {
		bySize := func(a, b sample) int { return cmp.Compare(a.collective.SizeBytes, b.collective.SizeBytes) }
		figure.GPUs = new(first.collective.GPUs)
		figure.SizeBytes = new(slices.MinFunc(samples, bySize).collective.SizeBytes)
	}
	return figure
}

func valuesOf(samples []sample) []float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s.value
	}
	return values
}

// dependsOnPower reports whether the rate is only normal at one power limit.
func dependsOnPower(rate catalog.Figure) bool {
	return rate == catalog.BurnRate || rate == catalog.LibraryRate || rate == catalog.MemoryRate
}

// dependsOnHost reports whether the rate crosses links, and so depends on how the node is built.
func dependsOnHost(rate catalog.Figure) bool {
	return !dependsOnPower(rate) && rate != catalog.WorkPerClock
}

// slowestSoundValue returns the lowest value that is to count as sound.
//
// Each node is taken at its slowest GPU, so a slot or a path that is slower in every node counts.
// The slowest nodes are then passed over, since they may be bad ones that no check has failed.
// That is just under half of them for a GPU's own rates. For links it is a third, since sound hosts differ more.
func slowestSoundValue(rate catalog.Figure, nodes [][]sample) float64 {
	var slowest []float64
	for _, samples := range nodes {
		slowest = append(slowest, slices.Min(valuesOf(samples)))
	}
	slices.Sort(slowest)
	passedOver := (len(nodes) - 1) / 2
	if dependsOnHost(rate) {
		passedOver = len(nodes) / 3
	}
	return slowest[passedOver]
}

// roomPct returns a figure's room: by how many whole percent its limits are lowered, so that sound GPUs pass.
// It lowers the median until the slowest sound value is within the scatter of it.
func roomPct(median, slowestSound float64) float64 {
	const mostPct = 99 // a baseline with more is refused
	loweredMedian := slowestSound / (1 - scatter)
	pct := math.Ceil(100 * (1 - loweredMedian/median))
	return min(max(pct, 0), mostPct)
}

package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpush/internal/result/event"
	"gpush/internal/result/view"
)

// This file keeps the temperatures at which a GPU's wrong results came. heat_finding.go draws the conclusion.

// A WrongResult is a kernel launch or a copy that had wrong values, with the sensor readings just after it.
type WrongResult struct {
	AtS        float64  `json:"at_s"`
	Step       string   `json:"step"`
	Values     uint64   `json:"wrong_values"`
	TempC      *float64 `json:"temp_c"`
	SMClockMHz *float64 `json:"sm_clock_mhz"`
	PowerW     *float64 `json:"power_w"`
}

// A HeatBand is a range of temperatures, bandC degrees wide, with the time that one workload
// ran in that range and the number of wrong results that it had there.
type HeatBand struct {
	Step    string  `json:"step"`
	Detail  string  `json:"detail,omitempty"` // only in Series.HeatByDetail
	FromC   int     `json:"from_c"`
	Seconds float64 `json:"seconds"`
	Wrong   int     `json:"wrong_results"`
}

const (
	bandC = 5 // the width of a HeatBand, in degrees
	// maxWrongResults bounds Series.WrongResults. Further ones are still counted in the bands.
	maxWrongResults = 100
	// A script can make any number of details. So once a list has maxDetailedBands, a new band is counted
	// under its step alone.
	maxDetailedBands = 1000
)

// workload names what ran in the band: "stress.burn (fp16)".
func (b HeatBand) workload() string { return StepTitle(b.Step, b.Detail) }

// addToBand adds a band's time and wrong results to the same band in a sorted list, where it may be new.
func addToBand(bands []HeatBand, more HeatBand) []HeatBand {
	i, found := slices.BinarySearchFunc(bands, more, compareBands)
	if !found && len(bands) >= maxDetailedBands {
		more.Detail = ""
		i, found = slices.BinarySearchFunc(bands, more, compareBands)
	}
	if !found {
		return slices.Insert(bands, i, more)
	}
	bands[i].Seconds = roundToMillisecond(bands[i].Seconds + more.Seconds)
	bands[i].Wrong += more.Wrong
	return bands
}

func compareBands(a, b HeatBand) int {
	return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Detail, b.Detail), byTemperature(a, b))
}

// addHeat counts the time and the wrong results in more, which a step had at a temperature.
func (s *Series) addHeat(step *Step, tempC float64, more HeatBand) {
	more.Step = step.Name
	more.FromC = int(tempC) / bandC * bandC // a multiple of bandC
	s.Heat = addToBand(s.Heat, more)

	more.Detail = step.Detail
	s.HeatByDetail = addToBand(s.HeatByDetail, more)
}

// addLoad counts the time of load that a sample stands for into the band of its temperature.
func (s *Series) addLoad(step *Step, sample event.Sample) {
	if sample.TempC != nil && sample.SpanS > 0 {
		s.addHeat(step, *sample.TempC, HeatBand{Seconds: roundToMillisecond(sample.SpanS)})
	}
}

func (s *Series) addWrong(step *Step, w event.Wrong, atS float64) {
	if len(s.WrongResults) < maxWrongResults {
		s.WrongResults = append(s.WrongResults, WrongResult{
			AtS:        atS,
			Step:       step.Name,
			Values:     w.Values,
			TempC:      w.TempC,
			SMClockMHz: w.SMClockMHz,
			PowerW:     w.PowerW,
		})
	}
	if w.TempC != nil {
		s.addHeat(step, *w.TempC, HeatBand{Wrong: 1})
	}
}

// thatErred returns the bands of the workloads that had wrong results.
// The others may not use the faulty unit at all, so their time says nothing of it.
func thatErred(all []HeatBand) []HeatBand {
	erred := map[string]bool{}
	for _, b := range all {
		erred[b.workload()] = erred[b.workload()] || b.Wrong > 0
	}
	var bands []HeatBand
	for _, b := range all {
		if erred[b.workload()] {
			bands = append(bands, b)
		}
	}
	return bands
}

// trimHeat drops the bands of the workloads that had no wrong results. Call it only when the run
// has ended: until then, any workload may still have one.
func (s *Series) trimHeat() {
	s.Heat = thatErred(s.Heat)
	s.HeatByDetail = thatErred(s.HeatByDetail)
}

// bandsThatErred returns the bands that are shown and judged. An older report has none by detail.
func (s *Series) bandsThatErred() []HeatBand {
	if len(s.HeatByDetail) == 0 {
		return thatErred(s.Heat)
	}
	return thatErred(s.HeatByDetail)
}

// Bands sums the bands of the workloads that had wrong results, the coolest first.
func (s *Series) Bands() []HeatBand {
	sums := map[int]HeatBand{}
	for _, b := range s.bandsThatErred() {
		sum := sumOfBands(sums[b.FromC], b)
		sum.FromC = b.FromC
		sums[b.FromC] = sum
	}
	return slices.SortedFunc(maps.Values(sums), byTemperature)
}

func byTemperature(a, b HeatBand) int { return a.FromC - b.FromC }

// sumOfBands adds up time and wrong results. The sum has no workload or temperature.
func sumOfBands(bands ...HeatBand) (sum HeatBand) {
	for _, b := range bands {
		sum.Seconds += b.Seconds
		sum.Wrong += b.Wrong
	}
	return sum
}

// Readings gives the sensors at a wrong result: "71 C, 1755 MHz, 698 W".
func (w WrongResult) Readings() string {
	reading := func(x *float64, unit string) string {
		if x == nil {
			return ""
		}
		return fmt.Sprintf("%.0f %s", *x, unit)
	}
	readings := view.Join(", ", reading(w.TempC, "C"), reading(w.SMClockMHz, "MHz"), reading(w.PowerW, "W"))
	return cmp.Or(readings, "no sensor could be read")
}

// At says how far into the run it came.
func (w WrongResult) At() string { return view.Seconds(w.AtS) }

// ToC is where the band ends.
func (b HeatBand) ToC() int { return b.FromC + bandC }

// Time is the band's seconds, as they are shown.
func (b HeatBand) Time() string { return view.Seconds(b.Seconds) }

// HeatText sums up the conditions of a GPU's wrong results. Call it only if there are some.
func (s *Series) HeatText() string {
	_, finding := s.heatFinding()
	first := s.WrongResults[0]
	when := fmt.Sprintf("the first wrong result came after %s, at %s", first.At(), first.Readings())
	return view.Join("; ", when, finding)
}

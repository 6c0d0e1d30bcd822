package report

import (
	"slices"
	"strconv"

	"gpush/internal/base/thin"
	"gpush/internal/result/event"
)

// maxPoints bounds the points of a Line. A ten-minute run gets a point every 2 s, and a week one every 34 minutes.
const maxPoints = 320

// maxLines bounds a Series. The rates of further workloads are not kept over time.
const maxLines = 64

// A Series is one GPU's readings over time. Whenever the run outgrows maxPoints, StepS doubles and
// neighbouring points merge. Each point is a Range, so the lowest and the highest reading are never lost.
type Series struct {
	GPU      int       `json:"gpu"`
	StepS    float64   `json:"step_s"`    // the seconds that a point covers; nothing to do with a Step
	SampledS float64   `json:"sampled_s"` // when the sensors were last read
	Lines    []Line    `json:"lines"`
	Throttle []Span    `json:"throttle"`
	Xids     []XidMark `json:"xids"`

	WrongResults []WrongResult `json:"wrong_results,omitempty"` // at most the first maxWrongResults
	// Heat keeps, once the run has ended, only the workloads that had wrong results.
	Heat []HeatBand `json:"heat,omitempty"`
	// HeatByDetail is Heat again, but it keeps apart the steps whose details differ, such as burns of two precisions.
	// FollowsHeat is drawn from it. Heat stays for the programs that read it.
	HeatByDetail []HeatBand `json:"heat_by_detail,omitempty"`
	FollowsHeat  *bool      `json:"follows_heat,omitempty"` // nil if the run cannot tell
}

// A Line is a sensor, or the rate of the workload that it is named after.
type Line struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	// Points[i] covers StepS seconds from i*StepS on, and is nil if nothing was read then.
	Points []*Range `json:"points"`
}

// A Range is a lowest and a highest value.
type Range [2]float64

// A Span is a period in which the clocks were throttled for one reason. Gaps of up to StepS do not end it.
type Span struct {
	Reason string  `json:"reason"`
	FromS  float64 `json:"from_s"`
	ToS    float64 `json:"to_s"`
}

// An XidMark is an Xid, which is an error that the NVIDIA driver reported, and its repeats within StepS.
type XidMark struct {
	Code  int     `json:"code"`
	AtS   float64 `json:"at_s"`
	Count int     `json:"count"`
	Line  string  `json:"line,omitempty"` // the kernel log's line for the first of them
}

// The names of the sensors' lines.
const (
	LinePower       = "power"
	LineTemp        = "temperature"
	LineMemoryTemp  = "memory_temperature"
	LineSMClock     = "sm_clock"
	LineMemoryClock = "memory_clock"
)

// Low returns the lowest value.
func (r Range) Low() float64 { return r[0] }

// High returns the highest value.
func (r Range) High() float64 { return r[1] }

// Union returns the range that covers both. Either may be nil, which covers nothing.
func (r *Range) Union(o *Range) *Range {
	switch {
	case o == nil:
		return r
	case r == nil:
		return o
	}
	return &Range{min(r[0], o[0]), max(r[1], o[1])}
}

func (s *Series) addSample(sample event.Sample, at float64) {
	s.add(LinePower, "W", at, sample.PowerW)
	s.add(LineTemp, "C", at, sample.TempC)
	s.add(LineMemoryTemp, "C", at, sample.MemoryTempC)
	s.add(LineSMClock, "MHz", at, sample.SMClockMHz)
	s.add(LineMemoryClock, "MHz", at, sample.MemoryClockMHz)
	for _, reason := range sample.Throttle {
		s.addSpan(Span{Reason: reason, FromS: at, ToS: at}, s.SampledS)
	}
	s.SampledS = at
}

// add puts a reading, which may be missing, on the line of that name and unit.
func (s *Series) add(name, unit string, at float64, value *float64) {
	s.makeRoomFor(at)
	if value == nil {
		return
	}
	n := slices.IndexFunc(s.Lines, func(l Line) bool { return l.Name == name && l.Unit == unit })
	if n < 0 && len(s.Lines) >= maxLines {
		return
	}
	if n < 0 {
		n = len(s.Lines)
		s.Lines = append(s.Lines, Line{Name: name, Unit: unit})
	}
	line := &s.Lines[n]
	i := int(at / s.StepS)
	for len(line.Points) <= i {
		line.Points = append(line.Points, nil)
	}
	p := line.Points[i]
	if p == nil || *value < p.Low() || *value > p.High() {
		// Round to four significant digits, which are more than a sensor has, and keep the report small.
		fourDigits := strconv.FormatFloat(*value, 'e', 3, 64)
		x, err := strconv.ParseFloat(fourDigits, 64)
		if err == nil {
			line.Points[i] = p.Union(&Range{x, x})
		}
	}
}

// addSpan adds a span, or merges it into the last span of the same reason. They merge if the gap
// between them is at most StepS, or if the earlier one lasted until the previous sample, taken at previousS.
func (s *Series) addSpan(span Span, previousS float64) {
	for i, last := range slices.Backward(s.Throttle) {
		if last.Reason != span.Reason {
			continue
		}
		if last.ToS == previousS || span.FromS-last.ToS <= s.StepS {
			s.Throttle[i].ToS = max(last.ToS, span.ToS)
			return
		}
		break
	}
	s.Throttle = append(s.Throttle, span)
}

func (s *Series) addXid(x event.Xid, at float64) {
	s.makeRoomFor(at)
	s.addMark(XidMark{Code: x.Code, AtS: at, Count: 1, Line: x.Line})
}

// addMark counts the mark into one of the same code if that is within StepS of it.
func (s *Series) addMark(mark XidMark) {
	for i, last := range slices.Backward(s.Xids) {
		if mark.AtS-last.AtS >= s.StepS {
			break
		}
		if last.Code == mark.Code {
			s.Xids[i].Count += mark.Count
			return
		}
	}
	s.Xids = append(s.Xids, mark)
}

// makeRoomFor doubles StepS, and merges the points, until the time at falls within maxPoints steps.
func (s *Series) makeRoomFor(at float64) {
	for at >= s.StepS*maxPoints {
		s.StepS *= 2
		merge := func(point **Range, later *Range) { *point = (*point).Union(later) }
		for n, line := range s.Lines {
			s.Lines[n].Points = thin.Halve(line.Points, merge)
		}

		// Adding the spans and marks again merges those that the longer step brings together.
		const noSample = -1
		spans := s.Throttle
		s.Throttle = []Span{}
		for _, span := range spans {
			s.addSpan(span, noSample)
		}
		marks := s.Xids
		s.Xids = []XidMark{}
		for _, mark := range marks {
			s.addMark(mark)
		}
	}
}

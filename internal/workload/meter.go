package workload

import (
	"slices"
	"time"
)

// A meter turns batches of work into rates. However many there are it keeps at
// most maxSpans spans, each of as many batches as the others.
type meter struct {
	spans   []span
	perSpan int
	total   span
}

type span struct {
	work    float64
	seconds float64
	batches int
}

const maxSpans = 512

func (s *span) add(o span) {
	s.work, s.seconds, s.batches = s.work+o.work, s.seconds+o.seconds, s.batches+o.batches
}

func (s span) rate() float64 {
	if s.seconds <= 0 {
		return 0
	}
	return s.work / s.seconds
}

// add takes one batch and returns its rate.
func (m *meter) add(work float64, took time.Duration) float64 {
	batch := span{work, took.Seconds(), 1}
	m.total.add(batch)
	m.perSpan = max(m.perSpan, 1)
	if len(m.spans) == 0 || m.spans[len(m.spans)-1].batches == m.perSpan {
		if len(m.spans) == maxSpans {
			for i := range maxSpans / 2 {
				m.spans[i] = m.spans[2*i]
				m.spans[i].add(m.spans[2*i+1])
			}
			m.spans, m.perSpan = m.spans[:maxSpans/2], 2*m.perSpan
		}
		m.spans = append(m.spans, span{})
	}
	m.spans[len(m.spans)-1].add(batch)
	return batch.rate()
}

// mean is all the work over all the time; nil if there was none.
func (m *meter) mean() *float64 { return positive(m.total.rate()) }

// quantile is the rate that a share q of the spans stay under.
func (m *meter) quantile(q float64) *float64 {
	if len(m.spans) == 0 {
		return nil
	}
	rates := make([]float64, len(m.spans))
	for i, s := range m.spans {
		rates[i] = s.rate()
	}
	slices.Sort(rates)
	return positive(rates[min(int(q*float64(len(rates))), len(rates)-1)])
}

// Rate is the speed of arithmetic. In INT8 the operations are integer ones.
type Rate struct {
	TFLOPS *float64 `json:"tflops"` // over the whole run
	// LowTFLOPS is the rate held for nine tenths of the run.
	LowTFLOPS    *float64 `json:"low_tflops"`
	MedianTFLOPS *float64 `json:"median_tflops"`
	HighTFLOPS   *float64 `json:"high_tflops"` // reached for a tenth of it
	PeakTFLOPS   *float64 `json:"peak_tflops"` // theoretical
}

func (m *meter) rate(peak *float64) Rate {
	return Rate{m.mean(), m.quantile(0.1), m.quantile(0.5), m.quantile(0.9), peak}
}

// A Point is the speed of one operation at one size.
type Point struct {
	Op        string   `json:"op"`
	SizeBytes uint64   `json:"size_bytes"`
	GByteS    *float64 `json:"gbyte_s"` // the median
	MinGByteS *float64 `json:"min_gbyte_s"`
	MaxGByteS *float64 `json:"max_gbyte_s"`
}

// point appends the meter's Point to points and returns its median.
func (m *meter) point(points *[]Point, op string, size uint64) *float64 {
	p := Point{op, size, m.quantile(0.5), m.quantile(0), m.quantile(1)}
	*points = append(*points, p)
	return p.GByteS
}

package report

import (
	"fmt"
	"math"
)

// This file works out whether a GPU's wrong results "follow heat": whether they come more often when it is hot.
//
// Workloads differ both in how hot they run and in how often they meet a defect.
// So a workload is compared only with itself at another temperature.

// What it takes to say that wrong results follow heat, or that they do not.
const (
	// enoughWrong is how many wrong results it takes: on the hot side to say yes, or on the cool side to say no.
	enoughWrong = 5
	// To say yes, wrong results must come more than hotterFactor times as often on the hot side,
	// and chance must give so uneven a split less than once in oddsAgainst runs.
	hotterFactor = 3
	oddsAgainst  = 1000
	// To say no, the workload's hottest band must start at least enoughRangeC above its coolest.
	enoughRangeC = 2 * bandC
)

// heatFinding says whether wrong results follow heat. follows is nil if the run cannot tell.
// They do if any workload shows that. Failing that, they do not if any workload shows the opposite.
func (s *Series) heatFinding() (follows *bool, text string) {
	bands := s.Bands()
	if len(bands) == 0 {
		return nil, ""
	}
	coolest, hottest := bands[0], bands[len(bands)-1]
	text = fmt.Sprintf("at %d to %d C, no workload had enough wrong results, and enough time both cool and hot, "+
		"to tell whether they follow heat", coolest.FromC, hottest.ToC())

	bestSurprise := math.Log(oddsAgainst) // a split must beat these odds, and then the best split so far
	for _, split := range s.heatSplits() {
		switch {
		case split.isWorseWhenHot() && split.hot.Wrong >= enoughWrong && split.surprise() > bestSurprise:
			bestSurprise = split.surprise()
			follows = new(true)
			text = "wrong results follow heat: " + split.String()
		case !split.isWorseWhenHot() && split.couldHaveShownHeat() && follows == nil:
			follows = new(false)
			text = "wrong results do not follow heat: " + split.String()
		}
	}
	return follows, text
}

// A heatSplit divides one workload's time and wrong results into a cool side and a hot side.
type heatSplit struct {
	workload  string
	atC       int // where the hot side begins
	rangeC    int // from the start of the workload's coolest band to the start of its hottest
	cool, hot HeatBand
}

// heatSplits splits each workload that had wrong results, at each boundary between its bands.
func (s *Series) heatSplits() (splits []heatSplit) {
	var workloads []string
	bandsOf := map[string][]HeatBand{}
	for _, b := range s.bandsThatErred() {
		if bandsOf[b.workload()] == nil {
			workloads = append(workloads, b.workload())
		}
		bandsOf[b.workload()] = append(bandsOf[b.workload()], b)
	}

	for _, workload := range workloads {
		bands := bandsOf[workload] // the coolest first
		for i := 1; i < len(bands); i++ {
			split := heatSplit{
				workload: workload,
				atC:      bands[i].FromC,
				rangeC:   bands[len(bands)-1].FromC - bands[0].FromC,
				cool:     sumOfBands(bands[:i]...),
				hot:      sumOfBands(bands[i:]...),
			}
			if split.cool.Seconds > 0 && split.hot.Seconds > 0 {
				splits = append(splits, split)
			}
		}
	}
	return splits
}

func (b HeatBand) wrongPerSecond() float64 { return float64(b.Wrong) / b.Seconds }

func (split heatSplit) isWorseWhenHot() bool {
	return split.hot.wrongPerSecond() > hotterFactor*split.cool.wrongPerSecond()
}

// couldHaveShownHeat reports whether the split has the range, the wrong results and the hot time to rule heat out.
func (split heatSplit) couldHaveShownHeat() bool {
	wrongIfHeatMattered := hotterFactor * split.cool.wrongPerSecond() * split.hot.Seconds
	return split.rangeC >= enoughRangeC && split.cool.Wrong >= enoughWrong && wrongIfHeatMattered >= enoughWrong
}

// surprise measures how far each side's share of the wrong results is from its share of the time.
// If it is x, then the probability that chance gives so uneven a split is at most e^-x, by the Chernoff bound.
func (split heatSplit) surprise() float64 {
	both := sumOfBands(split.cool, split.hot)
	var sum float64
	for _, side := range []HeatBand{split.cool, split.hot} {
		if side.Wrong > 0 {
			sum += float64(side.Wrong) * math.Log(side.wrongPerSecond()/both.wrongPerSecond())
		}
	}
	return sum
}

func (split heatSplit) String() string {
	return fmt.Sprintf("%s had %d in %s at %d C or more, and %d in %s below that",
		split.workload, split.hot.Wrong, split.hot.Time(), split.atC, split.cool.Wrong, split.cool.Time())
}

package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// This file works out whether a GPU's wrong results "follow heat": whether they come more often when it is hot.
//
// Workloads differ both in how hot they run and in how often they meet a defect. So a workload is compared
// only with itself at another temperature, and never with another workload.

// What it takes to say that wrong results follow heat, or that they do not.
const (
	// enoughWrong is how many wrong results it takes: on the hot side to say yes, or on the cool side to say no.
	enoughWrong = 5
	// To say yes, wrong results must come more than hotterFactor times as often on the hot side,
	// and chance must give so uneven a split less than once in oddsAgainst runs.
	hotterFactor = 3
	oddsAgainst  = 1000
)

// heatFinding says whether wrong results follow heat. follows is nil if the run cannot tell.
//
// It splits the bands into a cool side and a hot side, at each boundary in turn. Wrong results follow heat
// if they come much faster on the hot side of some split, beyond what chance would give. Failing that, they
// do not follow heat if some split spans a wide range, and has enough of them on its cool side
// without their coming much faster on its hot side.
func (s *Series) heatFinding() (follows *bool, text string) {
	bands := s.Bands()
	if len(bands) == 0 {
		return nil, ""
	}
	coolest, hottest := bands[0], bands[len(bands)-1]
	text = fmt.Sprintf("too few wrong results, or too even a temperature in each workload (%d to %d C in all), "+
		"to tell whether they follow heat", coolest.FromC, hottest.ToC())

	bestSurprise := math.Log(oddsAgainst) // a split must beat these odds, and then the best split so far
	for _, firstHot := range bands[1:] {
		split := s.splitAt(firstHot.FromC)
		faster := split.isFasterWhenHot()
		switch {
		case faster && split.hot.Wrong >= enoughWrong && split.surprise() > bestSurprise:
			bestSurprise = split.surprise()
			follows = new(true)
			text = "wrong results follow heat: " + split.String()
		case !faster && split.cool.Wrong >= enoughWrong && split.isWide && follows == nil:
			follows = new(false)
			text = "wrong results do not follow heat: " + split.String()
		}
	}
	return follows, text
}

// A heatSplit sums the workloads that ran both below a temperature and at or above it.
type heatSplit struct {
	atC       int
	cool, hot heatSide
	// isWide says that one of those workloads spanned at least three bands.
	isWide bool
}

type heatSide struct {
	HeatBand // only its time and wrong results
	// expected is how many wrong results it would have, if those of each workload were spread evenly over its time.
	expected float64
}

func (s *Series) splitAt(tempC int) heatSplit {
	byWorkload := map[string][]HeatBand{}
	for _, b := range s.bandsThatErred() {
		byWorkload[b.workload()] = append(byWorkload[b.workload()], b)
	}
	split := heatSplit{atC: tempC}
	for _, workload := range slices.Sorted(maps.Keys(byWorkload)) {
		split.add(byWorkload[workload])
	}
	return split
}

// add takes the bands of one workload, the coolest first. It leaves them out if they are all on one side.
func (split *heatSplit) add(bands []HeatBand) {
	var cool, hot HeatBand
	for _, b := range bands {
		if b.FromC < split.atC {
			cool = cool.plus(b)
		} else {
			hot = hot.plus(b)
		}
	}
	if cool.Seconds <= 0 || hot.Seconds <= 0 {
		return
	}

	both := cool.plus(hot)
	wrongPerSecond := float64(both.Wrong) / both.Seconds
	split.cool.add(cool, wrongPerSecond)
	split.hot.add(hot, wrongPerSecond)

	coolest, hottest := bands[0], bands[len(bands)-1]
	if hottest.FromC-coolest.FromC >= 2*bandC {
		split.isWide = true
	}
}

func (side *heatSide) add(b HeatBand, wrongPerSecond float64) {
	side.HeatBand = side.plus(b)
	side.expected += wrongPerSecond * b.Seconds
}

// excess is how many times as many wrong results the side had as were expected.
func (side *heatSide) excess() float64 {
	if side.Wrong == 0 {
		return 0
	}
	return float64(side.Wrong) / side.expected
}

func (split *heatSplit) isFasterWhenHot() bool {
	return split.hot.excess() > hotterFactor*split.cool.excess()
}

// surprise measures how far the two sides are from what was expected. If it is x, then the probability
// that chance gives so uneven a split is at most e^-x, by the Chernoff bound.
func (split *heatSplit) surprise() float64 {
	var sum float64
	for _, side := range []heatSide{split.cool, split.hot} {
		if side.Wrong > 0 {
			sum += float64(side.Wrong) * math.Log(side.excess())
		}
	}
	return sum
}

func (split *heatSplit) String() string {
	return fmt.Sprintf("%d in %s at %d C or more, and %d in %s below that",
		split.hot.Wrong, split.hot.Time(), split.atC, split.cool.Wrong, split.cool.Time())
}

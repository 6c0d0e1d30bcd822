package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gpush/internal/base/lists"
)

// This file works out whether a GPU's wrong results "follow heat": whether they come more often when it is hot.
//
// Workloads differ both in how hot they run and in how often they meet a defect.
// So a workload is compared only with itself: its time is split at a temperature, into a cool side and a hot side.

// steadySteps do the same work from start to end, so only they can be compared with themselves.
// The others meet a defect at rates that change with the work: each random program or memory pattern has its own,
// and a pulse meets none while it rests and cools. stress.units changes kernel many times a second, so its mix is steady.
var steadySteps = []string{"stress.burn", "stress.gemm", "stress.units"}

// What it takes to blame heat, or to rule it out.
const (
	// To blame heat, the hot side must have enoughWrong wrong results. To rule it out, the cool side must,
	// and the hot side must have run long enough to get as many at hotterFactor times the cool side's rate.
	enoughWrong = 5
	// A split is "much worse when hot" if wrong results come more than hotterFactor times as often on its hot side.
	// A smaller rise may have another cause. Wrong results are counted by kernel launch,
	// and a short step may launch more kernels a second than a long one.
	hotterFactor = 3
	// Such a split blames heat if the chance of its being so uneven is under one in oddsToBlame.
	oddsToBlame = 1000
	// It is suspicious if that chance is under one in oddsToSuspect. Heat is then not ruled out.
	oddsToSuspect = 20
	// To rule heat out, the hot side must be more than enoughRiseC hotter on average.
	enoughRiseC = bandC + 1 // so that two neighbouring bands are not enough
)

// heatFinding says whether wrong results follow heat. follows is nil if the run cannot tell.
func (s *Series) heatFinding() (follows *bool, text string) {
	erred := s.bandsThatErred()
	if len(erred) == 0 {
		return nil, ""
	}
	steady := slices.DeleteFunc(slices.Clone(erred), func(b HeatBand) bool {
		return !slices.Contains(steadySteps, b.Step)
	})
	if len(steady) == 0 {
		return nil, fmt.Sprintf("wrong results came only in %s, where the work varies too much "+
			"to tell whether they follow heat", stepsOf(erred))
	}
	splits := heatSplits(steady)

	var clearest *heatSplit
	for _, split := range splits {
		if split.showsHeat() && (clearest == nil || split.surprise() > clearest.surprise()) {
			clearest = &split
		}
	}
	if clearest != nil {
		return new(true), "wrong results follow heat: " + clearest.String()
	}

	if i := slices.IndexFunc(splits, heatSplit.isSuspicious); i >= 0 {
		return nil, "wrong results may follow heat, but the evidence is weak: " + splits[i].String()
	}
	if i := slices.IndexFunc(splits, heatSplit.rulesOutHeat); i >= 0 {
		return new(false), "wrong results are not much more frequent when hot: " + splits[i].String()
	}

	coolest := slices.MinFunc(steady, byTemperature)
	hottest := slices.MaxFunc(steady, byTemperature)
	return nil, fmt.Sprintf("at %d to %d C, %s had too few wrong results, or too little time both cool and hot, "+
		"to tell whether they follow heat", coolest.FromC, hottest.ToC(), stepsOf(steady))
}

// stepsOf lists the steps of some sorted bands: "stress.memory and stress.programs".
func stepsOf(bands []HeatBand) string {
	var steps []string
	for _, b := range bands {
		steps = append(steps, b.Step)
	}
	return strings.Join(slices.Compact(steps), " and ")
}

// A heatSplit divides one workload's time and wrong results into a cool side and a hot side.
type heatSplit struct {
	workload  string
	atC       int     // where the hot side begins
	riseC     float64 // how much hotter that side is, on average
	cool, hot HeatBand
}

// heatSplits splits each workload at each boundary between its bands.
func heatSplits(all []HeatBand) (splits []heatSplit) {
	// Each workload's bands are in order, the coolest first.
	for _, bands := range lists.GroupBy(all, HeatBand.workload) {
		for i := 1; i < len(bands); i++ {
			split := heatSplit{
				workload: bands[i].workload(),
				atC:      bands[i].FromC,
				cool:     sumOfBands(bands[:i]...),
				hot:      sumOfBands(bands[i:]...),
			}
			if split.cool.Seconds > 0 && split.hot.Seconds > 0 {
				split.riseC = meanC(bands[i:]) - meanC(bands[:i])
				splits = append(splits, split)
			}
		}
	}
	return splits
}

// meanC averages the bands' temperatures by their time.
func meanC(bands []HeatBand) float64 {
	var sum float64
	for _, b := range bands {
		sum += float64(b.FromC) * b.Seconds
	}
	return sum / sumOfBands(bands...).Seconds
}

func (b HeatBand) wrongPerSecond() float64 { return float64(b.Wrong) / b.Seconds }

func (split heatSplit) isMuchWorseWhenHot() bool {
	return split.hot.wrongPerSecond() > hotterFactor*split.cool.wrongPerSecond()
}

func (split heatSplit) showsHeat() bool {
	return split.isMuchWorseWhenHot() && split.hot.Wrong >= enoughWrong && split.surprise() > math.Log(oddsToBlame)
}

func (split heatSplit) isSuspicious() bool {
	return split.isMuchWorseWhenHot() && split.surprise() > math.Log(oddsToSuspect)
}

// rulesOutHeat reports whether the hot side is not much worse, though it was hot enough and long enough to be so.
func (split heatSplit) rulesOutHeat() bool {
	wrongIfHeatMattered := hotterFactor * split.cool.wrongPerSecond() * split.hot.Seconds
	wasLongEnough := wrongIfHeatMattered >= enoughWrong
	wasHotEnough := split.riseC > enoughRiseC
	return !split.isMuchWorseWhenHot() && split.cool.Wrong >= enoughWrong && wasLongEnough && wasHotEnough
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

package compare

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unique"

	"gpush/internal/base/lists"
	"gpush/internal/result/event"
	"gpush/internal/result/view"
)

// A GPU is an outlier if its rate is more than some margin below the median of its group. The margin is chosen
// so that a healthy group, whose rates are normally distributed, has an outlier only with the chance falseAlarm.
// As a share of the median, it is then kept between leastDrop and mostDrop.
const (
	falseAlarm = 0.01 // 3.0 standard deviations among 8 GPUs, 5.2 among 80,000
	leastDrop  = 0.07 // healthy GPUs differ by a few percent
	mostDrop   = 0.30 // no spread excuses more
	minGroup   = 3    // of two, either may be the odd one
)

// sigmasPerDeviation turns the median deviation of a normal spread into its standard deviation.
const sigmasPerDeviation = 1.4826

// A Group is GPUs of one model and power limit that ran one recipe with the same parameters (see workOf).
type Group struct {
	Model       string       `json:"model"`
	PowerLimitW float64      `json:"power_limit_w"` // 0 if unknown
	Recipe      string       `json:"recipe"`
	Params      event.Params `json:"params"`
	GPUs        int          `json:"gpus"`
	Spreads     []Spread     `json:"figures"`
	distinction string       // the parameters in which other groups of its recipe differ

	burnIsSlowerPath bool
}

// A Spread is how one rate is distributed in a Group.
type Spread struct {
	Name   string   `json:"name"`
	Unit   string   `json:"unit"`
	Min    float64  `json:"min"`
	Median float64  `json:"median"`
	Max    float64  `json:"max"`
	Floor  *float64 `json:"floor"` // below it a GPU is an outlier; nil if too few have the figure
	sorted []float64
}

// An Outlier is a GPU that is slower than those like it.
type Outlier struct {
	Card
	Figure   string  `json:"figure"`
	Unit     string  `json:"unit"`
	Value    float64 `json:"value"`
	Median   float64 `json:"median"`
	BelowPct float64 `json:"below_pct"`
	File     string  `json:"file"`
}

// A likeness is what GPUs must share for their figures to be compared.
type likeness struct {
	model            string
	powerLimitW      float64 // 0 if unknown
	work             unique.Handle[setupKey]
	burnIsSlowerPath bool
}

func (g *gpu) likeness() likeness {
	l := likeness{model: g.Name, work: g.run.setup.work, burnIsSlowerPath: g.burnIsSlowerPath}
	if g.PowerLimitW != nil {
		l.powerLimitW = *g.PowerLimitW
	}
	return l
}

// findOutliers returns the groups among gpus, the largest first, and their outliers, the worst first.
func findOutliers(gpus []*gpu) ([]Group, []Outlier) {
	groups := []Group{}
	outliers := []Outlier{}
	for _, like := range lists.GroupBy(gpus, (*gpu).likeness) {
		spreads := spreadsOf(like)
		groups = append(groups, newGroup(like, spreads))
		outliers = append(outliers, outliersAmong(like, spreads)...)
	}
	nameDistinctions(groups)
	slices.SortStableFunc(groups, func(a, b Group) int { return b.GPUs - a.GPUs })
	slices.SortStableFunc(outliers, func(a, b Outlier) int { return cmp.Compare(b.BelowPct, a.BelowPct) })
	return groups, outliers
}

func spreadsOf(like []*gpu) map[figureID]Spread {
	values := map[figureID][]float64{}
	for _, g := range like {
		for _, f := range g.figures {
			id := f.id.Value()
			values[id] = append(values[id], f.value)
		}
	}
	spreads := map[figureID]Spread{}
	for id := range values {
		spreads[id] = newSpread(id, values[id])
	}
	return spreads
}

// newSpread sets the floor by the faster half alone.
// Faults only slow a GPU, so up to half may be faulty without moving the floor.
func newSpread(id figureID, values []float64) Spread {
	slices.Sort(values)
	faster := values[len(values)/2:]
	s := Spread{
		Name:   id.name,
		Unit:   id.unit,
		Min:    values[0],
		Median: faster[0],
		Max:    faster[len(faster)-1],
		sorted: values,
	}
	if len(values) < minGroup || s.Median <= 0 {
		return s
	}
	// Estimate the standard deviation, as a share of the median.
	middleOfFaster := faster[(len(faster)-1)/2]
	medianDeviation := middleOfFaster - s.Median
	sigma := sigmasPerDeviation * medianDeviation / s.Median

	// Each GPU gets an equal share of the chance of a false alarm. The inverse of the normal distribution
	// says how many standard deviations below the median a value lies with no more than that chance.
	chancePerGPU := falseAlarm / float64(len(values))
	sigmas := math.Sqrt2 * math.Erfcinv(2*chancePerGPU)

	drop := min(max(sigmas*sigma, leastDrop), mostDrop)
	s.Floor = new(s.Median * (1 - drop))
	return s
}

func (s Spread) isOutlier(value float64) bool { return s.Floor != nil && value < *s.Floor }

func newGroup(like []*gpu, spreads map[figureID]Spread) Group {
	shared := like[0].likeness()
	group := Group{
		Model:       shared.model,
		PowerLimitW: shared.powerLimitW,
		Recipe:      like[0].run.setup.recipe,
		Params:      withoutNormalLimits(like[0].run.setup.params),
		GPUs:        len(like),

		burnIsSlowerPath: shared.burnIsSlowerPath,
	}
	for _, id := range slices.SortedFunc(maps.Keys(spreads), figureID.compare) {
		group.Spreads = append(group.Spreads, spreads[id])
	}
	return group
}

func outliersAmong(like []*gpu, spreads map[figureID]Spread) []Outlier {
	var outliers []Outlier
	for _, g := range like {
		for _, f := range g.figures {
			s := spreads[f.id.Value()]
			if !s.isOutlier(f.value) {
				continue
			}
			outliers = append(outliers, Outlier{
				Card:     g.card(),
				Figure:   s.Name,
				Unit:     s.Unit,
				Value:    f.value,
				Median:   s.Median,
				BelowPct: 100 * (1 - f.value/s.Median),
				File:     g.run.File,
			})
		}
	}
	return outliers
}

// nameDistinctions notes in each group the parameters that differ among the groups of its recipe,
// so that their titles can be told apart.
func nameDistinctions(groups []Group) {
	type parameter struct{ recipe, name string }
	firstValue := map[parameter]event.Value{}
	varies := map[parameter]bool{}
	for _, g := range groups {
		for name, value := range g.Params {
			p := parameter{recipe: g.Recipe, name: name}
			first, seen := firstValue[p]
			if !seen {
				firstValue[p] = value
			} else if value != first {
				varies[p] = true
			}
		}
	}
	for i, g := range groups {
		var words []string
		for _, name := range slices.Sorted(maps.Keys(g.Params)) {
			if varies[parameter{recipe: g.Recipe, name: name}] {
				words = append(words, name+"="+g.Params[name].String())
			}
		}
		groups[i].distinction = view.Join(" ", words...)
	}
}

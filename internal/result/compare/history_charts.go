package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gpush/internal/base/lists"
	"gpush/internal/result/catalog"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

// maxCharted bounds the nodes that get charts. Those with the most failures come first.
const maxCharted = 32

// The plotting area, in the units of the viewBox in history.html.
const (
	plotLeft   = 52.0
	plotWidth  = 456.0
	plotTop    = 10.0
	plotHeight = 100.0
)

const (
	// curveColours is how many classes the page has for curves, from g0 on.
	curveColours = 8
	// An axis reaches down at least to this share of its top, so that small differences do not fill the chart.
	axisBottomShare = 0.9
	// An axis whose top is under smallCount starts at 0, so that a small count looks small.
	smallCount = 20
)

// A chartGroup is the charts of a node's cards, or of one card.
type chartGroup struct {
	Title    string
	From, To string
	Cards    []curve // for the legend
	Charts   []chart
}

type chart struct {
	Title, Unit string
	Low, High   string
	Curves      []curve
}

// A curve is one card's line, with a dot for each run.
type curve struct {
	Class, Title, Path string
	Dots               []dot
}

type dot struct {
	X, Y   float64
	Title  string
	Failed bool
}

// A reading returns the value that a chart shows of a card in one run, or nil if the run has none.
type reading func(*gpu) *float64

// charts returns a group of charts for each node that has more than one run, or a single group if the history
// is of one card. uncharted counts the nodes that get none because of maxCharted.
func (h *History) charts() (groups []chartGroup, uncharted int) {
	lives := h.lives()
	if h.only.Serial != "" {
		lives = []life{{runs: h.runs}}
	}
	for _, l := range lives {
		if len(l.runs) < 2 {
			continue
		}
		if len(groups) == maxCharted {
			uncharted++
			continue
		}
		group := chartRuns(l.runs)
		if h.only.Serial != "" {
			group.Title = h.only.subject()
		}
		if group.Charts != nil {
			groups = append(groups, group)
		}
	}
	return groups, uncharted
}

func chartRuns(runs []*run) chartGroup {
	p := plotter{cards: appearancesOfEachCard(runs), from: runs[0].Started, to: runs[len(runs)-1].Started}
	group := chartGroup{Title: runs[0].Host, From: view.When(p.from), To: view.When(p.to)}
	for _, past := range p.cards {
		group.Cards = append(group.Cards, emptyCurve(past[0]))
	}

	add := func(title, unit string, read reading) {
		c := p.plot(read)
		if c.Curves == nil {
			return
		}
		c.Title = title
		c.Unit = unit
		group.Charts = append(group.Charts, c)
	}
	for _, trend := range catalog.Trends() {
		add(trend.Name, trend.Unit, func(g *gpu) *float64 { return g.figure(idOf(trend)) })
	}
	add(catalog.CoreTemperature.Name, "C, under load", temperatureUnderLoad)
	for i, name := range wearNames() {
		add(name, "in the card's life", wearCount(i))
	}
	return group
}

// appearancesOfEachCard returns a list for each card, with its oldest appearance first.
func appearancesOfEachCard(runs []*run) [][]*gpu {
	var gpus []*gpu
	for _, r := range runs {
		gpus = append(gpus, r.gpus...)
	}
	return lists.GroupBy(gpus, (*gpu).id)
}

// temperatureUnderLoad leaves out the runs that measured no rate, since the card was idle in those.
func temperatureUnderLoad(g *gpu) *float64 {
	if !hasFigures(g) {
		return nil
	}
	return g.temp
}

// wearCount reads the count at that position of wearNames.
func wearCount(position int) reading {
	return func(g *gpu) *float64 {
		if g.wear == nil {
			return nil
		}
		return new(float64(g.wear.counts()[position]))
	}
}

func emptyCurve(g *gpu) curve {
	return curve{
		Class: fmt.Sprint("g", g.Index%curveColours),
		Title: fmt.Sprintf("GPU %d %s", g.Index, g.card().name()),
	}
}

// A plotter draws the charts of some cards over one stretch of time.
type plotter struct {
	cards    [][]*gpu
	from, to time.Time
}

// plot returns a chart with no curve if every value is absent or 0.
func (p plotter) plot(read reading) chart {
	low, high := p.axis(read)
	if high == 0 {
		return chart{}
	}
	c := chart{Low: view.Number(low), High: view.Number(high)}
	for _, past := range p.cards {
		line := p.curve(past, read, low, high)
		if len(line.Dots) > 0 {
			c.Curves = append(c.Curves, line)
		}
	}
	// The last curve is drawn on top, so that should be the one with the most failures.
	slices.SortStableFunc(c.Curves, func(a, b curve) int { return a.failures() - b.failures() })
	return c
}

// axis returns the values at the bottom and the top of a chart.
func (p plotter) axis(read reading) (low, high float64) {
	low = math.Inf(1)
	for _, g := range slices.Concat(p.cards...) {
		if value := read(g); value != nil {
			low = min(low, *value)
			high = max(high, *value)
		}
	}
	if high < smallCount {
		return 0, high
	}
	return min(low, axisBottomShare*high), high
}

func (p plotter) curve(past []*gpu, read reading, low, high float64) curve {
	line := emptyCurve(past[0])
	span := max(p.to.Sub(p.from), time.Nanosecond) // never 0, since it is a divisor
	var points []string
	for _, g := range past {
		value := read(g)
		if value == nil {
			continue
		}
		r := g.run
		fromLeft := plotWidth * float64(r.Started.Sub(p.from)) / float64(span)
		fromTop := plotHeight * (high - *value) / (high - low)
		d := dot{
			X:      math.Round(plotLeft + fromLeft),
			Y:      math.Round(plotTop + fromTop),
			Failed: g.Verdict == report.Fail,
		}
		// A node that is checked every few minutes has many runs to a pixel.
		if line.endsWith(d) {
			continue
		}
		d.Title = fmt.Sprintf("%s: %s, in %s on %s at %s", line.Title, view.Number(*value), r.Recipe, r.Host, r.When())
		line.Dots = append(line.Dots, d)
		points = append(points, fmt.Sprint(d.X, d.Y))
	}
	line.Path = "M" + strings.Join(points, "L") // an SVG path: move to the first point, and draw lines to the rest
	return line
}

// endsWith reports whether the curve's last dot looks the same as d.
func (c curve) endsWith(d dot) bool {
	if len(c.Dots) == 0 {
		return false
	}
	last := c.Dots[len(c.Dots)-1]
	return last.X == d.X && last.Y == d.Y && last.Failed == d.Failed
}

func (c curve) failures() int {
	count := 0
	for _, d := range c.Dots {
		if d.Failed {
			count++
		}
	}
	return count
}

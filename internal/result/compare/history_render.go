package compare

// This file lays out a history as tables, for the terminal and the files.

import (
	"cmp"
	_ "embed" // the page
	"fmt"
	"math"
	"slices"
	"strconv"

	"gpush/internal/base/lists"
	"gpush/internal/result/catalog"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

//go:embed history.html
var historyPage string

// Write atomically replaces the file at path, which CheckOutput has accepted.
func (h *History) Write(path string) error { return write(path, h) }

// JSON returns the runs and the events. The CSV has each card's figures.
func (h *History) JSON() ([]byte, error) { return asJSON(h) }

// Text shows the history for a terminal, with the most urgent table and the summary last.
func (h *History) Text() string {
	tables := h.tables()
	slices.Reverse(tables)
	return asText(tables) + view.Line(h.headline()) + ": " + h.Reason + "\n"
}

func (h *History) markdown() ([]byte, error) {
	return asMarkdown(h.headline(), h.Reason, h.tables()), nil
}

func (h *History) csv() ([]byte, error) { return asSheet(h.runs, nil) }

func (h *History) html() ([]byte, error) {
	charts, uncharted := h.charts()
	return view.Page(tablePage+historyPage, struct {
		*History
		Headline  string
		Tables    []table
		Charts    []chartGroup
		Uncharted int
	}{History: h, Headline: h.headline(), Tables: h.tables(), Charts: charts, Uncharted: uncharted})
}

func (h *History) headline() string {
	headline := view.Join(" of ", "History", h.only.subject())
	if h.Simulated {
		headline += " (simulated)"
	}
	return headline
}

// tables returns those that have a row, the most urgent first.
func (h *History) tables() []table {
	return withRows(
		problemTable(h.Problems),
		standingTable(h.NotRetested),
		waiverTable(h.Waivers),
		h.offenderTable(),
		h.eventTable(),
		h.trendTable(),
		h.overviewTable(),
		testedTable("Cards", h.Cards),
	)
}

func (h *History) offenderTable() table {
	t := table{Title: "Repeat offenders", Head: cardHead("Times", "Last (UTC)", "What")}
	for _, o := range h.Offenders {
		t.add(o.cells(strconv.Itoa(o.Failures), view.When(o.Last), o.Detail)...)
	}
	return t
}

func (h *History) eventTable() table {
	t := table{Title: "Events, the latest first", Head: append([]string{"When (UTC)"}, cardHead("What", "Detail")...)}
	for _, e := range slices.Backward(h.Events) {
		detail := e.Detail
		if e.Remedy != "" {
			detail += "; remedy: " + string(e.Remedy)
		}
		t.add(append([]string{view.When(e.Time)}, e.cells(string(e.What), detail)...)...)
	}
	return t
}

// overviewTable lists a card's runs, a node's runs, or else the nodes.
func (h *History) overviewTable() table {
	switch {
	case h.only.Serial != "":
		return h.cardRunTable()
	case h.only.Host != "":
		return h.nodeRunTable()
	}
	return h.nodeTable()
}

// A life is the runs of one node.
type life struct {
	runs   []*run
	failed int
}

// lives returns the nodes, those with the most failures first.
func (h *History) lives() []life {
	var lives []life
	for _, runs := range lists.GroupBy(h.runs, func(r *run) string { return r.Host }) {
		failed := those(runs, func(r *run) bool { return r.Verdict == report.Fail })
		lives = append(lives, life{runs: runs, failed: len(failed)})
	}
	slices.SortFunc(lives, func(a, b life) int {
		return cmp.Or(b.failed-a.failed, cmp.Compare(a.runs[0].Host, b.runs[0].Host))
	})
	return lives
}

func (h *History) nodeTable() table {
	t := table{
		Title: "Nodes; --host NAME lists one's runs",
		Head:  []string{"Node", "Runs", "Failed", "First (UTC)", "Latest (UTC)", "Latest verdict"},
	}
	for _, l := range h.lives() {
		first := l.runs[0]
		latest := l.runs[len(l.runs)-1]
		verdict := latest.State() + " in " + latest.Recipe
		t.add(first.Host, strconv.Itoa(len(l.runs)), strconv.Itoa(l.failed), first.When(), latest.When(), verdict)
	}
	return t
}

func (h *History) nodeRunTable() table {
	t := table{
		Title: "Runs, the latest first",
		Head:  []string{"Started (UTC)", "Node", "Recipe", "Verdict", "Report", "Reason"},
	}
	for _, r := range slices.Backward(h.runs) {
		t.add(r.When(), r.Host, r.Recipe, r.State(), r.File, r.Reason)
	}
	return t
}

// cardRunTable has the card's own verdict, figures and wear in each run.
func (h *History) cardRunTable() table {
	t := table{
		Title: "Runs, the latest first",
		Head: []string{
			"Started (UTC)", "Node", "Recipe", "GPU", "Verdict",
			"TFLOP/s", "Memory GB/s", "Temp C",
			"ECC corrected", "Uncorrected", "Remapped",
			"Report",
		},
	}
	for _, r := range slices.Backward(h.runs) {
		for _, g := range r.gpus {
			run := []string{r.When(), r.Host, r.Recipe, strconv.Itoa(g.Index), string(g.Verdict)}
			figures := []string{
				numberOrDash(g.figure(idOf(catalog.BurnRate))),
				numberOrDash(g.figure(idOf(catalog.MemoryRate))),
				numberOrDash(g.temp),
			}
			t.add(slices.Concat(run, figures, g.wear.cells(), []string{r.File})...)
		}
	}
	return t
}

// A decline is something of a card that has got worse since an earlier run.
type decline struct {
	what          string
	first, latest string
	since         *run
}

func (h *History) trendTable() table {
	t := table{Title: "Wear, and rates that have fallen", Head: cardHead("What", "First", "Latest", "Since (UTC)")}
	for _, past := range h.cards {
		card := past[len(past)-1].card()
		for _, d := range slices.Concat(grownWear(past), worsenedFigures(past)) {
			t.add(card.cells(d.what, d.first, d.latest, d.since.When())...)
		}
	}
	return t
}

// grownWear compares the first and the latest counters among a card's appearances.
func grownWear(past []*gpu) []decline {
	counted := those(past, hasWear)
	if len(counted) == 0 {
		return nil
	}
	first := counted[0]
	latest := counted[len(counted)-1]
	var declines []decline
	for i, name := range wearNames() {
		before := first.wear.counts()[i]
		after := latest.wear.counts()[i]
		if after > before {
			d := decline{what: name, first: fmt.Sprint(before), latest: fmt.Sprint(after), since: first.run}
			declines = append(declines, d)
		}
	}
	return declines
}

// worsenedFigures compares a card's latest rates and temperature with those of its first like run.
func worsenedFigures(past []*gpu) []decline {
	latest, _ := lastWhere(past, hasFigures)
	if latest == nil {
		return nil
	}
	first := past[slices.IndexFunc(past, latest.isMeasuredLike)]

	var declines []decline
	for _, trend := range catalog.Trends() {
		before := first.figure(idOf(trend))
		after := latest.figure(idOf(trend))
		if before == nil || after == nil {
			continue
		}
		lowestWithinNoise := *before * (1 - leastChangePct/100.0)
		if *after >= lowestWithinNoise {
			continue
		}
		declines = append(declines, decline{
			what:   trend.Name,
			first:  quantity(*before, trend.Unit),
			latest: fmt.Sprintf("%s (%.1f%%)", quantity(*after, trend.Unit), changePct(*before, *after)),
			since:  first.run,
		})
	}
	if first.temp != nil && latest.temp != nil && math.Round(*latest.temp-*first.temp) >= leastChangeC {
		core := catalog.CoreTemperature
		declines = append(declines, decline{
			what:   core.Name,
			first:  quantity(*first.temp, core.Unit),
			latest: quantity(*latest.temp, core.Unit),
			since:  first.run,
		})
	}
	return declines
}

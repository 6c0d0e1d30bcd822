package compare

// This file lays out a comparison as tables, for the terminal and the files.

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gpush/internal/base/lists"
	"gpush/internal/result/report"
	"gpush/internal/result/store"
	"gpush/internal/result/view"
)

const (
	maxNodesInFull = 50  // in a larger fleet, the table of nodes leaves out those that passed
	maxGroups      = 50  // the most groups that get a table of their figures
	maxHosts       = 12  // the most hosts that are named for one odd version
	maxReason      = 100 // the most characters of a reason in the table of nodes
)

// Text shows the comparison for a terminal, with the verdict last.
// It includes the baseline, if Write has written one.
func (f *Fleet) Text() string {
	tables := append(f.tables(), f.written.tables()...)
	return asText(tables) + f.headline() + ": " + f.Reason + "\n"
}

// JSON returns the whole comparison.
func (f *Fleet) JSON() ([]byte, error) { return asJSON(f) }

// Write atomically replaces the file at path, which CheckOutput has accepted.
// A page also gets its nodes' own pages.
func (f *Fleet) Write(path string) error {
	if isBaselineName(path) {
		return f.writeBaseline(path)
	}
	if isMetricsName(path) {
		data, err := f.prometheus()
		if err != nil {
			return err
		}
		return store.WriteFile(path, data)
	}
	var pagesErr error
	if strings.EqualFold(filepath.Ext(path), ".html") {
		pagesErr = f.writeNodePages(path)
	}
	return errors.Join(pagesErr, write(path, f))
}

func (f *Fleet) markdown() ([]byte, error) {
	tables := f.tables()
	slices.Reverse(tables)
	return asMarkdown(f.headline()+": fleet comparison", f.Reason, tables), nil
}

func (f *Fleet) headline() string {
	head := report.Head{Verdict: f.Verdict, Simulated: f.Simulated}
	return head.Headline()
}

// tables returns the whole comparison. The most urgent is last, where a terminal leaves it in sight.
func (f *Fleet) tables() []table {
	var tables []table
	for _, g := range f.Groups[:min(len(f.Groups), maxGroups)] {
		tables = append(tables, g.table())
	}
	tables = append(tables, f.nodeTable())
	return append(tables, f.findings()...)
}

// findings returns the tables that have a row, the most urgent last.
func (f *Fleet) findings() []table {
	return withRows(
		testedTable("Overdue: no test in "+view.Seconds(f.OverdueAfterS), f.Overdue),
		f.changeTable(),
		f.oddTable(),
		networkTable(f.Networks),
		f.voteTable(),
		waiverTable(f.Waivers),
		f.probationTable(),
		problemTable(f.Problems),
		f.untestedTable(),
		f.outlierTable(),
		f.dissentTable(),
		standingTable(f.NotRetested),
		f.failureTable(),
	)
}

func (f *Fleet) nodeTable() table {
	t := table{Title: "Nodes", Head: []string{"Node", "Verdict", "GPUs", "Recipe", "Started (UTC)", "Reason"}}
	listsAll := len(f.Nodes) <= maxNodesInFull
	if !listsAll {
		t.Title = "Nodes that did not pass"
	}
	for _, n := range f.Nodes {
		if listsAll || n.State() != statePassed {
			t.add(n.Host, n.State(), strconv.Itoa(n.GPUs), n.Recipe, n.When(), view.Clip(n.Why(), maxReason))
		}
	}
	return t
}

func (f *Fleet) failureTable() table {
	t := table{Title: "Failures", Head: cardHead("Check", "Found", "Remedy", "Action")}
	for _, n := range f.Nodes {
		for _, x := range n.Failures {
			t.add(x.cells(x.Check, x.Found, string(x.Remedy), x.Action)...)
		}
	}
	return t
}

func standingTable(standing []Standing) table {
	t := table{
		Title: "Failed earlier and not retested",
		Head:  cardHead("Check", "Found", "Remedy", "Report", "To repeat", "Why it stands"),
	}
	for _, s := range standing {
		t.add(s.cells(orDash(s.Check), s.Found, string(s.Remedy), s.File, s.title, s.Why)...)
	}
	return t
}

func (f *Fleet) untestedTable() table {
	t := table{
		Title: "Left untested by an earlier run",
		Head:  []string{"Node", "Started (UTC)", "Reason", "Report", "To repeat", "Why it stands"},
	}
	for _, u := range f.Untested {
		t.add(u.Host, view.When(u.Started), u.Reason, u.File, u.title, u.Why)
	}
	return t
}

func (f *Fleet) probationTable() table {
	t := table{
		Title: "On probation: gave wrong results, and passed since",
		Head:  cardHead("Check", "Failed (UTC)", "Passed (UTC)", "Remedy", "Report"),
	}
	for _, p := range f.Probation {
		t.add(p.cells(p.Check, view.When(p.FailedAt), view.When(p.PassedAt), string(p.Remedy), p.File)...)
	}
	return t
}

// outlierTable has a row for each GPU, with its worst figure.
func (f *Fleet) outlierTable() table {
	t := table{Title: "Outliers", Head: cardHead("Figure", "Value", "Like GPUs", "Below")}
	for _, ofCard := range lists.GroupBy(f.Outliers, func(o Outlier) Card { return o.Card }) {
		worst := ofCard[0]
		t.add(worst.cells(
			worstOf(worst.Figure, len(ofCard)),
			quantity(worst.Value, worst.Unit),
			quantity(worst.Median, worst.Unit),
			fmt.Sprintf("%.1f%%", worst.BelowPct),
		)...)
	}
	return t
}

// changeTable has a row for each change, except that only the worst of a GPU's changed rates gets one.
func (f *Fleet) changeTable() table {
	rates := map[Card][]Change{}
	for _, c := range f.Changes {
		if c.Pct != nil {
			rates[c.Card] = append(rates[c.Card], c)
		}
	}
	t := table{Title: "Changes since an earlier run", Head: cardHead("What", "Before", "After", "Since (UTC)")}
	for _, c := range f.Changes {
		if c.Pct == nil {
			t.add(c.cells(c.What, c.Before, c.After, view.When(c.Since))...)
			continue
		}
		ofCard := rates[c.Card]
		worst := slices.MinFunc(ofCard, func(a, b Change) int { return cmp.Compare(*a.Pct, *b.Pct) })
		if c == worst {
			after := fmt.Sprintf("%s (%+.1f%%)", c.After, *c.Pct)
			t.add(c.cells(worstOf(c.What, len(ofCard)), c.Before, after, view.When(c.Since))...)
		}
	}
	return t
}

// worstOf names the figure that stands for several, since a slow GPU is slow in most of them.
func worstOf(figure string, count int) string {
	if count == 1 {
		return figure
	}
	return fmt.Sprintf("%s (worst of %d)", figure, count)
}

func (f *Fleet) oddTable() table {
	t := table{Title: "Odd versions", Head: []string{"What", "Version", "Usual", "Model", "Where"}}
	for _, o := range f.Odd {
		t.add(o.Kind, o.Version, o.Usual, o.Model, o.where())
	}
	return t
}

// where names the GPUs by node: "a GPUs 0-7; b GPU 3".
func (o Odd) where() string {
	nodes := lists.GroupBy(o.GPUs, func(c Card) string { return c.Host })
	var places []string
	for _, cards := range nodes[:min(len(nodes), maxHosts)] {
		var indexes []int
		for _, c := range cards {
			indexes = append(indexes, *c.GPU)
		}
		places = append(places, cards[0].Host+" "+view.GPUs(indexes))
	}
	if len(nodes) > maxHosts {
		places = append(places, "and "+view.Count(len(nodes)-maxHosts, "more node"))
	}
	return strings.Join(places, "; ")
}

func (g Group) table() table {
	t := table{Title: g.Title(), Head: []string{"Figure", "Unit", "Lowest", "Median", "Highest"}}
	for _, s := range g.Spreads {
		t.add(s.Name, s.Unit, view.Number(s.Min), view.Number(s.Median), view.Number(s.Max))
	}
	return t
}

// Title says what the GPUs of a group share.
func (g Group) Title() string {
	model := g.Model
	if g.PowerLimitW > 0 {
		model += " at " + quantity(g.PowerLimitW, "W")
	}
	command := view.Join(" ", g.Recipe, g.distinction)
	title := view.Join(", ", model, command, view.Count(g.GPUs, "GPU"))
	if g.burnIsSlowerPath {
		title += ", with burn.rate on the slower path"
	}
	if g.TooFew() {
		title += ": too few to compare"
	}
	return title
}

// TooFew reports whether the group is too small to have an outlier.
func (g Group) TooFew() bool { return g.GPUs < minGroup }

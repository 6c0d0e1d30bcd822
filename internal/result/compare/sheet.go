package compare

// This file makes the CSV of a comparison or a history.

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"gpush/internal/base/lists"
	"gpush/internal/result/event"
	"gpush/internal/result/view"
)

// csv has a row for each GPU of the run that speaks for each node, and for the other cards that the node holds.
func (f *Fleet) csv() ([]byte, error) {
	overdue := f.overdueCards()
	others := map[string][]*gpu{} // by host
	for _, g := range f.present {
		others[g.run.Host] = append(others[g.run.Host], g)
	}
	onProbation := map[string]bool{}
	tallies := map[identity]tally{}
	for _, c := range f.cards {
		onProbation[c.UUID] = c.OnProbation
		tallies[c.seen.id()] = c.seen.tested
		if c.OnProbation || overdue[c.UUID] || c.seen.run.agent {
			others[c.Host] = append(others[c.Host], c.seen)
		}
	}

	pasts := pastsOf(f.tests)
	var nodes []*run
	for _, r := range f.latest {
		node := *r
		node.gpus = nil
		for _, g := range firstInEachSlot(slices.Concat(r.gpus, others[r.Host])) {
			row := *g
			row.figures = figuresToShow(g, pasts[g.id()])
			row.tested = cmp.Or(tallies[g.id()], g.tested)
			node.gpus = append(node.gpus, &row)
		}
		nodes = append(nodes, &node)
	}
	flags := []flagColumn{{name: "overdue", of: overdue}, {name: "on_probation", of: onProbation}}
	return asSheet(nodes, f.missingNodes(), flags...)
}

// firstInEachSlot returns those of a node's GPUs that no earlier one in the list shares a slot with, by index.
func firstInEachSlot(gpus []*gpu) []*gpu {
	var first []*gpu
	for _, inSlot := range lists.GroupBy(gpus, (*gpu).slot) {
		first = append(first, inSlot[0])
	}
	slices.SortStableFunc(first, func(a, b *gpu) int { return a.Index - b.Index })
	return first
}

// figuresToShow returns a card's own figures. But patrols and agents measure nothing, and are nearly always
// a watched node's latest run. So in one of those, the card has the figures that were last measured.
func figuresToShow(g *gpu, past []*gpu) []figure {
	measured, _ := lastWhere(past, hasFigures)
	if measured != nil && !hasFigures(g) && (g.run.stoppable || g.run.agent) {
		return measured.figures
	}
	return g.figures
}

// asSheet returns a CSV with a row for each GPU of each run. A missing node and a run without GPUs get one row each.
func asSheet(runs []*run, missing []Node, flags ...flagColumn) ([]byte, error) {
	s := sheet{figures: figuresIn(runs), flags: flags}
	head := s.head()
	remedyColumn := slices.Index(head, "remedy")
	// row leaves the columns after cells empty, but for the remedy.
	row := func(cells []string, remedy event.Remedy) []string {
		padded := make([]string, len(head))
		copy(padded, cells)
		padded[remedyColumn] = string(remedy)
		return padded
	}
	// view.CSV takes every row, so what yield returns does not matter.
	return view.CSV(func(yield func([]string) bool) {
		yield(head)
		for _, n := range missing {
			yield(row(nodeCells(n, ""), ""))
		}
		for _, r := range runs {
			ofNode := nodeCells(r.Node, strconv.FormatBool(r.simulated))
			if len(r.gpus) == 0 {
				yield(row(ofNode, r.remedyFor("")))
			}
			for _, g := range r.gpus {
				yield(row(slices.Concat(ofNode, s.gpuCells(g)), r.remedyFor(event.GPUPart(g.Index))))
			}
		}
	})
}

// A sheet has a column for each figure that any GPU has.
type sheet struct {
	figures []figureID
	flags   []flagColumn
}

// A flagColumn says true or false of each card.
type flagColumn struct {
	name string
	of   map[string]bool // by UUID
}

func figuresIn(runs []*run) []figureID {
	present := map[figureID]bool{}
	for _, r := range runs {
		for _, g := range r.gpus {
			for _, f := range g.figures {
				present[f.id.Value()] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(present), figureID.compare)
}

func (s sheet) head() []string {
	head := []string{"host", "state", "reason", "recipe", "started", "simulated", "file"}
	head = append(head, "gpu", "serial", "uuid", "model", "driver", "vbios", "verdict")
	head = append(head, "power_limit_w", "temperature_c")
	head = append(head, wearNames()...)
	for _, id := range s.figures {
		head = append(head, id.name+" ("+id.unit+")")
	}
	head = append(head, "remedy", "verified_hours", "last_test")
	for _, flag := range s.flags {
		head = append(head, flag.name)
	}
	return head
}

func nodeCells(n Node, simulated string) []string {
	return []string{n.Host, n.State(), n.Why(), n.Recipe, n.When(), simulated, n.File}
}

func (s sheet) gpuCells(g *gpu) []string {
	cells := []string{strconv.Itoa(g.Index), g.Serial, g.UUID, g.Name, g.Driver, g.VBIOS, string(g.Verdict)}
	cells = append(cells, exactNumber(g.PowerLimitW), exactNumber(g.temp))
	cells = append(cells, g.wear.cells()...)
	for _, id := range s.figures {
		cells = append(cells, exactNumber(g.figure(id)))
	}
	const remedy = "" // asSheet fills it in
	cells = append(cells, remedy, exactNumber(new(g.tested.hours())), g.tested.when())
	for _, flag := range s.flags {
		cells = append(cells, strconv.FormatBool(flag.of[g.UUID]))
	}
	return cells
}

func exactNumber(x *float64) string {
	if x == nil {
		return ""
	}
	return strconv.FormatFloat(*x, 'f', -1, 64)
}

// remedyFor returns the remedy of the part's first failure in the run, or "" if it had none.
func (r *run) remedyFor(part event.PartID) event.Remedy {
	for _, f := range r.failures {
		if f.part == part {
			return f.remedy
		}
	}
	return ""
}

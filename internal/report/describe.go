package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpush/internal/event"
	"gpush/internal/report/view"
)

// findings returns the checks with those statuses, in that order, with repeats of the same words counted.
func (r *Report) findings(statuses ...event.Status) []Check {
	type words struct {
		key
		detail, action string
	}
	var found []Check
	for _, status := range statuses {
		seen := map[words]int{}
		for _, c := range r.Checks {
			if c.Status != status {
				continue
			}
			w := words{checkKey(c.Check), c.Detail, c.Action}
			if i, ok := seen[w]; ok {
				f := &found[i]
				f.Count, f.Range = f.Times()+c.Times(), f.with(f.Value).union(c.with(c.Value))
			} else {
				seen[w] = len(found)
				found = append(found, c)
			}
		}
	}
	return found
}

// subject names what a check is about: "GPU 3", "GPU 0 to GPU 1" or "node".
func subject(gpu, peer *int) string {
	s := "node"
	if gpu != nil {
		s = fmt.Sprintf("GPU %d", *gpu)
	}
	if peer != nil {
		s += fmt.Sprintf(" to GPU %d", *peer)
	}
	return s
}

// show rounds a measured value, and leaves whole numbers and texts as they are.
func show(v event.Value) string {
	if x, ok := v.Number(); ok && strings.ContainsAny(v.String(), ".e") {
		if x == float64(int64(x)) {
			return fmt.Sprint(int64(x))
		}
		return view.Number(x)
	}
	return v.String()
}

// measure puts a check's value beside its limit: "12 wrong values (limit 0)".
func measure(c event.Check) string {
	if c.Value.IsNull() || c.Limit.IsNull() && c.Value.String() == "false" {
		return ""
	}
	value, limit := show(c.Value), show(c.Limit)
	if value == limit { // rounding must not hide a near miss
		value, limit = c.Value.String(), c.Limit.String()
	}
	if c.Limit.IsNull() {
		return amount(value, c.Unit)
	}
	return amount(value, c.Unit) + " (limit " + limit + ")"
}

// amount joins a value and its unit, which after 1 loses the s of a regular plural: "1 wrong value", but "1 ms".
func amount(value, unit string) string {
	if value == "1" && regexp.MustCompile(`^[A-Za-z ]{2,}([^ /eipsu]|[^hisx]e)s$`).MatchString(unit) {
		unit = strings.TrimSuffix(unit, "s")
	}
	return view.Join(" ", value, unit)
}

// Evidence is what a check found, without its name.
func (c Check) Evidence() string {
	return view.Join(" ", view.Join(": ", measure(c.Check), c.Detail), c.words())
}

// Evidence is a record's value, without its name.
func (r Record) Evidence() string { return view.Join(" ", amount(show(r.Value), r.Unit), r.words()) }

func (r Repeats) words() string {
	switch {
	case r.Count <= 1:
		return ""
	case r.Range != nil && r.Range[0] != r.Range[1]:
		return fmt.Sprintf("(%d times, from %s to %s)", r.Count, view.Number(r.Range[0]), view.Number(r.Range[1]))
	}
	return fmt.Sprintf("(%d times)", r.Count)
}

// short shows a figure for a table.
func short(x float64) string {
	if x >= 99.95 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.1f", x)
}

func (h *Head) title() string {
	return cmp.Or(h.Recipe.Name, "gpush") + " on " + cmp.Or(h.Host.Name, "an unnamed node")
}

func describe(c Check) string {
	return view.Join(": ", subject(c.GPU, c.Peer)+" "+c.Name, c.Evidence())
}

// Part identifies a card to whoever has to find it or send it back.
func (g *GPU) Part() string {
	labelled := func(label, s string) string {
		if s == "" {
			return ""
		}
		return label + " " + s
	}
	var module string
	if g.ModuleID != nil {
		module = fmt.Sprintf("module %d", *g.ModuleID)
	}
	return view.Join(", ", g.Name, "serial "+cmp.Or(g.Serial, "n/a"), labelled("part", g.PartNumber), labelled("PCI", g.PCI), module, g.UUID)
}

// parts identifies the cards that a check names.
func (h *Head) parts(c Check) []string {
	var parts []string
	for _, index := range []*int{c.GPU, c.Peer} {
		if index != nil && h.GPU(*index) != nil {
			parts = append(parts, fmt.Sprintf("GPU %d: %s", *index, h.GPU(*index).Part()))
		}
	}
	return parts
}

// A fault is all the failures of one GPU, or of the node as a whole.
type fault struct {
	Checks         []Check
	Parts, Actions []string // each once
	Reruns         []string // the first of each check
	Series         *Series  // if the GPU had wrong results
}

// faults groups failures by GPU, in the order in which those first failed.
func (r *Report) faults(failures []Check) []*fault {
	var faults []*fault
	byGPU := map[int]*fault{}
	add := func(list *[]string, texts ...string) {
		for _, s := range texts {
			if s != "" && !slices.Contains(*list, s) {
				*list = append(*list, s)
			}
		}
	}
	for _, c := range failures {
		f := byGPU[orNode(c.GPU)]
		if f == nil {
			f = &fault{}
			if i := slices.IndexFunc(r.Series, func(s Series) bool { return s.GPU == orNode(c.GPU) && len(s.WrongResults) > 0 }); i >= 0 {
				f.Series = &r.Series[i]
			}
			byGPU[orNode(c.GPU)], faults = f, append(faults, f)
		}
		if !slices.ContainsFunc(f.Checks, func(o Check) bool { return o.Name == c.Name && o.Rerun != "" }) {
			add(&f.Reruns, c.Rerun)
		}
		f.Checks = append(f.Checks, c)
		add(&f.Parts, r.parts(c)...)
		add(&f.Actions, c.Action)
	}
	return faults
}

// Subject names the GPU, or the node.
func (f *fault) Subject() string { return subject(f.Checks[0].GPU, nil) }

// A note is a skip or a warning that may hold for several GPUs.
type note struct {
	Name, Text, Action string
	gpus               []int
}

// Subject names the GPUs that n holds for.
func (n note) Subject() string {
	if len(n.gpus) == 0 {
		return "node"
	}
	return view.GPUs(n.gpus)
}

// notes returns the checks with that status, those in the same words collapsed across GPUs.
func (r *Report) notes(status event.Status) []note {
	var notes []note
	seen := map[[3]string]int{}
	for _, c := range r.findings(status) {
		text := c.Evidence()
		if c.Peer != nil && status != event.Skip {
			text = view.Join(": ", fmt.Sprintf("to GPU %d", *c.Peer), text)
		}
		words := [3]string{c.Name, text, c.Action}
		i, ok := seen[words]
		if !ok {
			i, seen[words] = len(notes), len(notes)
			notes = append(notes, note{Name: c.Name, Text: text, Action: c.Action})
		}
		if c.GPU != nil {
			notes[i].gpus = append(notes[i].gpus, *c.GPU)
		}
	}
	return notes
}

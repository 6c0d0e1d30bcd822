package ticket

import (
	"fmt"

	"gpush/internal/base/lists"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

// A Group is the findings of one check on one part. It is never empty.
type Group []report.Check

// Describe tells of the first finding in one line, and counts the others.
func (g Group) Describe() string { return view.Join(" ", g[0].Describe(), g.More()) }

// More counts the findings after the first. It is empty if there are none.
func (g Group) More() string {
	times := 0
	for _, c := range g[1:] {
		times += c.Times()
	}
	if times == 0 {
		return ""
	}
	return fmt.Sprintf("(and %d more, up to %s into the run)", times, g[len(g)-1].At())
}

// maxNodeGroups bounds the groups of one check on the node as a whole. Each such finding gets a group
// of its own, since each may be about a different thing, such as a different missing GPU.
// Findings beyond the bound join the last group.
const maxNodeGroups = 8

// groupChecks groups checks by their part, name and waiver, in the order of the first of each.
func groupChecks(checks []report.Check) []Group {
	type key struct {
		name   string
		part   event.PartID
		waiver event.Waiver
		number int // which of the node's groups of that name, from 1; 0 for any other part
	}
	seenOfNode := map[string]int{}
	keyOf := func(c report.Check) key {
		k := key{name: c.Name, part: c.Part, waiver: c.WaiverOrZero()}
		if c.Part == "" {
			seenOfNode[c.Name]++
			k.number = min(seenOfNode[c.Name], maxNodeGroups)
		}
		return k
	}

	var groups []Group
	for _, group := range lists.GroupBy(checks, keyOf) {
		groups = append(groups, group)
	}
	return groups
}

// A Note is an error, a warning or a skip. It stands once for all the parts that have it in the same words.
type Note struct {
	Name, Text, Action string
	Parts              []event.PartID
}

// Subject names the parts that the note is about.
func (n Note) Subject() string { return report.PartList(n.Parts) }

// Notes returns a report's checks of one status.
func Notes(r *report.Report, status event.Status) []Note {
	var groups []Group
	if status == event.Warn {
		groups = groupChecks(r.ChecksWith(status))
	} else {
		// Errors or skips of one name may each give a different reason. A group shows only its first
		// and counts the rest, so each gets a group of its own.
		for _, c := range r.ChecksWith(status) {
			groups = append(groups, Group{c})
		}
	}

	var notes []Note
	for _, alike := range lists.GroupBy(groups, Group.wording) {
		w := alike[0].wording()
		note := Note{Name: w.name, Text: w.text, Action: w.action}
		for _, group := range alike {
			note.Parts = append(note.Parts, group[0].Part)
		}
		notes = append(notes, note)
	}
	return notes
}

// A wording is what a Note says, apart from its parts.
type wording struct{ name, text, action string }

func (g Group) wording() wording {
	c := g[0]
	text := view.Join(" ", c.Evidence(), g.More())
	if c.Peer != nil && c.Status != event.Skip {
		text = view.Join(": ", fmt.Sprintf("to GPU %d", *c.Peer), text)
	}
	return wording{name: c.Name, text: text, action: c.Action}
}

// Package compare finds the nodes and GPUs that need attention among many
// reports. docs/reports.md states its rules.
package compare

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpush/internal/event"
	"gpush/internal/report"
	"gpush/internal/report/view"
)

// A Fleet is the outcome of a comparison.
type Fleet struct {
	Comparison int            `json:"comparison"` // the version of this format
	Verdict    report.Verdict `json:"verdict"`
	ExitCode   int            `json:"exit_code"`
	Reason     string         `json:"reason"`
	Simulated  bool           `json:"simulated"`
	Runs       int            `json:"runs"`
	Problems   []string       `json:"problems"` // files that could not be read or were left out
	Nodes      []Node         `json:"nodes"`    // the worst first
	// NotRetested holds failures of earlier runs that no later run has cleared.
	NotRetested []Failure `json:"not_retested"`
	Outliers    []Outlier `json:"outliers"`
	Odd         []Odd     `json:"odd_versions"`
	Changes     []Change  `json:"changes"`
	Groups      []Group   `json:"groups"`
	Networks    []Network `json:"networks"`
}

// A Node is a host as its latest run found it.
type Node struct {
	Host       string         `json:"host"`
	File       string         `json:"file"`
	Recipe     string         `json:"recipe"`
	Started    time.Time      `json:"started"`
	Verdict    report.Verdict `json:"verdict"`
	Unfinished bool           `json:"unfinished"`
	Reason     string         `json:"reason"`
	GPUs       int            `json:"gpus"`
	Failures   []Failure      `json:"failures"` // the first of each part and of the node itself
}

// A Card says where to find a part. GPU is set only for a GPU.
type Card struct {
	Host   string       `json:"host"`
	Part   event.PartID `json:"part"`
	GPU    *int         `json:"gpu"`
	Serial string       `json:"serial"`
	UUID   string       `json:"uuid"`
}

// A Failure is a failed check.
type Failure struct {
	Card
	Check  string `json:"check"`
	Found  string `json:"found"`
	Action string `json:"action"`
	File   string `json:"file"`
}

// Files compares the reports named and those under the directories named.
// What cannot be read is listed in Problems, and the rest still counts.
func Files(paths []string) *Fleet {
	found := find(paths)
	runs, unreadable := found.load()
	return compareRuns(runs, append(found.problems, unreadable...))
}

func compareRuns(runs []*run, problems []string) *Fleet {
	f := &Fleet{Comparison: 1, Problems: append([]string{}, problems...), Nodes: []Node{}}
	f.Simulated = len(runs) > 0 && !slices.ContainsFunc(runs, func(r *run) bool { return !r.simulated })
	runs = history(slices.DeleteFunc(runs, func(r *run) bool {
		if r.simulated != f.Simulated {
			f.Problems = append(f.Problems, r.File+": left out: a simulated run among real ones")
		}
		return r.simulated != f.Simulated
	}))
	f.Runs = len(runs)

	latest, past := map[string]*run{}, pasts{}
	for _, r := range runs {
		latest[r.Host] = r
		for _, g := range r.gpus {
			past[g.id()] = append(past[g.id()], g)
		}
	}
	var present []*gpu
	for _, r := range runs {
		if latest[r.Host] == r {
			f.Nodes = append(f.Nodes, r.Node)
			present = append(present, r.gpus...)
		}
	}
	slices.SortStableFunc(present, func(a, b *gpu) int { return cmp.Compare(a.run.Host, b.run.Host) })
	order := []report.Verdict{report.Fail, report.Error, report.Interrupted, report.None, report.Pass}
	slices.SortFunc(f.Nodes, func(a, b Node) int {
		return cmp.Or(slices.Index(order, a.Verdict)-slices.Index(order, b.Verdict), cmp.Compare(a.Host, b.Host))
	})
	f.NotRetested = notRetested(runs, latest)
	f.Groups, f.Outliers = outliers(past.measured(present))
	f.Odd, f.Changes = oddVersions(present), past.changes(present)
	f.Networks = networks(runs)
	f.judge()
	return f
}

// State is the verdict, or "unfinished" for a run that died before anything failed.
func (n Node) State() string {
	if n.Unfinished && n.Verdict != report.Fail {
		return string(report.Unfinished)
	}
	return string(n.Verdict)
}

func (f *Fleet) judge() {
	nodes, slow := map[string]int{}, map[Card]bool{}
	for _, n := range f.Nodes {
		nodes[n.State()]++
	}
	for _, o := range f.Outliers {
		slow[o.Card] = true
	}
	switch {
	case nodes["fail"]+len(slow)+len(f.NotRetested) > 0:
		f.Verdict, f.ExitCode = report.Fail, 1
	case len(f.Nodes) == 0, len(f.Problems) > 0, nodes["pass"]+nodes["none"] < len(f.Nodes):
		f.Verdict, f.ExitCode = report.Error, 3
	case nodes["pass"] == 0:
		f.Verdict = report.None
	default:
		f.Verdict = report.Pass
	}
	some := func(n int, text string) string {
		if n == 0 {
			return ""
		}
		return text
	}
	state := func(state, words string) string { return some(nodes[state], fmt.Sprint(nodes[state], " ", words)) }
	f.Reason = view.Join("; ",
		view.Join(", ", view.Count(len(f.Nodes), "node"), state("fail", "failed"), state("unfinished", "unfinished"),
			state("error", "could not be tested"), state("interrupted", "interrupted"), state("none", "without a check"), state("pass", "passed")),
		some(len(slow), view.Count(len(slow), "slow GPU")),
		some(len(f.NotRetested), view.Count(len(f.NotRetested), "earlier failure")+" not retested"),
		some(len(f.Problems), view.Count(len(f.Problems), "file")+" not counted"))
}

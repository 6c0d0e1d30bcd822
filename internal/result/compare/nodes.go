package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpush/internal/base/lists"
	"gpush/internal/base/stats"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

// A Node is a host as its latest run found it.
type Node struct {
	Host       string         `json:"host"`
	File       string         `json:"file"`
	Recipe     string         `json:"recipe"`
	Started    time.Time      `json:"started"`
	Verdict    report.Verdict `json:"verdict"` // of that run; State is the node's own
	Unfinished bool           `json:"unfinished"`
	Reason     string         `json:"reason"`
	GPUs       int            `json:"gpus"`
	Failures   []Failure      `json:"failures"` // the first of each part and of the node itself
	// Missing says that the node was expected and has no report.
	Missing bool `json:"missing"`
	// SlowGPUs counts its outliers.
	SlowGPUs int `json:"slow_gpus"`
	// Underpowered says that it ran under a lower power limit than like nodes, so its speed is unknown.
	Underpowered bool `json:"underpowered"`
	// Remarks tell what the other reports show of the node, and of a power limit under the default.
	Remarks []string `json:"remarks"`
	// Page is where the HTML comparison links to, from its own directory.
	Page string `json:"-"`

	awaitsRetest           bool // a failure of an earlier run stands against it
	hasWaiver              bool // a failure would stand against it, but for a waiver that is in force
	isOutvoted, isDisputed bool // it holds a card with that kind of Dissent
	hasGap                 bool // an earlier run did not finish or could not test, and none has made up for that
}

// The states of a node.
const (
	stateFailed      = string(report.Fail)
	stateOutvoted    = "outvoted"
	stateDisputed    = "disputed"
	stateSlow        = "slow"
	stateNotRetested = "not retested"
	stateError       = string(report.Error)
	stateUnfinished  = string(report.Unfinished)
	stateInterrupted = string(report.Interrupted)
	stateUntested    = "untested"
	stateCapped      = "capped" // see Node.Underpowered
	stateNoCheck     = string(report.None)
	statePassed      = string(report.Pass)
)

var statesWorstFirst = []string{
	stateFailed, stateOutvoted, stateSlow, stateNotRetested, stateError, stateUnfinished,
	stateInterrupted, stateUntested, stateDisputed, stateCapped, stateNoCheck, statePassed,
}

// State is the node's standing in the fleet. Usually that is the verdict of its latest run, with two exceptions.
// A run that died before anything failed leaves the node unfinished. And if the run found nothing wrong,
// other reports may still count against the node.
func (n Node) State() string {
	switch {
	case n.Missing:
		return stateUntested
	case n.isOutvoted && n.Verdict != report.Fail:
		return stateOutvoted
	case n.Unfinished && n.Verdict != report.Fail:
		return stateUnfinished
	case n.Verdict != report.Pass && n.Verdict != report.None:
		return string(n.Verdict)
	case n.SlowGPUs > 0:
		return stateSlow
	case n.awaitsRetest:
		return stateNotRetested
	case n.hasGap:
		return stateUntested
	case n.isDisputed:
		return stateDisputed
	case n.Underpowered:
		return stateCapped
	}
	return string(n.Verdict)
}

// MarshalJSON adds the state to the node's fields.
func (n Node) MarshalJSON() ([]byte, error) {
	type fields Node // has no methods, so this one is not called again
	return json.Marshal(struct {
		fields
		State string `json:"state"`
	}{fields: fields(n), State: n.State()})
}

// Tone is the colour of the state on a page.
func (n Node) Tone() string {
	switch n.State() {
	case stateOutvoted, stateSlow, stateNotRetested:
		return string(event.Fail)
	case stateUntested, stateDisputed:
		return string(event.Error)
	case stateCapped:
		return string(event.Warn)
	}
	return string(n.Verdict)
}

// Why is the reason for the state. A failure comes before the remarks, and any other verdict after them.
func (n Node) Why() string {
	remarks := view.Join("; ", n.Remarks...)
	if n.Verdict == report.Fail {
		return view.Join("; ", n.Reason, remarks)
	}
	return view.Join("; ", remarks, n.Reason)
}

// When is the start of the node's run, if it had one.
func (n Node) When() string {
	if n.Missing {
		return ""
	}
	return view.When(n.Started)
}

func (n *Node) remark(text string) { n.Remarks = append(n.Remarks, text) }

// markNodes notes on each node what the fleet shows of it.
func (f *Fleet) markNodes(latest map[string]*run) {
	f.markDissent(latest)
	f.markSlow(latest)
	f.markNotRetested(latest)
	f.markUntested(latest)
	f.markCapped(latest)
	f.markProbation(latest)
	f.markWaivers(latest)
}

// listNodes lists the nodes, adds the expected ones that have no report, and puts the worst first.
func (f *Fleet) listNodes(expected []string) {
	f.Nodes = []Node{}
	for _, r := range f.latest {
		f.Nodes = append(f.Nodes, r.Node)
	}
	for _, host := range missingHosts(expected, f.Nodes) {
		f.Nodes = append(f.Nodes, Node{
			Host:     host,
			Verdict:  report.Error,
			Missing:  true,
			Reason:   "it has no report",
			Failures: []Failure{},
			Remarks:  []string{},
		})
	}
	rank := func(n Node) int { return slices.Index(statesWorstFirst, n.State()) }
	slices.SortFunc(f.Nodes, func(a, b Node) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Host, b.Host)) })
}

func (f *Fleet) missingNodes() []Node {
	return those(f.Nodes, func(n Node) bool { return n.Missing })
}

func (f *Fleet) markSlow(latest map[string]*run) {
	slow := map[string][]int{}
	for _, o := range f.Outliers {
		slow[o.Host] = union(slow[o.Host], []int{*o.GPU})
	}
	for host, gpus := range slow {
		latest[host].SlowGPUs = len(gpus)
		latest[host].remark("slower than like GPUs: " + view.GPUs(gpus))
	}
}

func (f *Fleet) markNotRetested(latest map[string]*run) {
	parts := map[string][]event.PartID{}
	for _, s := range f.NotRetested {
		parts[s.Host] = append(parts[s.Host], s.Part)
	}
	for host, ids := range parts {
		latest[host].awaitsRetest = true
		latest[host].remark("failed earlier: " + listParts(ids))
	}
}

func (f *Fleet) markUntested(latest map[string]*run) {
	for _, u := range f.Untested {
		n := latest[u.Host]
		if !n.hasGap {
			n.hasGap = true
			n.remark("an earlier run of " + u.Recipe + " left it untested")
		}
	}
}

func (f *Fleet) markProbation(latest map[string]*run) {
	parts := map[string][]event.PartID{}
	for _, p := range f.Probation {
		parts[p.Host] = append(parts[p.Host], p.Part)
	}
	for host, ids := range parts {
		latest[host].remark("on probation: " + listParts(ids))
	}
}

// listParts names each part once: "GPU 1, mlx5_0".
func listParts(ids []event.PartID) string {
	var names []string
	for _, id := range union(ids, nil) {
		names = append(names, id.Label())
	}
	return strings.Join(names, ", ")
}

// A GPU is underpowered if its power limit is more than leastCapPct percent under the usual one for its model.
// Its rates then do not show whether it is healthy.
const leastCapPct = 5

func (f *Fleet) markCapped(latest map[string]*run) {
	usual := usualPowerLimits(f.present)
	for _, ofNode := range lists.GroupBy(f.present, func(g *gpu) string { return g.run.Host }) {
		r := latest[ofNode[0].run.Host]
		var low []*gpu
		for _, g := range ofNode {
			lowestNormalW := usual[g.Name] * (1 - leastCapPct/100.0)
			if g.PowerLimitW != nil && *g.PowerLimitW < lowestNormalW {
				low = append(low, g)
			}
		}
		if len(low) > 0 {
			r.Underpowered = true
			r.remark(fmt.Sprintf("a power limit of %.0f W on %s, where like GPUs have %.0f W",
				*low[0].PowerLimitW, view.Count(len(low), "GPU"), usual[low[0].Name]))
		} else if r.underDefaultLimit {
			r.remark("its power limit is under the default")
		}
	}
}

// usualPowerLimits returns the median limit of each model.
func usualPowerLimits(gpus []*gpu) map[string]float64 {
	limits := map[string][]float64{}
	for _, g := range gpus {
		if g.PowerLimitW != nil {
			limits[g.Name] = append(limits[g.Name], *g.PowerLimitW)
		}
	}
	usual := map[string]float64{}
	for model, watts := range limits {
		usual[model] = stats.UpperMedian(watts)
	}
	return usual
}

package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpush/internal/base/lists"
	"gpush/internal/result/catalog"
	"gpush/internal/result/event"
	"gpush/internal/result/report"
	"gpush/internal/result/view"
)

// A Network is one job of the network recipe, put together from the reports of its nodes.
// A node's report counts only if this is the latest network job that the node took part in.
type Network struct {
	Job        string   `json:"job"`
	Nodes      int      `json:"nodes"`
	Reports    int      `json:"reports"`
	Transports []string `json:"transports"`
	BusGByteS  *float64 `json:"bus_gbyte_s"`
	Rounds     int      `json:"rounds"`
	// Failed names the nodes and adapters that failed.
	Failed []string `json:"failed"`
	// Missing is what the others say of the nodes that did not take part to the end.
	Missing string `json:"missing"`
}

// networkOf returns a node's own view of its job, or nil if the run had none.
// Failed is left to joinNetworks, since the node's name is not settled until all reports are read.
func networkOf(r *report.Report) *Network {
	n := &Network{Reports: 1, Transports: []string{}, Failed: []string{}}
	for _, record := range r.Records {
		number, isNumber := record.Value.Number()
		switch catalog.RoleOf(record.Name) {
		case catalog.NetworkJob:
			n.Job = record.Value.String()
		case catalog.NetworkNodes:
			n.Nodes = int(number)
		case catalog.NetworkRounds:
			n.Rounds = int(number)
		case catalog.NetworkBusRate:
			if isNumber {
				n.BusGByteS = new(number)
			}
		}
	}
	if n.Job == "" {
		return nil
	}
	for _, c := range r.Checks {
		role := catalog.RoleOf(c.Name)
		if role == catalog.NetworkCarrier && c.Status != event.Skip {
			n.Transports = strings.Split(c.Value.String(), ", ")
		}
		if role == catalog.NetworkAbsences && c.Status == event.Error {
			n.Missing = c.Detail
		}
	}
	return n
}

// joinNetworks puts together the nodes' views of each job. The runs are in the order of time.
func joinNetworks(runs []*run) []Network {
	var latest []*run
	seen := map[string]bool{}
	for _, r := range slices.Backward(runs) {
		if r.network != nil && !seen[r.Host] {
			seen[r.Host] = true
			latest = append(latest, r)
		}
	}

	jobs := []Network{}
	for _, members := range lists.GroupBy(latest, func(r *run) string { return r.network.Job }) {
		job := *members[0].network
		job.Reports = len(members)
		for _, r := range members {
			job.Rounds = max(job.Rounds, r.network.Rounds)
			job.Transports = union(job.Transports, r.network.Transports)
			job.Failed = union(job.Failed, r.failedOnTheNetwork())
			if job.BusGByteS == nil {
				job.BusGByteS = r.network.BusGByteS
			}
			if job.Missing == "" {
				job.Missing = r.network.Missing
			}
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// failedOnTheNetwork names the node, or its adapters, if they failed the test between nodes.
func (r *run) failedOnTheNetwork() []string {
	var names []string
	for _, f := range r.failures {
		if catalog.IsBetweenNodes(f.check) {
			names = append(names, view.Join(" ", r.Host, string(f.part)))
		}
	}
	return names
}

func networkTable(jobs []Network) table {
	t := table{Title: "Network", Head: []string{"Job", "Reports", "Transport", "Bus GB/s", "Rounds", "Named"}}
	for _, n := range jobs {
		reports := fmt.Sprintf("%d of %d", n.Reports, n.Nodes)
		transports := strings.Join(n.Transports, ", ")
		named := view.Join("; ", strings.Join(n.Failed, ", "), n.Missing)
		t.add(n.Job, reports, orDash(transports), numberOrDash(n.BusGByteS), strconv.Itoa(n.Rounds), orDash(named))
	}
	return t
}

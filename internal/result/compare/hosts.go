package compare

import (
	"slices"

	"gpush/internal/base/hostlist"
	"gpush/internal/base/lists"
)

// This file says which host names are one node. A name may gain or lose its domain, or change its
// letter case, when a machine is set up again. But a.east and a.west are two machines.

// settleHostNames gives all the runs of a node the name that its latest run had.
// The runs are in the order of time.
func settleHostNames(runs []*run) {
	for _, namesakes := range lists.GroupBy(runs, func(r *run) string { return hostlist.Short(r.Host) }) {
		fullNames := fullNamesOf(namesakes)
		fullName := func(r *run) string { return fullNames[hostlist.Normal(r.Host)] }
		for _, ofNode := range lists.GroupBy(namesakes, fullName) {
			latestName := ofNode[len(ofNode)-1].Host
			for _, r := range ofNode {
				r.rename(latestName)
			}
		}
	}
}

// fullNamesOf maps each normal name among runs to the longest name of the same node.
func fullNamesOf(runs []*run) map[string]string {
	byName := map[string][]*run{}
	for _, r := range runs {
		name := hostlist.Normal(r.Host)
		byName[name] = append(byName[name], r)
	}
	fullNames := map[string]string{}
	for name, own := range byName {
		candidates := longestExtensions(name, byName)
		if len(candidates) > 1 {
			// The name alone does not say whether a became a.east or a.west, but its cards may.
			candidates = those(candidates, func(long string) bool { return shareACard(own, byName[long]) })
		}
		fullNames[name] = name
		if len(candidates) == 1 {
			fullNames[name] = candidates[0]
		}
	}
	return fullNames
}

// longestExtensions returns the names that add a domain to short, and to which no name adds more.
func longestExtensions(short string, byName map[string][]*run) []string {
	var extensions []string
	for name := range byName {
		if hostlist.AddsDomain(name, short) {
			extensions = append(extensions, name)
		}
	}
	var longest []string
	for _, name := range extensions {
		extendsName := func(other string) bool { return hostlist.AddsDomain(other, name) }
		if !slices.ContainsFunc(extensions, extendsName) {
			longest = append(longest, name)
		}
	}
	return longest
}

func shareACard(a, b []*run) bool {
	cardsOfA := pastsOf(a)
	for card := range pastsOf(b) {
		if card.isPortable() && cardsOfA[card] != nil {
			return true
		}
	}
	return false
}

// distinctHosts keeps one name of each host. Of a and a.east it keeps the longer, so that a.west still counts too.
func distinctHosts(names []string) []string {
	namesakes := map[string][]string{} // the normal names, by their short names
	for _, name := range names {
		namesakes[hostlist.Short(name)] = append(namesakes[hostlist.Short(name)], hostlist.Normal(name))
	}
	var distinct []string
	kept := map[string]bool{}
	for _, name := range names {
		normal := hostlist.Normal(name)
		isLonger := func(other string) bool { return hostlist.AddsDomain(other, normal) }
		if !kept[normal] && !slices.ContainsFunc(namesakes[hostlist.Short(name)], isLonger) {
			kept[normal] = true
			distinct = append(distinct, name)
		}
	}
	return distinct
}

// missingHosts returns the expected hosts that are none of the nodes, each once.
// One node cannot stand for two hosts: a report of a is not one of both a.east and a.west.
func missingHosts(expected []string, nodes []Node) []string {
	unclaimed := map[string][]string{} // the nodes' names, by their short names
	for _, n := range nodes {
		unclaimed[hostlist.Short(n.Host)] = append(unclaimed[hostlist.Short(n.Host)], n.Host)
	}

	var missing []string
	for _, host := range distinctHosts(expected) {
		short := hostlist.Short(host)
		isHost := func(other string) bool { return hostlist.Same(host, other) }
		isExactlyHost := func(other string) bool { return hostlist.Normal(host) == hostlist.Normal(other) }
		i := slices.IndexFunc(unclaimed[short], isExactlyHost)
		if i < 0 {
			i = slices.IndexFunc(unclaimed[short], isHost)
		}
		if i < 0 {
			missing = append(missing, host)
			continue
		}
		unclaimed[short] = slices.Delete(unclaimed[short], i, i+1)
	}
	return missing
}

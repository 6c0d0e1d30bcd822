package compare

import (
	"cmp"
	"slices"

	"gpush/internal/base/lists"
)

// An Odd is a driver, VBIOS or power limit other than the most common one for its model.
type Odd struct {
	Kind    string `json:"kind"` // "driver", "VBIOS" or "power limit"
	Model   string `json:"model"`
	Version string `json:"version"`
	Usual   string `json:"usual"`
	GPUs    []Card `json:"gpus"`
}

// oddVersions returns what is odd among gpus, by kind, model and version.
func oddVersions(gpus []*gpu) []Odd {
	odd := []Odd{}
	for _, ofModel := range lists.GroupBy(gpus, func(g *gpu) string { return g.Name }) {
		odd = append(odd, oddAmong(ofModel, "driver", func(g *gpu) string { return g.Driver })...)
		odd = append(odd, oddAmong(ofModel, "VBIOS", func(g *gpu) string { return g.VBIOS })...)
		// An odd power limit takes a GPU out of its group, where it would have been an outlier.
		odd = append(odd, oddAmong(ofModel, "power limit", (*gpu).powerLimit)...)
	}
	// The kinds are in reverse byte order: power limit, driver, VBIOS.
	slices.SortFunc(odd, func(a, b Odd) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Version, b.Version))
	})
	return odd
}

// oddAmong returns every version but the usual one, among GPUs of one model.
// Of versions that are equally common, the highest is taken for the usual one.
func oddAmong(gpus []*gpu, kind string, versionOf func(*gpu) string) []Odd {
	groups := lists.GroupBy(gpus, versionOf)
	groups = slices.DeleteFunc(groups, func(group []*gpu) bool { return versionOf(group[0]) == "" })
	if len(groups) < 2 {
		return nil
	}
	slices.SortFunc(groups, func(a, b []*gpu) int {
		return cmp.Or(len(b)-len(a), cmp.Compare(versionOf(b[0]), versionOf(a[0])))
	})

	usual := versionOf(groups[0][0])
	var odd []Odd
	for _, group := range groups[1:] {
		o := Odd{Kind: kind, Model: group[0].Name, Version: versionOf(group[0]), Usual: usual}
		for _, g := range group {
			o.GPUs = append(o.GPUs, g.card())
		}
		odd = append(odd, o)
	}
	return odd
}

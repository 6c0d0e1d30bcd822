package compare

import (
	"cmp"
	"slices"
)

// those returns a new list of the items that keep accepts. It is never nil, so JSON shows it as a list.
func those[T any](items []T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// appendNew appends an item that the list does not have yet.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// union returns the items of both lists, sorted and each once.
func union[T cmp.Ordered](a, b []T) []T {
	all := append(slices.Clone(a), b...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Package lists has what several packages need of slices, and the standard library lacks.
package lists

// GroupBy puts items with the same key together. Groups and their items keep the order in which they came.
// It calls keyOf once for each item, in that order.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	var groups [][]T
	positions := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		i, seen := positions[key]
		if !seen {
			i = len(groups)
			positions[key] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

package output

import "slices"

// GroupBy gathers the items that are alike, keeping their order. Groups are in order of their
// first item.
func GroupBy[T any](items []T, alike func(a, b *T) bool) (groups [][]T) {
	for n := range items {
		item := &items[n]
		i := slices.IndexFunc(groups, func(group []T) bool { return alike(&group[0], item) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], *item)
	}
	return groups
}

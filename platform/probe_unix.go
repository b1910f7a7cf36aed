//go:build unix

package platform

import (
	"slices"
	"strings"
)

// probeFolding asks a volume that does not say whether it folds case, by looking up
// one of its names in the other case. It writes nothing, so it cannot tell from an
// empty folder; a clash then shows when the second name is made.
func probeFolding(d Dir) (folds bool) {
	_ = d.List(func(batch []Entry) bool { // an unreadable folder tells nothing
		for _, e := range batch {
			other := strings.ToUpper(e.Name)
			if other == e.Name {
				other = strings.ToLower(e.Name)
			}
			if other == e.Name || strings.ContainsFunc(e.Name, func(r rune) bool { return r > '~' }) {
				continue
			}
			_, err := d.Lstat(other)
			// Both names may really be there, and then both are listed.
			folds = err == nil && !slices.ContainsFunc(batch, func(e Entry) bool { return e.Name == other })
			return false
		}
		return true
	})
	return folds
}

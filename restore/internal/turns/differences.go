package turns

import (
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Differences calls each for every path that the turn changed. A folder that holds changes
// is spoken for by them.
func (t *Turn) Differences(each func(report.Difference)) {
	holdsSome := map[string]bool{}
	for _, c := range t.Changes {
		holdsSome[parent(c.Path)] = true
	}
	for _, c := range t.Changes {
		// An ignored file counts whether or not it is held, so the count outlasts its copy.
		if c.isLoss() && !c.Late {
			each(c.lossDifference())
		}
		if c.IsUnsaved() || c.Late || c.OnlyDetaches() || hasGap(c.After().Node) {
			continue
		}
		before, after := c.withoutTurn(), c.After()
		d := report.Difference{Path: c.Path, What: diff.Between(before.Node, after.Node), Secret: c.Held}
		if d.What == tree.Behind {
			before, after = before.behind(), after.behind()
			d.What = tree.Content
			d.Secret = true
		}
		isSpokenFor := holdsSome[c.Path] && d.What.Any(tree.Kind)
		d.Old = before.describe(c.Path, isSpokenFor, d.Secret)
		d.New = after.describe(c.Path, isSpokenFor, d.Secret)
		if d.What != 0 && (d.Old.Kind != platform.Unknown || d.New.Kind != platform.Unknown) {
			each(d)
		}
	}
}

// withoutTurn returns the path as the turn left it, less its own steps. If they cannot be told
// from what others did in between, that is the path as the turn found it.
func (c *Change) withoutTurn() Version {
	result := c.After()
	for _, step := range slices.Backward(c.Steps) {
		var err error
		result, err = takeOut(c, step, result)
		if err != nil {
			return c.Before()
		}
	}
	return result
}

func (v Version) describe(path string, withoutFolder, secret bool) report.Version {
	if !v.Exists() || v.IsFolder() && withoutFolder {
		return report.Version{}
	}
	described := report.Version{Kind: v.Kind, Perm: v.Perm, Owner: v.Owner}
	switch {
	case v.IsLink():
		described.Read = func(int64) ([]byte, error) { return []byte(v.Link.Target), nil }
	case v.IsFile() && !secret:
		described.Read = func(limit int64) ([]byte, error) { return v.Read(path, limit) }
	}
	return described
}

// IsLate reports whether a skip is of a path that changed only after its turn.
func IsLate(skip report.Skip) bool { return skip.Detail == doubtLate }

package diff

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// An entry is one name in a folder, with the node of each tree that listed it.
type entry struct {
	name             string
	have, want, base *tree.Node
	// isListed says that Have listed the name. A direct tree gives no node for it.
	isListed bool
}

// pairUp merges the listings of a folder.
func (w *walker) pairUp(v *visit) []entry {
	looksUp := w.direct && v.own.Have.IsFolder()
	if looksUp {
		w.composeNames(v)
	}
	v.colliding = collisions(w.wantNodes, v.Traits, w.wantIsPartial)
	takesExtras := w.Extras || !v.own.Want.IsFolder()
	entries := slices.Grow(w.entries[:0], max(len(w.haveNames), len(w.wantNodes)))
	extras := 0
	have, want, base := w.haveNodes, w.wantNodes, w.baseNodes
	names := w.haveNames
	for len(names)+len(want)+len(base) > 0 {
		e := entry{name: firstName(names, want, base)}
		if len(names) > 0 && names[0] == e.name {
			e.isListed = true
			names = names[1:]
		}
		e.have, have = take(have, e.name)
		e.want, want = take(want, e.name)
		e.base, base = take(base, e.name)
		if e.isExtra() {
			extras++
		}
		if takesExtras || !e.isExtra() {
			entries = append(entries, e)
		}
	}
	w.entries = entries
	if looksUp && extras > 0 {
		return w.dropOtherSpellings(v, entries)
	}
	return entries
}

func (e *entry) isExtra() bool { return e.want == nil && e.base == nil }

// firstName returns the lowest name that some listings start with.
func firstName(names []string, listings ...[]tree.Node) (first string) {
	found := len(names) > 0
	if found {
		first = names[0]
	}
	for _, nodes := range listings {
		if len(nodes) > 0 && (!found || nodes[0].Name < first) {
			first = nodes[0].Name
			found = true
		}
	}
	return first
}

// take returns a listing's first node if that has the name, and the rest.
func take(nodes []tree.Node, name string) (*tree.Node, []tree.Node) {
	if len(nodes) == 0 || nodes[0].Name != name {
		return nil, nodes
	}
	return &nodes[0], nodes[1:]
}

// dropOtherSpellings drops the extras that are one of the other names, spelled another way:
// in another letter case, say, or as the long form of a short name.
func (w *walker) dropOtherSpellings(v *visit, entries []entry) []entry {
	traits := v.Traits
	if traits == nil {
		return entries
	}
	keys := map[string]bool{}
	ids := map[platform.FileID]bool{}
	for _, e := range entries {
		if e.isListed {
			continue
		}
		// A name that cannot be looked up fails later, for itself.
		if found, _ := w.lookUp(v.own.At, e.name, &w.haveNode); found != nil {
			keys[traits.Key(e.name)] = true
			ids[found.ID] = found.ID.Known() && !found.Shared()
		}
	}
	if len(keys) == 0 {
		return entries
	}
	return slices.DeleteFunc(entries, func(e entry) bool {
		if !e.isExtra() {
			return false
		}
		found, _ := w.lookUp(v.own.At, e.name, &w.haveNode)
		return keys[traits.Key(e.name)] || found != nil && ids[found.ID]
	})
}

// composeNames takes an archive's decomposed name, as a Mac writes it, for the composed one
// where only that is on disk.
func (w *walker) composeNames(v *visit) {
	composed := map[int]string{}
	for i := range w.wantNodes {
		n := &w.wantNodes[i]
		if !n.Archived || norm.NFC.IsNormalString(n.Name) {
			continue
		}
		name := norm.NFC.String(n.Name)
		asWritten, _ := w.lookUp(v.own.At, n.Name, &w.haveNode)
		asComposed, _ := w.lookUp(v.own.At, name, &w.haveNode)
		if asWritten == nil && asComposed != nil && tree.Search(w.wantNodes, name) == nil {
			composed[i] = name
		}
	}
	for i, name := range composed {
		w.wantNodes[i].Name = name
	}
	if len(composed) > 0 {
		slices.SortFunc(w.wantNodes, func(a, b tree.Node) int { return strings.Compare(a.Name, b.Name) })
	}
}

// collisions returns, for each name that is one with another on this volume, all those names.
func collisions(nodes []tree.Node, traits *platform.Traits, partial bool) map[string][]string {
	if traits == nil || !traits.Folds() {
		return nil
	}
	byKey := make(map[string][]string, len(nodes))
	for i := range nodes {
		if !partial || !isAbsence(&nodes[i]) {
			key := traits.Key(nodes[i].Name)
			byKey[key] = append(byKey[key], nodes[i].Name)
		}
	}
	colliding := map[string][]string{}
	for i := range nodes {
		n := &nodes[i]
		names := byKey[traits.Key(n.Name)]
		switch {
		case partial && isAbsence(n) && len(names) > 0:
			n.Gap = tree.Private // the name has only changed its case, and must not be deleted
		case len(names) > 1:
			colliding[n.Name] = names
		}
	}
	return colliding
}

// isAbsence reports whether a partial tree's node says that nothing was there.
func isAbsence(n *tree.Node) bool {
	return n != nil && n.Kind == platform.Unknown && n.Gap == tree.NoGap
}

// barred returns why Have's volume cannot hold one of Want's names, or nil.
func (v *visit) barred(syntax platform.Syntax, name string) *report.Skip {
	if v.Traits == nil || v.parent == nil && syntax.Volume(name) == name && name != "" {
		return nil
	}
	if err := v.Traits.CheckName(name); err != nil {
		return &report.Skip{Reason: report.UnsafePath, Detail: err.Error()}
	}
	names := v.colliding[name]
	if names == nil {
		return nil
	}
	skip := &report.Skip{Reason: report.NameCollision}
	for _, other := range report.OtherNames(names, name) {
		skip.Names = append(skip.Names, platform.Join(v.own.Path, other))
	}
	return skip
}

// Package restoretest runs restores for tests, and checks on each what must hold of all.
package restoretest

import (
	"cmp"
	"fmt"
	"strings"

	tt "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore"
)

// Outcome is a report in one line, such as "update a, b symlink, c failed, d (not-saved)".
func Outcome(r *restore.Report) string {
	var parts []string
	for _, c := range r.Changes {
		parts = append(parts, string(c.Action)+" "+c.Path)
	}
	for _, s := range r.Skipped {
		parts = append(parts, s.Path+" "+string(s.Reason))
	}
	for _, f := range r.Failed {
		parts = append(parts, fmt.Sprintf("%s failed: %v", f.Path, f.Err))
	}
	for _, n := range r.Notes {
		parts = append(parts, n.Path+" ("+string(n.Kind)+")")
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// Restore restores a tree. It checks that planning changes nothing, that the audit is
// the restore, and that no temporary file stays. keeper may be nil.
func Restore(tree *tt.Tree, source restore.Source, o restore.Options, keeper restore.Keeper) *restore.Report {
	t := tree.T
	t.Helper()
	before := tree.Exact()
	plan, err := restore.NewPlan(t.Context(), tree.Root, source, o)
	if err != nil {
		t.Fatal(err)
	}
	audit := plan.Report()
	tree.Exact().Expect(t, "after planning", before)
	done, err := plan.Apply(t.Context(), restore.ApplyOptions{Keeper: keeper})
	if err != nil {
		t.Fatal(err)
	}
	audit.Notes = done.Notes // what could not be set is known only afterwards
	tt.Equal(t, "the restore against its audit", Outcome(done), Outcome(audit))
	NoLeftovers(tree)
	return done
}

// NoLeftovers fails the test if the tree holds a restore's temporary file.
func NoLeftovers(tree *tt.Tree) {
	tree.T.Helper()
	for path := range tree.State() {
		if _, name := tree.Syntax.Split(path); restore.IsTemporary(name) {
			tree.T.Errorf("%s was left behind", path)
		}
	}
}

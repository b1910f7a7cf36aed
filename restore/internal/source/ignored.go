package source

import (
	"context"
	"slices"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// UnderOwnRules returns a tree that does not cover what its own .gitignore files ignore.
// Whoever made it may have left those paths out, and the disk may have lost the rules.
func UnderOwnRules(t tree.Tree) tree.Tree { return underRulesOf(t, t, "") }

// underRulesOf is UnderOwnRules for a tree that is the folder top of a larger one, whose rules
// above that folder count too.
func underRulesOf(whole, part tree.Tree, top string) tree.Tree {
	u := &underOwnRules{Tree: part, whole: whole, top: top, folders: map[string]tree.Node{"": whole.About().Root}}
	u.rules = ignore.NewLookup(u.load)
	return u
}

type underOwnRules struct {
	tree.Tree
	whole tree.Tree
	top   string
	// rules and folders go by paths in whole.
	rules *ignore.Lookup
	// folders holds the node of each folder whose parent has been loaded.
	folders map[string]tree.Node
}

func (u *underOwnRules) Covers(path string, isDir bool) tree.Coverage {
	ignored, err := u.rules.Ignored(platform.Join(u.top, path), isDir)
	switch {
	case err != nil:
		return tree.Coverage{Gap: tree.Unreadable}
	case ignored:
		return tree.Coverage{Gap: tree.Ignored}
	}
	return u.Tree.Covers(path, isDir)
}

// load adds a folder's rules to its scope. The lookup never calls it concurrently.
func (u *underOwnRules) load(dir string, scope *ignore.Scope) (*ignore.Scope, error) {
	if scope == nil {
		scope = new(ignore.Scope)
	}
	folder, held := u.folders[dir]
	if !held {
		return scope, nil
	}
	reader := u.whole.NewReader()
	defer reader.Close()
	nodes, err := reader.List(dir, &folder, nil)
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		n := &nodes[i]
		// A listing of the disk need not give kinds.
		if n.Kind == platform.Unknown || n.Name == ignore.RulesFile {
			if err := reader.Fill(dir, n, tree.Kind); err != nil {
				return nil, err
			}
		}
		if n.IsFolder() {
			u.folders[platform.Join(dir, n.Name)] = *n
		}
	}
	file := tree.Search(nodes, ignore.RulesFile)
	if !file.IsFile() {
		return scope, nil
	}
	if err := u.whole.Fetch(context.Background(), slices.Values([]*tree.Node{file})); err != nil {
		return nil, err
	}
	content, err := reader.Open(platform.Join(dir, file.Name), file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return scope, scope.ReadRules(content)
}

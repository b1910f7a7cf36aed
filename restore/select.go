package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
)

// A selection is a node in the tree of the paths that the user named. Below the
// last of them it is nil.
type selection struct {
	path   string
	inside map[string]*selection
	// named says that the user gave this very path, and all that it or a path
	// above it was given.
	named, all bool
	found      atomic.Bool
}

func newSelection(root *platform.Root, paths []string) (*selection, error) {
	top := &selection{all: len(paths) == 0}
	// Sorted, a folder is marked before the paths in it are added.
	for _, path := range slices.Sorted(slices.Values(paths)) {
		volume := root.Syntax.Volume(path)
		clean, err := CleanPath(path[len(volume):])
		if err != nil {
			return nil, fmt.Errorf("%s is outside the tree %s", path, root.Path)
		}
		node := top.node(root.Syntax, volume+clean)
		node.named, node.all = true, true
	}
	top.spread()
	return top, nil
}

// node returns the node of path, adding it. A volume counts as a name in the root.
func (s *selection) node(syntax platform.Syntax, path string) *selection {
	if path == "" {
		return s
	}
	dir, name := syntax.Split(path)
	if name == "" {
		dir, name = "", path
	}
	parent := s.node(syntax, dir)
	if parent.inside == nil {
		parent.inside = map[string]*selection{}
	}
	if parent.inside[name] == nil {
		parent.inside[name] = &selection{path: path}
	}
	return parent.inside[name]
}

func (s *selection) spread() {
	for _, inner := range s.inside {
		inner.all = inner.all || s.all
		inner.spread()
	}
}

// whole reports whether all that is at and below the node is selected.
func (s *selection) whole() bool { return s == nil || s.all }

func (s *selection) isNamed() bool { return s != nil && s.named }

// child returns the node of a name in this folder, and whether it is selected at all.
func (s *selection) child(name string, traits *platform.Traits) (*selection, bool) {
	if s == nil {
		return nil, true
	}
	inner := s.inside[name]
	if inner == nil && traits.Folds() {
		for typed, candidate := range s.inside {
			if traits.Key(typed) == traits.Key(name) {
				inner = candidate
			}
		}
	}
	return inner, inner != nil || s.all
}

func (s *selection) find() {
	if s != nil {
		s.found.Store(true)
	}
}

// each calls f for the named paths at and below the node.
func (s *selection) each(f func(*selection)) {
	if s == nil {
		return
	}
	if s.named {
		f(s)
	}
	for _, inner := range s.inside {
		inner.each(f)
	}
}

// checkSelection accounts for the named paths that the survey did not come to,
// and for the members that the source refused.
func (p *Plan) checkSelection(context.Context) error {
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	for _, refused := range p.about.Refused {
		wanted := p.selected.all
		p.selected.each(func(s *selection) {
			if _, below := platform.Below(s.path, refused.Path); below {
				wanted = true
				s.find()
			}
		})
		if wanted {
			p.steps = append(p.steps, &step{path: refused.Path, want: refused.Item, skip: unsafe(refused.Err)})
		}
	}
	var unknown []string
	p.selected.each(func(s *selection) {
		if s.found.Load() || s.path == "" {
			return
		}
		if live, err := cursor.Lstat(s.path); err != nil || p.root.Syntax.Volume(s.path) != "" {
			unknown = append(unknown, s.path)
		} else {
			p.steps = append(p.steps, &step{path: s.path, want: &Item{}, before: &live, skip: neverSaved()})
		}
	})
	if len(unknown) == 0 {
		return nil
	}
	first := slices.Min(unknown)
	if p.root.Syntax.Volume(first) != "" {
		return fmt.Errorf("%s is outside the tree %s", first, p.root.Path)
	}
	var blocked *fs.PathError
	if _, err := cursor.Lstat(first); errors.Is(err, platform.ErrNotDir) && errors.As(err, &blocked) {
		return fmt.Errorf("%s matches nothing in the source, and in the tree %s is a link or a file", first, blocked.Path)
	}
	return fmt.Errorf("%s matches nothing in the source or the tree", first)
}

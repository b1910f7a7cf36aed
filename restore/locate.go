package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// Find opens the project that dir lies in: the enclosing git work tree, else the nearest folder
// upward that has checkpoints, else dir itself. A folder that was a linked work tree stays a project
// of its own, so that bringing it back never touches the main one. The search passes over the home
// folder and a filesystem's root, even if they are work trees.
func Find(ctx context.Context, dir string, c Config) (*Project, error) {
	l, err := newLocator(ctx, dir, c)
	if err != nil {
		return nil, err
	}
	repo := git.FindProject(l.upward[0])
	if repo == nil {
		return Open(l.nearestSaved(), c)
	}
	return Open(l.workTree(repo), c)
}

// FindSaved is [Find] for reading checkpoints. The first release's hook saved the folder that the
// client was started in. If such a checkpoint is the newest, that folder is the root.
func FindSaved(ctx context.Context, dir string, c Config) (*Project, error) {
	l, err := newLocator(ctx, dir, c)
	if err != nil {
		return nil, err
	}
	repo := git.FindProject(l.upward[0])
	if repo == nil {
		return Open(l.nearestSaved(), c)
	}
	top := l.workTree(repo)
	if top == l.upward[0] {
		return Open(top, c)
	}
	root := top
	newest, err := l.newestIn(top)
	if err != nil {
		return Open(top, c) // whatever needs its store says what is wrong with it
	}
	for _, dir := range l.upward {
		if dir == top {
			break
		}
		saved, _ := l.newestIn(dir) // the work tree's own store is sound
		if saved != nil && saved.Kind != report.Manual && (newest == nil || saved.Time.After(newest.Time)) {
			root = dir
			newest = saved
		}
	}
	return Open(root, c)
}

// FindUndo opens the project, of those whose root holds dir, with the newest undo point. If id is
// not empty, only undo points with that id count.
func FindUndo(ctx context.Context, dir, id string, c Config) (*Project, error) {
	l, err := newLocator(ctx, dir, c)
	if err != nil {
		return nil, err
	}
	var root string
	var newest *store.Record
	for _, dir := range l.upward {
		point, err := l.search(dir, func(s *store.Store) (*store.Record, error) { return findUndoPoint(s, id) })
		switch {
		case isAbsent(err):
		case errors.Is(err, store.ErrNewestLost):
			return nil, fmt.Errorf("%s: %w", dir, err)
		case err != nil: // a store that cannot be read may hide a newer one
			return nil, err
		case newest == nil || point.Time.After(newest.Time):
			root = dir
			newest = point
		}
	}
	if newest == nil {
		return nil, noUndoPoint(id)
	}
	return Open(root, c)
}

// A locator looks for a project's root.
type locator struct {
	Config
	ctx context.Context
	// upward holds the real path of the first folder, and of each above it.
	upward []string
}

func newLocator(ctx context.Context, dir string, c Config) (*locator, error) {
	if c.System == nil {
		c.System = platform.OS()
	}
	dir, err := realFolder(c.System, dir)
	if err != nil {
		return nil, err
	}
	l := &locator{Config: c, ctx: ctx}
	for {
		l.upward = append(l.upward, dir)
		parent, name := c.System.Syntax().Split(dir)
		if name == "" {
			return l, nil
		}
		dir = parent
	}
}

// workTree returns the top of the repository's work tree or, if one lies in between, of a work
// tree that has been removed.
func (l *locator) workTree(repo *git.Repo) string {
	for _, dir := range l.upward {
		if dir == repo.WorkTree {
			break
		}
		if l.wasWorkTree(dir) {
			return dir
		}
	}
	return repo.WorkTree
}

// wasWorkTree goes by a folder's oldest checkpoint: once a removed work tree is back, it is saved
// without its .git.
func (l *locator) wasWorkTree(dir string) bool {
	s, err := l.openStore(l.ctx, store.Options{Root: dir})
	if err != nil {
		return false
	}
	defer s.Close()
	records, _ := s.List() // a log that cannot be read has none
	for _, r := range slices.Backward(records) {
		if r.Kind != report.Undo {
			return wasWorkTree(s, r)
		}
	}
	return false
}

// nearestSaved returns the nearest folder that has checkpoints. One whose store is damaged or
// cannot be read counts, or a restore would go to the project around it.
func (l *locator) nearestSaved() string {
	for _, dir := range l.upward {
		newest, err := l.newestIn(dir)
		if (newest != nil || err != nil) && !isBroad(l.System, dir) {
			return dir
		}
	}
	return l.upward[0]
}

// newestIn returns a folder's newest checkpoint of the whole tree, or nil if it has none.
func (l *locator) newestIn(dir string) (*store.Record, error) {
	newest, err := l.search(dir, func(s *store.Store) (*store.Record, error) {
		return s.Search(func(r *store.Record) bool { return r.Kind != report.Undo })
	})
	if isAbsent(err) {
		return nil, nil
	}
	return newest, err
}

func (l *locator) search(dir string, find func(*store.Store) (*store.Record, error)) (*store.Record, error) {
	s, err := l.openStore(l.ctx, store.Options{Root: dir, LogOnly: true})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return find(s)
}

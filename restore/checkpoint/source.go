package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Source returns a checkpoint or undo point as something to restore the tree at
// root from. It is valid while the store is open. To delete what is new since a
// checkpoint, set [restore.Options.Delete].
func (s *Store) Source(ctx context.Context, root *platform.Root, c *Checkpoint) (restore.Source, error) {
	if c.Kind == Undo {
		return s.undoSource(root, c)
	}
	src := &source{objects: s.objects, Coverage: c.coverage, include: ignore.New(c.coverage.Include), exclude: ignore.New(c.coverage.Exclude)}
	src.about = restore.About{Top: restore.Item{Digest: c.top}, Complete: true, OfTree: true}
	if repo := git.Find(root.Path); repo != nil && c.Branch+c.Commit != "" {
		if branch, commit := repo.Head(ctx); branch != c.Branch || commit != c.Commit {
			detail := fmt.Sprintf("git was at %s and is at %s; commits are not rewound", describeHead(c.Branch, c.Commit), describeHead(branch, commit))
			src.about.Notes = []restore.Note{{Path: ignore.GitEntry, Kind: restore.HeadMoved, Detail: detail}}
		}
	}
	src.rules = src.savedRules()
	return src, nil
}

func describeHead(branch, commit string) string {
	return strings.TrimSpace(branch + " " + cmp.Or(commit[:min(len(commit), 7)], "(no commit)"))
}

type source struct {
	objects *objects
	about   restore.About
	Coverage
	include, exclude *ignore.Patterns
	rules            *ignore.Lookup
}

func (s *source) About() restore.About { return s.about }

func (s *source) NewReader() restore.Reader { return &reader{codec: codec{objects: s.objects}} }

func (s *source) Vouches(it *restore.Item, live *platform.Info) bool { return vouches(it, live) }

// Covers goes by the rules as they were, so that today's cannot widen a deletion.
func (s *source) Covers(path string, isDir bool) restore.Coverage {
	switch {
	case s.exclude.Covers(path, isDir):
		return restore.Uncovered
	case s.All || s.include.Covers(path, isDir):
		return restore.Certain
	}
	if ignored, err := s.rules.Ignored(path, isDir); ignored || err != nil {
		return restore.Uncovered
	}
	return restore.Covered
}

// savedRules replays the ignore rules that the folder objects recorded.
func (s *source) savedRules() *ignore.Lookup {
	c := &codec{objects: s.objects}
	folders := map[string]restore.Digest{"": s.about.Top.Digest}
	var items []restore.Item
	return ignore.NewLookup(func(dir string, scope *ignore.Scope) (*ignore.Scope, error) {
		if scope == nil {
			scope = new(ignore.Scope)
		}
		digest, saved := folders[dir]
		if !saved {
			return scope, nil
		}
		l, err := c.folder(digest, items[:0])
		items = l.items
		for i := range items {
			if it := &items[i]; it.Kind == platform.Directory && it.State == restore.Present {
				folders[platform.Join(dir, it.Name)] = it.Digest
			}
		}
		scope.Replay(l.rules)
		return scope, err
	})
}

type reader struct {
	codec
	// tree lists an undo point.
	tree restore.Reader
}

func (r *reader) List(path string, folder *restore.Item, buf []restore.Item) ([]restore.Item, error) {
	if r.tree != nil {
		return r.tree.List(path, folder, buf)
	}
	l, err := r.folder(folder.Digest, buf)
	return l.items, err
}

func (r *reader) Check(_ string, file *restore.Item) error { return r.check(file.Digest) }

func (r *reader) Open(_ string, file *restore.Item) (io.ReadCloser, error) {
	return r.open(file.Digest)
}

func (r *reader) Close() {}

type undoSource struct {
	objects *objects
	tree    restore.Tree
	about   restore.About
}

func (s *Store) undoSource(root *platform.Root, c *Checkpoint) (restore.Source, error) {
	l, err := (&codec{objects: s.objects}).listing(c.top, nil, false)
	if err != nil {
		return nil, fmt.Errorf("undo point %s: %w", c.ID, err)
	}
	src := &undoSource{objects: s.objects}
	// Backwards, so that a path's own entry wins over a later mention as an anchor.
	for _, it := range slices.Backward(l.items) {
		if root.Syntax.Volume(it.Name) == "" {
			src.tree.Add(it.Name, it)
		} else {
			src.tree.AddOutside(root.Syntax, it.Name, it)
		}
	}
	src.about = src.tree.Finish()
	src.about.OfTree, src.about.Admitted = true, true
	return src, nil
}

func (s *undoSource) About() restore.About { return s.about }

func (s *undoSource) NewReader() restore.Reader {
	return &reader{codec{objects: s.objects}, s.tree.Reader(nil)}
}

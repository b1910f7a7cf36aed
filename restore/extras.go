package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/text"
	"github.com/linkscan/linkscan/platform"
)

// extras handles the entries that a folder has in the tree and not in the source.
func (w *surveyor) extras(f *folder, items []Item) {
	if !f.doomed && !w.options.Delete || w.root.Syntax.Volume(f.path) != "" && !f.doomed ||
		w.voucher != nil && f.item.isFolder() && w.voucher.Vouches(f.item, f.live) {
		return
	}
	d, err := w.cursor.Dir(f.path)
	if err == nil {
		w.listing, err = platform.ReadDir(d, w.listing[:0])
	}
	if err != nil {
		s := &step{path: f.path, want: f.item, before: f.live}
		s.stop(err)
		w.steps, w.staying, s.quiet = append(w.steps, s), append(w.staying, f.path), false
		return
	}
	var names []string
	listed := make([]bool, len(items))
	for _, e := range w.listing {
		if i, found := slices.BinarySearchFunc(items, e.Name, byName); found {
			listed[i] = true
		} else {
			names = append(names, e.Name)
		}
	}
	if len(names) == 0 {
		return
	}
	// An item that is not listed may still be there, under another spelling.
	keys, ids := map[string]bool{}, map[platform.FileID]bool{}
	for i := range items {
		if !listed[i] && w.lstat(f, items[i].Name) == nil {
			keys[f.traits.Key(items[i].Name)], ids[w.live.ID] = true, w.live.ID.Known()
		}
	}
	for _, name := range names {
		sel, selected := f.sel.child(name, f.traits)
		if !selected {
			continue
		}
		err := w.lstat(f, name)
		if err == nil && (keys[f.traits.Key(name)] || ids[w.live.ID]) {
			continue
		}
		if !w.extra(f, name, sel, err) && f.doomed {
			w.staying = append(w.staying, f.path)
		}
	}
}

// extra plans the deletion of an entry, which is in w.live unless err says why
// not. It reports whether the entry is accounted for, by a step or by being gone.
func (w *surveyor) extra(f *folder, name string, sel *selection, err error) bool {
	if platform.Gone(err) {
		return true
	}
	path, live := platform.Join(f.path, name), new(w.live)
	if isGit(name) || IsTemporary(name) || !w.options.Delete || f.theirs && sel == nil {
		return false
	}
	gone := &Item{Name: name, Info: platform.Info{Kind: live.Kind}, State: Absent}
	if err != nil {
		w.steps = append(w.steps, &step{path: path, want: gone, err: err})
		return false
	}
	if w.isProtected(path, live) || !w.deletes(path, live.Kind == platform.Directory) {
		return false
	}
	sel.find()
	w.leaf(f, w.inner(f, path, gone, live, sel), false)
	return true
}

// deletes reports whether the plan may delete a path that the source lacks.
func (w *surveyor) deletes(path string, isDir bool) bool {
	coverage := Covered
	if coverer, ok := w.source.(Coverer); ok && w.options.Delete {
		coverage = coverer.Covers(path, isDir)
	}
	if !w.options.Delete || coverage != Covered {
		return coverage == Certain
	}
	ignored, err := w.ignored.Ignored(path, isDir)
	if err != nil {
		err = fmt.Errorf("not deleted, since git may ignore it: %w", err)
		w.steps = append(w.steps, &step{path: path, want: &Item{State: Absent}, err: err})
	}
	if _, recordsRules := w.source.(Coverer); ignored && recordsRules {
		w.note(path, NotSaved, "it is new, and is kept because git ignores it now")
	}
	return !ignored && err == nil
}

// spareIgnored keeps what the ignore files that the plan restores would ignore. The tree
// has lost those rules, but the source was made under them. A [Coverer] knows that itself.
func (p *Plan) spareIgnored(ctx context.Context) error {
	deletions := p.filter(func(s *step) bool { return s.want.State == Absent && s.before != nil })
	if _, recordsRules := p.source.(Coverer); recordsRules || !p.options.Delete || len(deletions) == 0 {
		return nil
	}
	var one sync.Mutex
	files := p.filter(func(s *step) bool { return s.wantsFile() && s.want.Name == ignore.RulesFile && s.active() })
	return p.contents(ctx, files, func(*platform.Cursor) contentFunc {
		return func(file *step, content io.Reader, err error) {
			var rules []byte
			if err == nil {
				rules, err = readAtMost(text.NewReader(content), DefaultMaxFileSize)
			}
			dir, _ := p.root.Syntax.Split(file.path)
			patterns := ignore.New([]string{string(rules)})
			one.Lock()
			defer one.Unlock()
			for _, s := range deletions {
				if path, below := platform.Below(dir, s.path); below && (err != nil || patterns.Covers(path, s.wasFolder())) {
					s.dropped = true
				}
			}
		}
	})
}

func byName(it Item, name string) int { return strings.Compare(it.Name, name) }

func findItem(items []Item, name string) (*Item, bool) {
	if i, found := slices.BinarySearchFunc(items, name, byName); found {
		return &items[i], true
	}
	return nil, false
}

func isLinkedWorkTree(dir string) bool {
	repo := git.At(dir)
	return repo != nil && repo.Linked()
}

// checkDelete refuses to delete on the word of a source that looks like the wrong one.
func (p *Plan) checkDelete(ctx context.Context) error {
	if !p.options.Delete || p.about.OfTree {
		return nil
	}
	if p.about.NoDelete != nil {
		return fmt.Errorf("refusing to delete: %w", p.about.NoDelete)
	}
	entries, err := platform.ReadDir(p.root, nil)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(e platform.Entry) bool { return !isGit(e.Name) && !p.isProtected(e.Name, nil) }) {
		return nil
	}
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	shares := false
	err = eachItem(ctx, p.source, func(path string, it *Item) (enter, more bool) {
		live, err := cursor.Lstat(path)
		shares = err == nil && !it.isFolder() && it.State != Untouched && live.Kind != platform.Directory
		return err == nil && live.Kind == platform.Directory, !shares
	})
	if err == nil && !shares {
		err = errors.New("refusing to delete: the source has no file in common with the tree; is it the right one, mounted, and without an extra top folder?")
	}
	return err
}

// eachItem visits what a source holds in the tree, passing over .git and the
// folders that cannot be read. visit says whether to enter an item and to go on.
func eachItem(ctx context.Context, source Source, visit func(path string, it *Item) (enter, more bool)) error {
	reader := source.NewReader()
	defer reader.Close()
	var items []Item
	for todo := []Entry{{"", new(source.About().Top)}}; len(todo) > 0 && ctx.Err() == nil; {
		dir := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		items, _ = reader.List(dir.Path, dir.Item, items[:0]) // the survey names what is unreadable
		for i := range items {
			it, path := &items[i], platform.Join(dir.Path, items[i].Name)
			if isGit(it.Name) {
				continue
			}
			enter, more := visit(path, it)
			if !more {
				return nil
			}
			if enter && it.isFolder() && it.State <= Implied {
				todo = append(todo, Entry{path, new(*it)})
			}
		}
	}
	return context.Cause(ctx)
}

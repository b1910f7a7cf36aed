package restore

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/apply"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/tree"
)

// An undoPoint is two sparse trees: the paths that a plan changes, as they are before it, and as it
// leaves them. To undo is to restore the first, with the second as the base.
type undoPoint struct {
	store  *store.Store
	plan   *plan.Plan
	record *store.Record
	// files holds the rows whose present file is saved, in order, and digests their content.
	files   []int
	digests []tree.Digest
	// unsaved holds the rows whose file could not be saved, and which must be left alone.
	unsaved map[int]error
	// companions holds the node of each [plan.Companion] that could be read, by its path.
	companions map[string]tree.Node
}

// beginUndo durably saves all that a plan will replace or delete.
func beginUndo(ctx context.Context, s *store.Store, p *plan.Plan, label store.UndoLabel, token temp.Token) (*undoPoint, error) {
	u := &undoPoint{store: s, plan: p, unsaved: map[int]error{}}
	if err := u.saveFiles(ctx); err != nil {
		s.Abandon()
		return nil, err
	}
	u.readCompanions()
	if len(u.unsaved) > 0 {
		label.Turn = 0 // a revert that leaves some paths does not take its whole turn out
	}
	before, after := u.trees(u.isPlanned)
	var err error
	u.record, err = s.BeginUndo(ctx, label, token, before, after)
	return u, err
}

func (u *undoPoint) isPlanned(row int) bool {
	return u.plan.Op(row) != plan.Keep && u.unsaved[row] == nil
}

// end takes the paths that were not changed after all out of the undo point. It returns the point's
// id, or "" if none is left.
func (u *undoPoint) end(ctx context.Context, outcome *apply.Outcome) (id string, err error) {
	wasChanged := func(row int) bool {
		return outcome.Touched[row] || u.plan.Op(row) == plan.Share && outcome.Errors[row] == nil
	}
	planned, changed := 0, 0
	for row := range u.plan.Rows {
		if u.isPlanned(row) {
			planned++
		}
		if wasChanged(row) {
			changed++
		}
	}
	id = u.record.ID.String()
	switch {
	case changed == 0:
		id = ""
		err = u.store.AmendUndo(ctx, u.record, nil, nil)
	case changed < planned:
		before, after := u.trees(wasChanged)
		err = u.store.AmendUndo(ctx, u.record, before, after)
	}
	if outcome.Leftovers {
		return id, err
	}
	return id, errors.Join(err, u.store.EndUndo())
}

func (u *undoPoint) saveFiles(ctx context.Context) error {
	p := u.plan
	for row := range p.Rows {
		if p.Op(row) != plan.Keep && p.Rows[row].Have == platform.Regular {
			u.files = append(u.files, row)
		}
	}
	u.digests = make([]tree.Digest, len(u.files))
	var mu sync.Mutex
	cannotSave := func(row int, why error) {
		mu.Lock()
		defer mu.Unlock()
		u.unsaved[row] = why
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	return walk.Each(ctx, p.Root, len(u.files), func(cursor *platform.Cursor) func(int) {
		saver := u.store.NewFileSaver()
		var buffer diff.Buffer
		return func(i int) {
			row := u.files[i]
			c := p.ChangeIn(&buffer, row)
			grain := p.Folders[p.Rows[row].Folder].Traits.TimeGrain
			digest, info, err := saver.Save(ctx, cursor, c.At, grain)
			var unread store.ReadError
			switch {
			case errors.Is(err, store.ErrChanged) || err == nil && !c.Have.Unchanged(&info):
				cannotSave(row, plan.ErrChanged)
			case errors.As(err, &unread):
				cannotSave(row, unread.Err)
			case err != nil:
				stop(err)
			default:
				u.digests[i] = digest
			}
		}
	})
}

// readCompanions leaves out one that cannot be read. An undo then skips the file that belongs with it.
func (u *undoPoint) readCompanions() {
	cursor := platform.NewCursor(u.plan.Root)
	defer cursor.Close()
	u.companions = map[string]tree.Node{}
	for _, companion := range u.plan.Companions {
		if n, err := companion.Node(cursor); err == nil {
			u.companions[companion.At] = n
		}
	}
}

// sides builds an undo point's two trees.
type sides struct {
	before, after tree.Builder
	buffer        diff.Buffer
}

func (s *sides) addToBoth(path string, n tree.Node) {
	s.before.Add(path, n)
	s.after.Add(path, n)
}

// trees returns the undo point of the rows that are included.
func (u *undoPoint) trees(isIncluded func(row int) bool) (before, after *tree.Memory) {
	p := u.plan
	syntax := p.Root.Syntax
	s := &sides{before: tree.Builder{Syntax: syntax}, after: tree.Builder{Syntax: syntax}}
	holdsIncluded := make([]bool, len(p.Folders))
	for row := range p.Rows {
		if isIncluded(row) && p.Rows[row].Remarks().Through == "" {
			holdsIncluded[p.Rows[row].Folder] = true
		}
	}
	for place, f := range slices.Backward(p.Folders) {
		if holdsIncluded[place] && f.Parent >= 0 {
			holdsIncluded[f.Parent] = true
		}
	}
	for place, f := range p.Folders {
		switch {
		case isIncluded(f.Row):
			u.addRow(s, f.Row)
		case holdsIncluded[place]:
			// A folder that only the second tree had would count as made by the restore.
			s.addToBoth(f.At, folderAbove(p.ChangeIn(&s.buffer, f.Row)))
		}
		for row := f.Row + 1; row < f.End; row++ {
			if isIncluded(row) {
				u.addRow(s, row)
			}
		}
	}
	for _, companion := range p.Companions {
		if n, wasRead := u.companions[companion.At]; wasRead && isIncluded(companion.Row) {
			s.addToBoth(companion.At, n)
		}
	}
	for _, anchor := range p.Anchors {
		if isIncluded(anchor.Row) {
			s.addToBoth(anchor.Path, u.nodeBefore(anchor.Row, p.Change(anchor.Row)))
		}
	}
	before, _ = s.before.Finish(nil)
	after, _ = s.after.Finish(nil)
	return before, after
}

func impliedFolder() tree.Node {
	return tree.Node{Info: platform.Info{Kind: platform.Directory, Perm: 0o777}, Implied: true}
}

// folderAbove describes a folder that stays while something below it changes. An undo leaves it as it
// finds it, but if it is gone by then, must not make it more open than it was.
func folderAbove(c *diff.Change) tree.Node {
	folder := impliedFolder()
	if !c.Have.IsFolder() { // another program made it just before the restore could
		return folder
	}
	folder.Has = c.Have.Has&(tree.Mode|tree.Owner) | tree.Time
	folder.Perm = c.Have.Perm
	folder.Owner = c.Have.Owner
	folder.Mtime = c.Have.Mtime
	// The comparison reads attributes only where it needs them.
	if len(c.Have.Xattrs) > 0 {
		folder.Has |= c.Have.Has & (tree.ACL | tree.Xattr)
		folder.Xattrs = c.Have.Xattrs
	}
	return folder
}

func (u *undoPoint) addRow(s *sides, row int) {
	c := u.plan.ChangeIn(&s.buffer, row)
	if c.Through != "" {
		dir, _ := u.plan.Root.Syntax.Split(c.At)
		s.addToBoth(dir, impliedFolder())
	}
	if c.Have != nil {
		s.before.Add(c.At, u.nodeBefore(row, c))
	}
	if c.Want.Exists() {
		s.after.Add(c.At, u.nodeAfter(row, c))
	}
}

// nodeBefore describes all of what a row displaces.
func (u *undoPoint) nodeBefore(row int, c *diff.Change) tree.Node {
	n := *c.Have
	n.Ctime = 0 // it is about to be replaced, so it stamps nothing
	if !n.Shared() {
		n.ID = platform.FileID{}
	}
	if i, isFile := slices.BinarySearch(u.files, row); isFile {
		n.Digest = u.digests[i]
	}
	return n
}

// nodeAfter describes what a row leaves, as far as an undo must know it: its kind, and the link
// that it is. An undo may take back that link, and no other.
func (u *undoPoint) nodeAfter(row int, c *diff.Change) tree.Node {
	n := tree.Node{Info: platform.Info{Kind: c.Want.Kind}, Link: c.Want.Link}
	op := u.plan.Op(row)
	origin := u.plan.Origin(row)
	switch {
	case op == plan.Overwrite || op == plan.Share && c.Have.IsShared():
		n.ID = c.Have.ID
	case origin == nil || op == plan.Share:
		return n
	case origin.Existing != nil:
		n.ID = origin.Existing.ID
	default:
		// The new file has no ID yet. No real volume has this number.
		n.ID = platform.FileID{Volume: math.MaxUint64 - 1, Low: uint64(origin.Row) + 1}
	}
	n.Links = 2
	return n
}

package restore

import (
	"context"
	"errors"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// Keeper saves what a restore is about to change, so that it can be undone.
type Keeper interface {
	// Keep durably saves the undo point, with the content of its files, and
	// returns its id. It sets the Err of each file that it could not read, or to
	// ErrChanged if that is no longer as its Info says.
	Keep(ctx context.Context, point *UndoPoint) (id string, err error)
	// Settle is called when the restore has ended. If shrunk, point has lost the
	// paths that were not changed after all.
	Settle(point *UndoPoint, shrunk bool) error
}

// UndoPoint is the present state of the paths that a plan changes. Put into a
// [Tree], its entries are the source that undoes the plan.
type UndoPoint struct {
	Entries []Entry
	// Token is part of the name of each temporary file that the restore makes.
	Token string
	// Littered says that some of those could not be removed, and wait for [Sweep].
	Littered bool
}

// undoItem describes what a step displaces, and the link that it leaves.
func (s *step) undoItem(plain map[platform.Kind]*Item) *Item {
	left := Left{Grouped: s.grouped, InPlace: s.inPlace, Gone: s.want.State == Absent}
	switch {
	case s.want.State != Absent && s.want.Link != nil:
		left.Link = s.want.Link
	case s.inPlace && s.before != nil:
		left.Joined = s.before.ID
	case s.origin != nil && s.origin.written != nil:
		left.Joined = s.origin.written.ID
	}
	if s.before != nil {
		return &Item{Info: *s.before, HasOwner: true, Link: s.link, Left: &left}
	}
	if left != (Left{}) {
		return &Item{Info: platform.Info{Kind: s.want.Kind}, State: Absent, Left: &left}
	}
	// Most new paths need nothing of their own.
	if plain[s.want.Kind] == nil {
		plain[s.want.Kind] = &Item{Info: platform.Info{Kind: s.want.Kind}, State: Absent, Left: &Left{}}
	}
	return plain[s.want.Kind]
}

const temporaryPrefix, temporarySuffix, tokenSize = ".linkscan-", ".tmp", 16

// IsTemporary reports whether name is that of a restore's temporary file.
func IsTemporary(name string) bool {
	middle, starts := strings.CutPrefix(name, temporaryPrefix)
	middle, ends := strings.CutSuffix(middle, temporarySuffix)
	// A token from rand.Text, and a number in base 36.
	return starts && ends && len(middle) > tokenSize && strings.Trim(middle[:tokenSize], "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == "" &&
		strings.Trim(middle[tokenSize:], "0123456789abcdefghijklmnopqrstuvwxyz") == ""
}

// Sweep removes the temporary files that a killed restore left beside the paths
// of its undo point.
func Sweep(root *platform.Root, point *UndoPoint) (err error) {
	cursor := platform.NewCursor(root)
	defer cursor.Close()
	swept := map[string]bool{}
	for _, e := range point.Entries {
		dir, _ := root.Syntax.Split(e.Path)
		if swept[dir] {
			continue
		}
		swept[dir] = true
		d, failed := cursor.Dir(dir)
		if failed != nil {
			continue // a folder that is gone or closed to us has nothing to remove
		}
		entries, _ := platform.ReadDir(d, nil)
		for _, entry := range entries {
			if IsTemporary(entry.Name) && strings.HasPrefix(entry.Name, temporaryPrefix+point.Token) {
				err = errors.Join(err, d.Remove(entry.Name))
			}
		}
	}
	return err
}

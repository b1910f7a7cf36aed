package checkpoint

import (
	"cmp"
	"context"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// compare calls differs for each item that two folders do not hold alike, at any
// depth. One side is nil where only the other has it. Times do not count.
func (c *codec) compare(from, to restore.Digest, differs func(was, is *restore.Item) error) error {
	if from == to {
		return nil
	}
	var sides [2][]restore.Item
	for i, d := range []restore.Digest{from, to} {
		if d != (restore.Digest{}) {
			l, err := c.folder(d, nil)
			if err != nil {
				return err
			}
			sides[i] = l.items
		}
	}
	for old, next := sides[0], sides[1]; len(old)+len(next) > 0; {
		order := cmp.Compare(len(next), len(old))
		if len(old) > 0 && len(next) > 0 {
			order = strings.Compare(old[0].Name, next[0].Name)
		}
		var was, is *restore.Item
		if order <= 0 {
			was, old = saved(&old[0]), old[1:]
		}
		if order >= 0 {
			is, next = saved(&next[0]), next[1:]
		}
		if !alike(was, is) {
			if err := differs(was, is); err != nil {
				return err
			}
		}
		if err := c.compare(folderDigest(was), folderDigest(is), differs); err != nil {
			return err
		}
	}
	return nil
}

func saved(it *restore.Item) *restore.Item {
	if it.State != restore.Present {
		return nil
	}
	return it
}

func folderDigest(it *restore.Item) restore.Digest {
	if it == nil || it.Kind != platform.Directory {
		return restore.Digest{}
	}
	return it.Digest
}

func alike(a, b *restore.Item) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Kind != b.Kind || a.Perm != b.Perm:
		return false
	case a.Link != nil:
		return *a.Link == *b.Link
	}
	return a.Kind == platform.Directory || a.Digest == b.Digest
}

// Change is a file or link that differs between two states.
type Change struct {
	// Action is what happened to it.
	Action restore.Action
	// Content reads both sides of a file. A side is nil if there is no file on
	// it, or if it is larger than limit or was not saved.
	Content func(limit int64) (before, after []byte, err error)
}

// Changes calls each for every file and link that differs from one checkpoint to a
// later one. For an undo point, to is nil, and the changes are those of its
// restore, without content. It may be called concurrently.
func (s *Store) Changes(ctx context.Context, from, to *Checkpoint, each func(Change) error) error {
	c := &codec{objects: s.objects}
	if from.Kind == Undo {
		return c.undoChanges(from.top, each)
	}
	return c.compare(from.top, to.top, func(was, is *restore.Item) error {
		sides := [2]*restore.Item{was, is}
		change := Change{Action: restore.Update, Content: func(limit int64) (before, after []byte, err error) {
			var content [2][]byte
			for i, it := range sides {
				if it != nil && it.Kind == platform.Regular && err == nil {
					if it.Size > limit {
						return nil, nil, nil
					}
					content[i], err = c.whole(it.Digest)
				}
			}
			return content[0], content[1], err
		}}
		wasFile, isFile := was != nil && was.Kind != platform.Directory, is != nil && is.Kind != platform.Directory
		switch {
		case !wasFile && !isFile:
			return nil
		case !wasFile:
			change.Action = restore.Create
		case !isFile:
			change.Action = restore.Delete
		}
		return cmp.Or(context.Cause(ctx), each(change))
	})
}

func (c *codec) undoChanges(top restore.Digest, each func(Change) error) error {
	l, err := c.listing(top, nil, false)
	for i := 0; i < len(l.items) && err == nil; i++ {
		it := &l.items[i]
		change := Change{restore.Update, func(int64) (_, _ []byte, _ error) { return nil, nil, nil }}
		switch {
		case it.Kind == platform.Directory || it.Left == nil:
			continue
		case it.State == restore.Absent:
			change.Action = restore.Create
		case it.Left.Gone:
			change.Action = restore.Delete
		}
		err = each(change)
	}
	return err
}

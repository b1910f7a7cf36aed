package checkpoint

import (
	"cmp"
	"context"
	"errors"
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

// Alike reports whether two checkpoints of the whole tree can be read, and hold the
// same apart from times.
func (s *Store) Alike(a, b *Checkpoint) bool {
	differs := errors.New("the trees differ")
	return (&codec{objects: s.objects}).compare(a.top, b.top, func(_, _ *restore.Item) error { return differs }) == nil
}

// Edits calls each for every file and link that differs from one checkpoint to a
// later one. For an undo point, to is nil, and the edits are those of its restore,
// without content. It may be called concurrently.
func (s *Store) Edits(ctx context.Context, from, to *Checkpoint, each func(restore.Edit)) error {
	c := &codec{objects: s.objects}
	if from.Kind == Undo {
		l, err := c.listing(from.top, nil, false)
		for i := range l.items {
			if it := &l.items[i]; it.Kind != platform.Directory && it.Left != nil {
				each(restore.Edit{Action: restore.ActionOf(it.State != restore.Absent, !it.Left.Gone)})
			}
		}
		return err
	}
	return c.compare(from.top, to.top, func(was, is *restore.Item) error {
		wasFile, isFile := was != nil && was.Kind != platform.Directory, is != nil && is.Kind != platform.Directory
		if wasFile || isFile {
			each(restore.Edit{Action: restore.ActionOf(wasFile, isFile), Content: func(limit int64) (before, after []byte, err error) {
				if before, err = c.fileContent(was, limit); err == nil {
					after, err = c.fileContent(is, limit)
				}
				return before, after, err
			}})
		}
		return context.Cause(ctx)
	})
}

func (c *codec) fileContent(it *restore.Item, limit int64) ([]byte, error) {
	switch {
	case it == nil || it.Kind != platform.Regular:
		return nil, nil
	case it.Size > limit:
		return nil, restore.ErrTooLarge
	}
	return c.whole(it.Digest, new([]byte))
}

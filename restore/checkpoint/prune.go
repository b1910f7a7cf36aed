package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Retention says when checkpoints other than manual ones go.
type Retention struct {
	// One goes when it is both older than Age and beyond the newest Count.
	Age   time.Duration
	Count int
	// Past Size bytes the oldest go, but never the newest Least.
	Size  int64
	Least int
}

// DefaultRetention keeps 30 days or 100 checkpoints, within 5 GiB.
func DefaultRetention() Retention {
	return Retention{Age: 30 * 24 * time.Hour, Count: 100, Size: 5 << 30, Least: 10}
}

// Pruned is the outcome of a prune.
type Pruned struct {
	// Dropped is newest first.
	Dropped []Checkpoint
	// Freed is in bytes.
	Freed int64
}

// prunedFile's time says when retention was last taken in hand.
const prunedFile = "pruned"

// ClaimPrune reports whether it is time to apply retention. It says so once, and
// then not again for a day, or for ten minutes if the store is too large.
func (s *Store) ClaimPrune(r Retention) bool {
	pause := 24 * time.Hour
	if s.Size() > r.Size {
		pause = 10 * time.Minute
	} else if newest := s.history.newest; len(newest) == 0 || newest[0].ID <= ID(r.Count) {
		return false
	}
	if info, err := os.Stat(s.path(prunedFile)); err == nil && time.Since(info.ModTime()).Abs() < pause {
		return false
	}
	return s.overwrite(prunedFile, []byte("\n")) == nil
}

// Prune drops the checkpoints that r does not keep, and reclaims their space.
func (s *Store) Prune(ctx context.Context, r Retention) (*Pruned, error) {
	return s.prune(ctx, func(all []Checkpoint, live *marks) (dropped []Checkpoint, err error) {
		// What stays in any case is counted first. The rest fill what room is left.
		var optional []Checkpoint
		rank := 0
		for _, c := range all {
			if c.Kind != Manual {
				rank++
			}
			switch {
			case c.Kind != Manual && rank > r.Count && time.Since(c.Time) > r.Age:
				dropped = append(dropped, c)
			case c.Kind != Manual && rank > r.Least:
				optional = append(optional, c)
			default:
				err = cmp.Or(err, live.checkpoint(&c))
			}
		}
		for i := 0; i < len(optional) && err == nil; i++ {
			live.newly = live.newly[:0]
			if err = live.checkpoint(&optional[i]); live.bytes > r.Size {
				live.forgetNewly()
				return append(optional[i:], dropped...), nil
			}
		}
		return dropped, err
	})
}

// Drop drops the given checkpoints, and reclaims their space.
func (s *Store) Drop(ctx context.Context, ids []ID) (*Pruned, error) {
	return s.prune(ctx, func(all []Checkpoint, live *marks) (dropped []Checkpoint, err error) {
		for _, id := range ids {
			if !slices.ContainsFunc(all, func(c Checkpoint) bool { return c.ID == id }) {
				return nil, fmt.Errorf("there is no checkpoint %s of %s", id, s.Root)
			}
		}
		for _, c := range all {
			if slices.Contains(ids, c.ID) {
				dropped = append(dropped, c)
			} else {
				err = cmp.Or(err, live.checkpoint(&c))
			}
		}
		return dropped, err
	})
}

// prune drops what choose returns. choose marks what the others need.
func (s *Store) prune(ctx context.Context, choose func(all []Checkpoint, live *marks) ([]Checkpoint, error)) (*Pruned, error) {
	all, err := s.List()
	if err != nil {
		return nil, err
	}
	live := &marks{codec: codec{objects: s.objects}, ctx: ctx, at: map[restore.Digest]location{}}
	dropped, err := choose(all, live)
	if err != nil || s.locks == nil {
		return &Pruned{}, err
	}
	if err := s.need(Alone); err != nil {
		return nil, err
	}
	if _, top, ok := s.pending(); ok {
		_ = live.content(top) // only its paths are needed, and only if it can be read
	}
	gone := map[ID]bool{}
	for _, c := range dropped {
		gone[c.ID] = true
	}
	all = slices.DeleteFunc(all, func(c Checkpoint) bool { return gone[c.ID] })
	cache, before := s.cacheAfter(all, live), s.Size()
	if err = context.Cause(ctx); err == nil {
		err = s.rewriteLog(all)
	}
	if err == nil {
		err = s.objects.keepOnly(ctx, live.at)
	}
	if err == nil && cache != (head{}) {
		err = s.writeHead(cache)
	}
	return &Pruned{dropped, before - s.Size()}, err
}

// cacheAfter returns the head to leave. Other than a first save's progress, it holds
// nothing that the kept checkpoints do not, so what was dropped is really gone.
func (s *Store) cacheAfter(kept []Checkpoint, live *marks) head {
	cache := s.readHead()
	if cache == (head{}) || cache.partial && live.folder(cache.top) == nil {
		return cache
	}
	if i := slices.IndexFunc(kept, func(c Checkpoint) bool { return c.Kind != Undo }); i >= 0 && !live.incomplete {
		return head{top: kept[i].top}
	}
	return head{}
}

func (s *Store) rewriteLog(kept []Checkpoint) (err error) {
	// A last line that only holds the id keeps that from being used again.
	if h := &s.history; len(h.newest) > 0 {
		if last := h.newest[0].ID + ID(h.lostIDs); len(kept) == 0 || kept[0].ID != last {
			kept = slices.Insert(kept, 0, Checkpoint{ID: last, dropped: true})
		}
	}
	var log []byte
	for i := len(kept) - 1; i >= 0 && err == nil; i-- {
		log, err = kept[i].appendLine(log)
	}
	if err == nil {
		err = s.remove(headFile)
	}
	if err == nil {
		err = s.replace(logFile, log)
	}
	if err == nil {
		s.history = history{newest: kept, end: int64(len(log))}
	}
	return err
}

// marks is the set of objects that are still needed.
type marks struct {
	codec
	ctx   context.Context
	at    map[restore.Digest]location
	bytes int64
	// folders holds those whose items are marked. A file may have a folder's digest.
	folders map[restore.Digest]bool
	// newly lists the objects that were marked since it was last emptied.
	newly []restore.Digest
	// incomplete says that some needed content is missing.
	incomplete bool
}

func (m *marks) forgetNewly() {
	for _, d := range m.newly {
		m.bytes -= int64(m.at[d].length)
		delete(m.at, d)
	}
	clear(m.folders)
}

func (m *marks) checkpoint(c *Checkpoint) error {
	err := m.listed(c.top, c.Kind != Undo)
	if err != nil && m.ctx.Err() == nil {
		return fmt.Errorf("nothing was pruned, because checkpoint %s cannot be read in full; drop it with \"linkscan prune %[1]s\": %w", c.ID, err)
	}
	return err
}

func (m *marks) folder(d restore.Digest) error { return m.listed(d, true) }

// listed marks a folder object or undo point, and all that it holds.
func (m *marks) listed(d restore.Digest, isFolder bool) error {
	if m.folders[d] || d == (restore.Digest{}) {
		return nil
	}
	l, err := m.listing(d, nil, isFolder)
	if err = cmp.Or(context.Cause(m.ctx), err, m.content(d)); err != nil {
		return err
	}
	for i := range l.items {
		it := &l.items[i]
		if it.Behind != nil {
			it = it.Behind
		}
		if it.Kind == platform.Directory {
			err = m.folder(it.Digest)
		} else if it.Digest != (restore.Digest{}) {
			if err = m.mark(it.Digest); it.Size > pieceSize && err == nil {
				err = m.content(it.Digest)
			}
			// Lost content holds nothing else back, so it need not stop the prune.
			if errors.Is(err, restore.ErrMissing) || errors.Is(err, errDamaged) {
				m.incomplete, err = true, nil
			}
		}
		if err != nil {
			return err
		}
	}
	if m.folders == nil {
		m.folders = map[restore.Digest]bool{}
	}
	m.folders[d] = true
	return nil
}

// content marks an object and, if it is a list, its pieces.
func (m *marks) content(d restore.Digest) error {
	form, body, err := m.load(d, &m.stored)
	if err != nil {
		return err
	}
	digests := []restore.Digest{d}
	if form == formPieces {
		digests = append(digests, pieces(body)...)
	}
	for _, d := range digests {
		err = cmp.Or(err, m.mark(d))
	}
	return err
}

func (m *marks) mark(d restore.Digest) error {
	if _, marked := m.at[d]; marked {
		return nil
	}
	at, err := m.find(&d, &m.bucket)
	if err == nil {
		m.at[d], m.bytes, m.newly = at, m.bytes+int64(at.length), append(m.newly, d)
	}
	return err
}

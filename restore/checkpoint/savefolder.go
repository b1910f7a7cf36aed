package checkpoint

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/scan"
)

// A save walks down and stores on the way back up. A node starts with the items
// that the last save recorded, and saveitem.go brings each up to date. When its last
// item and subfolder are done, a node that changed is stored, and gives its digest
// to its parent.

// A node is a folder that is being saved.
type node struct {
	parent *node
	// item is the folder's, in its parent. It starts with the last save's digest.
	item   *restore.Item
	path   string
	volume uint64
	scope  *ignore.Scope
	traits *platform.Traits
	listing
	// room holds the texts of listing. The node is used again once it is closed, and so
	// only a path, which is a copy of them, may outlive it.
	room []byte
	// sameNames, sameRules and sameIndex say that the names in it, the ignore rules
	// and git's index are as at the last save.
	sameNames, sameRules, sameIndex bool
	included                        bool
	// closed says that the folder is not being saved, after all.
	closed bool

	pending atomic.Int32
	changed atomic.Bool
	// unfinished says that some of its names are not among its items.
	unfinished atomic.Bool
}

// A span is a job: a node to open, or if to is set, some of its items.
type span struct {
	node     *node
	from, to int
}

type saveWorker struct {
	*saver
	worker  *walk.Worker[span]
	folders codec
	disk    *scan.Disk
	entries []platform.Entry
	spare   []restore.Item
	encoded []byte

	files   int
	read    int // files whose content was
	leftOut []LeftOut
	fatal   error
	stop    context.CancelCauseFunc
}

func (w *saveWorker) fail(err error) {
	if err != nil && w.fatal == nil && w.ctx.Err() == nil {
		w.fatal = err
		w.stop(err)
	}
}

func (w *saveWorker) visit(s span) {
	began, read, n := time.Now(), w.read, s.node
	if s.to == 0 {
		if n.closed = !w.open(n); !n.closed {
			s.to = len(n.items)
		}
	}
	const statsPerShare, readsPerShare = 1024, 8
	for i, shared := s.from, read; i < s.to; i++ {
		// Reading a file costs as much as a hundred stats, so then less is worth sharing.
		worth := (i-s.from)%statsPerShare == 0 && s.to-i > statsPerShare || w.read-shared >= readsPerShare && s.to-i > readsPerShare
		if worth {
			if shared = w.read; w.worker.Hungry() {
				middle := (i + s.to) / 2
				n.pending.Add(1)
				w.worker.Push(span{n, middle, s.to})
				s.to = middle
			}
		}
		w.update(n, &n.items[i])
	}
	if w.Progress != nil {
		w.Progress.Add(int64(s.to - s.from))
	}
	if w.read == read {
		w.worker.Took(began, s.to-s.from)
	}
	for n != nil && n.pending.Add(-1) == 0 {
		n = w.close(n)
	}
}

// open gives a node its items and rules, and reports whether it is to be saved.
func (w *saveWorker) open(n *node) bool {
	if w.ctx.Err() != nil {
		n.unfinished.Store(true)
		return false
	}
	last, err := listing{items: n.items[:0]}, restore.ErrMissing
	if n.item.Digest != (restore.Digest{}) {
		var data []byte
		if data, err = w.folders.whole(n.item.Digest, &n.room); err == nil {
			last, err = parseListing(data, n.items[:0], true)
		}
	}
	n.listing = last
	n.changed.Store(err != nil)
	d, failed := w.worker.Dir(n.path)
	if failed == nil && (err != nil || !n.sameNames) {
		failed = w.list(n, d)
	}
	if failed == nil && n.parent != nil {
		if n.volume != n.parent.volume {
			n.traits = new(d.Traits())
		}
		failed = n.scope.Load(d, holds(n.items, ignore.RulesFile, n.traits), holds(n.items, ignore.GitEntry, n.traits))
	}
	switch {
	case failed != nil && n.parent == nil:
		w.fail(fmt.Errorf("%s: %w", w.root.Path, platform.Cause(failed)))
	case failed != nil:
		w.unreadable(n.parent, n.item, failed)
	case n.parent != nil && n.scope.AtTop() && n.scope.Repo.Linked():
		w.leaveOut(n.parent, n.item, Worktree, nil)
	default:
		if n.rules, n.indexStamp = n.scope.Added(), 0; n.scope.Repo != nil && (n.parent == nil || n.scope.AtTop()) {
			n.indexStamp = n.scope.Repo.IndexStamp()
		}
		n.sameRules, n.sameIndex = n.sameRules && n.rules == last.rules, n.sameIndex && n.indexStamp == last.indexStamp
		if n.rules != last.rules || n.indexStamp != last.indexStamp {
			n.changed.Store(true)
		}
		return true
	}
	if n.parent != nil {
		n.parent.changed.Store(true)
	}
	return false
}

func holds(items []restore.Item, name string, traits *platform.Traits) bool {
	if traits.FoldsCase {
		return slices.ContainsFunc(items, func(it restore.Item) bool { return strings.EqualFold(it.Name, name) })
	}
	_, found := slices.BinarySearchFunc(items, name, func(it restore.Item, name string) int { return strings.Compare(it.Name, name) })
	return found
}

// list makes a node's items those of the names that the folder has now.
func (w *saveWorker) list(n *node, d platform.Dir) (err error) {
	if w.entries, err = platform.ReadDir(d, w.entries[:0]); err != nil {
		return err
	}
	slices.SortFunc(w.entries, func(a, b platform.Entry) int { return strings.Compare(a.Name, b.Name) })
	// A folder that changes while it is listed can give a name twice.
	w.entries = slices.CompactFunc(w.entries, func(a, b platform.Entry) bool { return a.Name == b.Name })
	if slices.EqualFunc(w.entries, n.items, func(e platform.Entry, it restore.Item) bool { return e.Name == it.Name }) {
		return nil
	}
	n.changed.Store(true)
	last, items := n.items, slices.Grow(w.spare[:0], len(w.entries))
	for _, e := range w.entries {
		for len(last) > 0 && last[0].Name < e.Name {
			last = last[1:]
		}
		if len(last) > 0 && last[0].Name == e.Name {
			items = append(items, last[0])
		} else {
			items = append(items, restore.Item{Name: e.Name})
		}
	}
	n.items, w.spare = items, n.items
	return nil
}

// enter queues a subfolder. was is its item at the last save.
func (w *saveWorker) enter(parent *node, it, was *restore.Item, volume uint64, included bool) {
	n, _ := w.nodes.Get().(*node)
	if n == nil {
		n = new(node)
	}
	*n = node{
		parent: parent, item: it, path: platform.Join(parent.path, it.Name), volume: volume, traits: parent.traits,
		scope: parent.scope.EnterKnown(it.Name, it.Ref&refMatched != 0), listing: listing{items: n.items}, room: n.room,
		sameNames: vouches(was, &it.Info), sameRules: parent.sameRules, sameIndex: parent.sameIndex, included: included,
	}
	n.pending.Store(1)
	parent.pending.Add(1)
	w.worker.Push(span{node: n})
}

// close stores a node that is done, and returns its parent.
func (w *saveWorker) close(n *node) *node {
	parent, was := n.parent, n.item.Digest
	if !n.closed && n.changed.Load() {
		w.encoded = appendHeader(w.encoded[:0], n.rules, n.indexStamp)
		for i := range n.items {
			if it := &n.items[i]; it.Kind != platform.Unknown || it.State == restore.LeftOut {
				w.encoded = appendItem(w.encoded, it.Name, it)
			}
		}
		var err error
		if n.item.Digest, err = w.folders.putListing(w.encoded); err != nil && w.fatal == nil {
			w.fatal = fmt.Errorf("writing to the store: %w", err)
			w.stop(err)
		}
	}
	if parent == nil {
		return nil
	}
	if n.unfinished.Load() {
		n.item.Ctime = 0
	}
	if n.item.Digest != was || n.unfinished.Load() {
		parent.changed.Store(true)
	}
	w.nodes.Put(n)
	return parent
}

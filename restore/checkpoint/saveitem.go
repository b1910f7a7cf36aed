package checkpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/scan"
)

// vouches reports whether a recorded item is sure to describe what is there now.
func vouches(it *restore.Item, now *platform.Info) bool {
	return it.Ctime != 0 && it.State == restore.Present && it.Unchanged(now)
}

// recorded returns the part of info that an item keeps. Its Ctime is zero unless
// any later change is sure to move it.
func (sv *saver) recorded(info *platform.Info, traits *platform.Traits) platform.Info {
	kept := platform.Info{ID: info.ID, Size: info.Size, Mtime: info.Mtime, Owner: info.Owner, Links: info.Links, Perm: info.Perm, Kind: info.Kind}
	if !info.Shared() {
		kept.ID.Volume = 0
	}
	reliable := traits.FileTimes && (info.Kind != platform.Directory || traits.FolderTimes && !info.Mount)
	if reliable && info.Ctime < sv.began.UnixNano()-int64(traits.TimeGrain) {
		kept.Ctime = info.Ctime
	}
	return kept
}

// update brings one item of a node up to date. An item that ends without a kind is gone.
func (w *saveWorker) update(n *node, it *restore.Item) {
	if w.ctx.Err() != nil {
		n.unfinished.Store(true)
		return
	}
	d, err := w.worker.Dir(n.path)
	var info platform.Info
	if err == nil {
		info, err = d.Lstat(it.Name)
	}
	if err == nil && info.Kind == platform.Regular && vouches(it, &info) && w.stillCovered(n, it) && it.Info == w.recorded(&info, n.traits) {
		w.files++
		return
	}
	was := *it
	*it = restore.Item{Name: was.Name, HasOwner: true, Info: w.recorded(&info, n.traits)}
	if n.traits.PermMask == 0 {
		it.Mode = restore.NoMode
	}
	enter, included := false, false
	if err != nil {
		w.unreadable(n, it, err)
	} else if included, err = w.covered(n, it, &was, &info); err != nil {
		w.fail(err)
	} else if it.State == restore.Present {
		enter = w.capture(n, it, &was, &info)
	}
	if *it != was {
		n.changed.Store(true)
	}
	if enter {
		w.enter(n, it, &was, info.ID.Volume, included)
	}
}

// stillCovered reports that a saved file is surely to be saved again.
func (w *saveWorker) stillCovered(n *node, it *restore.Item) bool {
	return n.sameRules && it.Ref&refMatched == 0 && it.Size <= w.MaxFileSize &&
		(w.exclude == nil || !w.exclude.Match(platform.Join(n.path, it.Name), false))
}

// covered leaves the item out if the checkpoint does not cover it. It reports
// whether the item, and so all in it, is included whatever git says.
func (w *saveWorker) covered(n *node, it, was *restore.Item, info *platform.Info) (included bool, err error) {
	isDir := it.Kind == platform.Directory
	switch {
	case it.Name == ignore.GitEntry:
		// Its inode tells the repository from a later clone in the same place.
		if markLeftOut(it, ""); isDir && n.traits.FolderTimes {
			it.ID.Low = info.ID.Low
		}
		return false, nil
	case restore.IsTemporary(it.Name) || isDir && info.ID == w.home:
		it.State, it.Info = restore.Untouched, platform.Info{Kind: it.Kind}
		return false, nil
	}
	known := n.sameRules && was.Kind == it.Kind && was.State != restore.Untouched
	if known && was.Ref&refMatched != 0 || !known && n.scope.Matches(it.Name, isDir) {
		tracked := was.Ref&refTracked != 0
		if !known || !n.sameIndex {
			if tracked, err = n.scope.Tracks(it.Name, isDir); err != nil {
				return false, err
			}
		}
		it.Ref = uint64(refMatched | bit(tracked, refTracked))
	}
	ignored := it.Ref == refMatched
	if included = w.All || n.included; w.include != nil || w.exclude != nil {
		path := platform.Join(n.path, it.Name)
		if w.exclude.Match(path, isDir) {
			w.leaveOut(n, it, Ignored, nil)
			return false, nil
		}
		included = included || w.include.Match(path, isDir)
		ignored = ignored && (!isDir || !w.include.Reaches(path))
	}
	if ignored && !included {
		w.leaveOut(n, it, Ignored, nil)
	}
	return included, nil
}

// capture saves an item's content, and reports whether it is a folder to enter.
func (w *saveWorker) capture(n *node, it, was *restore.Item, info *platform.Info) (enter bool) {
	var err error
	switch {
	case it.Kind == platform.Directory:
		if was.Kind == it.Kind {
			it.Digest = was.Digest
		}
		return true
	case it.Kind == platform.Special || it.Kind > platform.Junction:
		w.leaveOut(n, it, NotRegular, nil)
		return false
	case it.Kind.IsLink():
		err = w.captureLink(n, it, was)
	case info.Size > w.MaxFileSize:
		err = restore.ErrTooLarge
	case vouches(was, info):
		it.Digest = was.Digest
	case info.Offline:
		err = platform.ErrOffline
	default:
		var read platform.Info
		if it.Digest, read, err = w.putFile(platform.Join(n.path, it.Name), n.traits); err == nil {
			it.Info = w.recorded(&read, n.traits)
		}
	}
	var unread readError
	switch {
	case err == nil:
		w.files++
	case errors.Is(err, restore.ErrTooLarge):
		w.leaveOut(n, it, TooLarge, nil)
	case errors.As(err, &unread) || errors.Is(err, platform.ErrOffline):
		w.unreadable(n, it, err)
	default:
		w.fail(fmt.Errorf("writing to the store: %w", err))
		*it = restore.Item{Name: it.Name}
		n.unfinished.Store(true)
	}
	return false
}

func (w *saveWorker) putFile(path string, traits *platform.Traits) (d restore.Digest, info platform.Info, err error) {
	w.read++
	c := <-w.codecs
	defer func() { w.codecs <- c }()
	const attempts = 4
	for attempt := 1; ; attempt++ {
		d, info, err = c.putFile(w.ctx, w.worker.Cursor, path, w.MaxFileSize, traits.TimeGrain)
		if !errors.Is(err, restore.ErrChanged) {
			return d, info, err
		}
		if attempt == attempts {
			return d, info, readError{errors.New("it kept changing while it was read")}
		}
		time.Sleep(time.Duration(attempt) * 5 * time.Millisecond)
	}
}

// putFile stores a file of a tree, and describes it. It fails with
// [restore.ErrChanged] rather than store content that the file never had.
func (c *codec) putFile(ctx context.Context, cursor *platform.Cursor, path string, limit int64, grain time.Duration) (restore.Digest, platform.Info, error) {
	f, info, err := cursor.Open(path)
	if err != nil {
		return restore.Digest{}, info, readError{err}
	}
	defer f.Close()
	if info.Size > limit {
		return restore.Digest{}, info, restore.ErrTooLarge
	}
	// A write in the clock tick of the last one moves no time; only reading again shows it.
	fresh := time.Since(time.Unix(0, max(info.Ctime, info.Mtime))).Abs() < grain
	d, err := c.put(ctx, f, info.Size)
	if err == nil && fresh {
		sum := sha256.New()
		if _, failed := io.Copy(sum, io.NewSectionReader(f, 0, info.Size)); failed != nil || restore.Digest(sum.Sum(nil)) != d {
			err = io.EOF
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return d, info, err
	}
	if after, failed := f.Stat(); failed != nil {
		return d, info, readError{failed}
	} else if err != nil || !info.Unchanged(&after) {
		return d, info, readError{restore.ErrChanged}
	}
	return d, info, nil
}

func (w *saveWorker) captureLink(n *node, it, was *restore.Item) error {
	d, err := w.worker.Dir(n.path)
	var link platform.Link
	if err == nil {
		link, err = d.Readlink(it.Name)
	}
	if err != nil {
		return readError{err}
	}
	if w.disk == nil {
		w.disk = scan.NewDisk(w.root, w.worker.Cursor)
	}
	path := platform.Join(n.path, it.Name)
	end := scan.Resolve(w.root, w.disk, path, link)
	link.Follow = ""
	if it.Kind, it.Link = link.Kind, &link; was.Link != nil && *was.Link == link {
		it.Link = was.Link
	}
	if !end.Escapes || end.State != scan.OK {
		return nil
	}
	info, _ := w.worker.Lstat(end.Resolved) // what has just vanished has no kind
	if info.Kind == platform.Directory {
		w.leftOut = append(w.leftOut, LeftOut{Path: path, Reason: BehindLink})
	}
	if info.Kind != platform.Regular {
		return nil
	}
	behind := &restore.Item{HasOwner: true}
	if w.LinkTargets {
		var read platform.Info
		var unread readError
		if behind.Digest, read, err = w.putFile(end.Resolved, n.traits); err == nil {
			info = read
		} else if behind.Digest = (restore.Digest{}); errors.As(err, &unread) || errors.Is(err, restore.ErrTooLarge) {
			w.leftOut = append(w.leftOut, LeftOut{path, BehindLink, platform.Cause(err)})
		} else {
			return err
		}
	}
	behind.Info = w.recorded(&info, n.traits)
	if behind.Ctime, it.Behind = info.Ctime, behind; was.Behind != nil && *was.Behind == *behind {
		it.Behind = was.Behind
	}
	return nil
}

// unreadable leaves out an item that could not be read, or drops one that is gone.
func (w *saveWorker) unreadable(n *node, it *restore.Item, err error) {
	var unread readError
	if errors.As(err, &unread) {
		err = unread.error
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		*it = restore.Item{Name: it.Name}
		n.unfinished.Store(true)
	case errors.Is(err, platform.ErrOffline):
		w.leaveOut(n, it, Offline, nil)
	default:
		w.leaveOut(n, it, Unreadable, platform.Cause(err))
	}
}

func (w *saveWorker) leaveOut(n *node, it *restore.Item, reason Reason, err error) {
	markLeftOut(it, reason)
	w.leftOut = append(w.leftOut, LeftOut{platform.Join(n.path, it.Name), reason, err})
}

// markLeftOut keeps only what tells later that the entry has changed or gone.
func markLeftOut(it *restore.Item, reason Reason) {
	info := platform.Info{Kind: it.Kind}
	if it.Kind != platform.Directory && it.Kind != platform.Special {
		info.Size, info.Mtime = it.Size, it.Mtime
	}
	ref := it.Ref | uint64(slices.Index(reasons[:], reason))
	*it = restore.Item{Name: it.Name, Info: info, State: restore.LeftOut, Ref: ref, HasOwner: true}
}

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
	"github.com/linkscan/linkscan/scan"
)

// A node's Ref holds the verdicts that the next save reuses.
const (
	refMatched = 1 << iota // the ignore rules match it
	refTracked             // they do, but git tracks it
)

// An update is the work on one entry.
type update struct {
	// was is the last save's node, and now is the one that is being made.
	was, now tree.Node
	// info is the entry as the disk has it.
	info platform.Info
	// included says that the entry, and all in it, is saved whatever git says.
	included bool
}

// unchanged reports whether the last save's node is a stamp of the entry. It then has the
// entry's content and attributes, or a folder's set of names.
func (u *update) unchanged() bool {
	return u.was.Ctime != 0 && u.was.Gap == tree.NoGap && u.was.Unchanged(&u.now.Info)
}

// recorded returns the part of info that a node keeps. Its Ctime is zero unless any later
// change is sure to move it.
func (sv *saver) recorded(info *platform.Info, traits *platform.Traits) platform.Info {
	kept := platform.Info{
		ID:    info.ID,
		Size:  info.Size,
		Mtime: info.Mtime,
		Owner: info.Owner,
		Links: info.Links,
		Perm:  info.Perm,
		Kind:  info.Kind,
	}
	if !info.Shared() {
		kept.ID.Volume = 0 // its number can differ after a restart
	}
	reliable := traits.FileTimes
	if info.Kind == platform.Directory {
		reliable = reliable && traits.FolderTimes && !info.Mount
	}
	settled := info.Ctime < sv.began.UnixNano()-int64(traits.TimeGrain)
	if reliable && settled {
		kept.Ctime = info.Ctime
	}
	return kept
}

// fieldsOf returns what a volume records of an entry.
func fieldsOf(kind platform.Kind, traits *platform.Traits) tree.Fields {
	fields := tree.Size | tree.Time
	if traits.PermMask == platform.AllPerm {
		fields |= tree.Owner
	}
	if traits.PermMask != 0 {
		fields |= tree.Mode
	}
	if traits.ACLs {
		fields |= tree.ACL
	}
	if traits.Xattrs {
		fields |= tree.Xattr
	}
	if traits.HardLinks && kind == platform.Regular {
		fields |= tree.Hardlink
	}
	return fields
}

// gapFields returns what is recorded of an entry that is left out: just enough to tell later
// that it has changed.
func gapFields(kind platform.Kind) tree.Fields {
	if kind == platform.Regular || kind.IsLink() {
		return tree.Size | tree.Time
	}
	return 0
}

// update brings one slot of a folder up to date.
func (w *saveWorker) update(v *visit, s *slot) {
	if w.ctx.Err() != nil {
		v.unfinished.Store(true)
		return
	}
	var u update
	if s.packed != "" {
		if _, err := tree.Unpack(s.packed, &u.was); err != nil {
			u.was = tree.Node{}
		}
	}
	u.now.Name = s.name
	dir, err := w.worker.Dir(v.path)
	if err == nil {
		u.info, err = dir.Lstat(s.name)
	}
	if err != nil {
		w.unreadable(v.folder, v.pathOf(s.name), &u.now, err)
		w.fill(v.folder, s, &u.now)
		return
	}
	u.now.Info = w.recorded(&u.info, v.traits)
	if u.now.Info == u.was.Info && u.was.IsFile() && u.unchanged() && w.stillCovered(v, &u.was) {
		w.files++
		return
	}

	u.now.Has = fieldsOf(u.now.Kind, v.traits)
	if err := w.cover(v, &u); err != nil {
		w.fail(err)
		v.unfinished.Store(true)
		return
	}
	if u.now.Gap == tree.NoGap {
		w.capture(v, &u)
	}
	if u.now.IsFolder() {
		w.enter(v, s, &u)
	} else {
		w.fill(v.folder, s, &u.now)
	}
}

func (v *visit) pathOf(name string) string { return platform.Join(v.path, name) }

// stillCovered reports that a saved file is surely to be saved again.
func (w *saveWorker) stillCovered(v *visit, was *tree.Node) bool {
	if !v.sameRules || was.Ref&refMatched != 0 || was.Size > w.MaxFileSize {
		return false
	}
	return w.exclude == nil || !w.exclude.Match(v.pathOf(was.Name), false)
}

// cover gives the node a gap if the checkpoint does not cover it.
func (w *saveWorker) cover(v *visit, u *update) error {
	n := &u.now
	isDir := n.Kind == platform.Directory
	if n.Name == ignore.GitEntry {
		markGap(n, tree.Private)
		if isDir && v.traits.FolderTimes {
			n.ID.Low = u.info.ID.Low // it tells the repository from a later clone in the same place
		}
		return nil
	}
	if temp.Is(n.Name) || isDir && w.home.Known() && u.info.ID == w.home {
		*n = tree.Node{Name: n.Name, Info: platform.Info{Kind: n.Kind}, Gap: tree.Private}
		return nil
	}
	if err := v.askGit(u); err != nil {
		return err
	}
	ignored := n.Ref == refMatched || w.staysIgnored(v, u)
	u.included = w.All || v.included
	if w.include != nil || w.exclude != nil {
		path := v.pathOf(n.Name)
		if w.exclude.Match(path, isDir) {
			w.leaveOut(path, n, tree.Excluded, nil)
			return nil
		}
		u.included = u.included || w.include.Match(path, isDir)
		if isDir && w.include.Reaches(path) {
			ignored = false
		}
	}
	if ignored && !u.included {
		w.leaveOut(v.pathOf(n.Name), n, tree.Ignored, nil)
	}
	return nil
}

func (w *saveWorker) staysIgnored(v *visit, u *update) bool {
	if w.StaysIgnored == nil || u.was.IsFile() || u.now.Kind != platform.Regular || !w.StaysIgnored(v.pathOf(u.now.Name)) {
		return false
	}
	tracked, err := v.scope.Tracks(u.now.Name, false)
	return err != nil || !tracked
}

// askGit sets the node's Ref, from the last save's if that still holds.
func (v *visit) askGit(u *update) (err error) {
	isDir := u.now.Kind == platform.Directory
	known := v.sameRules && u.was.Kind == u.now.Kind && u.was.Gap != tree.Private
	matched := u.was.Ref&refMatched != 0
	if !known {
		matched = v.scope.Matches(u.now.Name, isDir)
	}
	if !matched {
		return nil
	}
	tracked := u.was.Ref&refTracked != 0
	if !known || !v.sameIndex {
		tracked, err = v.scope.Tracks(u.now.Name, isDir)
	}
	u.now.Ref = refMatched
	if tracked {
		u.now.Ref |= refTracked
	}
	return err
}

// capture gives a node its content and attributes, or else a gap.
func (w *saveWorker) capture(v *visit, u *update) {
	n := &u.now
	var err error
	switch n.Kind {
	case platform.Directory:
		if u.was.IsFolder() {
			n.Digest = u.was.Digest
		}
		w.captureXattrs(v, u)
		return
	case platform.Regular:
		err = w.captureFile(v, u)
	case platform.Symlink, platform.Junction:
		err = w.captureLink(v, u)
	default:
		w.leaveOut(v.pathOf(n.Name), n, tree.NotRegular, nil)
		return
	}
	switch {
	case err == nil:
		w.files++
	case errors.Is(err, platform.ErrTooLarge):
		w.leaveOut(v.pathOf(n.Name), n, tree.TooLarge, nil)
	case isReadError(err):
		w.unreadable(v.folder, v.pathOf(n.Name), n, errors.Unwrap(err))
	default:
		w.fail(err)
		*n = tree.Node{}
		v.unfinished.Store(true)
	}
}

const attributeFields = tree.ACL | tree.Xattr

// captureXattrs reads the attributes of a folder or a link.
func (w *saveWorker) captureXattrs(v *visit, u *update) {
	n := &u.now
	if u.unchanged() {
		n.Xattrs = u.was.Xattrs
		return
	}
	if !n.Has.Any(attributeFields) {
		return
	}
	dir, err := w.worker.Dir(v.path)
	if err == nil {
		n.Xattrs, err = dir.EntryXattrs(n.Name)
	}
	if err != nil {
		w.withoutXattrs(v.pathOf(n.Name), n, err)
	}
}

// withoutXattrs saves a node whose attributes cannot be read, and names it.
func (w *saveWorker) withoutXattrs(path string, n *tree.Node, err error) {
	n.Xattrs = nil
	n.Has &^= attributeFields
	n.Ctime = 0
	// A folder that is closed to us, or gone, is dealt with when it is opened.
	closed := n.Kind == platform.Directory && errors.Is(err, fs.ErrPermission)
	if !closed && !platform.Gone(err) {
		err = fmt.Errorf("it is saved without its attributes: %w", platform.Cause(err))
		w.leftOut = append(w.leftOut, report.LeftOut{Path: path, Reason: tree.Unreadable, Kind: n.Kind, Err: err})
	}
}

func (w *saveWorker) captureFile(v *visit, u *update) error {
	n := &u.now
	switch {
	case n.Size > w.MaxFileSize:
		return platform.ErrTooLarge
	case u.unchanged():
		n.Digest = u.was.Digest
		n.Xattrs = u.was.Xattrs
		return nil
	case u.info.Offline:
		return ReadError{platform.ErrOffline}
	}
	return w.readFile(v.pathOf(n.Name), n, v.traits)
}

// readFile stores a file, and makes n describe what was read.
func (w *saveWorker) readFile(path string, n *tree.Node, traits *platform.Traits) error {
	if w.surveyOnly {
		return w.tryFile(path)
	}
	w.read++
	c := <-w.codecs
	defer func() { w.codecs <- c }()
	options := fileOptions{limit: w.MaxFileSize, grain: traits.TimeGrain, xattrs: n.Has.Any(attributeFields)}
	saved, err := c.putFile(w.ctx, w.worker.Cursor, path, options)
	const attempts = 4
	for attempt := 1; errors.Is(err, ErrChanged); attempt++ {
		if attempt == attempts {
			return ReadError{errors.New("it kept changing while it was read")}
		}
		time.Sleep(time.Duration(attempt) * 5 * time.Millisecond)
		saved, err = c.putFile(w.ctx, w.worker.Cursor, path, options)
	}
	if err != nil {
		return err
	}
	n.Info = w.recorded(&saved.info, traits)
	n.Digest = saved.digest
	n.Xattrs = saved.xattrs
	if saved.inUse {
		n.Ctime = 0
	}
	if saved.xattrsErr != nil {
		w.withoutXattrs(path, n, saved.xattrsErr)
	}
	return nil
}

// tryFile returns the error that opening a file meets.
func (w *saveWorker) tryFile(path string) error {
	file, _, err := w.worker.Open(path)
	if err != nil {
		return ReadError{err}
	}
	return file.Close()
}

func (w *saveWorker) captureLink(v *visit, u *update) error {
	n := &u.now
	dir, err := w.worker.Dir(v.path)
	if err != nil {
		return ReadError{err}
	}
	link, err := dir.Readlink(n.Name)
	if err != nil {
		return ReadError{err}
	}
	w.captureXattrs(v, u)
	if w.disk == nil {
		w.disk = scan.NewDisk(w.root, w.worker.Cursor)
	}
	path := v.pathOf(n.Name)
	end := scan.Resolve(w.root, w.disk, path, link)
	link.Follow = ""
	n.Kind = link.Kind
	n.Link = &link
	if !end.Escapes || end.State != scan.OK {
		return nil
	}
	info, _ := w.worker.Lstat(end.Resolved) // what has just vanished has no kind
	switch info.Kind {
	case platform.Directory:
		w.leftOut = append(w.leftOut, report.LeftOut{Path: path, Reason: tree.BehindLink, Kind: n.Kind})
	case platform.Regular:
		w.behind = append(w.behind, path)
		n.Behind, err = w.captureBehind(path, end.Resolved, &info)
	}
	return err
}

// captureBehind describes the file outside the root that the link at path leads to.
func (w *saveWorker) captureBehind(path, target string, info *platform.Info) (*tree.Node, error) {
	dir, _, err := w.worker.Parent(target)
	if err != nil {
		return nil, nil //nolint:nilerr,nilnil // it has just vanished
	}
	traits := dir.Traits()
	n := &tree.Node{Info: w.recorded(info, &traits), Has: fieldsOf(platform.Regular, &traits)}
	if w.LinkTargets {
		err := w.readFile(target, n, &traits)
		if !isReadError(err) {
			return n, err
		}
		cause := platform.Cause(errors.Unwrap(err))
		w.leftOut = append(w.leftOut, report.LeftOut{Path: path, Reason: tree.BehindLink, Kind: platform.Symlink, Err: cause})
	}
	// Without its content, only its times can tell later that the file has changed.
	n.Ctime = info.Ctime
	n.Has &^= attributeFields
	return n, nil
}

// unreadable leaves out a node of a folder that could not be read, or drops one that is gone.
func (w *saveWorker) unreadable(f *folder, path string, n *tree.Node, err error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		*n = tree.Node{}
		f.unfinished.Store(true)
	case errors.Is(err, platform.ErrOffline):
		w.leaveOut(path, n, tree.Offline, nil)
	default:
		w.leaveOut(path, n, tree.Unreadable, platform.Cause(err))
	}
}

func (w *saveWorker) leaveOut(path string, n *tree.Node, gap tree.Gap, err error) {
	markGap(n, gap)
	w.leftOut = append(w.leftOut, report.LeftOut{Path: path, Reason: gap, Kind: n.Kind, Err: err})
}

func markGap(n *tree.Node, gap tree.Gap) {
	info := platform.Info{Kind: n.Kind}
	has := gapFields(n.Kind)
	if has != 0 {
		info.Size = n.Size
		info.Mtime = n.Mtime
	}
	*n = tree.Node{Name: n.Name, Info: info, Has: has, Gap: gap, Ref: n.Ref}
}

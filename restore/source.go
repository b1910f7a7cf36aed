package restore

import (
	"context"
	"errors"
	"io"

	"github.com/linkscan/linkscan/platform"
)

// Source is what a tree is restored from. A source only reads; it need not
// check its own names, because the planner does. It may also be a [Streamer], a
// [Voucher] or a [Coverer].
type Source interface {
	About() About
	// NewReader returns a reader for one goroutine.
	NewReader() Reader
}

// Reader reads a source. An error that is [ErrMissing] or [fs.ErrNotExist]
// skips the path as backup-missing, and any other as backup-unreadable.
type Reader interface {
	// List appends the items in a folder to buf, in bytewise order of name.
	List(path string, folder *Item, buf []Item) ([]Item, error)
	// Check returns the error that reading a file's content would meet.
	Check(path string, file *Item) error
	// Open returns a file's content. If it is a [platform.File], it may be cloned.
	Open(path string, file *Item) (io.ReadCloser, error)
	Close()
}

// Streamer is a source whose content comes in its own order, such as a compressed
// archive. Its readers are only asked to List. Files without a Digest are
// streamed once more, while planning.
type Streamer interface {
	// Stream calls each once for every wanted file, with the content or with why
	// there is none.
	Stream(ctx context.Context, want []Entry, each func(i int, content io.Reader, err error)) error
}

// Voucher is a source that can tell that the tree is unchanged without reading it.
type Voucher interface {
	// Vouches reports whether live is sure to have the file's content, or the
	// folder's set of names. Size and modification time alone are not enough.
	Vouches(item *Item, live *platform.Info) bool
}

// Coverer is a source that left some paths out on purpose.
type Coverer interface {
	// Covers says what it means that the source lacks path.
	Covers(path string, isDir bool) Coverage
}

// Coverage says whether a path that a source lacks may be deleted.
type Coverage uint8

// The degrees of coverage.
const (
	Covered   Coverage = iota // it was not there; delete it unless git ignores it now
	Uncovered                 // the source would not hold it either way
	Certain                   // it was not there, ignored or not
)

// ErrMissing says that a source has lost some content.
var ErrMissing = errors.New("its saved content is missing")

// About describes a source as a whole.
type About struct {
	// Top is passed to List with the path "".
	Top Item
	// Complete says that a folder's listing is all that the folder held, so
	// that what it lacks can be deleted.
	Complete bool
	// OfTree says that the source was recorded from the tree that it restores.
	OfTree bool
	// Expands says that the content can be far larger than the source, so the
	// free space is checked first.
	Expands bool
	// SelfChecked says that reading fails if content is not what its Digest was taken
	// of, so that it need not be hashed again.
	SelfChecked bool
	// NoDelete, if set, is why Options.Delete must be refused.
	NoDelete error
	// Self is the absolute path of the source's own file or folder, if it has one.
	Self string
	// Volumes lists the tops, such as "/", of absolute paths that the source
	// holds outside the tree. They are listed like folders.
	Volumes []string
	// Admitted says that those paths need no Options.AllowOutside.
	Admitted bool
	// Refused holds the members that have no place in a tree, each with its Err.
	Refused []Entry
	Notes   []Note
}

// Digest is the SHA-256 of some content. All zeros means that it is not known.
type Digest [32]byte

// Entry is an item at a path.
type Entry struct {
	Path string
	*Item
}

// Item is what a source has under one name.
type Item struct {
	Name string
	// Of Info, a source must give Kind, Perm and Size, which is -1 if unknown.
	// Files with the same ID and more than one of Links are a hard-link group.
	platform.Info
	State State
	Mode  ModeRule
	// HasOwner says that Owner was recorded.
	HasOwner bool
	// Sparse says that Size may be far more than the space that is needed.
	Sparse bool
	// holds says that an item which is no folder has Absent ones below it.
	holds  bool
	Digest Digest
	// Ref is for the source's own use.
	Ref  uint64
	Link *platform.Link
	// Behind is the file that a symlink led to outside the tree. Its content was
	// saved if it has a Digest.
	Behind *Item
	// Left is set in an undo point.
	Left *Left
	// Err says what is wrong with a Lost item.
	Err error
}

// State says what an item stands for.
type State uint8

// The states.
const (
	Present   State = iota
	Implied         // a folder known only from the paths in it
	Absent          // nothing was there; Kind is what may be deleted, a folder or not
	LeftOut         // it was there and was not saved; a change is noted
	Untouched       // it is no business of a restore, such as a submodule
	Lost            // it was saved, but cannot be had
	Anchor          // it is not restored, but its hard-link group may rejoin it
)

// ModeRule says how much of an item's Perm was recorded.
type ModeRule uint8

// The rules. Under all but ExactMode, a new entry gets Perm less the umask.
const (
	ExactMode ModeRule = iota
	ExecBit            // only whether it is executable
	NoMode             // nothing: an existing entry keeps its mode
)

// Left is the link that a restore left at a path. Its undo may take back that
// link, and no other.
type Left struct {
	Link *platform.Link
	// Joined is the file that the path became a name of, or that was written in place.
	Joined  platform.FileID
	InPlace bool
	// Grouped says that the path became a name of a new hard-link group.
	Grouped bool
	// Gone says that the restore deleted the path.
	Gone bool
}

func (it *Item) isFolder() bool { return it.Kind == platform.Directory && it.State != Absent }

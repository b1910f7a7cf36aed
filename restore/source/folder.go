// Package source opens what a tree can be restored from, other than linkscan's
// own checkpoints: a folder, an archive, a git revision, or Claude Code's backups.
//
// A source only reads. Package restore does all deciding and writing.
package source

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Folder is a folder's contents, read without following links.
type Folder struct {
	root *platform.Root
	mode restore.ModeRule
}

// OpenFolder opens the folder at path, which itself may be behind a link.
func OpenFolder(system platform.System, path string) (*Folder, error) {
	root, err := platform.OpenRoot(system, path)
	if err != nil {
		return nil, err
	}
	f := &Folder{root: root}
	if root.Traits().PermMask == 0 { // the modes shown on a FAT stick are made up
		f.mode = restore.NoMode
	}
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return f.root.Close() }

// About implements [restore.Source].
func (f *Folder) About() restore.About { return restore.About{Complete: true, Self: f.root.Path} }

// Vouches implements [restore.Voucher], for a backup made of hard links to the tree.
func (f *Folder) Vouches(item *restore.Item, live *platform.Info) bool {
	return item.Kind == platform.Regular && item.Shared() && item.ID == live.ID && item.Unchanged(live)
}

// NewReader implements [restore.Source].
func (f *Folder) NewReader() restore.Reader {
	return &folderReader{mode: f.mode, cursor: platform.NewCursor(f.root)}
}

type folderReader struct {
	mode    restore.ModeRule
	cursor  *platform.Cursor
	entries []platform.Entry
}

func (r *folderReader) List(path string, _ *restore.Item, items []restore.Item) ([]restore.Item, error) {
	d, err := r.cursor.Dir(path)
	if err == nil {
		r.entries, err = platform.ReadDir(d, r.entries[:0])
	}
	if err != nil {
		return items, err
	}
	slices.SortFunc(r.entries, func(a, b platform.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, e := range r.entries {
		item := restore.Item{Name: e.Name, Mode: r.mode, HasOwner: r.mode == restore.ExactMode}
		if item.Info, err = d.Lstat(e.Name); err == nil && item.Kind.IsLink() {
			item.Link = new(platform.Link)
			*item.Link, err = d.Readlink(e.Name)
			item.Kind = item.Link.Kind
		}
		if err != nil {
			item.State, item.Err, item.Link = restore.Lost, err, nil
		}
		if r.mode == restore.NoMode {
			item.Perm = defaultPerm(item.Kind)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			items = append(items, item)
		}
	}
	return items, nil
}

// defaultPerm is the mode, before the umask, of an entry for which none was recorded.
func defaultPerm(kind platform.Kind) platform.Perm {
	if kind == platform.Directory {
		return 0o777
	}
	return 0o666
}

func (r *folderReader) Open(path string, _ *restore.Item) (io.ReadCloser, error) {
	f, _, err := r.cursor.Open(path)
	return f, err
}

func (r *folderReader) Check(path string, file *restore.Item) error {
	return restore.CheckOpens(r, path, file)
}

func (r *folderReader) Close() { r.cursor.Close() }

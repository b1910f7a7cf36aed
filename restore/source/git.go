package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// A revision lists its folders straight from git's sorted list of paths. Content
// that the index cannot vouch for is checked out into a temporary folder, since
// only a checkout applies line endings and filters faithfully.
type revision struct {
	repo  *git.Repo
	index *git.Index
	// blobs is in bytewise order of path; an item's Ref is its place here, and a
	// folder's that of the first blob in it.
	blobs []git.Blob
	// staged holds, for each blob, its entry in the index, if any.
	staged []*git.Entry
	// top is the root's path in the repository, with a final slash unless empty.
	top string
	// targets holds the content of symlinks, by object.
	targets         map[string]string
	modes, symlinks bool

	scratch    string
	checkedOut map[uint64]error
}

// OpenGit opens a revision of the repository around root, as "git checkout" would
// write it. It needs git, and leaves the index, HEAD and the references alone.
func OpenGit(ctx context.Context, root *platform.Root, name string) (Closer, error) {
	r := &revision{repo: git.Find(root.Path), checkedOut: map[uint64]error{}}
	if r.repo == nil {
		return nil, fmt.Errorf("%s is not in a git work tree", root.Path)
	}
	if r.top, _ = platform.Below(r.repo.WorkTree, root.Path); r.top != "" {
		r.top += "/"
	}
	if err := r.load(ctx, name); err != nil {
		return nil, fmt.Errorf("git:%s: %w", name, err)
	}
	return r, nil
}

func (r *revision) load(ctx context.Context, name string) error {
	indexed := make(chan error, 1)
	go func() {
		var err error
		r.index, err = r.repo.Index()
		indexed <- err
	}()
	tree, err := r.repo.TreeOf(ctx, name)
	if err = cmp.Or(<-indexed, err); err != nil {
		return err
	}
	config, _ := r.repo.Config() // the index was read with it
	r.modes, r.symlinks = config.Bool("core.filemode", true), config.Bool("core.symlinks", true)
	if tree == r.index.Tree {
		r.listIndex()
	} else if err := r.listTree(ctx, tree); err != nil {
		return err
	}
	var links []string
	for i := range r.blobs {
		if r.blobs[i].Mode == git.Symlink && r.symlinks {
			links = append(links, r.blobs[i].Object)
		}
	}
	r.targets, err = r.repo.Contents(ctx, links)
	return err
}

// listIndex lists a revision that the index is known to hold.
func (r *revision) listIndex() {
	r.blobs, r.staged = make([]git.Blob, len(r.index.Entries)), make([]*git.Entry, len(r.index.Entries))
	for i := range r.blobs {
		e := &r.index.Entries[i]
		r.blobs[i], r.staged[i] = git.Blob{Path: e.Path, Object: e.Object(), Mode: e.Mode()}, e
	}
}

func (r *revision) listTree(ctx context.Context, tree string) (err error) {
	r.blobs, err = r.repo.List(ctx, tree)
	// Only a tree that git did not make is out of order.
	slices.SortStableFunc(r.blobs, func(a, b git.Blob) int { return strings.Compare(a.Path, b.Path) })
	r.staged = make([]*git.Entry, len(r.blobs))
	entries := r.index.Entries
	for i, b := range r.blobs {
		// One entry stands for all that is in a folder outside a sparse checkout.
		for len(entries) > 0 && entries[0].Path < b.Path && (entries[0].Mode() != git.Tree || !strings.HasPrefix(b.Path, entries[0].Path)) {
			entries = entries[1:]
		}
		if len(entries) > 0 && entries[0].Path <= b.Path {
			r.staged[i] = &entries[0]
		}
	}
	return err
}

func (r *revision) About() restore.About      { return restore.About{Complete: true} }
func (r *revision) NewReader() restore.Reader { return revisionReader{r} }

func (r *revision) Close() error {
	if r.scratch == "" {
		return nil
	}
	return os.RemoveAll(r.scratch)
}

// Vouches implements [restore.Voucher] by git's own record of the file. Unlike git
// it insists on the ctime, to the nanosecond, and pays no heed to assume-unchanged.
func (r *revision) Vouches(it *restore.Item, live *platform.Info) bool {
	if it.Kind != platform.Regular || it.State != restore.Present {
		return false
	}
	e := r.staged[it.Ref]
	if e == nil || !e.Settled() || e.Object() != r.blobs[it.Ref].Object {
		return false
	}
	// Git sets the size to zero where it distrusts its record.
	seen := e.Stat()
	if seen.Mtime != live.Mtime || seen.Size != uint32(live.Size) || live.Ctime == 0 || live.Ctime >= r.index.Written {
		return false
	}
	// Git for Windows records no inode and no ctime. There the last change must be the write that git saw.
	const sameWrite = 50e6
	return seen.Ctime == live.Ctime && seen.Inode == uint32(live.ID.Low) || seen.Inode == 0 && live.Ctime-live.Mtime < sameWrite
}

type revisionReader struct{ *revision }

func (r revisionReader) List(path string, folder *restore.Item, items []restore.Item) ([]restore.Item, error) {
	prefix := r.top
	if path != "" {
		prefix += path + "/"
	}
	first := len(items)
	for i := r.search(int(folder.Ref), prefix); i < len(r.blobs) && strings.HasPrefix(r.blobs[i].Path, prefix); {
		name, _, isFolder := strings.Cut(r.blobs[i].Path[len(prefix):], "/")
		if items = append(items, restore.Item{Name: name, Mode: restore.NoMode}); name == "" {
			return items[:first], nil // a folder outside a sparse checkout
		}
		it := &items[len(items)-1]
		if !isFolder {
			r.describe(i, it)
			i++
			continue
		}
		if it.Kind, it.Perm, it.State, it.Ref = platform.Directory, 0o777, restore.Implied, uint64(i); r.staged[i] != nil && r.staged[i].Path == prefix+name+"/" {
			it.State = restore.Untouched
		}
		i = r.search(i, prefix+name+"0") // "0" follows "/"
	}
	// Git sorts a folder as if its name ended in a slash.
	own := items[first:]
	for i := 1; i < len(own); i++ {
		for j := i; j > 0 && own[j].Name <= own[j-1].Name; j-- {
			if own[j].Name == own[j-1].Name {
				return items[:first], fmt.Errorf("the revision holds %s twice", own[j].Name)
			}
			own[j], own[j-1] = own[j-1], own[j]
		}
	}
	return items, nil
}

// search returns the place, from some place on, where path is or would be.
func (r *revision) search(from int, path string) int {
	reach := 32 // a folder's end is usually near its start
	for from+reach < len(r.blobs) && r.blobs[from+reach].Path < path {
		reach *= 8
	}
	i, _ := slices.BinarySearchFunc(r.blobs[from:min(from+reach, len(r.blobs))], path, func(b git.Blob, path string) int { return strings.Compare(b.Path, path) })
	return from + i
}

func (r *revision) describe(i int, it *restore.Item) {
	b := &r.blobs[i]
	it.Kind, it.Perm, it.Size, it.Ref = platform.Regular, 0o666, -1, uint64(i)
	if b.Mode&0o100 != 0 {
		it.Perm = 0o777
	}
	if r.modes {
		it.Mode = restore.ExecBit
	}
	switch target, found := r.targets[b.Object]; {
	case b.Mode == git.Submodule || r.staged[i] != nil && r.staged[i].Sparse():
		it.State = restore.Untouched
	case b.Mode != git.Symlink || !r.symlinks:
	case !found || target == "":
		it.State, it.Err = restore.Lost, errNoObject
	default:
		*it = symlinkItem(it, target)
	}
}

var errNoObject = fmt.Errorf("%w from the repository", restore.ErrMissing)

func (revisionReader) Check(string, *restore.Item) error { return errors.ErrUnsupported }
func (revisionReader) Close()                            {}

func (revisionReader) Open(string, *restore.Item) (io.ReadCloser, error) {
	return nil, errors.ErrUnsupported
}

// Stream implements [restore.Streamer].
func (r *revision) Stream(ctx context.Context, want []restore.Entry, each func(int, io.Reader, error)) error {
	if err := r.checkOut(ctx, want); err != nil {
		return err
	}
	for i := 0; i < len(want) && ctx.Err() == nil; i++ {
		err := r.checkedOut[want[i].Ref]
		var f *os.File
		if err == nil {
			f, err = os.Open(filepath.Join(r.scratch, "files", r.blobs[want[i].Ref].Path))
		}
		if each(i, f, err); err == nil {
			_ = f.Close() // it was only read
		}
	}
	return nil
}

// checkOut has git write the wanted files that it has not written yet.
func (r *revision) checkOut(ctx context.Context, want []restore.Entry) (err error) {
	var refs []uint64
	var ids []string
	for _, e := range want {
		if _, done := r.checkedOut[e.Ref]; !done {
			refs, ids = append(refs, e.Ref), append(ids, r.blobs[e.Ref].Object)
		}
	}
	present, err := r.repo.Present(ctx, ids)
	if err != nil || len(refs) == 0 {
		return err
	}
	var files, attributes []git.Blob
	slices.Sort(refs)
	for _, ref := range refs {
		r.checkedOut[ref] = errNoObject
		if _, found := present[r.blobs[ref].Object]; found {
			files, r.checkedOut[ref] = append(files, r.blobs[ref]), nil
		}
	}
	for _, b := range r.blobs {
		if b.Path == ".gitattributes" || strings.HasSuffix(b.Path, "/.gitattributes") {
			attributes = append(attributes, b)
		}
	}
	if r.scratch == "" {
		if r.scratch, err = os.MkdirTemp("", "linkscan-"); err != nil {
			return err
		}
	}
	return r.repo.CheckOut(ctx, files, attributes, filepath.ToSlash(r.scratch)+"/files", filepath.Join(r.scratch, "index"))
}

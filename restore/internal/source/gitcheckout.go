package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/restore/tree"
)

var errNoObject = fmt.Errorf("%w from the repository", tree.ErrMissing)

// A checkout is a temporary folder where git writes a revision's files. Only a checkout
// applies line endings and filters faithfully.
type checkout struct {
	mu     sync.RWMutex
	folder string
	// results holds the outcome for each file that has been fetched, by Ref.
	results map[uint64]error
}

func (c *checkout) create() error {
	// Git runs in another folder, where a relative TMPDIR would mean another place.
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	c.results = map[uint64]error{}
	c.folder, err = os.MkdirTemp(parent, "linkscan-")
	return err
}

func (c *checkout) remove() error {
	if c.folder == "" {
		return nil
	}
	return os.RemoveAll(c.folder)
}

// Fetch has git write the files that it has not written yet. The first time, that includes
// all ignore files, which would otherwise be asked for one by one.
func (r *revision) Fetch(ctx context.Context, files iter.Seq[*tree.Node]) error {
	var refs []uint64
	for file := range files {
		if file.IsFile() {
			refs = append(refs, file.Ref)
		}
	}
	c := r.checkout
	c.mu.Lock()
	defer c.mu.Unlock()
	refs = slices.DeleteFunc(refs, func(ref uint64) bool {
		_, done := c.results[ref]
		return done
	})
	if len(refs) == 0 {
		return nil
	}
	if c.folder == "" {
		if err := c.create(); err != nil {
			return err
		}
	}
	if len(c.results) == 0 {
		refs = append(refs, r.ignoreFiles()...)
	}
	slices.Sort(refs)
	return r.checkOut(ctx, slices.Compact(refs))
}

func (r *revision) ignoreFiles() []uint64 {
	var refs []uint64
	for i, blob := range r.blobs {
		isFile := blob.Mode == git.File || blob.Mode == git.Executable
		if isFile && path.Base(blob.Path) == ignore.RulesFile && !r.isSkipped(i) {
			refs = append(refs, uint64(i))
		}
	}
	return refs
}

func (r *revision) checkOut(ctx context.Context, refs []uint64) error {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = r.blobs[ref].Object
	}
	present, err := r.repo.Present(ctx, ids)
	if err != nil {
		return err
	}
	var files, attributes []git.Blob
	for _, ref := range refs {
		if present[r.blobs[ref].Object] {
			files = append(files, r.blobs[ref])
		}
	}
	for _, blob := range r.blobs {
		if path.Base(blob.Path) == ".gitattributes" {
			attributes = append(attributes, blob)
		}
	}
	c := r.checkout
	err = r.repo.CheckOut(ctx, git.Checkout{
		Tree:       r.id,
		Files:      files,
		Attributes: attributes,
		Into:       filepath.ToSlash(c.folder) + "/files",
		Index:      filepath.Join(c.folder, "index"),
	})
	if err != nil {
		return err
	}
	for _, ref := range refs {
		c.results[ref] = nil
		if !present[r.blobs[ref].Object] {
			c.results[ref] = errNoObject
		}
	}
	return nil
}

var errNotFetched = errors.New("it has not been checked out")

// checkedOut returns the path at which git wrote a file.
func (r *revision) checkedOut(file *tree.Node) (string, error) {
	c := r.checkout
	c.mu.RLock()
	defer c.mu.RUnlock()
	err, done := c.results[file.Ref]
	if !done {
		return "", errNotFetched
	}
	return filepath.Join(c.folder, "files", r.blobs[file.Ref].Path), err
}

// fillSize gives a fetched file its size. One that is not there fails later, in Open.
func (r *revision) fillSize(file *tree.Node) {
	path, err := r.checkedOut(file)
	if err != nil {
		return
	}
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	if info.Size() != file.Size {
		file.Ctime = 0 // the stamp is of a file with another size
	}
	file.Size = info.Size()
	file.Has |= tree.Size
}

func (r *revisionReader) Open(_ string, file *tree.Node) (io.ReadCloser, error) {
	// A caller that did not announce the file pays for a checkout of its own.
	if _, err := r.checkedOut(file); errors.Is(err, errNotFetched) {
		if err := r.Fetch(context.Background(), slices.Values([]*tree.Node{file})); err != nil {
			return nil, err
		}
	}
	path, err := r.checkedOut(file)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

func (r *revisionReader) Check(path string, file *tree.Node) error {
	return tree.CheckOpens(r, path, file)
}

package scan

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
)

// Names returns a result with one group: the names of file, which is not
// followed if it is a link. All paths are absolute. Where the system keeps a
// file's names, as Windows does, it is asked. Otherwise the folder in is
// searched until all are found; a folder that cannot be read is then an error
// only if some are not. Of o, only System and Progress apply.
func Names(ctx context.Context, file, in string, o Options) (*Result, error) {
	system := o.System
	if system == nil {
		system = platform.OS()
	}
	info, actual, err := locateFile(system, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.ToSlash(file), platform.Cause(err))
	}
	root, err := platform.OpenRoot(system, in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.ToSlash(in), platform.Cause(err))
	}
	defer root.Close()

	g := Group{Paths: []string{actual}, ID: info.ID, Size: info.Size, Count: int(info.Links)}
	if !info.Shared() {
		return &Result{Groups: []Group{g}}, nil
	}
	if lister, ok := system.(platform.NameLister); ok {
		if names, err := lister.Names(actual); err == nil {
			g.Paths = slices.Sorted(slices.Values(names))
			return &Result{Groups: []Group{g}}, nil
		}
	}
	if _, inside := root.Rel(actual); !inside {
		info.Links--
	}
	r, err := Find(ctx, root, []platform.Info{info}, o.Progress)
	if err != nil {
		return nil, err
	}
	if len(r.Groups) > 0 {
		g.Paths = r.Groups[0].Paths
		for i, path := range g.Paths {
			g.Paths[i] = root.Abs(path)
		}
		// With every name found, file is among them, perhaps in another letter case.
		if g.Unseen() > 0 && !slices.Contains(g.Paths, actual) {
			g.Paths = append(g.Paths, actual)
		}
		slices.Sort(g.Paths)
	}
	r.Groups = []Group{g}
	if g.Unseen() == 0 {
		r.Errors = nil
	}
	for i, e := range r.Errors {
		if e.Path == "." {
			e.Path = ""
		}
		r.Errors[i].Path = root.Abs(e.Path)
	}
	return r, nil
}

// locateFile describes what is not a folder, and returns its absolute path.
func locateFile(system platform.System, path string) (platform.Info, string, error) {
	st, err := locate(system, path)
	if err != nil {
		return platform.Info{}, "", err
	}
	if st.name == "" {
		return platform.Info{}, "", errors.New("a folder has only one name")
	}
	return lstat(system, st.folder, st.name)
}

// Find searches root for the names of several files at once, and stops when it
// has as many as their Links add up to. progress may be nil.
func Find(ctx context.Context, root *platform.Root, files []platform.Info, progress *atomic.Int64) (*Result, error) {
	searching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := newScanner(Options{Kinds: Hardlinks, Unresolved: true, Progress: progress})
	s.search = newSearch(root, files, func() { stop(errAllFound) })
	if err := s.scan(searching, root, "", nil); err != nil && !errors.Is(err, errAllFound) {
		return nil, err
	}
	return s.finish(ctx)
}

var errAllFound = errors.New("all names were found")

// A search narrows a scan to the names of some files. A nil one wants all.
type search struct {
	ids map[platform.FileID]bool
	// inodes holds the files' inode numbers, if a listing can be trusted to show them.
	// Then no other entry needs a stat. See BenchmarkFind.
	inodes map[uint64]bool
	// missing counts the names that are yet to be found, and done is called at zero.
	missing atomic.Int64
	done    func()
}

func newSearch(root *platform.Root, files []platform.Info, done func()) *search {
	s := &search{ids: map[platform.FileID]bool{}, done: done}
	// A file's names are all on its volume, so it does not matter how others list.
	top, err := root.Stat()
	trusted := err == nil && root.Traits().ListedInodes
	inodes := map[uint64]bool{}
	for _, f := range files {
		if s.ids[f.ID] {
			continue
		}
		s.ids[f.ID] = true
		s.missing.Add(int64(f.Links))
		inodes[f.ID.Low] = true
		trusted = trusted && f.ID.Volume == top.ID.Volume
	}
	if trusted {
		s.inodes = inodes
	}
	return s
}

// filtersListings reports whether most entries need no stat.
func (s *search) filtersListings() bool { return s != nil && s.inodes != nil }

// mayBeWanted reports whether a listed entry can be one of the files.
func (s *search) mayBeWanted(e *platform.Entry) bool { return s.inodes == nil || s.inodes[e.Order] }

// wants reports whether an entry is one of the files, and counts it if so.
func (s *search) wants(info *platform.Info) bool {
	if s == nil {
		return true
	}
	if !s.ids[info.ID] {
		return false
	}
	if s.missing.Add(-1) == 0 {
		s.done()
	}
	return true
}

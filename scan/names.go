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

var errAllFound = errors.New("all names were found")

// Names returns a result with one group: the names of file, which is not
// followed if it is a link. The paths are absolute. Where the system keeps a
// file's names, as Windows does, it is asked. Otherwise the folder in is
// searched until all are found; a folder that cannot be read is then an error
// only if some are not. Of o, only System and Progress apply.
func Names(ctx context.Context, file, in string, o Options) (*Result, error) {
	s := newScanner(Options{System: o.System})
	st, err := s.locate(file)
	if err == nil && st.name == "" {
		err = errors.New("a folder has only one name")
	}
	var info platform.Info
	if err == nil {
		info, err = s.lstat(st)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.ToSlash(file), platform.Cause(err))
	}
	root, err := platform.OpenRoot(s.System, in)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	g := Group{Paths: []string{st.actual}, ID: info.ID, Size: info.Size, Count: int(info.Links)}
	if !info.Shared() {
		return &Result{Groups: []Group{g}}, nil
	}
	if lister, ok := s.System.(platform.NameLister); ok {
		if names, err := lister.Names(st.actual); err == nil {
			g.Paths = slices.Sorted(slices.Values(names))
			return &Result{Groups: []Group{g}}, nil
		}
	}
	_, inside := root.Rel(st.actual)
	if !inside {
		info.Links--
	}
	r, err := Find(ctx, root, []platform.Info{info}, o.Progress)
	if err != nil {
		return nil, err
	}
	if len(r.Groups) > 0 {
		found := r.Groups[0].Paths
		for i := range found {
			found[i] = root.Abs(found[i])
		}
		// With every name found, file is among them, perhaps in another letter case.
		if !slices.Contains(found, st.actual) && len(found) < g.Count {
			found = append(found, st.actual)
		}
		g.Paths = slices.Sorted(slices.Values(found))
	}
	if r.Groups = []Group{g}; g.Unseen() == 0 {
		r.Errors = nil
	}
	return r, nil
}

func (s *scanner) lstat(st start) (platform.Info, error) {
	d, _, err := s.System.Open(st.folder)
	if err != nil {
		return platform.Info{}, err
	}
	defer d.Close()
	return d.Lstat(st.name)
}

// Find searches root for the names of several files at once, and stops when it
// has as many as their Links add up to. progress may be nil.
func Find(ctx context.Context, root *platform.Root, files []platform.Info, progress *atomic.Int64) (*Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var missing atomic.Int64
	ids := map[platform.FileID]bool{}
	for _, f := range files {
		if !ids[f.ID] {
			ids[f.ID] = true
			missing.Add(int64(f.Links))
		}
	}
	s := newScanner(Options{Kinds: Hardlinks, Unresolved: true, Progress: progress})
	s.wanted = func(info *platform.Info) bool {
		if ids[info.ID] && missing.Add(-1) == 0 {
			stop(errAllFound)
		}
		return ids[info.ID]
	}
	if err := s.scan(ctx, root, "", nil); err != nil && !errors.Is(err, errAllFound) {
		return nil, err
	}
	return s.finish(), nil
}

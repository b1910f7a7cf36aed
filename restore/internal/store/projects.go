package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/restore/report"
)

// Projects lists every store in a home folder, whether or not its project still exists, in
// order of root.
func Projects(homeDir string) ([]report.StoreInfo, error) {
	roots, err := newHome(Options{Home: homeDir}).roots()
	if err != nil {
		return nil, err
	}
	var stores []report.StoreInfo
	sizes := map[string]int64{}
	for p, root := range roots {
		if _, known := sizes[p.pool]; !known {
			sizes[p.pool] = folderSize(p.pool)
		}
		stores = append(stores, report.StoreInfo{Root: root, Dir: p.pool, Size: sizes[p.pool]})
	}
	slices.SortFunc(stores, func(a, b report.StoreInfo) int {
		return cmp.Or(strings.Compare(a.Root, b.Root), strings.Compare(a.Dir, b.Dir))
	})
	return stores, nil
}

// roots returns the root of every store, which is "" if damage has taken it.
func (h *home) roots() (map[place]string, error) {
	projects := h.at(h.path(projectsDir))
	names, err := projects.names()
	if err != nil {
		return nil, err
	}
	histories, err := h.histories()
	if err != nil {
		return nil, err
	}
	roots := map[place]string{}
	for _, name := range names {
		project := h.at(projects.path(name))
		p, root, err := h.follow(project)
		if err == nil {
			roots[p] = root
		} else if project.holds(logFile) {
			roots[place{pool: project.dir, history: project.dir}] = ""
		}
	}
	for _, p := range histories {
		root := cmp.Or(readOwner(p.history).root, roots[p])
		if root != "" || h.at(p.history).holds(logFile) {
			roots[p] = root
		}
	}
	return roots, nil
}

// folderSize adds up the files below a folder that can be seen.
func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // another process may be deleting it
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}

// Forget deletes the store of a project, with every checkpoint in it. Content that other work
// trees of its repository need is kept. A store that no longer says whose it is goes by its own
// folder, as [Projects] gives it.
func Forget(ctx context.Context, o Options) error {
	h := newHome(o)
	orphan := h.orphanIn(o.Root)
	if orphan.isFormat1() {
		return h.at(orphan.pool).destroy()
	}
	if orphan.exists() {
		if err := h.adopt(ctx, orphan, o.Root); err != nil {
			return err
		}
	}
	o.Access = Alone
	s, err := Open(ctx, o)
	if err != nil {
		return err
	}
	defer s.Close()
	project := s.home.project(o.Root)
	switch {
	case s.place.isFormat1():
		err = s.forgetFormat1()
	case s.place.exists():
		err = s.forgetHistory(ctx)
	case !project.exists():
		err = fmt.Errorf("there is no store of %s", o.Root)
	}
	if err != nil {
		return err
	}
	return project.destroy()
}

// orphanIn returns a store in a folder whose root is not known, or the zero place.
func (h *home) orphanIn(dir string) place {
	roots, _ := h.roots() // a home that cannot be read has none
	for p, root := range roots {
		if root != "" || !sameFolder(p.pool, dir) {
			continue
		}
		// A store of a later format is not ours to judge.
		if _, _, err := h.follow(h.at(p.pool)); !errors.Is(err, errLaterFormat) {
			return p
		}
	}
	return place{}
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// dropLog comes first in forgetting, so that a store that is left half deleted is an empty one.
func (s *Store) dropLog() error {
	for _, name := range []string{headFile, logFile, pendingFile} {
		if err := s.history.remove(name); err != nil {
			return err
		}
	}
	return s.history.flushNames()
}

func (s *Store) forgetFormat1() error {
	if err := s.dropLog(); err != nil {
		return err
	}
	if err := s.clearMigration(); err != nil {
		return err
	}
	return s.Close()
}

func (s *Store) forgetHistory(ctx context.Context) error {
	s.home.clearFormat1(s.root)
	if err := s.dropLog(); err != nil {
		return err
	}
	if err := s.home.held(s.place).destroy(); err != nil {
		return err
	}
	others, err := s.otherHistories()
	if err != nil {
		return err
	}
	epoch, _ := s.pool.heal(ctx) // without one, the next save of each work tree reads every file
	live := newMarks(ctx, s.pool)
	for _, other := range others {
		if err := live.history(other, true); err != nil {
			return err
		}
	}
	if err := s.pool.keepOnly(ctx, live.objects, epoch, true); err != nil {
		return err
	}

	// No work tree may join the pool between our look at it and its removal.
	lock, err := s.home.locker.lock(ctx, s.home.path(homeLockFile), exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.home.unpointFolder(readOwner(s.place.history).folder, s.place); err != nil {
		return err
	}
	if err := s.history.destroy(); err != nil {
		return err
	}
	others, err = s.otherHistories()
	if err != nil || len(others) > 0 {
		return err
	}
	// Windows does not remove a lock's file while it is open.
	err = s.Close()
	return errors.Join(err, s.pool.destroy())
}

// otherHistories returns those of the work trees that share the pool.
func (s *Store) otherHistories() ([]disk, error) {
	places, err := historiesOf(s.place.pool)
	var others []disk
	for _, p := range places {
		if p.history != s.place.history {
			others = append(others, s.home.at(p.history))
		}
	}
	return others, err
}

package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A store of format 1 keeps its pool and its history in its project's folder. Format 2
// reads its packs, objects and log as they are, so a migration only gives them a new place.
// The old store stays whole until its project file is replaced, which is the last step.

// migrationPlace is the same for every attempt at one store, so that each clears away the last.
func (h *home) migrationPlace(root string) place {
	seed := "format 1\n" + root
	if info, err := os.Stat(h.project(root).path(projectFile)); err == nil {
		seed += info.ModTime().UTC().String()
	}
	return newPlace(filepath.Join(h.path(storesDir), hashName(seed)), seed)
}

// migrate moves a store of format 1 into format 2. The caller holds the home's lock.
func (h *home) migrate(ctx context.Context, root string) (place, error) {
	p := h.migrationPlace(root)
	return p, h.copyFormat1(ctx, root, p)
}

func (h *home) copyFormat1(ctx context.Context, root string, p place) error {
	old := h.project(root)
	useLock, err := h.locker.lock(ctx, old.path(useLockFile), shared)
	if err != nil {
		return err
	}
	defer useLock.Close()
	writeLock, err := h.locker.lock(ctx, old.path(writeLockFile), exclusive)
	if err != nil {
		return err
	}
	defer writeLock.Close()

	target := h.at(p.pool)
	if err := target.destroy(); err != nil {
		return err
	}
	if err := h.at(p.history).create(); err != nil {
		return err
	}
	if err := copyPool(old, target, h.locker); err != nil {
		return err
	}
	// The head is left behind: its stamps do not cover attributes.
	for _, name := range []string{logFile, pendingFile} {
		if err := copyFile(old, h.at(p.history), name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := h.createHistory(p, owner{root: root}); err != nil {
		return err
	}
	return h.point(root, p)
}

func copyPool(from, to disk, locker *locker) error {
	old, err := openPool(from, locker)
	if err != nil {
		return err
	}
	defer old.close()
	for number := range old.packs {
		name := packName(number)
		err := to.do(func() error { return os.Link(from.path(name), to.path(name)) })
		if err != nil {
			err = copyFile(from, to, name) // the volume has no hard links
		}
		if err != nil {
			return err
		}
	}
	for _, name := range []string{indexName(old.generation), journalName(old.generation)} {
		if err := copyFile(from, to, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	copied, err := openPool(to, locker)
	if err != nil {
		return err
	}
	defer copied.close()
	if err := copied.writeInventory(newEpoch()); err != nil {
		return err
	}
	return to.flushNames()
}

func copyFile(from, to disk, name string) error {
	file, err := os.Open(from.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	return to.replaceWith(name, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// clearMigration removes the second names that a migration gave the packs, whether or not it was
// finished. They would keep what a prune deletes.
func (s *Store) clearMigration() error {
	if s.place.isFormat1() {
		return s.home.at(s.home.migrationPlace(s.root).pool).destroy()
	}
	s.home.clearFormat1(s.root)
	return nil
}

// clearFormat1 removes what a migrated store left in its project's folder: mostly second
// names of its packs. What cannot be removed, or is still being read, waits for the next prune.
func (h *home) clearFormat1(root string) {
	old := h.project(root)
	names, _ := old.names()
	if len(names) <= 1 {
		return
	}
	lock, err := tryLock(old.path(useLockFile), exclusive)
	if err != nil {
		return
	}
	for _, name := range names {
		if name != projectFile && name != useLockFile {
			_ = old.remove(name)
		}
	}
	_ = lock.Close()
	_ = old.remove(useLockFile)
}

// Package store saves whole trees, and what each restore displaces: content-addressed,
// compressed, and outside the tree.
//
// A project has a history, which is its log of checkpoints. The content is in a pool, which
// the work trees of one repository share. A save reads and writes only what changed.
// Whenever the process is killed, the store holds every checkpoint that was reported as
// saved. docs/store.md gives the invariants, the format and the order of writes.
//
// Any number of processes may use one store. A [Store] belongs to one goroutine, but the
// trees that it returns may be read by many.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/gofrs/flock"

	"github.com/linkscan/linkscan/platform"
)

// Access is what a store is opened for.
type Access uint8

// The kinds of access. Readers never hold up a writer.
const (
	Read  Access = iota // creates nothing; a project without a store reads as empty
	Write               // to save and to keep undo points
	Alone               // to prune; a project without a store reads as empty
)

// Options says which store to open, and how.
type Options struct {
	// Home is the folder of all stores.
	Home string
	// Root is the real, absolute path of the project. The folder need not exist.
	Root string
	// System is the one that Root is on. Nil means the operating system.
	System platform.System
	Access Access
	// LogOnly, with Read, opens the records and none of their content.
	LogOnly bool
	// Waiting, if set, is called once if another process makes this one wait.
	Waiting func()
	// BeforeChange, if set, runs ahead of each change to the store's files, and can fail it.
	// Tests use it to stop at every step.
	BeforeChange func() error
}

// Store is the checkpoints of one project.
type Store struct {
	home   *home
	root   string
	system platform.System
	access Access
	// place is the zero place if the project has no store.
	place     place
	history   disk
	log       *log
	pool      *pool
	useLock   *flock.Flock
	writeLock *flock.Flock
}

// Open opens a project's store. To write, it creates a store that is missing, and brings
// one of an earlier format up to date.
func Open(ctx context.Context, o Options) (*Store, error) {
	h := newHome(o)
	for {
		s := &Store{home: h, root: o.Root, system: cmp.Or(o.System, platform.OS()), access: o.Access}
		err := s.open(ctx, o.LogOnly)
		if err == nil {
			return s, nil
		}
		_ = s.Close() // nothing was written through it
		if !errors.Is(err, errReplaced) {
			return nil, fmt.Errorf("the store of %s: %w", o.Root, err)
		}
	}
}

// errReplaced says that a store was forgotten, moved or migrated while we waited for it.
var errReplaced = errors.New("it was replaced while it was opened")

func (s *Store) open(ctx context.Context, logOnly bool) (err error) {
	s.place, err = s.findOrPrepare(ctx)
	if err != nil {
		return err
	}
	s.pool = new(pool)
	if !s.place.exists() {
		s.log = new(log)
		return nil
	}
	lockErr := s.lock(ctx)
	now, err := s.find()
	switch {
	case err != nil:
		return err
	case now != s.place && ctx.Err() == nil:
		return errReplaced
	case lockErr != nil:
		return lockErr
	}
	// The log comes first, so that a reader's pool has all that its checkpoints need.
	s.history = s.home.at(s.place.history)
	s.log, err = openLog(s.history)
	if err != nil {
		return err
	}
	if s.place.formerFolder != "" {
		s.history = disk{} // nothing else there is ours
		if err := s.log.endWith(s.place.formerFolder); err != nil {
			return err
		}
	}
	if logOnly {
		return nil
	}
	s.pool, err = openPool(s.home.at(s.place.pool), s.home.locker)
	return err
}

// findOrPrepare returns the store's place, made ready as far as the access needs it.
func (s *Store) findOrPrepare(ctx context.Context) (place, error) {
	p, err := s.find()
	switch {
	case err != nil || s.access == Read || p.ready():
		return p, err
	case s.access == Write || p.formerFolder != "": // a prune must not change another folder's history
		return s.home.prepare(ctx, s.root)
	case !p.searched:
		return p, nil
	}
	// A prune lists the stores, and must not show that of a moved project under its old path.
	adopted, err := s.home.prepare(ctx, s.root)
	if isDiskFull(err) {
		return s.find()
	}
	return adopted, err
}

// find looks harder for a store that is to be pruned or deleted than is worth it otherwise.
func (s *Store) find() (place, error) {
	p, err := s.home.find(s.root)
	if err == nil && !p.exists() && s.access == Alone {
		return s.home.search(s.root)
	}
	return p, err
}

func (s *Store) lock(ctx context.Context) (err error) {
	locker := s.home.locker
	use := s.home.at(s.place.pool).path(useLockFile)
	switch s.access {
	case Read:
		s.useLock, err = locker.lock(ctx, use, sharedIfPresent)
		if errors.Is(err, fs.ErrNotExist) {
			return nil // a copy of a store may come without its lock files
		}
	case Write:
		s.useLock, err = locker.lock(ctx, use, shared)
		if err == nil {
			s.writeLock, err = locker.lock(ctx, s.home.at(s.place.history).path(writeLockFile), exclusive)
		}
	case Alone:
		s.useLock, err = locker.lock(ctx, use, exclusive)
	}
	return err
}

// Close releases the store. Its trees cannot be read afterwards.
func (s *Store) Close() error {
	if s.pool != nil {
		s.pool.close()
	}
	return errors.Join(unlock(s.writeLock), unlock(s.useLock))
}

// EndWriting lets other processes write, and leaves this store open for reading.
func (s *Store) EndWriting() error {
	if s.access != Write {
		return nil
	}
	s.Abandon()
	s.access = Read
	return unlock(s.writeLock)
}

// Dir returns the folder of the project's history, or "" if it has no store. Callers may keep
// subfolders of their own there, which go when the project is forgotten.
func (s *Store) Dir() string { return s.place.history }

// GitCacheDir returns the folder for [ignore.Options.CacheDir], or "" if the store is not to
// be written to.
func (s *Store) GitCacheDir() string {
	if s.access != Write {
		return ""
	}
	return s.history.path("git")
}

// Size returns the bytes that the stored content takes, that of other work trees included.
func (s *Store) Size() int64 { return s.pool.size() }

func (s *Store) need(access Access) error {
	if s.access != access {
		return errors.New("the store was not opened for that")
	}
	return nil
}

func writingError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing to the store: %w", err)
}

// Package checkpoint saves whole trees, and what each restore displaces, in an
// embedded store: content-addressed, compressed, and outside the tree.
//
// A save reads and writes only what changed. Whenever the process is killed, the
// store holds every checkpoint that was reported as saved. Any number of
// processes may use one store; a [Store] itself belongs to one goroutine.
// docs/design.md gives the invariants, the format and the order of writes.
package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Format is the version of the store that this package writes.
const Format = 1

const (
	projectFile = "project"
	formatLine  = "linkscan store "
	// longestWait bounds the wait for another process.
	longestWait = 2 * time.Minute
)

// Access is what a store is opened for.
type Access uint8

// The kinds of access. Readers never hold up a writer.
const (
	Read  Access = iota // makes nothing; a project without a store reads as empty
	Write               // to save and to keep undo points
	Alone               // to prune
)

// Store is the checkpoints of one project.
type Store struct {
	// Root is the real, absolute path of the project.
	Root   string
	home   string
	access Access
	disk
	locks   []*flock.Flock
	history history
	objects *objects
}

// DefaultHome returns the folder that holds all stores: $LINKSCAN_HOME, or
// linkscan in the user's state folder.
func DefaultHome() (string, error) {
	if home := os.Getenv("LINKSCAN_HOME"); home != "" {
		if !filepath.IsAbs(home) {
			return "", fmt.Errorf("LINKSCAN_HOME is %s; it must be an absolute path, or each folder would have another store", home)
		}
		return filepath.Clean(home), nil
	}
	state, err := os.Getenv("XDG_STATE_HOME"), error(nil)
	switch {
	case filepath.IsAbs(state):
	case runtime.GOOS == "windows":
		state, err = os.UserCacheDir() // LocalAppData, which does not roam
	case runtime.GOOS == "darwin":
		state, err = os.UserConfigDir()
	default:
		state, err = os.UserHomeDir()
		state = filepath.Join(state, ".local", "state")
	}
	if err != nil {
		return "", fmt.Errorf("no place for the store; set LINKSCAN_HOME: %w", err)
	}
	return filepath.Join(state, "linkscan"), nil
}

func projectDir(home, root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(home, "projects", hex.EncodeToString(sum[:12]))
}

// Open opens the store, in home, of the project whose root has the given real,
// absolute path. The project's folder need not exist.
func Open(ctx context.Context, home, root string, access Access) (*Store, error) {
	s := &Store{Root: root, home: home, access: access, disk: disk{dir: projectDir(home, root)}}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("the store of %s: %w", root, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context) error {
	_, err := readProject(s.dir)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch {
	case isNew && s.access != Write:
		s.objects, s.access = &objects{disk: &s.disk}, Read
		return nil
	case isNew:
		err = os.MkdirAll(s.dir, 0o700)
	}
	if err == nil {
		err = s.lock(ctx, "use.lock", s.access == Alone)
	}
	if err == nil && s.access == Write {
		err = s.lock(ctx, "write.lock", true)
	}
	if err == nil && isNew {
		err = s.create()
	}
	if err == nil {
		err = s.openLog()
	}
	if err == nil {
		s.objects, err = openObjects(&s.disk)
	}
	return err
}

func (s *Store) create() error {
	if _, err := readProject(s.dir); err == nil {
		return nil // another process was first
	}
	if err := s.replace(projectFile, []byte(formatLine+strconv.Itoa(Format)+"\n"+s.Root)); err != nil {
		return err
	}
	return errors.Join(syncDir(filepath.Dir(s.dir)), syncDir(s.home))
}

// readProject returns the root that a store belongs to.
func readProject(dir string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dir, projectFile))
	if err != nil {
		return "", err
	}
	line, root, _ := strings.Cut(string(data), "\n")
	number, isOurs := strings.CutPrefix(line, formatLine)
	switch format, err := strconv.Atoi(number); {
	case !isOurs || err != nil:
		return "", fmt.Errorf("%s is damaged: it does not start with %q and a number", filepath.Join(dir, projectFile), formatLine)
	case format > Format:
		return root, fmt.Errorf("it has format %d, and this linkscan reads up to %d; upgrade linkscan", format, Format)
	}
	return root, nil
}

func (s *Store) lock(ctx context.Context, name string, alone bool) error {
	lock := flock.New(s.path(name), flock.SetPermissions(0o600))
	try := lock.TryRLock
	if alone {
		try = lock.TryLock
	}
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		switch locked, err := try(); {
		case locked:
			s.locks = append(s.locks, lock)
			return nil
		case err != nil || errors.Is(ctx.Err(), context.Canceled):
			return cmp.Or(err, context.Cause(ctx))
		case ctx.Err() != nil || time.Since(began) > longestWait:
			return ErrBusy
		}
	}
}

// ErrBusy says that another process kept the store for too long.
var ErrBusy = errors.New("another linkscan is still using it")

// Close releases the store. Its sources cannot be read afterwards.
func (s *Store) Close() (err error) {
	if s.objects != nil {
		err = s.objects.close()
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	s.objects, s.locks = nil, nil
	return err
}

// EndWriting lets other processes write, and leaves this store open for reading.
func (s *Store) EndWriting() error {
	if s.access != Write {
		return nil
	}
	s.access = Read
	return s.locks[len(s.locks)-1].Unlock()
}

// Size returns the bytes that the store's objects take.
func (s *Store) Size() int64 { return s.objects.packBytes() }

func (s *Store) need(access Access) error {
	if s.access < access {
		return errors.New("the store was not opened for that")
	}
	return nil
}

// Project is one store in a home folder.
type Project struct {
	// Root is empty if the store is too damaged to say.
	Root string
	// Dir is the store's own folder.
	Dir  string
	Size int64
}

// Projects lists every store in home, whether or not its project still exists.
func Projects(home string) (projects []Project, err error) {
	stores, err := os.ReadDir(filepath.Join(home, "projects"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, store := range stores {
		p := Project{Dir: filepath.Join(home, "projects", store.Name())}
		p.Root, _ = readProject(p.Dir)
		files, failed := os.ReadDir(p.Dir)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				p.Size += info.Size()
			}
		}
		if store.IsDir() {
			projects, err = append(projects, p), cmp.Or(err, failed)
		}
	}
	return projects, err
}

// Destroy deletes the whole store, with every checkpoint in it, and closes it.
func (s *Store) Destroy() error {
	if s.need(Alone) != nil {
		return fmt.Errorf("there is no store of %s", s.Root)
	}
	// With the log gone first, a store that is left half deleted is an empty one.
	if err := errors.Join(s.remove(logFile), s.remove(headFile), s.Close()); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

// Package restore saves a folder, and brings it back to a saved state, without going through a link.
//
// [Open] returns a [Project], which is the one way in and holds every safety rule. It reads the
// same settings and uses the same store as the linkscan command.
//
//	project, err := restore.Open(".", restore.Config{})
//	saved, err := project.Save(ctx, restore.SaveOptions{})
//	done, err := project.Restore(ctx, "latest", restore.Options{})
//	undone, err := project.Undo(ctx, done.Undo)
//
// To look before restoring, open a [Source], make a [Plan], and read [Plan.Report]. [Plan.Apply]
// carries out that same plan.
//
// By default nothing is written, deleted or chmod-ed through a symlink, junction or shared inode,
// and no link is removed, detached or left dangling. Every path that is left alone is reported with
// its reason. What a restore replaces or deletes is saved first, in an undo point.
//
// The guard holds while other processes change the tree, with two limits. A folder that is moved
// out of the tree while the restore holds it open is still written in. And where a volume cannot
// exchange two names in one step (Windows, FUSE, most network shares), a link made in the instant
// between the last check and the rename is replaced, though never written through.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/store"
)

// Config says how to open a project. The zero value does as the command does.
type Config struct {
	// Home is the folder of all stores. The default is [DefaultHome].
	Home string
	// AllowBroad lets the user's home folder, or a filesystem's root, have checkpoints.
	AllowBroad bool
	// System stands in for the operating system, for the project's own tree.
	System platform.System
	// Progress, if set, counts the entries that have been handled.
	Progress *atomic.Int64
	// Waiting, if set, is called when another process makes this one wait for the store.
	Waiting func()
	// PruneDue, if set, is called with the root when it is time for [Project.Prune].
	PruneDue func(root string)

	// beforeChange runs ahead of each change to the store, and can fail it.
	beforeChange func() error
}

// Project is a folder, its settings and its store. It belongs to one goroutine.
type Project struct {
	config Config
	root   *platform.Root
	// settings reads the user's and the project's settings on its first call.
	settings func() (*config.Settings, error)
	// closers releases the sources and stores that are open.
	closers []func() error
}

// Errors that a caller may want to tell apart.
var (
	// ErrNoCheckpoint says that the project has no such checkpoint or undo point.
	ErrNoCheckpoint = store.ErrNoCheckpoint
	// ErrOtherProject says that a checkpoint was saved from another project at the same path.
	// [Options.Force] overrides it.
	ErrOtherProject = store.ErrOtherProject
	// ErrTooBroad says that the root is no project. [Config.AllowBroad] overrides it.
	ErrTooBroad = errors.New("is your home folder or a filesystem's root, not a project")
	// ErrNoUndoPoint says that nothing was restored, because the store could not be written.
	ErrNoUndoPoint = errors.New("nothing was restored, because the undo point could not be saved")
)

// DefaultHome returns the folder that holds all stores: $LINKSCAN_HOME, or linkscan in the user's
// state folder.
func DefaultHome() (string, error) { return store.DefaultHome() }

// Open opens the project whose root is dir. [Find] looks for the one that dir lies in.
func Open(dir string, c Config) (*Project, error) {
	if c.System == nil {
		c.System = platform.OS()
	}
	root, err := platform.OpenRoot(c.System, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, platform.Cause(err))
	}
	p := &Project{config: c, root: root}
	p.settings = sync.OnceValues(func() (*config.Settings, error) { return config.Load(root) })
	return p, nil
}

// Root returns the project's folder, which is open until the project is closed.
func (p *Project) Root() *platform.Root { return p.root }

// Close releases the project, and all sources that were opened from it.
func (p *Project) Close() (err error) {
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	p.closers = nil
	return errors.Join(err, p.root.Close())
}

// home returns the absolute path of the folder of all stores.
func (c *Config) home() (string, error) {
	if c.Home == "" {
		return DefaultHome()
	}
	return filepath.Abs(c.Home)
}

// openStore adds the configuration to o, and opens that store.
func (c *Config) openStore(ctx context.Context, o store.Options) (_ *store.Store, err error) {
	o.Home, err = c.home()
	if err != nil {
		return nil, err
	}
	o.System = c.System
	o.Waiting = c.Waiting
	o.BeforeChange = c.beforeChange
	return store.Open(ctx, o)
}

// openStore opens the project's store. The caller closes it.
func (p *Project) openStore(ctx context.Context, access store.Access) (*store.Store, error) {
	return p.config.openStore(ctx, store.Options{Root: p.root.Path, Access: access})
}

// protected returns the real paths of the folders that a restore never changes.
func (p *Project) protected() []string {
	home, err := p.config.home()
	if err != nil {
		return nil
	}
	actual, _ := realFolder(platform.OS(), home) // one that is not there yet is known by its path
	return []string{cmp.Or(actual, filepath.ToSlash(home))}
}

// realFolder returns a folder's absolute path, without links.
func realFolder(system platform.System, path string) (string, error) {
	actual, err := platform.RealFolder(system, path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, platform.Cause(err))
	}
	return actual, nil
}

// isBroad reports whether a real path is the home folder or a filesystem's root.
func isBroad(system platform.System, dir string) bool {
	if _, name := system.Syntax().Split(dir); name == "" {
		return true
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return false
	}
	home, _ = realFolder(system, home) // a home that is not there is no folder's path
	return home == dir
}

func (p *Project) refuseBroad() error {
	if !p.config.AllowBroad && isBroad(p.root.System, p.root.Path) {
		return fmt.Errorf("%s %w", p.root.Path, ErrTooBroad)
	}
	return nil
}

// noteRetention tells the caller if it is time to prune.
func (p *Project) noteRetention(s *store.Store, rules config.Retention) {
	if p.config.PruneDue != nil && s.ClaimPrune(rules) {
		p.config.PruneDue(p.root.Path)
	}
}

package restore

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
)

// This file looks after the store. Prune and Drop wait until no source of the project is open.

// Prune drops the checkpoints that the user's retention settings do not keep, and reclaims their space.
// It also erases the held copies that have expired, and those of turns that are over.
func (p *Project) Prune(ctx context.Context) (*report.Pruned, error) {
	settings, err := config.User()
	if err != nil {
		return nil, err
	}
	// This may run in the background, in the middle of a turn.
	heldErr := errors.Join(p.settleCalls(ctx, false), p.config.sweep(ctx, turns.LongestSilence))
	pruned, err := p.prune(ctx, func(s *store.Store) (*report.Pruned, error) { return s.Prune(ctx, settings.Retention) })
	return pruned, errors.Join(err, heldErr)
}

// Drop drops the given checkpoints, and reclaims their space. With a prompt go its turn's held copies.
func (p *Project) Drop(ctx context.Context, ids ...report.CheckpointID) (*report.Pruned, error) {
	return p.prune(ctx, func(s *store.Store) (*report.Pruned, error) {
		pruned, err := s.Drop(ctx, ids)
		if err != nil {
			return nil, err
		}
		copies := p.copies()
		for _, id := range ids {
			err = errors.Join(err, copies.Drop(id))
		}
		return pruned, err
	})
}

// prune calls drop, and keeps what the turns that stay need to know of the checkpoints that go.
func (p *Project) prune(ctx context.Context, drop func(*store.Store) (*report.Pruned, error)) (*report.Pruned, error) {
	return withStore(ctx, p, store.Alone, func(s *store.Store) (*report.Pruned, error) {
		before, err := s.List()
		if err != nil {
			return nil, err
		}
		pruned, err := drop(s)
		if pruned == nil {
			return nil, err
		}
		return pruned, errors.Join(err, turns.RescueCalls(s, before, pruned.Dropped))
	})
}

// Verify reads all that the project's checkpoints hold, and checks it against its hashes.
func (p *Project) Verify(ctx context.Context) (*report.Verified, error) {
	return withStore(ctx, p, store.Read, func(s *store.Store) (*report.Verified, error) { return s.Verify(ctx, p.config.Progress) })
}

func withStore[T any](ctx context.Context, p *Project, access store.Access, use func(*store.Store) (*T, error)) (*T, error) {
	s, err := p.openStore(ctx, access)
	if err != nil {
		return nil, err
	}
	result, err := use(s)
	return result, errors.Join(err, s.Close())
}

// Stores lists the store of every project, whether or not the project still exists.
func Stores(c Config) ([]report.StoreInfo, error) {
	home, err := c.home()
	if err != nil {
		return nil, err
	}
	return store.Projects(home)
}

// Forget deletes the whole store of the project at root, which need not exist.
func Forget(ctx context.Context, root string, c Config) error {
	home, err := c.home()
	if err != nil {
		return err
	}
	actual, err := formerFolder(root)
	if err != nil {
		return err
	}
	heldErr := held.Of(home, store.HistoryName(home, actual), actual, config.Hold{}).Forget()
	return errors.Join(heldErr, store.Forget(ctx, store.Options{Home: home, Root: actual, Waiting: c.Waiting}))
}

// formerFolder is [realFolder] for one that may be gone. It resolves as much of the path as exists.
func formerFolder(path string) (string, error) {
	actual, err := realFolder(platform.OS(), path)
	if err == nil {
		return actual, nil
	}
	parent, name := filepath.Split(filepath.Clean(path))
	if name == "" || name == "." {
		absolute, err := filepath.Abs(path) // its volume is gone too
		return filepath.ToSlash(absolute), err
	}
	actual, err = formerFolder(filepath.Clean(parent))
	return filepath.ToSlash(filepath.Join(actual, name)), err
}

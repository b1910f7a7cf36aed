package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// DefaultMaxFileSize is the largest file that a checkpoint holds unless it is told otherwise.
const DefaultMaxFileSize = 100 << 20

// SaveOptions describes a checkpoint. The zero value takes a manual one of all that git
// tracks or does not ignore.
type SaveOptions struct {
	Kind    report.CheckpointKind
	Message string
	Session string
	Turn    report.CheckpointID
	// Calls is kept as [Record.Calls].
	Calls json.RawMessage

	// All adds every ignored path, and Include some. Exclude leaves paths out, whatever else
	// is said of them. Patterns are in gitignore syntax.
	All              bool
	Include, Exclude []string
	// StaysIgnored, if set, is asked about each file that the last save did not hold, and that git
	// does not ignore. Unless git tracks the file, true leaves it out. It is called concurrently.
	StaysIgnored func(path string) bool
	// MaxFileSize is the largest file to save; zero means [DefaultMaxFileSize].
	MaxFileSize int64
	// LinkTargets also saves the files behind symlinks that leave the tree.
	LinkTargets bool

	// Progress, if set, counts the entries seen so far.
	Progress *atomic.Int64
	// Unchanged, if set, keeps a checkpoint from repeating the newest one: none is added if
	// the two are identical, or if it returns true.
	Unchanged func(previous, next tree.Tree) bool
}

// A saver is what the workers of one save share.
type saver struct {
	SaveOptions
	ctx              context.Context
	root             *platform.Root
	scope            *ignore.Scope
	pool             *pool
	include, exclude *ignore.Patterns
	// home is the folder of all stores, which a tree may hold.
	home  platform.FileID
	began time.Time
	// surveyOnly says that no content is read, and nothing is stored.
	surveyOnly bool
	// listingForm is how folder objects are stored.
	listingForm form
	// codecs bounds how many workers hold buffers for content.
	codecs chan *codec
}

// Save takes a checkpoint of the tree at root. It changes nothing there, and reads nothing
// behind a link unless asked. If ctx ends first, no checkpoint is made, but the next save
// goes on from what was stored.
func (s *Store) Save(ctx context.Context, root *platform.Root, o SaveOptions) (*report.Saved, error) {
	if err := s.need(Write); err != nil {
		return nil, err
	}
	if len(o.Calls) > 0 && !json.Valid(o.Calls) {
		return nil, errors.New("a checkpoint's calls are not JSON")
	}
	sv, err := s.newSaver(ctx, root, o)
	if err != nil {
		return nil, err
	}
	folder := identify(root.Dir)
	if err := s.noteFolder(folder); err != nil {
		return nil, writingError(err)
	}
	epoch, err := s.pool.heal(ctx)
	if err != nil {
		return nil, err
	}
	last := readHead(s.history)
	cache := last
	if last.Epoch != epoch {
		cache = head{}
	}

	saved := new(report.Saved)
	top, err := sv.walk(cache, saved)
	if err != nil {
		s.pool.abandon()
		return nil, err
	}
	interrupted := context.Cause(ctx)
	if err := s.pool.commit(ctx); err != nil {
		return nil, err
	}
	err = interrupted
	if err == nil {
		err = s.record(ctx, &Record{top: top, folder: folder}, sv.scope.Repo, &o, saved)
	}
	next := head{Top: top, Epoch: epoch, LastID: s.log.lastID(), Partial: interrupted != nil}
	if next != last {
		_ = next.write(s.history) // the checkpoint stands without the cache
	}
	if err != nil {
		return nil, err
	}
	return saved, nil
}

// Survey returns what a save would count and leave out. It reads no file's content and stores
// nothing, so any access will do.
func (s *Store) Survey(ctx context.Context, root *platform.Root, o SaveOptions) (*report.Saved, error) {
	sv, err := s.newSaver(ctx, root, o)
	if err != nil {
		return nil, err
	}
	sv.surveyOnly = true
	saved := new(report.Saved)
	_, err = sv.walk(readHead(s.history), saved)
	err = cmp.Or(err, context.Cause(ctx))
	if err != nil {
		return nil, err
	}
	return saved, nil
}

func (s *Store) newSaver(ctx context.Context, root *platform.Root, o SaveOptions) (*saver, error) {
	o.MaxFileSize = cmp.Or(o.MaxFileSize, DefaultMaxFileSize)
	const mostCodecs = 12
	sv := &saver{
		SaveOptions: o,
		ctx:         ctx,
		root:        root,
		pool:        s.pool,
		include:     ignore.New(o.Include),
		exclude:     ignore.New(o.Exclude),
		began:       time.Now(),
		codecs:      make(chan *codec, min(runtime.GOMAXPROCS(0)+2, mostCodecs)),
	}
	for range cap(sv.codecs) {
		sv.codecs <- &codec{pool: s.pool}
	}
	var err error
	sv.scope, err = ignore.Options{CacheDir: s.GitCacheDir()}.Start(root)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root.Path, err)
	}
	home, err := platform.OpenRoot(root.System, s.home.dir)
	if err != nil {
		return sv, nil //nolint:nilerr // a folder that the tree's system cannot open is not in the tree
	}
	defer home.Close()
	if _, inside := platform.Below(home.Path, root.Path); inside {
		return nil, fmt.Errorf("%s is the store's own folder, or in it; set LINKSCAN_HOME to another place", root.Path)
	}
	info, err := home.Stat()
	sv.home = info.ID
	return sv, err
}

// walk stores the tree, fills in what it met, and returns the root's digest.
func (sv *saver) walk(cache head, saved *report.Saved) (tree.Digest, error) {
	info, err := sv.root.Stat()
	if err != nil {
		return tree.Digest{}, err
	}
	// Folder objects are all that a second work tree adds to the pool.
	if repo := sv.scope.Repo; repo != nil && repo.Linked() {
		sv.listingForm = formZstd
	}
	top := &folder{node: tree.Node{Digest: cache.Top}}
	top.pending.Store(1)
	first := &visit{
		folder:    top,
		volume:    info.ID.Volume,
		scope:     sv.scope,
		traits:    new(sv.root.Traits()),
		sameRules: !cache.Partial,
		sameIndex: !cache.Partial,
	}

	ctx, stop := context.WithCancelCause(sv.ctx)
	defer stop(nil)
	sv.ctx = ctx
	var workers []*saveWorker
	// The walk goes on after ctx ends, to close each folder with what it has.
	_ = walk.Run(context.WithoutCancel(ctx), sv.root, span{visit: first}, func(w *walk.Worker[span]) func(span) {
		worker := &saveWorker{saver: sv, worker: w, listings: codec{pool: sv.pool}, stop: stop}
		workers = append(workers, worker)
		return worker.work
	})

	for _, w := range workers {
		saved.Files += w.files
		saved.LeftOut = append(saved.LeftOut, w.leftOut...)
		saved.Behind = append(saved.Behind, w.behind...)
		err = cmp.Or(err, w.fatal)
	}
	slices.SortFunc(saved.LeftOut, func(a, b report.LeftOut) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(saved.Behind)
	saved.Incomplete = slices.ContainsFunc(saved.LeftOut, func(l report.LeftOut) bool { return l.Reason == tree.Unreadable })
	return top.node.Digest, err
}

// record adds a checkpoint to the log, unless it would repeat the last.
func (s *Store) record(ctx context.Context, r *Record, repo *git.Repo, o *SaveOptions, saved *report.Saved) error {
	r.coverage = coverage{o.All, o.Include, o.Exclude}
	if o.Unchanged != nil {
		previous, err := s.Search((*Record).isWhole)
		if err != nil && !errors.Is(err, ErrNoCheckpoint) {
			return err
		}
		if err == nil && (previous.top == r.top || o.Unchanged(s.Tree(previous), s.Tree(r))) {
			saved.Checkpoint = previous.Checkpoint
			saved.Unchanged = true
			return nil
		}
	}
	r.Checkpoint = report.Checkpoint{
		Kind:       cmp.Or(o.Kind, report.Manual),
		Message:    o.Message,
		Files:      saved.Files,
		Incomplete: saved.Incomplete,
		Session:    o.Session,
		Turn:       o.Turn,
	}
	r.Calls = o.Calls
	if repo != nil {
		r.Branch, r.Commit = repo.Head(ctx)
	}
	err := s.log.add(r)
	saved.Checkpoint = r.Checkpoint
	return err
}

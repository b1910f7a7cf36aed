package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Coverage adjusts what a checkpoint holds, which by default is all that git
// tracks or does not ignore. Patterns are in gitignore syntax.
type Coverage struct {
	// All adds every ignored path, and Include some.
	All     bool
	Include []string
	// Exclude leaves paths out, whatever else is said of them.
	Exclude []string
}

// SaveOptions describes a checkpoint. The zero value takes a manual one.
type SaveOptions struct {
	Kind    Kind
	Message string
	Coverage
	// MaxFileSize is the largest file to save; zero means [restore.DefaultMaxFileSize].
	MaxFileSize int64
	// LinkTargets also saves the files behind symlinks that leave the tree.
	LinkTargets bool
	// OnlyIfChanged takes no checkpoint if the newest one holds the same.
	OnlyIfChanged bool
	// Progress, if set, counts the entries seen so far.
	Progress *atomic.Int64
}

// Reason is why a path was left out.
type Reason string

// The reasons.
const (
	Ignored    Reason = "ignored"
	TooLarge   Reason = "too-large"
	NotRegular Reason = "not-regular"
	Unreadable Reason = "unreadable"
	Offline    Reason = "offline"
	Worktree   Reason = "worktree"
	// BehindLink stands for the contents of a linked folder outside the tree.
	BehindLink Reason = "behind-link"
)

// reasons gives each reason its number in the store.
var reasons = [...]Reason{"", Ignored, TooLarge, NotRegular, Unreadable, Offline, Worktree}

// LeftOut is a path that a checkpoint does not hold, and never deletes or reverts.
type LeftOut struct {
	Path   string
	Reason Reason
	// Err says why it is Unreadable.
	Err error
}

// Saved is the outcome of a save.
type Saved struct {
	Checkpoint
	// Unchanged says that OnlyIfChanged applied; the checkpoint is the earlier one.
	Unchanged bool
	// LeftOut is in bytewise order of path.
	LeftOut []LeftOut
}

// A saver is what the workers of one save share.
type saver struct {
	SaveOptions
	ctx              context.Context
	root             *platform.Root
	include, exclude *ignore.Patterns
	// home is the folder of all stores, which a tree may hold.
	home  platform.FileID
	began time.Time
	// codecs bounds how many workers hold room for content.
	codecs chan *codec
	nodes  sync.Pool
}

// Save takes a checkpoint of the tree at root. It changes nothing there, and reads
// nothing behind a link unless asked. If ctx ends first, no checkpoint is made, but
// the next save goes on from what was stored.
func (s *Store) Save(ctx context.Context, root *platform.Root, o SaveOptions) (*Saved, error) {
	if err := s.need(Write); err != nil {
		return nil, err
	}
	sv, err := s.newSaver(ctx, root, o)
	if err != nil {
		return nil, err
	}
	scope, err := ignore.Start(root)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", root.Path, err)
	}
	last, traits := s.readHead(), root.Traits()
	top := &node{item: &restore.Item{Digest: last.top}, scope: scope, traits: &traits, sameRules: !last.partial, sameIndex: !last.partial}
	if top.item.Info, err = root.Stat(); err != nil {
		return nil, err
	}
	top.volume = top.item.ID.Volume
	saved, err := sv.walk(s.objects, top)
	if err != nil {
		s.objects.abandon()
		return nil, err
	}
	if err := s.objects.commit(); err != nil {
		return nil, err
	}
	next := head{top: top.item.Digest, partial: ctx.Err() != nil}
	if err = context.Cause(ctx); err == nil {
		saved.top = next.top
		err = s.conclude(ctx, saved, scope.Repo, &o)
	}
	if next != last {
		_ = s.writeHead(next) // the checkpoint stands without the cache
	}
	if err != nil {
		return nil, err
	}
	return saved, nil
}

func (s *Store) newSaver(ctx context.Context, root *platform.Root, o SaveOptions) (*saver, error) {
	sv := &saver{SaveOptions: o, ctx: ctx, root: root, include: ignore.New(o.Include), exclude: ignore.New(o.Exclude), began: time.Now()}
	sv.MaxFileSize = cmp.Or(o.MaxFileSize, restore.DefaultMaxFileSize)
	sv.codecs = make(chan *codec, min(runtime.GOMAXPROCS(0)+2, 12))
	for range cap(sv.codecs) {
		sv.codecs <- &codec{objects: s.objects}
	}
	home, err := platform.OpenRoot(root.System, s.home)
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

func (sv *saver) walk(objects *objects, top *node) (*Saved, error) {
	ctx, stop := context.WithCancelCause(sv.ctx)
	defer stop(nil)
	sv.ctx = ctx
	var workers []*saveWorker
	top.pending.Store(1)
	// The walk goes on after ctx ends, to close each folder with what it has.
	_ = walk.Run(context.WithoutCancel(ctx), sv.root, span{node: top}, func(w *walk.Worker[span]) func(span) {
		worker := &saveWorker{saver: sv, worker: w, folders: codec{objects: objects}, stop: stop}
		workers = append(workers, worker)
		return worker.visit
	})
	saved := new(Saved)
	var err error
	for _, w := range workers {
		saved.Files, saved.LeftOut, err = saved.Files+w.files, append(saved.LeftOut, w.leftOut...), cmp.Or(err, w.fatal)
	}
	slices.SortFunc(saved.LeftOut, func(a, b LeftOut) int { return strings.Compare(a.Path, b.Path) })
	return saved, err
}

// conclude records the checkpoint, unless it would repeat the last.
func (s *Store) conclude(ctx context.Context, saved *Saved, repo *git.Repo, o *SaveOptions) error {
	if o.OnlyIfChanged {
		last, err := s.Newest(Manual, Prompt, Tool)
		if err != nil {
			return err
		}
		if last != nil && s.Alike(last, &saved.Checkpoint) {
			saved.Checkpoint, saved.Unchanged = *last, true
			return nil
		}
	}
	saved.Kind, saved.Message, saved.coverage = o.Kind, o.Message, o.Coverage
	if repo != nil {
		saved.Branch, saved.Commit = repo.Head(ctx)
	}
	return s.record(&saved.Checkpoint)
}

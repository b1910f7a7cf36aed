package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// ApplyOptions says how to carry out a plan.
type ApplyOptions struct {
	// Keeper saves the undo point. Without one nothing is saved, and there is no undo.
	Keeper Keeper
	// Progress, if set, counts the paths that were written.
	Progress *atomic.Int64
}

// Apply carries out the plan, after the keeper has saved all that it will replace or
// delete.
//
// A path that has changed since the plan was made is skipped. If the undo point
// cannot be saved, the tree is not touched and the report is nil. After any other
// error, such as that of ctx, the report names each path that was not reached.
func (p *Plan) Apply(ctx context.Context, o ApplyOptions) (*Report, error) {
	if p.applied {
		return nil, errors.New("the plan has been applied already")
	}
	keeper := o.Keeper
	p.applied, p.options.Progress = true, o.Progress
	steps := p.filter((*step).active)
	if len(steps) == 0 {
		return p.Report(), nil
	}
	a := &applier{Plan: p, point: UndoPoint{Token: rand.Text()[:tokenSize]}}
	if keeper == nil {
		err := a.run(ctx)
		return p.Report(), err
	}
	if err := a.keep(ctx, keeper, steps); err != nil {
		return nil, fmt.Errorf("nothing was restored, because the undo point could not be saved: %w", err)
	}
	err := a.run(ctx)
	planned, kept := len(a.point.Entries), a.point.Entries[:0]
	for i, s := range steps {
		if s.touched {
			kept = append(kept, a.point.Entries[i])
		}
	}
	if len(kept) == 0 {
		p.undo = ""
	} else {
		kept = append(kept, p.anchors...)
	}
	a.point.Entries, a.point.Littered = kept, a.littered.Load()
	return p.Report(), errors.Join(err, keeper.Settle(&a.point, len(kept) < planned))
}

type applier struct {
	*Plan
	point UndoPoint
	// temporaries numbers the temporary files.
	temporaries atomic.Uint64
	// littered says that one of them could not be removed.
	littered atomic.Bool
	writers  []*writer
}

func (a *applier) keep(ctx context.Context, keeper Keeper, steps []*step) (err error) {
	plain := map[platform.Kind]*Item{}
	a.point.Entries = make([]Entry, 0, len(steps)+len(a.anchors))
	for _, s := range steps {
		a.point.Entries = append(a.point.Entries, Entry{s.at(), s.undoItem(plain)})
	}
	a.point.Entries = append(a.point.Entries, a.anchors...)
	if a.undo, err = keeper.Keep(ctx, &a.point); err != nil {
		return err
	}
	for i, s := range steps {
		s.stop(a.point.Entries[i].Err)
	}
	return nil
}

// run works in stages, each of which needs the one before: clear the way, make
// folders, write files, add links, and at last give folders their modes.
func (a *applier) run(ctx context.Context) error {
	cursor := platform.NewCursor(a.root)
	defer cursor.Close()
	own := a.newWriter(cursor)
	for _, s := range a.locked {
		_ = own.chmodFolder(s, s.before.Perm|0o700) // if this fails, so do the steps inside, by name
	}
	err := a.stages(ctx, own)
	// Even an interrupted restore must not leave folders with the wrong mode.
	for _, s := range slices.Backward(a.steps) {
		if s.active() && s.want.isFolder() && (s.touched || err == nil) {
			own.finish(s, own.finishFolder(s))
		}
	}
	slices.SortFunc(a.locked, func(x, y *step) int { return strings.Compare(y.path, x.path) })
	for _, s := range a.locked {
		if !s.done {
			if failed := own.chmodFolder(s, s.before.Perm); failed != nil && !platform.Gone(failed) && !errors.Is(failed, ErrChanged) {
				own.note(s.path, Metadata, "its mode could not be set back: "+platform.Cause(failed).Error())
			}
		}
	}
	for _, w := range a.writers {
		a.take(&w.findings)
	}
	for _, s := range a.steps {
		if s.active() && !s.done {
			s.err = fmt.Errorf("not restored: %w", cmp.Or(err, ErrChanged))
		}
	}
	return err
}

func (a *applier) stages(ctx context.Context, own *writer) error {
	if err := a.each(ctx, func(s *step) bool { return s.clearsFirst() && !s.wasFolder() }, (*writer).clear); err != nil {
		return err
	}
	for _, s := range slices.Backward(a.steps) {
		if s.active() && s.clearsFirst() && s.wasFolder() && ctx.Err() == nil {
			s.stop(own.clear(s))
		}
	}
	if err := a.makeFolders(ctx); err != nil {
		return err
	}
	if err := a.writeFiles(ctx, func(s *step) bool { return s.origin == nil }); err != nil {
		return err
	}
	err := a.each(ctx, func(s *step) bool { return !s.done && (s.want.Link != nil || s.origin != nil) }, (*writer).link)
	if err != nil {
		return err
	}
	// These names could not join their group, and become files of their own.
	return a.writeFiles(ctx, func(s *step) bool { return !s.done })
}

// clearsFirst reports whether what is there has to go before anything else can
// come: no rename puts a folder in place of a file, or the reverse.
func (s *step) clearsFirst() bool {
	if s.before == nil {
		return false
	}
	// On Windows a link to a folder counts as one.
	folderLink := s.link != nil && s.link.IsDir || s.want.Link != nil && s.want.Link.IsDir
	return s.want.State == Absent || s.wasFolder() != s.want.isFolder() || folderLink
}

func (a *applier) each(ctx context.Context, pick func(*step) bool, do func(*writer, *step) error) error {
	steps := a.filter(func(s *step) bool { return s.active() && pick(s) })
	return a.eachOf(ctx, steps, do)
}

func (a *applier) eachOf(ctx context.Context, steps []*step, do func(*writer, *step) error) error {
	return walk.Each(ctx, a.root, len(steps), func(cursor *platform.Cursor) func(int) {
		w := a.newWriter(cursor)
		return func(i int) { steps[i].stop(do(w, steps[i])) }
	})
}

// makeFolders makes each folder before those in it.
func (a *applier) makeFolders(ctx context.Context) error {
	steps := a.filter(func(s *step) bool { return s.active() && s.want.isFolder() && !s.wasFolder() })
	if len(steps) == 0 {
		return context.Cause(ctx)
	}
	inside := map[string][]*step{}
	var tops []*step
	for _, s := range steps {
		inside[s.path] = nil
		dir, _ := a.root.Syntax.Split(s.path)
		if siblings, isNew := inside[dir]; isNew {
			inside[dir] = append(siblings, s)
		} else {
			tops = append(tops, s)
		}
	}
	return walk.Run(ctx, a.root, tops, func(worker *walk.Worker[[]*step]) func([]*step) {
		w := a.newWriter(worker.Cursor)
		return func(siblings []*step) {
			for _, s := range siblings {
				if s.stop(w.makeFolder(s)); inside[s.path] != nil {
					worker.Push(inside[s.path])
				}
			}
		}
	})
}

func (a *applier) writeFiles(ctx context.Context, pick func(*step) bool) error {
	steps := a.filter(func(s *step) bool { return s.active() && s.wantsFile() && pick(s) })
	return a.contents(ctx, steps, func(cursor *platform.Cursor) contentFunc {
		w := a.newWriter(cursor)
		return func(s *step, content io.Reader, err error) {
			if err != nil {
				s.stop(sourceError{err})
				return
			}
			noted := len(w.notes)
			if w.finish(s, w.writeFile(ctx, s, content)); !s.done {
				w.notes = w.notes[:noted] // they speak of a file that is not there
			}
		}
	})
}

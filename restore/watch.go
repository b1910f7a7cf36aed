package restore

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A watcher handles one event in one project, under the store's write lock. Its dispatch is nil
// when a command, not the client, brings the turns up to date.
type watcher struct {
	*dispatch
	ctx     context.Context
	project *Project
	store   *store.Store
	state   *turns.State
	copies  *held.Copies
	// saved is the checkpoint that this event took, if any.
	saved *report.Saved
	out   report.Watched
}

func (p *Project) watch(ctx context.Context, d *dispatch, handle func(*watcher) error) report.Watched {
	w := &watcher{dispatch: d, ctx: ctx, project: p, out: report.Watched{Root: p.root.Path}}
	err := w.run(handle)
	w.out.Err = errors.Join(err, w.out.Err)
	return w.out
}

func (w *watcher) run(handle func(*watcher) error) (err error) {
	if err := w.project.refuseBroad(); err != nil {
		return err
	}
	w.store, err = w.project.openStore(w.ctx, store.Write)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.store.Close()) }()
	w.state, err = turns.ReadState(w.store)
	if err != nil {
		return err
	}
	w.copies = w.project.copies()
	if err := handle(w); err != nil {
		return err
	}
	if w.dispatch != nil {
		w.state.LastRun = time.Now()
		w.out.Turn = w.turn()
	}
	return w.state.Write(w.store)
}

// checkpoint saves the tree, unless it is as last saved and always is false. The calls that have
// just ended end there.
func (w *watcher) checkpoint(label report.Checkpoint, always bool) error {
	w.state.End(func(r *turns.Running) bool {
		over, _ := r.IsOver()
		return over && r.From != 0
	})
	options, err := w.saveOptions(label)
	if err != nil {
		return err
	}
	if len(w.state.Ended) > 0 {
		options.Calls, _ = json.Marshal(w.state.Ended) // texts and numbers always encode
	}
	if !always {
		options.Unchanged = func(previous, next tree.Tree) bool {
			changes, err := turns.Compare(w.ctx, w.project.root, previous, next)
			return err == nil && len(changes) == 0
		}
	}
	previous := w.newest()
	err = w.save(options)
	w.checkHeld(previous) // the call that made the save fail may have destroyed a held file too
	if err != nil {
		return err
	}
	w.state.Reached(w.saved.ID, !w.saved.Unchanged)
	w.noteLeftOut()
	return nil
}

// saveOptions applies the settings. If the agent has broken those, its call must still get an end
// to be reverted from, so that goes by the last good ones.
func (w *watcher) saveOptions(label report.Checkpoint) (store.SaveOptions, error) {
	o, err := w.project.saveOptions(SaveOptions{})
	last := w.state.Coverage
	switch {
	case err == nil:
		w.state.Coverage = &turns.Coverage{Include: o.Include, Exclude: o.Exclude, MaxFileSize: o.MaxFileSize, LinkTargets: o.LinkTargets}
	case label.Kind == report.TurnEnd && last != nil:
		o = store.SaveOptions{Include: last.Include, Exclude: last.Exclude, MaxFileSize: last.MaxFileSize, LinkTargets: last.LinkTargets}
	default:
		return o, err
	}
	o.Kind = label.Kind
	o.Message = label.Message
	o.Session = label.Session
	o.Turn = label.Turn
	return o, nil
}

// save keeps a held file out of the store even if the agent has deleted the rule that ignored it.
func (w *watcher) save(options store.SaveOptions) (err error) {
	secretTest := sync.OnceValue(func() func(string) bool { return w.state.StaysIgnored(w.copies.Paths()) })
	var unignored sync.Map
	options.StaysIgnored = func(path string) bool {
		isSecret := secretTest()(path)
		if isSecret {
			unignored.Store(path, true)
		}
		return isSecret
	}
	w.saved, err = w.store.Save(w.ctx, w.project.root, options)
	if err == nil {
		w.state.Exposed = nil
		for _, l := range w.saved.LeftOut {
			if _, isExposed := unignored.Load(l.Path); isExposed {
				w.state.Exposed = append(w.state.Exposed, l.Path)
			}
		}
	}
	if settings, err := w.project.settings(); err == nil {
		w.project.noteRetention(w.store, settings.Retention)
	}
	return err
}

// newest describes the last checkpoint of the whole tree. It is zero if there is none.
func (w *watcher) newest() report.Checkpoint {
	r, err := w.store.Search(func(r *store.Record) bool { return r.Kind != report.Undo })
	if err != nil {
		return report.Checkpoint{}
	}
	return r.Checkpoint
}

func (w *watcher) noteLeftOut() {
	for _, l := range w.saved.LeftOut {
		if l.Reason == tree.Unreadable || l.Reason == tree.TooLarge {
			w.out.LeftOut = append(w.out.LeftOut, l)
		}
	}
}

// settle brings the turns up to date for a command. An interrupted call has no event for its end,
// so its checkpoint is taken now, before anything reads the turn or changes the tree.
func (p *Project) settle(ctx context.Context) error { return p.settleCalls(ctx, true) }

// settleCalls is settle. endsUnknown takes a call to be over if there is no transcript to say.
func (p *Project) settleCalls(ctx context.Context, endsUnknown bool) error {
	s, err := p.openStore(ctx, store.Read)
	if err != nil {
		return err
	}
	state, err := turns.ReadState(s)
	err = errors.Join(err, s.Close())
	if err != nil {
		return err
	}
	open, err := p.copies().OpenTurns()
	if err != nil || len(state.Running)+len(open) == 0 {
		return err
	}
	watched := p.watch(ctx, nil, func(w *watcher) error { return w.settle(endsUnknown) })
	if errors.Is(watched.Err, ErrNotHeld) {
		return nil // a file that was lost is named as not saved
	}
	return watched.Err
}

func (w *watcher) settle(endsUnknown bool) error {
	if len(w.state.Running) > 0 {
		last := w.state.Running[len(w.state.Running)-1]
		label := report.Checkpoint{Kind: report.TurnEnd, Session: last.Session, Turn: last.Turn}
		w.state.End(func(r *turns.Running) bool {
			over, known := r.IsOver()
			return over || !known && endsUnknown || r.Late
		})
		if err := w.checkpoint(label, false); err != nil {
			return err
		}
	}
	// A turn that goes on is held again at its next call.
	return w.release(func(report.CheckpointID) bool { return true })
}

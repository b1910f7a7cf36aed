package restore

import (
	"errors"
	"fmt"
	"slices"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/disk"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file looks after the held files of a project's turns.

// holdRules returns the user's settings for held files.
func (p *Project) holdRules() config.Hold {
	settings, err := p.settings()
	if err != nil {
		settings, err = config.User()
	}
	if err != nil {
		return config.DefaultHold() // only to read what is held: nothing is saved without settings
	}
	return settings.Hold
}

func (p *Project) copies() *held.Copies {
	home, _ := p.config.home() // the store has been opened, so there is one
	return held.Of(home, store.HistoryName(home, p.root.Path), p.root.Path, p.holdRules())
}

// withDisk calls use with a reader of the project's folder. A failure does not undo the checkpoint.
func (w *watcher) withDisk(use func(live tree.Reader) error) {
	folder, err := disk.New(w.project.root)
	if err == nil {
		live := folder.NewReader()
		defer live.Close()
		err = use(live)
	}
	if err != nil {
		w.out.Err = errors.Join(w.out.Err, fmt.Errorf("%w: %w", ErrNotHeld, err))
	}
}

// ErrNotHeld says that a checkpoint was taken, but that held files are not protected.
var ErrNotHeld = errors.New("ignored files such as .env are not protected")

// checkHeld keeps the copies of the held files that some turn has changed since a checkpoint.
func (w *watcher) checkHeld(previous report.Checkpoint) {
	running := w.state.Active()
	w.withDisk(func(live tree.Reader) error {
		open, err := w.copies.OpenTurns()
		for _, turn := range open {
			kept, failed := w.copies.Check(turn, previous.ID, live, func(path string, before, after *tree.Node) (bool, string) {
				change := &turns.Sighting{Path: path, Before: before, After: after, Since: previous.Time.UnixNano()}
				return turns.Blame(turn, running, change, w.project.root.Traits())
			})
			for _, f := range kept {
				w.out.Kept = append(w.out.Kept, keptFile(&f, w.project.holdRules()))
			}
			err = errors.Join(err, failed)
		}
		return err
	})
}

func keptFile(f *held.File, rules config.Hold) report.KeptFile {
	isBehindLink := f.Before.IsLink() && f.After.IsLink() && diff.SameLink(f.Before.Link, f.After.Link)
	kept := report.KeptFile{
		Path:       f.Path(),
		Turn:       f.Turn,
		Deleted:    !f.After.Exists(),
		BehindLink: isBehindLink,
		Doubtful:   f.Doubt != "",
		For:        rules.Keep,
	}
	if f.Again { // the prompt's checkpoint gives the first copy, and this one within its turn the later
		kept.Turn = f.Intact
	}
	return kept
}

// withholding passes differences on, but without the content of held files that are not named.
func (p *Project) withholding(named []string, each func(report.Difference)) func(report.Difference) {
	kept, _ := p.copies().Kept(0) // what cannot be read here is in no source either
	isSecret := map[string]bool{}
	for _, f := range kept {
		if slices.Contains(named, f.Path()) {
			continue
		}
		isSecret[f.Path()] = true
		if behind := f.Before.Behind; behind != nil { // an undo point has it under its own path
			isSecret[behind.Name] = true
		}
	}
	for _, path := range named {
		delete(isSecret, path)
	}
	return func(d report.Difference) {
		if isSecret[d.Path] {
			d.Secret = true
			d.Old.Read = nil
			d.New.Read = nil
		}
		each(d)
	}
}

// hold copies the held files for a turn, unless it has its copies. If it began with none, it
// gets none later: those would be the files that it made itself.
func (w *watcher) hold(turn report.CheckpointID) {
	session := w.state.Sessions[w.event.Session]
	if session.NothingHeld == turn || w.copies.IsOpen(turn) {
		return
	}
	w.withDisk(func(live tree.Reader) error {
		unread, err := w.copies.Hold(turn, live, w.saved)
		for _, path := range unread {
			w.out.LeftOut = append(w.out.LeftOut, report.LeftOut{Path: path, Reason: tree.Unreadable})
		}
		if err == nil && !w.copies.IsOpen(turn) {
			session.NothingHeld = turn
		}
		return err
	})
}

// release erases the copies of the turns that are chosen, unless one of their calls is running.
func (w *watcher) release(chosen func(report.CheckpointID) bool) error {
	open, err := w.copies.OpenTurns()
	for _, turn := range open {
		isAtWork := slices.ContainsFunc(w.state.Running, func(r *turns.Running) bool { return r.Turn == turn && !r.Late })
		if !isAtWork && chosen(turn) {
			w.withDisk(func(live tree.Reader) error { return w.copies.Trim(turn, live) })
			err = errors.Join(err, w.copies.End(turn))
		}
	}
	return err
}

// releaseOwn is release for all turns but those that other conversations are in.
func (w *watcher) releaseOwn() error {
	return w.release(func(turn report.CheckpointID) bool {
		for id, session := range w.state.Sessions {
			if session.Turn == turn && id != w.event.Session {
				return false
			}
		}
		return true
	})
}

package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
)

// This file opens a turn as a source. A plan from it is the revert.

// TurnOptions narrows the search for a turn.
type TurnOptions struct {
	// Session is the id of one of the agent's conversations, or its start.
	Session string
	// Paths passes over the turns that changed none of these.
	Paths []string
}

// ErrNothingToRevert says that no turn has changes that are still in the tree.
var ErrNothingToRevert = errors.New("there is no turn to revert")

// Revert takes one turn's changes out, and keeps all others. An empty id means the newest turn
// that changed something and is not yet reverted.
func (p *Project) Revert(ctx context.Context, id string, o Options) (*report.Report, error) {
	turn, err := p.Turn(ctx, id, TurnOptions{Paths: o.Paths})
	if err != nil {
		return nil, err
	}
	return p.restore(ctx, turn, o)
}

// Turn opens the turn of the checkpoint with an id: what the agent changed in answer to that prompt
// or, for a checkpoint that was saved by hand, all that changed until the next. A [Plan] from it
// takes those changes out. An empty id is as for [Project.Revert].
func (p *Project) Turn(ctx context.Context, id string, o TurnOptions) (*Source, error) {
	if err := p.refuseBroad(); err != nil {
		return nil, err
	}
	if err := p.settle(ctx); err != nil {
		return nil, fmt.Errorf("the end of the last turn cannot be saved: %w", err)
	}
	s, err := p.openStore(ctx, store.Read)
	if err != nil {
		return nil, err
	}
	from, err := p.findTurn(ctx, s, strings.TrimPrefix(id, "checkpoint:"), o)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	from.opened.Release = s.Close
	p.noteGitMove(ctx, from)
	return p.adopt(from), nil
}

func (p *Project) findTurn(ctx context.Context, s *store.Store, id string, o TurnOptions) (*Source, error) {
	history, err := turns.NewHistory(p.root, s, p.copies())
	if err != nil {
		return nil, err
	}
	o.Session, err = wholeSession(s, o.Session)
	if err != nil {
		return nil, err
	}
	var record *store.Record
	switch id {
	case "":
		return p.newestUnreverted(ctx, s, history, o)
	case "latest":
		record, err = s.Search(func(r *store.Record) bool { return startsTurn(r, o.Session) })
	default:
		record, err = getRecord(s, id)
	}
	switch {
	case isAbsent(err):
		return nil, notFoundError(fmt.Sprintf("there is no checkpoint %s of %s", id, p.root.Path))
	case err != nil:
		return nil, err
	case record.Kind == report.Undo:
		return nil, fmt.Errorf(`%s is an undo point, not a turn; "linkscan undo %[1]s" takes its restore back`, id)
	case record.Kind == report.TurnEnd:
		return nil, fmt.Errorf("checkpoint %s starts no turn; it is from within turn %s", id, record.Turn)
	case o.Session != "" && record.Session != o.Session:
		return nil, fmt.Errorf("checkpoint %s is not of the conversation %s", id, o.Session)
	}
	return p.turnSource(ctx, s, history, record)
}

// wholeSession returns the id of the conversation that starts so, or else start itself.
func wholeSession(s *store.Store, start string) (string, error) {
	if start == "" {
		return "", nil
	}
	records, err := s.List()
	var matches []string
	for _, r := range records {
		if strings.HasPrefix(r.Session, start) && !slices.Contains(matches, r.Session) {
			matches = append(matches, r.Session)
		}
	}
	switch {
	case len(matches) == 0 || slices.Contains(matches, start):
		return start, err
	case len(matches) > 1:
		return "", fmt.Errorf("%s starts more than one conversation's id: %s and %s", start, matches[0], matches[1])
	}
	return matches[0], err
}

func startsTurn(r *store.Record, session string) bool {
	return (r.Kind == report.Prompt || r.Kind == report.Manual) && (session == "" || r.Session == session)
}

func (p *Project) turnSource(ctx context.Context, s *store.Store, history *turns.History, record *store.Record) (*Source, error) {
	if err := history.Load(record.ID); err != nil {
		return nil, err
	}
	turn, err := history.Turn(ctx, record)
	if err != nil {
		return nil, err
	}
	from := &Source{Kind: FromTurn, Spec: record.ID.String(), Checkpoint: &record.Checkpoint, store: s, record: record, turn: turn}
	from.opened = &source.Source{Tree: s.Tree(record)}
	return from, nil
}

func (p *Project) newestUnreverted(ctx context.Context, s *store.Store, history *turns.History, o TurnOptions) (*Source, error) {
	var found *Source
	var failed error
	_, err := s.Search(func(r *store.Record) bool {
		if !startsTurn(r, o.Session) {
			return false
		}
		found, failed = p.turnSource(ctx, s, history, r)
		if failed != nil {
			return true
		}
		var shows bool
		switch standing := history.StandingOf(r.ID); {
		case standing == turns.Reverted || history.HoldsEarlierRevert(r, found.turn):
		case standing == turns.PerhapsReverted:
			shows, failed = p.wouldChange(ctx, found, p.rootPaths(o.Paths))
		default:
			shows, failed = p.stillShows(ctx, found, p.rootPaths(o.Paths))
		}
		return shows || failed != nil
	})
	switch {
	case isAbsent(err) && o.Session != "":
		return nil, fmt.Errorf("%w of the conversation %s in %s", ErrNothingToRevert, o.Session, p.root.Path)
	case isAbsent(err):
		return nil, fmt.Errorf("%w in %s", ErrNothingToRevert, p.root.Path)
	}
	return found, errors.Join(err, failed)
}

// wouldChange reports whether reverting a turn would change any of some paths.
func (p *Project) wouldChange(ctx context.Context, from *Source, paths []string) (bool, error) {
	plan, err := p.Plan(ctx, from, Options{})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(plan.Report().Changes, func(c report.Change) bool { return selects(paths, c.Path) }), nil
}

// stillShows reports whether reverting a turn would change or name any of some paths.
func (p *Project) stillShows(ctx context.Context, from *Source, paths []string) (bool, error) {
	if !from.turn.UntilNow {
		if len(paths) == 0 && p.hasLostRepository(from) {
			return true, nil
		}
		cursor := platform.NewCursor(p.root)
		defer cursor.Close()
		hasAny := false
		for _, c := range from.turn.Changes {
			if c.Late || !selects(paths, c.Path) {
				continue
			}
			// Nearly always some file is just as the turn left it, which needs no plan to tell.
			now, err := cursor.Lstat(c.Path)
			isUntouched := err == nil && c.After().IsFile() && c.After().Stamps(&now)
			if isUntouched && !c.IsUnsaved() && !c.OnlyDetaches() {
				return true, nil
			}
			hasAny = true
		}
		if !hasAny {
			return false, nil
		}
	}
	plan, err := p.Plan(ctx, from, Options{})
	if err != nil {
		return false, err
	}
	r := plan.Report()
	isLoss := func(n report.Note) bool {
		return n.Kind == report.NotSaved && !slices.Contains(from.turn.Outside, n.Path)
	}
	shows := slices.ContainsFunc(r.Changes, func(c report.Change) bool { return selects(paths, c.Path) }) ||
		slices.ContainsFunc(r.Failed, func(f report.Failure) bool { return selects(paths, f.Path) }) ||
		slices.ContainsFunc(r.Skipped, func(s report.Skip) bool { return selects(paths, s.Path) && !turns.IsLate(s) }) ||
		slices.ContainsFunc(r.Notes, func(n report.Note) bool { return selects(paths, n.Path) && isLoss(n) })
	return shows, nil
}

// selects reports whether a path is at or below one of some paths. None selects all.
func selects(paths []string, path string) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(dir string) bool {
		_, below := platform.Below(dir, path)
		return below
	})
}

// makeRevert makes a plan whose source is a turn.
func (p *Plan) makeRevert(ctx context.Context) (err error) {
	turn := p.source.turn
	p.label.Message = "revert " + p.source.Spec
	p.label.Reverts = p.source.record.ID
	if turn.UntilNow { // taking out all that has changed since is a restore
		return p.make(ctx)
	}
	for _, path := range p.request.Paths {
		isChanged := func(c *turns.Change) bool { return selects([]string{p.fold(path)}, p.fold(c.Path)) }
		if path != "" && !slices.ContainsFunc(turn.Changes, isChanged) {
			return fmt.Errorf("turn %s did not change %s", p.source.Spec, path)
		}
	}
	p.request.Source = &source.Source{Notes: slices.Clone(p.request.Source.Notes)}
	if len(p.options.Paths) == 0 {
		for _, path := range turn.Outside {
			note := report.Note{Path: path, Kind: report.NotSaved, Detail: "the turn edited it, and this project's checkpoints do not hold it"}
			p.request.Source.Notes = append(p.request.Source.Notes, note)
		}
	}
	p.planned, err = turns.Revert(ctx, &p.request, p.source.opened.Tree, turn.Changes)
	if err != nil {
		return err
	}
	// A turn that keeps some of its changes stays the one that a bare revert means.
	r := p.Report()
	isNarrowed := len(p.options.Paths) > 0 || len(p.options.Exclude) > 0
	leavesSome := len(r.Failed) > 0 || slices.ContainsFunc(r.Skipped, func(s report.Skip) bool { return !turns.IsLate(s) })
	if !isNarrowed && !leavesSome {
		p.label.Turn = p.source.record.ID
	}
	return nil
}

func (p *Plan) fold(path string) string { return p.project.root.Traits().Key(path) }

// TurnSummary is what is known of a turn beside its changes.
type TurnSummary struct {
	// End is the checkpoint of the tree as the turn left it, or zero.
	End      report.CheckpointID
	Commands []string
	// Doubtful holds the paths whose changes may be someone else's, and Unsaved those that the turn
	// changed outside the checkpoints.
	Doubtful []string
	Unsaved  []report.Uncovered
}

// TurnChanges calls each for every path that a turn changed, from before it to after it. The
// content of held files is withheld.
func (p *Project) TurnChanges(ctx context.Context, from *Source, each func(report.Difference)) (*TurnSummary, error) {
	if from.turn == nil {
		return nil, errors.New("the source is no turn")
	}
	summary := &TurnSummary{Commands: from.turn.Commands}
	if from.turn.End != nil {
		summary.End = from.turn.End.ID
	}
	for _, c := range from.turn.Changes {
		if uncovered, isUnsaved := c.Uncovered(); isUnsaved {
			summary.Unsaved = append(summary.Unsaved, uncovered)
		} else if c.Doubt != "" {
			summary.Doubtful = append(summary.Doubtful, c.Path)
		}
	}
	return summary, p.changesOfTurn(ctx, from.store, from.record, from.turn, each)
}

func (p *Project) changesOfTurn(ctx context.Context, s *store.Store, r *store.Record, turn *turns.Turn, each func(report.Difference)) error {
	if turn.UntilNow {
		return p.changesSince(ctx, &source.Source{Tree: s.Tree(r)}, each)
	}
	turn.Differences(each)
	return context.Cause(ctx)
}

package restore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Point is one state in a project's history: a checkpoint, an undo point, or one of Claude Code's prompts.
type Point struct {
	// Spec names the point as a source.
	Spec string
	report.Checkpoint
	// Changes calls each for every path that the point's turn changed or, for an undo point, its
	// restore. It works until the project is closed, and may be called concurrently.
	Changes func(ctx context.Context, each func(report.Difference)) error
}

// History lists the project's checkpoints and undo points, newest first.
func (p *Project) History(ctx context.Context) ([]Point, error) {
	_ = p.settle(ctx) // a store that cannot be written can still be listed
	s, err := p.openStore(ctx, store.Read)
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, s.Close)
	history, err := turns.NewHistory(p.root, s, p.copies())
	if err != nil {
		return nil, err
	}
	records, err := s.List()
	history.LoadAll(records)
	var points []Point
	for _, record := range records {
		changes := func(ctx context.Context, each func(report.Difference)) error {
			if record.Kind == report.Undo {
				return p.changesOfRestore(ctx, s, record, each)
			}
			turn, err := history.Turn(ctx, record)
			if err != nil {
				return err
			}
			return p.changesOfTurn(ctx, s, record, turn, each)
		}
		points = append(points, Point{record.ID.String(), record.Checkpoint, changes})
	}
	return points, err
}

// Prompts lists each prompt once, and the checkpoints that were saved by hand, newest first. A
// prompt that has no checkpoint is there as Claude Code's backups. Beside the points, it may return
// an error about those.
func (p *Project) Prompts(ctx context.Context) ([]Point, error) {
	points, err := p.History(ctx)
	if err != nil {
		return nil, err
	}
	points = slices.DeleteFunc(points, func(point Point) bool { return point.Kind != report.Prompt && point.Kind != report.Manual })
	backups, err := p.ClaudeHistory(ctx, "")
	if errors.Is(err, ErrNoConversation) {
		err = nil
	}
	backups = slices.DeleteFunc(backups, func(backup Point) bool {
		return slices.ContainsFunc(points, func(point Point) bool { return isOfPrompt(&point.Checkpoint, &backup.Checkpoint) })
	})
	points = append(points, backups...)
	slices.SortStableFunc(points, func(a, b Point) int { return b.Time.Compare(a.Time) })
	return points, err
}

// isOfPrompt reports whether the hook took a checkpoint for one of the client's prompts. The
// transcript has other words for a slash command, and the first release recorded no conversation.
func isOfPrompt(c, prompt *report.Checkpoint) bool {
	apart := c.Time.Sub(prompt.Time).Abs()
	if c.Kind != report.Prompt || apart > time.Minute {
		return false
	}
	sameWords := strings.TrimSpace(c.Message) == strings.TrimSpace(prompt.Message)
	if c.Session == prompt.Session {
		return sameWords || apart < 5*time.Second && strings.HasPrefix(prompt.Message, "<command-")
	}
	return sameWords && c.Session == ""
}

// InClaudeBackups returns the paths that the plan's checkpoint lacks and that Claude Code's own
// backups would bring back, and the source that has them. r is the plan's report.
func (p *Plan) InClaudeBackups(ctx context.Context, r *report.Report) (spec string, paths []string) {
	from := p.source
	if from.record == nil || from.record.Kind != report.Prompt {
		return "", nil
	}
	lacking := lackingPaths(r)
	// A transcript can be large, so it is read only if it may help.
	editedIt := func(c turns.Call) bool { return len(c.Paths) > 0 && selects(lacking, c.Paths[0]) }
	isNoted := len(lacking) > len(r.Uncovered)
	if len(lacking) == 0 || !isNoted && !slices.ContainsFunc(turns.CallsSince(from.store, from.record.ID), editedIt) {
		return "", nil
	}
	prompts, _ := p.project.ClaudeHistory(ctx, from.record.Session) // this is only advice
	prompts = slices.DeleteFunc(prompts, func(prompt Point) bool { return !isOfPrompt(from.Checkpoint, &prompt.Checkpoint) })
	if len(prompts) == 0 {
		return "", nil
	}
	nearest := slices.MinFunc(prompts, func(a, b Point) int {
		return cmp.Compare(a.Time.Sub(from.record.Time).Abs(), b.Time.Sub(from.record.Time).Abs())
	})
	backups, err := p.project.Source(ctx, nearest.Spec, SourceOptions{})
	if err != nil {
		return "", nil
	}
	defer backups.Close()
	planned, err := p.project.Plan(ctx, backups, Options{})
	if err != nil {
		return "", nil
	}
	for _, c := range planned.Report().Changes {
		if c.Action != report.Delete && selects(lacking, c.Path) && selects(p.request.Paths, c.Path) {
			paths = append(paths, c.Path)
		}
	}
	return nearest.Spec, paths
}

// lackingPaths returns those of a report that its source could not restore.
func lackingPaths(r *report.Report) (paths []string) {
	for _, u := range r.Uncovered {
		paths = append(paths, u.Path)
	}
	for _, n := range r.Notes {
		if n.Kind == report.NotSaved {
			paths = append(paths, n.Path)
		}
	}
	for _, s := range r.Skipped {
		if s.Reason == report.BackupMissing || s.Reason == report.BackupUnreadable {
			paths = append(paths, s.Path)
		}
	}
	return paths
}

// ClaudeHistory lists the prompts that Claude Code has backups for, newest first, in one conversation
// or in all. Beside those that it could read, it may return an error.
func (p *Project) ClaudeHistory(ctx context.Context, session string) ([]Point, error) {
	prompts, err := source.ClaudePrompts(ctx, p.root, source.ClaudeOptions{Session: session})
	var points []Point
	for _, prompt := range prompts {
		changes := func(ctx context.Context, each func(report.Difference)) error {
			if before, after, hasNext := prompt.Snapshots(); hasNext {
				return errors.Join(p.changesBetween(ctx, before, after, each), before.Close(), after.Close())
			}
			backups := prompt.Open()
			return errors.Join(p.changesSince(ctx, &backups.Source, each), backups.Close())
		}
		about := report.Checkpoint{Time: prompt.Time, Kind: "claude", Message: prompt.Text, Session: prompt.Session}
		points = append(points, Point{"claude:" + prompt.UUID, about, changes})
	}
	return points, err
}

func (p *Project) changesBetween(ctx context.Context, from, to tree.Tree, each func(report.Difference)) error {
	delta, err := p.compareTrees(ctx, from, to, Options{})
	if err != nil {
		return err
	}
	return differences(ctx, delta, delta.Change, each)
}

// changesSince gives what has changed on disk since a source was recorded.
func (p *Project) changesSince(ctx context.Context, from *source.Source, each func(report.Difference)) error {
	request := plan.Request{Root: p.root, Source: from, Protect: p.protected()}
	request.Delete = true
	request.Rights.Root = true
	request.Exact = true
	delta, err := plan.Compare(ctx, request)
	if err != nil {
		return err
	}
	return differences(ctx, delta, delta.Change, func(d report.Difference) {
		d.Old, d.New = d.New, d.Old
		if p.root.Syntax.Volume(d.Path) != "" {
			d.New.Read = nil // a transcript must not be able to show any file of the user's
		}
		each(d)
	})
}

// changesOfRestore gives the paths that an undo point's restore changed, without their content.
func (p *Project) changesOfRestore(ctx context.Context, s *store.Store, record *store.Record, each func(report.Difference)) error {
	before, after, err := s.UndoTrees(record)
	if err != nil {
		return err
	}
	return p.changesBetween(ctx, whole{before}, whole{after}, func(d report.Difference) {
		d.Old.Read = nil
		d.New.Read = nil
		each(d)
	})
}

// whole is one of an undo point's trees. Compared with the other, what it lacks was not there.
type whole struct{ tree.Tree }

func (w whole) About() tree.About { return tree.About{Root: w.Tree.About().Root} }

// NewestDiffering returns the newest checkpoint that differs from the plan's in the plan's paths, or
// nil. It is advice for a user who has restored the state that the tree had anyway.
func (p *Plan) NewestDiffering(ctx context.Context) *report.Checkpoint {
	if p.source.record == nil || p.source.IsUndoPoint() {
		return nil
	}
	const mostCompared = 100
	compared := 0
	// same holds the root of each checkpoint that is known not to differ.
	same := map[tree.Digest]bool{p.source.opened.About().Root.Digest: true}
	o := Options{Paths: p.request.Paths, Exclude: p.options.Exclude, KeepNew: p.options.KeepNew}
	record, err := p.source.store.Search(func(r *store.Record) bool {
		if r.Kind == report.Undo || r.Kind == report.TurnEnd || r.ID == p.source.record.ID {
			return false
		}
		other := p.source.store.Tree(r)
		root := other.About().Root.Digest
		if same[root] {
			return false
		}
		same[root] = true
		compared++
		delta, err := p.project.compareTrees(ctx, p.source.opened, other, o)
		return compared > mostCompared || err == nil && delta.Differs()
	})
	if err != nil || compared > mostCompared {
		return nil
	}
	return &record.Checkpoint
}

package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// LinkPolicy says what to do about a link that is in the way.
type LinkPolicy uint8

// The policies.
const (
	SkipLinks LinkPolicy = iota
	// ReplaceLinks replaces or deletes the link itself, and leaves its target and other names alone.
	ReplaceLinks
	// ThroughLinks writes behind the link. [Options.Paths] must name each such file or linked folder.
	ThroughLinks
)

// Options adjusts a restore. The zero value restores all that the source holds, and skips every
// link. It deletes what is new since a checkpoint, but nothing that another source lacks.
type Options struct {
	// Paths selects these paths and all below them. Each is relative to the root, or absolute.
	Paths []string
	// Exclude holds patterns, in gitignore syntax, of paths to neither change nor delete.
	Exclude []string
	// Delete deletes what a folder, archive or revision lacks, except what git ignores and other
	// people's repositories. KeepNew keeps what is new since a checkpoint.
	Delete, KeepNew bool
	Links           LinkPolicy
	// Exact restores all that was recorded: modes whatever the umask, setuid and setgid,
	// capabilities, devices, FIFOs and times.
	Exact bool
	// PreserveTimes gives what is written its recorded time, not the current one.
	PreserveTimes bool
	// ReplaceInUse replaces or deletes a file although a program has it open for writing.
	ReplaceInUse bool
	// MaxFileSize is the largest present file that may be replaced or deleted, since it has to be
	// saved first. Zero means the user's setting, or 100 MiB, and no limit for an undo.
	MaxFileSize int64
	// AllowOutside holds folders outside the root where Claude Code's backups may be restored.
	AllowOutside []string
	// Force restores a checkpoint although it was saved from another project at the same path.
	Force bool
	// WithoutUndo saves no undo point. What the restore replaces or deletes is then gone for good.
	WithoutUndo bool
}

// Plan is all that a restore will do and skip. Making one changes nothing.
type Plan struct {
	project *Project
	source  *Source
	options Options
	request plan.Request
	planned *plan.Plan
	// label is what the history will say of the undo point.
	label     store.UndoLabel
	retention config.Retention
	applied   bool
}

// Plan compares the project's tree with a source, and decides what to do at each path.
func (p *Project) Plan(ctx context.Context, from *Source, o Options) (*Plan, error) {
	pl, err := p.preparePlan(ctx, from, o)
	if err != nil {
		return nil, err
	}
	if from.Kind == FromTurn {
		return pl, pl.makeRevert(ctx)
	}
	return pl, pl.make(ctx)
}

// Restore opens a source, plans, and applies the plan.
func (p *Project) Restore(ctx context.Context, spec string, o Options) (*report.Report, error) {
	from, err := p.Source(ctx, spec, SourceOptions{})
	if err != nil {
		return nil, err
	}
	return p.restore(ctx, from, o)
}

// Undo takes back the restore with this [report.Report.Undo]. An undo is a restore too, so undoing
// it redoes. An empty id, as of a restore that changed nothing, changes nothing; [Project.UndoPoint]
// finds the newest one.
func (p *Project) Undo(ctx context.Context, id string) (*report.Report, error) {
	if id == "" {
		return new(report.Report), nil
	}
	from, err := p.UndoPoint(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.restore(ctx, from, Options{})
}

func (p *Project) restore(ctx context.Context, from *Source, o Options) (*report.Report, error) {
	defer from.Close()
	pl, err := p.Plan(ctx, from, o)
	if err != nil {
		return nil, err
	}
	return pl.Apply(ctx)
}

// Report returns the audit: what applying the plan would change, skip and fail on.
func (p *Plan) Report() *report.Report { return p.planned.Report(nil) }

func (p *Plan) make(ctx context.Context) (err error) {
	p.planned, err = plan.Make(ctx, p.request)
	return err
}

// preparePlan applies the safety rules and the settings, and returns a plan that is yet to be made.
func (p *Project) preparePlan(ctx context.Context, from *Source, o Options) (*Plan, error) {
	if err := o.check(from); err != nil {
		return nil, err
	}
	if from.record != nil && !o.Force {
		if err := from.store.CheckProject(ctx, p.root, from.record); err != nil {
			return nil, err
		}
	}
	// A mistake in the project's own file must not stop the restore that would mend it.
	settings, projectErr := p.settings()
	if projectErr != nil {
		var err error
		settings, err = config.User()
		if err != nil {
			return nil, err
		}
	}
	pl := &Plan{project: p, source: from, options: o, retention: settings.Retention}
	pl.options.PreserveTimes = o.PreserveTimes || o.Exact
	pl.label.Message = "restore " + from.Spec
	pl.request = plan.Request{
		Root:     p.root,
		Source:   from.opened,
		Base:     from.base,
		Policy:   o.policy(from, settings),
		Paths:    from.realPaths(p.rootPaths(o.Paths)),
		Exclude:  ignore.New(o.Exclude),
		Keep:     []plan.Kept{{Patterns: ignore.New(settings.Save.Exclude)}},
		KeepErr:  projectErr,
		Protect:  p.protected(),
		Progress: p.config.Progress,
	}
	if from.IsUndoPoint() {
		pl.label = store.UndoLabel{Message: "undo " + from.Spec, Undoes: from.record.ID}
		pl.options.PreserveTimes = pl.options.PreserveTimes || from.record.PreservedTimes
	}
	for _, dir := range o.AllowOutside {
		actual, err := realFolder(p.root.System, dir)
		if err != nil {
			return nil, err
		}
		pl.request.AllowOutside = append(pl.request.AllowOutside, actual)
	}
	if !pl.request.Delete {
		return pl, nil
	}
	if from.record == nil {
		p.keepAsEnclosingProject(ctx, &pl.request)
	}
	var err error
	pl.request.Spared, err = p.sparedBefore(ctx, from)
	return pl, err
}

// keepAsEnclosingProject has a restore in a subfolder of a project spare what that project excludes.
func (p *Project) keepAsEnclosingProject(ctx context.Context, r *plan.Request) {
	outer, err := Find(ctx, p.root.Path, p.config)
	if err != nil {
		r.KeepErr = cmp.Or(r.KeepErr, err)
		return
	}
	defer outer.Close()
	below, isBelow := platform.Below(outer.root.Path, p.root.Path)
	if !isBelow || below == "" {
		return
	}
	settings, err := outer.settings()
	if err != nil {
		r.KeepErr = cmp.Or(r.KeepErr, fmt.Errorf("in %s: %w", outer.root.Path, err))
		return
	}
	r.Keep = append(r.Keep, plan.Kept{Patterns: ignore.New(settings.Save.Exclude), Root: below})
}

func (o *Options) check(from *Source) error {
	listsItsDeletions := from.Kind == FromClaude || from.Kind == FromTurn || from.IsUndoPoint()
	switch {
	case o.Delete && o.KeepNew:
		return errors.New("--delete and --keep-new cannot be used together")
	case o.Delete && from.Kind == FromClaude || o.KeepNew && listsItsDeletions:
		return errors.New("--delete and --keep-new do not apply here: only the paths that were recorded as absent are deleted")
	}
	return nil
}

func (o *Options) policy(from *Source, settings *config.Settings) plan.Policy {
	isWholeTree := from.Kind == FromCheckpoint || from.Kind == FromTurn && from.turn.UntilNow
	policy := plan.Policy{
		Rights:            diff.Rights{User: platform.Identity(), Exact: o.Exact, Times: o.Exact},
		Delete:            o.Delete || isWholeTree && !o.KeepNew,
		DeleteBehindLinks: o.Delete,
		ReplaceLinks:      o.Links == ReplaceLinks,
		ThroughLinks:      o.Links == ThroughLinks,
		ReplaceInUse:      o.ReplaceInUse,
		MaxFileSize:       cmp.Or(o.MaxFileSize, settings.Save.MaxFileSize, store.DefaultMaxFileSize),
	}
	if from.IsUndoPoint() {
		// An undo puts back exactly what was there, and a restore may have made a file of any size.
		policy.Exact = true
		policy.Times = policy.Times || from.record.PreservedTimes
		policy.OwnsBase = true
		policy.OpensFolders = true
		policy.Delete = false
		policy.MaxFileSize = cmp.Or(o.MaxFileSize, math.MaxInt64)
	}
	return policy
}

// rootPaths gives paths slashes, and makes those below the root relative to it.
func (p *Project) rootPaths(paths []string) []string {
	relative := make([]string, len(paths))
	for i, path := range paths {
		relative[i], _ = p.root.Rel(filepath.ToSlash(path))
	}
	return relative
}

package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

type diffFlags struct {
	planFlags
	stat bool
	from string
}

func (a *app) diffCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "diff SOURCE [PATH...]",
		Short: "Show a restore as a unified diff, or compare two sources",
		Long: `Show what a restore would change as a unified diff, from the tree to the source.
Paths that it would skip are in the diff too, and are named after it.

With --from, show the diff from another source to this one, without the tree.`,
		Example: `  linkscan diff latest
  linkscan diff ../backup --stat
  linkscan diff 12 --from git:HEAD`,
	}
	f := new(diffFlags)
	a.planCommand(c, &f.planFlags, nil)
	c.RunE = func(_ *cobra.Command, args []string) error {
		if f.from != "" {
			return a.diffSources(f, args[0], args[1:])
		}
		return a.diffTree(f, args[0], args[1:])
	}
	c.Flags().BoolVar(&f.stat, "stat", false, "only count the lines of each file")
	c.Flags().StringVar(&f.from, "from", "", "compare with the source `OTHER`, and not with the tree")
	f.addExitCode(c)
	return c
}

// A fileDiffs collects the files of a diff.
type fileDiffs struct {
	// countOnly leaves out their text.
	countOnly bool
	files     []output.FileDiff
	failed    []report.Failure
}

func (d *fileDiffs) add(difference report.Difference) {
	file, err := output.NewFileDiff(&difference, !d.countOnly)
	if err != nil {
		d.failed = append(d.failed, report.Failure{Path: difference.Path, Err: platform.Cause(err)})
		return
	}
	d.files = append(d.files, file)
}

// finish puts the files in order, and adds those that could not be read to a report.
func (d *fileDiffs) finish(r *report.Report) {
	slices.SortFunc(d.files, func(a, b output.FileDiff) int { return strings.Compare(a.Path, b.Path) })
	r.Failed = append(r.Failed, d.failed...)
	slices.SortStableFunc(r.Failed, func(a, b report.Failure) int { return strings.Compare(a.Path, b.Path) })
	r.Failed = slices.CompactFunc(r.Failed, func(a, b report.Failure) bool { return a.Path == b.Path })
}

func (a *app) diffTree(f *diffFlags, spec string, args []string) error {
	j, err := a.openJob(spec, &f.planFlags, args)
	if err != nil {
		return err
	}
	plan, err := j.plan()
	if err != nil {
		return err
	}
	diffs := &fileDiffs{countOnly: f.stat || f.quiet}
	if err := plan.Differences(a.ctx, diffs.add); err != nil {
		return err
	}
	return j.printDiff(f, diffs, plan.Report(), "A restore would skip")
}

func (a *app) diffSources(f *diffFlags, spec string, args []string) error {
	to, from, err := a.openBoth(spec, f.from, &f.sourceFlags)
	if err != nil {
		return err
	}
	j, err := a.newJob(to, &f.planFlags, args)
	if err != nil {
		return err
	}
	diffs := &fileDiffs{countOnly: f.stat || f.quiet}
	r, err := j.project.Diff(a.ctx, from.source, to.source, j.options, diffs.add)
	if err != nil {
		return err
	}
	return j.printDiff(f, diffs, r, "Not compared")
}

// openBoth opens two sources in one project: that of the checkpoint if one is, and the current
// folder only if both are paths.
func (a *app) openBoth(firstSpec, secondSpec string, f *sourceFlags) (first, second *origin, err error) {
	firstKind, firstErr := restore.KindOf(firstSpec)
	secondKind, secondErr := restore.KindOf(secondSpec)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return nil, nil, err
	}
	if firstSpec == stdinSpec && secondSpec == stdinSpec {
		return nil, nil, errors.New("only one source can be standard input")
	}
	kind := firstKind
	if firstKind == restore.FromPath || secondKind == restore.FromCheckpoint {
		kind = secondKind
	}
	project, err := a.openProject(finderFor(kind))
	if err != nil {
		return nil, nil, err
	}
	first, err = a.openWithOwnFlags(project, firstSpec, f)
	if err != nil {
		return nil, nil, err
	}
	second, err = a.openWithOwnFlags(project, secondSpec, f)
	return first, second, err
}

// openWithOwnFlags opens one of two sources, passing over the flags that are for another kind.
func (a *app) openWithOwnFlags(project *restore.Project, spec string, f *sourceFlags) (*origin, error) {
	o := f.options()
	kind, _ := restore.KindOf(spec) // opening it reports the error
	_, err := realFolder(spec)
	isFolder := err == nil
	if kind != restore.FromPath || isFolder {
		o.StripComponents = 0
	}
	if kind != restore.FromClaude {
		o.Session = ""
	}
	return a.openSourceOf(project, spec, o)
}

func (j *job) printDiff(f *diffFlags, diffs *fileDiffs, planned *report.Report, skipTitle string) error {
	diffs.finish(planned)
	r := j.describe(planned)
	j.worsen(f.exitCode && len(diffs.files)+len(r.Changes) > 0, Incomplete)
	switch {
	case j.json:
		return j.writeJSON(func(w *output.JSON) {
			output.PlanJSON(w, r)
			w.Path("from", f.from)
			output.DiffJSON(w, diffs.files)
		})
	case f.quiet:
		j.out.DiffTotal(diffs.files)
	case f.stat:
		j.out.DiffStat(diffs.files)
	default:
		j.out.Diff(diffs.files)
	}
	if err := j.out.Flush(); err != nil {
		return err
	}
	j.log.Undone(r, skipTitle)
	j.sayUncovered(r)
	return nil
}

package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/scan"
)

type scanFlags struct {
	scan.Options
	symlinks, hardlinks, junctions, reparse bool
	maxDepth                                uint16
	summary, all, null                      bool
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	c := &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "List the links under each PATH (the default command)",
		Long: `List the symlinks, hard-link groups, junctions and reparse points under each PATH.

A scan sees hidden and ignored files, and never descends through a link. A PATH that
is a link is reported itself; with a trailing slash it is entered.`,
		Example: `  linkscan --hardlinks
  linkscan --symlinks --broken -0 | xargs -0 ls -l --
  linkscan --escaping --gitignore --json src
  linkscan --points-to lib            what moving lib would affect
  linkscan --root /mnt/image --broken`,
		Args:        cobra.ArbitraryArgs,
		Annotations: map[string]string{leavesNothing: "yes"},
		RunE: func(c *cobra.Command, paths []string) error {
			if c.Flags().Changed("max-depth") {
				f.MaxDepth = new(int(f.maxDepth))
			}
			return a.scan(c, &f, paths)
		},
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.symlinks, "symlinks", false, "list symlinks")
	flags.BoolVar(&f.hardlinks, "hardlinks", false, "list files with several names")
	flags.BoolVar(&f.junctions, "junctions", false, "list junctions and volume mounts")
	flags.BoolVar(&f.reparse, "reparse", false, "list all reparse points, cloud and compressed files included")
	flags.BoolVar(&f.Broken, "broken", false, "only links that are broken or loop")
	flags.BoolVar(&f.Escaping, "escaping", false, "only links that end outside PATH, and groups with names outside")
	flags.StringVar(&f.PointsTo, "points-to", "", "only links that end in `PATH` or pass through it, and groups with a name there")
	flags.StringVar(&f.Root, "root", "", "follow links as if `DIR` were /; it is also the default PATH")
	_ = c.MarkFlagDirname("root") // the flag exists
	flags.StringArrayVar(&f.Exclude, "exclude", nil, "pass over what matches `GLOB`, in gitignore syntax")
	flags.BoolVar(&f.GitIgnore, "gitignore", false, "pass over what git ignores")
	flags.BoolVarP(&f.OneFileSystem, "one-file-system", "x", false, "stay out of other filesystems")
	flags.Uint16Var(&f.maxDepth, "max-depth", 0, "go at most `N` levels below PATH")
	flags.BoolVar(&f.summary, "summary", false, "print counts by kind and folder")
	flags.BoolVar(&f.all, "all", false, "on a terminal, do not fold node_modules and the like")
	a.nullFlag(c, &f.null, "the paths")
	return c
}

func (f *scanFlags) kinds() scan.Kinds {
	var kinds scan.Kinds
	if f.symlinks {
		kinds |= scan.Symlinks
	}
	if f.hardlinks {
		kinds |= scan.Hardlinks
	}
	if f.junctions {
		kinds |= scan.Junctions
	}
	if f.reparse {
		kinds |= scan.Reparse
	}
	return kinds
}

func (a *app) scan(c *cobra.Command, f *scanFlags, paths []string) error {
	if slices.Contains(paths, "") {
		return errEmptyPath
	}
	forPeople := !a.json && !f.null
	f.Kinds = f.kinds()
	f.Unresolved = f.null
	f.Usage = f.hardlinks && !f.Broken && forPeople && a.out.Terminal
	r, err := withProgress(a, "scanning", func(counter *atomic.Int64) (*scan.Result, error) {
		f.Progress = counter
		return scan.Scan(a.ctx, paths, f.Options)
	})
	if err != nil {
		return err
	}
	scanned := paths
	if len(paths) == 0 {
		scanned = []string{cmp.Or(f.Root, ".")}
	}
	err = a.printScan(f, r, scanned)
	a.problems(r.Errors)
	if f.PointsTo != "" && f.Root == "" {
		if _, err := os.Lstat(f.PointsTo); errors.Is(err, fs.ErrNotExist) {
			a.say("note: ", output.Quote(f.PointsTo), " does not exist")
		}
	}
	if forPeople {
		a.say(output.ScanSummary(r))
	}
	// What could not be read may hold more, or the names that seem to be outside.
	if f.Usage && len(r.Errors) == 0 {
		a.say(output.Freed(f.describe(scanned), r.Usage))
	}
	if len(paths) > 0 && len(r.Errors) > 0 && errors.Is(r.Errors[0], fs.ErrNotExist) {
		a.suggestCommand(c, paths[0])
	}
	return err
}

func (a *app) printScan(f *scanFlags, r *scan.Result, scanned []string) error {
	prefixes := make([]string, len(scanned))
	for i, path := range scanned {
		prefixes[i] = scan.Prefix(path)
	}
	switch {
	case a.json:
		return a.writeJSON(func(j *output.JSON) {
			output.ScanJSON(j, r)
			if f.summary {
				output.TallyJSON(j, output.ByFolder(r, prefixes))
			}
		})
	case f.null:
		a.out.ScanPaths(r)
	case f.summary:
		a.out.Tally(output.ByFolder(r, prefixes))
	case a.out.Terminal && !f.all:
		a.out.Scan(r, output.Folded(r, prefixes))
	default:
		a.out.Scan(r, nil)
	}
	return nil
}

// describe names what a scan has looked at.
func (f *scanFlags) describe(scanned []string) string {
	narrowed := len(f.Exclude) > 0 || f.GitIgnore || f.OneFileSystem || f.MaxDepth != nil
	switch {
	case narrowed:
		return "what was scanned"
	case len(scanned) > 1:
		return "these " + output.Count(len(scanned), "path")
	case scanned[0] == ".":
		return "this folder"
	}
	return output.Quote(scanned[0])
}

// suggestCommand helps with a misspelt command, which was taken for a PATH.
func (a *app) suggestCommand(c *cobra.Command, word string) {
	if c.HasParent() || len(word) < 2 {
		return
	}
	c.SuggestionsMinimumDistance = 2
	if near := c.SuggestionsFor(word); len(near) > 0 {
		a.say("hint: did you mean the command ", strings.Join(near, " or "), "?")
	}
}

// problems names the paths that could not be read.
func (a *app) problems(errors []scan.Error) {
	if len(errors) == 0 {
		return
	}
	a.worsen(true, Trouble)
	// After a closed pipe nothing more is said.
	if err := a.out.Flush(); err != nil {
		return
	}
	for _, e := range errors {
		a.log.Problem(e.Path, e.Err)
	}
}

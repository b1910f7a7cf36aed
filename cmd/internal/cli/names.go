package cli

import (
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/scan"
)

func (a *app) namesCommand() *cobra.Command {
	var in string
	var null bool
	c := &cobra.Command{
		Use:   "names FILE",
		Short: "List every name of one file",
		Long: `List every name of a hard-linked file, and say how many were not found.

The project is searched until all are found. Windows keeps a file's names itself, so
there those outside it are listed too.`,
		Example: `  linkscan names src/util.ts
  linkscan names node_modules/react/index.js --in ~`,
		Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return a.names(args[0], in, null) },
	}
	c.Flags().StringVar(&in, "in", "", "search `DIR` instead of the project")
	_ = c.MarkFlagDirname("in") // the flag exists
	a.nullFlag(c, &null, "the names")
	return c
}

func (a *app) names(file, in string, null bool) error {
	if file == "" {
		return errEmptyPath
	}
	current, err := realFolder(".")
	if err != nil {
		return err
	}
	if in == "" {
		root, err := a.projectRoot()
		if err != nil {
			return err
		}
		in = root.Path
	}
	r, err := withProgress(a, "searching", func(counter *atomic.Int64) (*scan.Result, error) {
		return scan.Names(a.ctx, file, in, scan.Options{Progress: counter})
	})
	if err != nil {
		return err
	}
	g := &r.Groups[0]
	for i, path := range g.Paths {
		g.Paths[i] = fromHere(current, path)
	}
	for i, e := range r.Errors {
		r.Errors[i].Path = fromHere(current, e.Path)
	}
	slices.Sort(g.Paths)
	switch {
	case a.json:
		err = a.writeJSON(func(j *output.JSON) { output.ScanJSON(j, r) })
	case null:
		a.out.ScanPaths(r)
	default:
		for _, path := range g.Paths {
			a.out.Line(output.Quote(path))
		}
	}
	a.problems(r.Errors)
	switch {
	case a.json:
	case g.Count == 0:
		a.say("this volume does not say how many names a file has")
	case g.Unseen() > 0:
		a.say(output.Count(g.Count, "name"), "; ", output.Number(g.Unseen()), " not found in ", output.Quote(in), " (--in searches elsewhere)")
	case !null:
		a.say(output.Count(g.Count, "name"), ", all found")
	}
	return err
}

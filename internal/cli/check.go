package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/report"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan/policy"
)

type checkFlags struct {
	deny, only, allow []string
	format            choice
	noIgnore, null    bool
}

func (a *app) checkCommand() *cobra.Command {
	f := checkFlags{format: choice{values: []string{"text", "json", "sarif", "github"}}}
	c := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Fail when links break the project's policy",
		Long: `Check the links among what git tracks or does not ignore. PATHs narrow the files.

Rules: broken, loop, escaping, absolute, hardlink, junction, flattened, case and
ignored-target are on; symlink is off. Settings are in .linkscan.toml at the root.`,
		Example: `  linkscan check
  linkscan check --deny symlink --allow 'docs/**'
  linkscan check --format sarif > links.sarif
  linkscan check --no-ignore --only escaping,junction ../worktree   before deleting it`,
		RunE: func(_ *cobra.Command, args []string) error { return a.check(&f, args) },
	}
	flags := c.Flags()
	flags.StringSliceVar(&f.deny, "deny", nil, "add these `RULES`")
	flags.StringSliceVar(&f.only, "only", nil, "use only these `RULES`")
	flags.StringArrayVar(&f.allow, "allow", nil, "exempt the paths that match `GLOB`, in gitignore syntax")
	flags.Var(&f.format, "format", "the output; github under GitHub Actions, otherwise text")
	flags.BoolVar(&f.noIgnore, "no-ignore", false, "also check what git ignores, and submodules")
	f.format.complete(c, "format")
	a.nullFlag(c, &f.null, "the paths with findings")
	return c
}

func (a *app) check(f *checkFlags, args []string) error {
	switch {
	case a.json && cmp.Or(f.format.value, "json") != "json" || f.null && cmp.Or(f.format.value, "text") != "text":
		return errors.New("--format cannot be used with --json or -0")
	case f.format.value == "json":
		a.json = true
	case f.format.value == "" && os.Getenv("GITHUB_ACTIONS") == "true":
		f.format.value = "github"
	}
	root, paths, err := a.checkedTree(args)
	if err != nil {
		return err
	}
	o, err := f.options(root)
	if err != nil {
		return err
	}
	r, err := withProgress(a, "checking", func(counter *atomic.Int64) (*policy.Report, error) {
		o.Paths, o.Progress = paths, counter
		return policy.Check(a.ctx, root, o)
	})
	if err != nil {
		return err
	}
	err = a.printFindings(f, root, r)
	a.worsen(len(r.Findings) > 0, Incomplete)
	a.problems(r.Errors)
	for _, e := range r.Unused {
		a.say("note: the exemption ", report.Quote(e.Pattern), " matches no finding")
	}
	if !a.json && !f.null {
		a.say(report.Count(len(r.Findings), "finding"), " in ", report.Count(r.Entries, "entry"), map[bool]string{true: "; incomplete"}[len(r.Errors) > 0])
	}
	return err
}

// checkedTree returns the project, and the PATHs in it. A lone folder that is outside
// it, or is another work tree, is judged as the project that it belongs to.
func (a *app) checkedTree(args []string) (*platform.Root, []string, error) {
	root, err := a.projectRoot()
	if err != nil {
		return nil, nil, err
	}
	paths, err := treePaths(root, args)
	if err != nil {
		return nil, nil, err
	}
	outside := slices.IndexFunc(paths, func(path string) bool { return root.Syntax.Volume(path) != "" })
	if len(paths) != 1 || paths[0] == "" {
		if outside >= 0 {
			return nil, nil, hinted{fmt.Errorf("%s is outside the project %s", args[outside], root.Path), "check it by itself"}
		}
		return root, paths, nil
	}
	top := root.Abs(paths[0])
	if info, err := os.Lstat(top); err != nil || !info.IsDir() {
		top = filepath.ToSlash(filepath.Dir(top))
	} else if outside < 0 && git.At(top) != nil {
		outside = 0
	}
	if outside < 0 {
		return root, paths, nil
	}
	if top, err = realFolder(top); err != nil {
		return nil, nil, err
	}
	if repo := git.Find(top); repo != nil {
		top = repo.WorkTree
	}
	if root, err = a.openRoot(top); err == nil {
		paths, err = treePaths(root, args)
	}
	return root, paths, err
}

func (f *checkFlags) options(root *platform.Root) (policy.Options, error) {
	settings, err := config.Load(root)
	if err != nil {
		return policy.Options{}, err
	}
	o := policy.Options{Rules: settings.Rules, Exempt: settings.Exempt, NoIgnore: f.noIgnore}
	if len(f.only) > 0 {
		o.Rules = nil
	}
	for _, name := range slices.Concat(f.only, f.deny) {
		rule, err := policy.ParseRule(name)
		if err != nil {
			return o, err
		}
		o.Rules = append(o.Rules, rule)
	}
	for _, pattern := range f.allow {
		o.Exempt = append(o.Exempt, policy.Exemption{Pattern: pattern})
	}
	return o, nil
}

func (a *app) printFindings(f *checkFlags, root *platform.Root, r *policy.Report) error {
	var top string
	if repo := git.Find(root.Path); repo != nil {
		top, _ = platform.Below(repo.WorkTree, root.Path)
	}
	switch {
	case a.json:
		return a.writeJSON(func(j *report.JSON) { report.CheckJSON(j, r) })
	case f.null:
		for i, finding := range r.Findings {
			if i == 0 || finding.Path != r.Findings[i-1].Path {
				a.out.Null(finding.Path)
			}
		}
	case f.format.value == "sarif":
		return report.SARIF(a.out, r, top, programVersion())
	case f.format.value == "github":
		a.out.Annotations(r, top)
		return appendStepSummary(report.StepSummary(r))
	default:
		a.out.Findings(r.Findings)
	}
	return nil
}

func appendStepSummary(markdown string) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("the step summary: %w", err)
	}
	_, err = f.WriteString(markdown)
	return errors.Join(err, f.Close())
}

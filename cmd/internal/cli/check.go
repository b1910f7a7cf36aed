package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
	"github.com/linkscan/linkscan/scan/policy"
)

type checkFlags struct {
	deny, only, except, allow []string
	root, since, sarifFile    string
	format                    choice
	noIgnore, null            bool
	fixFlags
}

func (a *app) checkCommand() *cobra.Command {
	f := checkFlags{format: choice{values: []string{"text", "json", "sarif", "github"}}}
	c := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Fail when links break the project's policy",
		Long: `Check the links among what git tracks or does not ignore. PATHs narrow the files.

Rules: broken, loop, escaping, absolute, hardlink, junction, flattened, case,
ignored-target and untracked-target are on; symlink is off. Settings are in
.linkscan.toml at the root.

--fix repairs what has one right answer. Only when they are named does hardlink give
each name its own copy, and broken or loop delete the link. "linkscan undo" takes it back.`,
		Example: `  linkscan check
  linkscan check --deny symlink --allow 'docs/**'
  linkscan check --since origin/main
  linkscan check --fix --dry-run
  linkscan check --fix=hardlink src/util.ts
  linkscan check --format sarif > links.sarif
  linkscan check --no-ignore --only escaping,junction ../worktree   before deleting it`,
		RunE: func(c *cobra.Command, args []string) error {
			if err := f.parse(c, args); err != nil {
				return err
			}
			return a.check(&f, args)
		},
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.deny, "deny", nil, "add these `RULES`")
	flags.StringSliceVar(&f.except, "except", nil, "turn these `RULES` off")
	flags.StringSliceVar(&f.only, "only", nil, "use only these `RULES`")
	flags.StringArrayVar(&f.allow, "allow", nil, "exempt the paths that match `GLOB`, in gitignore syntax")
	flags.StringVar(&f.since, "since", "", "only findings that the git revision `REV` did not have")
	flags.StringVar(&f.root, "root", "", "follow links as if `DIR` were /; it is also the default PATH")
	flags.BoolVar(&f.noIgnore, "no-ignore", false, "also check what git ignores, and submodules")
	f.add(c)
	flags.Var(&f.format, "format", "the output; github under GitHub Actions, otherwise text")
	flags.StringVar(&f.sarifFile, "sarif-file", "", "also write SARIF to `FILE`")
	_ = c.MarkFlagDirname("root") // the flag exists
	f.format.complete(c, "format")
	a.nullFlag(c, &f.null, "the paths with findings")
	return c
}

// A checkRun is one run of the command.
type checkRun struct {
	*app
	flags *checkFlags
	args  []string
	// current is the root that findings' paths are relative to.
	current *platform.Root
	// image is the absolute path of --root, or "".
	image    string
	projects []*checkedProject
}

func (a *app) check(f *checkFlags, args []string) error {
	if err := a.chooseCheckFormat(f); err != nil {
		return err
	}
	current, err := a.projectRoot()
	if err != nil {
		return err
	}
	c := &checkRun{app: a, flags: f, args: args, current: current}
	if err := c.findProjects(); err != nil {
		return err
	}
	if len(f.repairs) > 0 {
		return c.fix()
	}
	all := new(policy.Report)
	for _, p := range c.projects {
		r, err := c.checkProject(p, nil)
		if err != nil {
			return err
		}
		c.merge(all, p, r)
	}
	return c.conclude(all, nil)
}

func (a *app) chooseCheckFormat(f *checkFlags) error {
	format := f.format.value
	switch {
	case format == "":
		if os.Getenv("GITHUB_ACTIONS") == "true" {
			f.format.value = "github"
		}
	case a.json && format != "json", f.null && format != "text":
		return errors.New("--format cannot be used with --json or -0")
	case format == "json":
		a.json = true
	}
	return nil
}

// options puts the flags on top of a project's settings.
func (c *checkRun) options(p *checkedProject) (policy.Options, error) {
	f := c.flags
	o, err := policy.ProjectOptions(p.root)
	if err != nil {
		return o, err
	}
	o.Paths = p.paths
	o.NoIgnore = f.noIgnore
	o.Root = f.root
	o.Since = f.since
	o.Fix = f.repairs
	// What another project allows itself is no less dangerous to a recursive delete.
	if f.noIgnore && p.root.Path != c.current.Path {
		o.Exempt = nil
	}
	for _, pattern := range f.allow {
		o.Exempt = append(o.Exempt, policy.Exemption{Pattern: pattern})
	}
	added, err := parseRules(slices.Concat(f.only, f.deny))
	if err != nil {
		return o, err
	}
	removed, err := parseRules(f.except)
	if err != nil {
		return o, err
	}
	if len(f.only) > 0 {
		o.Rules = []policy.Rule{}
	}
	o.Rules = append(o.Rules, added...)
	o.Rules = append(o.Rules, f.named...)
	o.Rules = slices.DeleteFunc(o.Rules, func(rule policy.Rule) bool { return slices.Contains(removed, rule) })
	return o, nil
}

func parseRules(names []string) ([]policy.Rule, error) {
	var rules []policy.Rule
	for _, name := range names {
		rule, err := policy.ParseRule(name)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// checkProject judges a project as it would be after the assumed repairs.
func (c *checkRun) checkProject(p *checkedProject, assumed []policy.Repair) (*policy.Report, error) {
	o, err := c.options(p)
	if err != nil {
		return nil, err
	}
	o.Assume = assumed
	r, err := withProgress(c.app, "checking", func(counter *atomic.Int64) (*policy.Report, error) {
		o.Progress = counter
		return policy.Check(c.ctx, p.root, o)
	})
	if errors.Is(err, policy.ErrNoRevision) {
		return nil, hinted{fmt.Errorf("--since %w", err), c.fetchAdvice(p)}
	}
	return r, err
}

// shown spells a path of a project as it is reported: from the current root.
func (c *checkRun) shown(p *checkedProject, path string) string {
	if p.root.Path == c.current.Path {
		return path
	}
	return fromHere(c.current.Path, p.root.Abs(path))
}

// merge adds a project's report to that of all.
func (c *checkRun) merge(all *policy.Report, p *checkedProject, r *policy.Report) {
	for i := range r.Findings {
		r.Findings[i].Path = c.shown(p, r.Findings[i].Path)
	}
	// The usual lone report is taken over, and not copied.
	all.Findings = append(r.Findings, all.Findings...)
	for _, e := range r.Errors {
		all.Errors = append(all.Errors, scan.Error{Path: c.shown(p, e.Path), Err: e.Err})
	}
	for _, path := range r.Ignored {
		all.Ignored = append(all.Ignored, c.shown(p, path))
	}
	all.Unused = append(all.Unused, r.Unused...)
	all.Entries += r.Entries
	if len(c.projects) == 1 && p.root.Path == c.current.Path { // the report is in order already
		return
	}
	slices.SortStableFunc(all.Findings, func(a, b policy.Finding) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(all.Errors, func(a, b scan.Error) int { return strings.Compare(a.Path, b.Path) })
	// One project may lie in another.
	all.Findings = slices.CompactFunc(all.Findings, func(a, b policy.Finding) bool { return a.Path == b.Path })
	all.Errors = slices.CompactFunc(all.Errors, func(a, b scan.Error) bool { return a.Error() == b.Error() })
}

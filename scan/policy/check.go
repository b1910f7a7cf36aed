package policy

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
)

// Options says what to check. The zero value checks a whole project by the default rules.
type Options struct {
	// Paths narrows the check to these clean paths, relative to the root, without
	// walking the rest.
	Paths []string
	// Rules replaces DefaultRules.
	Rules  []Rule
	Exempt []Exemption
	// NoIgnore also looks at what git ignores, and in submodules.
	NoIgnore bool
	// Progress, if set, counts the entries seen so far.
	Progress *atomic.Int64
}

// Report is the outcome of a check. With Errors it is no pass, even without Findings.
type Report struct {
	// Findings is in order of path, then rule.
	Findings []Finding
	Errors   []scan.Error
	// Unused holds the exemptions that exempted nothing. It is empty if Paths were given.
	Unused []Exemption
	// Entries counts all that was looked at.
	Entries int64
}

type checker struct {
	Options
	Report
	root    *platform.Root
	cursor  *platform.Cursor
	tracked *tracked
	ignored *ignore.Lookup
}

// Check judges what git tracks or does not ignore below root. The error is only ever
// that of ctx.
func Check(ctx context.Context, root *platform.Root, o Options) (*Report, error) {
	c := &checker{Options: o, root: root, cursor: platform.NewCursor(root), ignored: ignore.Live(root)}
	defer c.cursor.Close()
	defer c.ignored.Close()
	if c.Rules == nil {
		c.Rules = DefaultRules()
	}
	if slices.Contains(c.Paths, "") {
		c.Paths = nil
	}
	loaded := make(chan error, 1)
	go func() {
		var err error
		c.tracked, err = loadTracked(ctx, root)
		loaded <- err
	}()
	options := scan.Options{Kinds: scan.Symlinks | scan.Junctions | scan.Reparse, GitIgnore: !o.NoIgnore, OneRepository: true, Unresolved: true, Progress: o.Progress}
	if c.wants(Hardlink) {
		options.Kinds = 0
	}
	found, err := scan.Tree(ctx, root, c.Paths, options)
	failed := <-loaded
	if err != nil {
		return nil, err
	}
	if c.Entries, c.Errors = found.Entries, found.Errors; failed != nil {
		c.Errors = append(c.Errors, scan.Error{Path: ".", Err: failed})
	}
	c.judge(found)
	c.exempt()
	slices.SortFunc(c.Findings, func(a, b Finding) int { return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Rule, b.Rule)) })
	slices.SortStableFunc(c.Errors, func(a, b scan.Error) int { return strings.Compare(a.Path, b.Path) })
	c.Errors = slices.CompactFunc(c.Errors, func(a, b scan.Error) bool { return a.Error() == b.Error() })
	return &c.Report, context.Cause(ctx)
}

func (c *checker) wants(rule Rule) bool { return slices.Contains(c.Rules, rule) }

func (c *checker) add(path string, rule Rule, format string, args ...any) {
	if c.wants(rule) {
		c.Findings = append(c.Findings, Finding{path, rule, fmt.Sprintf(format, args...)})
	}
}

func (c *checker) judge(found *scan.Result) {
	selected := map[string]bool{"": c.Paths == nil}
	for _, path := range c.Paths {
		selected[path] = true
		if _, err := c.cursor.Lstat(path); platform.Gone(err) && c.tracked.find(path) == untracked {
			c.Errors = append(c.Errors, scan.Error{Path: path, Err: platform.Cause(err)})
		}
	}
	v := newView(c.root, c.cursor, c.tracked)
	for _, l := range found.Links {
		if l.Tag == 0 || platform.KindOfTag(l.Tag, l.IsDir).IsLink() {
			c.judgeLink(v, l.Path, l.Link)
		}
	}
	for path, r := range c.tracked.standIns {
		dir := path
		for !selected[dir] && dir != "" {
			dir, _ = platform.POSIX.Split(dir)
		}
		if !selected[dir] {
			continue
		}
		if r.how != "" {
			c.add(path, Flattened, "Git holds a symlink to %s, but it is %s as a text file", r.link.Target, r.how)
		}
		c.judgeLink(v, path, r.link)
	}
	for _, g := range found.Groups {
		c.judgeGroup(&g)
	}
}

func (c *checker) judgeGroup(g *scan.Group) {
	for i, path := range g.Paths {
		if strings.Contains("/"+path, "/.git/") { // a local clone shares its objects
			continue
		}
		if len(g.Paths) == 1 {
			c.add(path, Hardlink, "The file has %d names, and the others are outside what was checked", g.Count)
		} else {
			c.add(path, Hardlink, "The file has %d names, among them %s", g.Count, g.Paths[(i+1)%len(g.Paths)])
		}
	}
}

func (c *checker) judgeLink(v *view, path string, link platform.Link) {
	to := "The " + link.Kind.String() + " to " + link.Target
	switch {
	case link.Kind == platform.Symlink:
		c.add(path, Symlink, "It is a symlink to %s", link.Target)
		if volume, _ := platform.Windows.ParseTarget(link.Target); volume != "" {
			c.add(path, Absolute, "%s is absolute", to)
		}
	case link.Target == "":
		c.add(path, Junction, "It is a reparse point (%s)", platform.TagName(link.Tag))
	default:
		c.add(path, Junction, "It is a %s to %s", link.Kind, link.Target)
	}
	end := v.resolve(path, link)
	switch {
	case end.State == scan.Loop:
		c.add(path, Loop, "%s leads round in a circle, or through too many links", to)
	case end.State == scan.Denied:
		c.Errors = append(c.Errors, scan.Error{Path: path, Err: fmt.Errorf("the link to %s cannot be followed: %w", link.Target, fs.ErrPermission)})
	case end.State == scan.Broken:
		c.add(path, Broken, "%s leads to nothing", to)
	case v.misspelt != "" && c.wants(Case):
		c.add(path, Case, "%s differs in letter case or Unicode form from %s", to, v.misspelt)
	case v.misspelt != "":
		c.add(path, Broken, "%s leads to nothing where letter case counts", to)
	}
	if end.Escapes {
		c.add(path, Escaping, "%s ends outside the project", to)
	} else if end.PassesOutside {
		c.add(path, Escaping, "%s passes above the project's folder on its way", to)
	}
	if c.wants(IgnoredTarget) && c.tracked.find(path) != untracked && end.Resolved != "" {
		c.judgeIgnored(path, to, append(v.hops, end.Resolved))
	}
}

// judgeIgnored looks for something on a link's way that a fresh clone lacks.
func (c *checker) judgeIgnored(path, to string, needed []string) {
	for _, abs := range needed {
		target, inside := c.root.Rel(abs)
		if !inside || target == "" || c.tracked.find(target) != untracked {
			continue
		}
		// What is not there yet may become a folder.
		info, err := c.cursor.Lstat(target)
		ignored, err := c.ignored.Ignored(target, err != nil || info.Kind == platform.Directory)
		if err != nil {
			c.Errors = append(c.Errors, scan.Error{Path: path, Err: err})
		} else if ignored {
			c.add(path, IgnoredTarget, "%s needs %s, which git ignores", to, target)
			return
		}
	}
}

func (c *checker) exempt() {
	used := make([]bool, len(c.Exempt))
	patterns := make([]*ignore.Patterns, len(c.Exempt))
	for i, e := range c.Exempt {
		patterns[i] = ignore.New([]string{strings.TrimPrefix(e.Pattern, "!")})
	}
	c.Findings = slices.DeleteFunc(c.Findings, func(f Finding) (exempt bool) {
		for i, e := range c.Exempt {
			// Asked as a folder too, since "vendor/" is a natural way to name a linked one.
			if (len(e.Rules) == 0 || slices.Contains(e.Rules, f.Rule)) && patterns[i].Covers(f.Path, true) {
				used[i], exempt = true, !strings.HasPrefix(e.Pattern, "!")
			}
		}
		return exempt
	})
	for i, e := range c.Exempt {
		applies := len(e.Rules) == 0 || slices.ContainsFunc(e.Rules, c.wants)
		if !used[i] && applies && c.Paths == nil {
			c.Unused = append(c.Unused, e)
		}
	}
}

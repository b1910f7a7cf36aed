package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
)

// Options says what to check. The zero value checks a whole project by the default
// rules; [ProjectOptions] gives the project's own.
type Options struct {
	// Paths narrows the check to these clean paths, relative to the root, without
	// walking the rest.
	Paths []string
	// Rules replaces DefaultRules.
	Rules  []Rule
	Exempt []Exemption
	// NoIgnore also looks at what git ignores, and in submodules.
	NoIgnore bool
	// Root, if set, is a folder that stands for "/" when links are followed, as in
	// [scan.Options]. Only what is in it is checked, even if git ignores it, and no
	// link is absolute or escaping.
	Root string
	// Since, if set, is a git revision. What its links did wrong too is not reported.
	Since string
	// Fix asks for the repairs of these rules, in [Report.Repairs]. With Hardlink among
	// them, a file that Paths names is judged even if it is ignored or exempt.
	Fix []Rule
	// Assume judges the tree as it would be after these repairs.
	Assume []Repair
	// Progress, if set, counts the entries seen so far.
	Progress *atomic.Int64
}

// Report is the outcome of a check. With Errors it is no pass, even without Findings.
type Report struct {
	// Findings is in order of path, and has at most one for each. So has Repairs.
	Findings []Finding
	Repairs  []Repair
	Errors   []scan.Error
	// Unused holds the exemptions that exempted nothing. It is empty if Paths were given.
	Unused []Exemption
	// Ignored holds those of Paths that were not checked, because git ignores them.
	Ignored []string
	// Entries counts all that was looked at.
	Entries int64
}

type checker struct {
	Options
	Report
	root    *platform.Root
	chroot  string
	cursor  *platform.Cursor
	disk    *scan.Disk
	ignored *ignore.Lookup
	git     *repository
	// now is the view of the work tree, and past that of Since, or nil.
	now, past *view
	exempt    exemptions
}

// Check judges what git tracks or does not ignore below root. The error is that of
// ctx, or says that Root or Since cannot be used.
func Check(ctx context.Context, root *platform.Root, o Options) (*Report, error) {
	c := &checker{Options: o, root: root, cursor: platform.NewCursor(root), exempt: newExemptions(o.Exempt)}
	defer c.cursor.Close()
	c.disk = scan.NewDisk(root, c.cursor)
	c.ignored = ignore.Options{Lenient: true}.Live(root)
	defer c.ignored.Close()
	if c.Rules == nil {
		c.Rules = DefaultRules()
	}
	if slices.Contains(c.Paths, "") {
		c.Paths = nil
	}
	if err := c.enterRoot(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Root, platform.Cause(err))
	}
	found, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	c.assume(found)
	c.examinePaths()
	c.judge(ctx, found)
	if c.Paths == nil {
		c.Unused = c.exempt.unused(c.wants)
	}
	slices.SortFunc(c.Findings, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(c.Repairs, func(a, b Repair) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(c.Errors, func(a, b scan.Error) int { return strings.Compare(a.Path, b.Path) })
	c.Errors = slices.CompactFunc(c.Errors, func(a, b scan.Error) bool { return a.Error() == b.Error() })
	return &c.Report, context.Cause(ctx)
}

func (c *checker) wants(rule Rule) bool { return slices.Contains(c.Rules, rule) }

func (c *checker) fail(path string, err error) {
	c.Errors = append(c.Errors, scan.Error{Path: path, Err: err})
}

// enterRoot narrows the check to the folder that stands for "/", if there is one.
func (c *checker) enterRoot() error {
	if c.Root == "" {
		return nil
	}
	top, err := platform.OpenRoot(c.root.System, c.Root)
	if err != nil {
		return err
	}
	defer top.Close()
	c.chroot = top.Path
	if _, holdsAll := top.Rel(c.root.Path); holdsAll {
		return nil
	}
	dir, inside := c.root.Rel(top.Path)
	if !inside {
		return errors.New("what is to be checked is outside it")
	}
	if c.Paths == nil {
		c.Paths = []string{dir}
	}
	for _, path := range c.Paths {
		if _, inside := platform.Below(dir, path); !inside {
			return errors.New(path + " is outside it")
		}
	}
	// Asking for a name in it covers both "image/" and "image/*".
	ignored, err := c.ignored.Ignored(platform.Join(dir, "any"), true)
	c.NoIgnore = c.NoIgnore || ignored
	return err
}

// read scans the tree, and meanwhile loads what git holds.
func (c *checker) read(ctx context.Context) (*scan.Result, error) {
	var loading sync.WaitGroup
	var gitErr error
	loading.Go(func() { c.git, gitErr = loadRepository(ctx, c.root) })
	o := scan.Options{GitIgnore: !c.NoIgnore, OneRepository: true, Unresolved: true, Progress: c.Progress}
	if !c.wants(Hardlink) {
		o.Kinds = scan.Symlinks | scan.Junctions | scan.Reparse
	}
	found, err := scan.Tree(ctx, c.root, c.Paths, o)
	loading.Wait()
	if err != nil {
		return nil, err
	}
	c.Entries = found.Entries
	c.Errors = found.Errors
	if gitErr != nil {
		c.fail(".", gitErr)
	}
	c.now = c.newView(c.git.tracked, c.git.standIns)
	if c.Since == "" {
		return found, nil
	}
	if c.git.repo == nil && gitErr != nil {
		return nil, gitErr
	}
	if err := c.loadRevision(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Since, err)
	}
	return found, nil
}

// judge settles all that was found, and git's links that were not.
func (c *checker) judge(ctx context.Context, found *scan.Result) {
	sharedLinks := c.judgeGroups(found)
	var s subject
	judgeLink := func(path string, as standIn) {
		s = subject{path: path, link: as.link, form: as.form, faults: s.faults[:0]}
		c.judgeLink(&s)
		if what, shared := sharedLinks[path]; shared {
			c.add(&s, Hardlink, what)
		}
		c.excuse(&s)
		c.settle(&s)
	}
	for _, l := range found.Links {
		_, replaced := c.git.standIns[l.Path]
		if isLink(&l) && !replaced && ctx.Err() == nil {
			judgeLink(l.Path, standIn{link: l.Link})
		}
	}
	selected := c.selection()
	for _, path := range slices.Sorted(maps.Keys(c.git.standIns)) {
		as := c.git.standIns[path]
		gone := as.form == deleted && !c.git.tracked.holds(path)
		if selected(path) && !gone {
			judgeLink(path, as)
		}
	}
}

// isLink tells a link from an ordinary entry that has a reparse tag.
func isLink(l *scan.Link) bool { return l.Tag == 0 || platform.KindOfTag(l.Tag, l.IsDir).IsLink() }

// examinePaths names those of Paths that have nothing to be judged.
func (c *checker) examinePaths() {
	for _, path := range c.Paths {
		if _, standsIn := c.git.standIns[path]; standsIn || c.git.tracked.holds(path) {
			continue
		}
		info, err := c.cursor.Lstat(path)
		switch {
		case platform.Gone(err):
			c.fail(path, platform.Cause(err))
		case err == nil && c.passesOver(path, info.Kind):
			c.Ignored = append(c.Ignored, path)
		}
	}
}

// passesOver reports whether one of Paths is left unjudged because git ignores it.
func (c *checker) passesOver(path string, kind platform.Kind) bool {
	isNamedToDetach := kind == platform.Regular && slices.Contains(c.Fix, Hardlink)
	if c.NoIgnore || isNamedToDetach {
		return false
	}
	ignored, _ := c.ignored.Ignored(path, kind == platform.Directory) // the scan has reported any error
	return ignored
}

// selection returns a function that says whether a path is at or below one of Paths.
func (c *checker) selection() func(path string) bool {
	given := map[string]bool{}
	for _, path := range c.Paths {
		given[path] = true
	}
	return func(path string) bool {
		for path != "" && !given[path] {
			path, _ = platform.POSIX.Split(path)
		}
		return path != "" || c.Paths == nil
	}
}

// excuse removes the faults that are exempt, or old.
func (c *checker) excuse(s *subject) {
	s.faults = slices.DeleteFunc(s.faults, func(f fault) bool { return c.exempt.allow(s.path, f.rule) })
	if c.past != nil && len(s.faults) > 0 {
		c.dropOld(s)
	}
}

// settle turns a subject's faults into a finding, and into a repair if one is asked for.
func (c *checker) settle(s *subject) {
	if len(s.faults) == 0 {
		return
	}
	c.Findings = append(c.Findings, c.finding(s))
	if len(c.Fix) == 0 {
		return
	}
	if r := c.repair(s, c.Fix); r.Action != NoRepair && c.confirm(s, &r) {
		c.Repairs = append(c.Repairs, r)
	}
}

func (c *checker) finding(s *subject) Finding {
	first := slices.MinFunc(s.faults, func(a, b fault) int { return cmp.Compare(a.rule.precedence(), b.rule.precedence()) })
	f := Finding{Path: s.path, Rule: first.rule, What: first.what, Action: c.repair(s, []Rule{first.rule}).Action}
	if first.rule == Absolute || first.rule == Escaping {
		if r := c.repair(s, []Rule{Broken, Loop}); r.Action == Delete {
			f.DeletedAs = r.Rules[0]
		}
	}
	if s.form.isGone() {
		f.What += "; it is gone from the disk, but git holds it until that is staged"
	}
	return f
}

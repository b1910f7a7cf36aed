package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Differences calls each for every path that the plan changes or skips, from the tree to the source,
// in no particular order. The tree's side is read without following links.
func (p *Plan) Differences(ctx context.Context, each func(report.Difference)) error {
	each = p.project.withholding(p.request.Paths, each)
	return differences(ctx, p.planned.Delta, func(row int) *diff.Change {
		skip := p.planned.Skip(row)
		if p.planned.Op(row) == plan.Keep && !p.planned.Stopped(row) {
			return nil
		}
		c := p.planned.Change(row)
		switch {
		case skip == nil:
		case skip.Reason == report.OutsideRoot:
			c.Have = nil // a transcript must not be able to show any file of the user's
		case skip.Reason == report.UnsafePath, skip.Reason == report.NameCollision, skip.Reason == report.Offline:
			return nil
		case skip.Reason == report.BackupMissing, skip.Reason == report.BackupUnreadable:
			return nil
		}
		return c
	}, each)
}

// Diff compares two sources without the tree, and calls each for every path that differs from the
// one to the other. Of the options, Paths, Exclude and KeepNew apply. The report names the paths that
// could not be compared.
func (p *Project) Diff(ctx context.Context, from, to *Source, o Options, each func(report.Difference)) (*report.Report, error) {
	o.Paths = to.realPaths(p.rootPaths(o.Paths))
	request, err := p.comparison(from.opened, to.opened, from.base, o)
	if err != nil {
		return nil, err
	}
	request.Base = to.base // which has the paths that an undo point's restore created
	delta, err := diff.Compare(ctx, request)
	if err != nil {
		return nil, err
	}
	if missing := delta.Select.NotFound(); len(missing) > 0 {
		return nil, fmt.Errorf("%s matches nothing in either source", missing[0])
	}
	r := &report.Report{Unchanged: delta.Unchanged}
	for row := range delta.Rows {
		addUncompared(r, delta, row)
	}
	for _, side := range []*Source{from, to} {
		for _, refused := range side.opened.Refused {
			r.Skipped = append(r.Skipped, report.Skip{Path: refused.Path, Reason: report.UnsafePath, Detail: refused.Why.Error()})
		}
		// The notes of any other source are about the tree, which is not compared.
		if side.Kind == FromPath {
			r.Notes = append(r.Notes, plan.SelectNotes(side.opened.Notes, delta.Select)...)
		}
	}
	plan.Sort(r)
	return r, differences(ctx, delta, delta.Change, p.withholding(o.Paths, each))
}

// compareTrees is the one comparison, for two trees that are not the project's own folder.
func (p *Project) compareTrees(ctx context.Context, from, to tree.Tree, o Options) (*diff.Delta, error) {
	request, err := p.comparison(from, to, nil, o)
	if err != nil {
		return nil, err
	}
	return diff.Compare(ctx, request)
}

// comparison returns the request for compareTrees. fromBase, if set, holds more paths that from
// knows to have been absent.
func (p *Project) comparison(from, to, fromBase tree.Tree, o Options) (diff.Request, error) {
	selection, err := diff.Select(p.root, o.Paths)
	if err != nil {
		return diff.Request{}, err
	}
	exclude := ignore.New(o.Exclude)
	isUnknown := func(path string) bool {
		return p.isUnknownTo(from, path) && (fromBase == nil || p.isUnknownTo(fromBase, path))
	}
	screen := func(c *diff.Change, _ tree.Gap, _ diff.Peek) diff.Screening {
		_, name := p.root.Syntax.Split(c.Path)
		switch {
		case plan.IsPrivate(name) || c.Have == nil && isUnknown(c.Path):
			return diff.Screening{Gap: tree.Private}
		case exclude.Match(c.Path, c.Have.IsFolder() || c.Want.IsFolder()):
			return diff.Screening{Gap: tree.Excluded}
		}
		return diff.Screening{}
	}
	extras := !o.KeepNew && !to.About().Partial
	return diff.Request{Root: p.root, Have: from, Want: to, Select: selection, Extras: extras, Screen: screen}, nil
}

// isUnknownTo reports whether a tree that knows only some paths does not know this one.
func (p *Project) isUnknownTo(t tree.Tree, path string) bool {
	if !t.About().Partial {
		return false
	}
	n, err := tree.Find(t, p.root.Syntax, platform.Traits{}, path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && n.Gap == tree.Private
}

// addUncompared reports a row that one of two sources could not read, or does not know.
func addUncompared(r *report.Report, delta *diff.Delta, row int) {
	gap := delta.Rows[row].Gap
	err := delta.Rows[row].Remarks().Err
	switch {
	case err != nil:
		r.Failed = append(r.Failed, report.Failure{Path: delta.Path(row), Err: platform.Cause(err)})
	case gap > tree.Private:
		c := delta.Change(row)
		side := c.Have
		if c.Want != nil && c.Want.Gap == gap {
			side = c.Want
		}
		r.Skipped = append(r.Skipped, report.Skip{Path: c.Path, Reason: report.Reason(gap.String()), Detail: side.Detail})
	case gap != tree.NoGap:
		if uncovered, isListed := plan.Uncovered(delta.Change(row)); isListed {
			r.Uncovered = append(r.Uncovered, uncovered)
		}
	}
}

// differences gives each the rows of a delta that differ. changeOf returns nil for one to pass over.
func differences(ctx context.Context, delta *diff.Delta, changeOf func(row int) *diff.Change, each func(report.Difference)) error {
	have, want := delta.Have.NewReader(), delta.Want.NewReader()
	defer have.Close()
	defer want.Close()
	// A folder that holds differences is spoken for by them.
	holdsSome := make([]bool, len(delta.Folders))
	add := func(row int, isSpokenFor bool) {
		r := &delta.Rows[row]
		if r.Gap != tree.NoGap || r.Remarks().Err != nil || ctx.Err() != nil {
			return
		}
		c := changeOf(row)
		if c == nil || c.Differs&^tree.Behind == 0 {
			return
		}
		d := report.Difference{Path: c.Path, What: c.Differs &^ tree.Behind, Old: versionOf(have, c.At, c.Have), New: versionOf(want, c.Path, c.Want)}
		fillMeta(&d, c, delta, row)
		isOnDemand := c.Want.IsFolder() && (c.Want.Implied || c.Partly)
		if c.Differs.Any(tree.Kind) && (isSpokenFor || isOnDemand) {
			d.Old, d.New = withoutFolder(d.Old), withoutFolder(d.New)
		}
		if d.Old.Kind != platform.Unknown || d.New.Kind != platform.Unknown {
			holdsSome[r.Folder] = true
			each(d)
		}
	}
	for place := len(delta.Folders) - 1; place >= 0; place-- {
		f := &delta.Folders[place]
		for row := f.Row + 1; row < f.End; row++ {
			add(row, false)
		}
		if place > 0 {
			holdsSome[f.Parent] = holdsSome[f.Parent] || holdsSome[place]
			add(f.Row, holdsSome[place])
		}
	}
	return context.Cause(ctx)
}

func withoutFolder(v report.Version) report.Version {
	if v.Kind == platform.Directory {
		return report.Version{}
	}
	return v
}

// fillMeta gives the new side the mode and owner that it would have on disk. What does not differ is
// the same on both sides, whether or not both have recorded it.
func fillMeta(d *report.Difference, c *diff.Change, delta *diff.Delta, row int) {
	if traits := delta.Folders[delta.Rows[row].Folder].Traits; traits != nil && c.Want.Exists() {
		d.New.Perm, d.New.Owner = delta.Rights.Access(c, traits)
	}
	if c.Differs.Any(tree.Kind) {
		return
	}
	if !c.Differs.Any(tree.Mode) {
		d.New.Perm = d.Old.Perm
	}
	if !c.Differs.Any(tree.Owner) {
		d.New.Owner = d.Old.Owner
	}
}

func versionOf(reader tree.Reader, path string, n *tree.Node) report.Version {
	if !n.Exists() {
		return report.Version{}
	}
	v := report.Version{Kind: n.Kind, Perm: n.Perm, Owner: n.Owner}
	if !n.Has.Any(tree.Mode) {
		v.Perm &^= 0o022 // as git shows a mode that it does not record
	}
	switch {
	case n.Link != nil:
		v.Read = func(int64) ([]byte, error) { return []byte(n.Link.Target), nil }
	case n.IsFile():
		v.Read = func(limit int64) ([]byte, error) { return readFile(reader, path, n, limit) }
	}
	return v
}

func readFile(reader tree.Reader, path string, file *tree.Node, limit int64) ([]byte, error) {
	if file.Has.Any(tree.Size) && file.Size > limit {
		return nil, platform.ErrTooLarge
	}
	content, err := reader.Open(path, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return platform.ReadAtMost(content, limit)
}

package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Results is what became of a plan's operations.
type Results struct {
	// Touched says of each row that its path was changed, even if only partly.
	Touched []bool
	// Errors holds why an operation was not finished. Every other one was.
	Errors map[int]error
	// Notes holds what came up beside those that the plan foresaw.
	Notes []report.Note
}

// A reporter makes one report.
type reporter struct {
	*Plan
	results *Results
	report  *report.Report
	// changed and undone say of each folder that a change, or a skip or failure, is listed below it.
	changed, undone []bool
}

// Report says what the plan would do or, with results, what it did.
func (p *Plan) Report(results *Results) *report.Report {
	r := &reporter{Plan: p, results: results, changed: make([]bool, len(p.Folders)), undone: make([]bool, len(p.Folders))}
	out := &report.Report{Unchanged: p.Unchanged, Skipped: slices.Clone(p.skips), Notes: slices.Clone(p.notes)}
	out.Uncovered = slices.Clone(p.uncovered)
	r.report = out
	if results != nil {
		out.Notes = append(out.Notes, results.Notes...)
	}
	out.Changes = slices.Grow(out.Changes, len(p.ops)-count(p.ops, Keep))
	// Going backwards, a folder comes after all that is in it.
	for place, f := range slices.Backward(p.Folders) {
		for row := f.Row + 1; row < f.End; row++ {
			r.add(row, -1)
		}
		if place > 0 {
			r.add(f.Row, place)
			r.changed[f.Parent] = r.changed[f.Parent] || r.changed[place]
			r.undone[f.Parent] = r.undone[f.Parent] || r.undone[place]
		}
	}
	if len(p.skips) > 0 {
		out.Uncovered = withoutSkipped(out.Uncovered, p.skips)
	}
	Sort(out)
	return out
}

func count(ops []Op, op Op) int {
	n := 0
	for _, other := range ops {
		if other == op {
			n++
		}
	}
	return n
}

// withoutSkipped drops the paths that count as newer only because a skip kept them out of the source.
func withoutSkipped(uncovered []report.Uncovered, skips []report.Skip) []report.Uncovered {
	isSkipped := map[string]bool{}
	for _, s := range skips {
		isSkipped[s.Path] = true
	}
	return slices.DeleteFunc(uncovered, func(u report.Uncovered) bool { return u.Reason == tree.Newer && isSkipped[u.Path] })
}

// SelectNotes returns those of a source's notes that are about all of it, or about a selected path.
func SelectNotes(notes []report.Note, selection *diff.Selection) []report.Note {
	if selection.Whole() {
		return notes
	}
	paths := selection.Paths()
	return slices.DeleteFunc(slices.Clone(notes), func(n report.Note) bool {
		meets := func(path string) bool {
			_, isBelow := platform.Below(path, n.Path)
			_, isAbove := platform.Below(n.Path, path)
			return isBelow || isAbove
		}
		return n.Path != "." && !IsPrivate(n.Path) && !slices.ContainsFunc(paths, meets)
	})
}

// Sort puts the lists of a report in order.
func Sort(r *report.Report) {
	slices.SortFunc(r.Changes, func(a, b report.Change) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(r.Skipped, func(a, b report.Skip) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(r.Failed, func(a, b report.Failure) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(r.Uncovered, func(a, b report.Uncovered) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(r.Notes, func(a, b report.Note) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Detail, b.Detail))
	})
	r.Uncovered = slices.CompactFunc(r.Uncovered, func(a, b report.Uncovered) bool { return a.Path == b.Path })
	r.Notes = slices.Compact(r.Notes)
}

// outcome returns a row's verdict, as the results have left it.
func (r *reporter) outcome(row int) Verdict {
	if r.results != nil && r.results.Errors[row] != nil {
		return Failed(r.results.Errors[row])
	}
	v := Verdict{Op: r.ops[row]}
	if d := r.details[row]; d != nil {
		v.Skip = d.skip
		v.Err = d.err
		v.Notes = d.notes
	}
	return v
}

// add reports one row. folder is its place if it is a folder's own, and otherwise -1.
func (r *reporter) add(i, folder int) {
	row := &r.Rows[i]
	v := r.outcome(i)
	action := report.ActionOf(row.Have != platform.Unknown, row.Want != platform.Unknown || row.Gap != tree.NoGap)
	r.report.Notes = append(r.report.Notes, v.Notes...)
	switch {
	case v.Err != nil:
		r.report.Failed = append(r.report.Failed, report.Failure{Path: r.Path(i), Err: platform.Cause(v.Err)})
		r.undone[row.Folder] = true
	case v.Skip != nil:
		if folder >= 0 && r.isSpokenFor(i, folder, v.Skip) {
			return
		}
		skip := *v.Skip
		skip.Path = r.Path(i)
		if skip.Link == "" || skip.Reason == report.LinkTarget {
			skip.Action = action
		}
		r.report.Skipped = append(r.report.Skipped, skip)
		r.undone[row.Folder] = true
	case v.Op != Keep:
		r.addChange(i, action, folder >= 0 && r.changed[folder])
		r.changed[row.Folder] = true
	case row.Gap != tree.NoGap:
		if uncovered, isListed := Uncovered(r.Change(i)); isListed {
			r.report.Uncovered = append(r.report.Uncovered, uncovered)
		}
	case row.Differs == 0 && folder < 0:
		r.report.Unchanged++
	}
}

// isSpokenFor reports whether the skips below a folder say all that its own would.
func (r *reporter) isSpokenFor(row, folder int, skip *report.Skip) bool {
	isNotMade := r.Rows[row].Want == platform.Directory && r.Rows[row].Have != platform.Directory
	switch {
	case skip.Reason == report.NameCollision:
		return false
	case isNotMade:
		return r.undone[folder] || r.IsOnDemand(row)
	case skip.Reason == report.LinkTarget:
		return r.undone[folder] && r.Rows[row].Want == platform.Unknown
	}
	return r.undone[folder] && skip.Reason == report.Changed
}

// addChange lists a change. A folder that comes or goes with others in it needs no entry.
func (r *reporter) addChange(i int, action report.Action, hasChangesBelow bool) {
	row := &r.Rows[i]
	wasFolder := row.Have == platform.Directory
	isFolder := row.Want == platform.Directory
	change := report.Change{Action: action, What: r.differs(i) &^ tree.Behind, IsDir: isFolder || wasFolder && action == report.Delete}
	switch {
	case !hasChangesBelow || wasFolder && isFolder:
	case action != report.Update:
		return
	case wasFolder: // the deletions below speak for the folder, which leaves the new entry to list
		change.Action = report.Create
	default: // and the reverse
		change.Action = report.Delete
		change.IsDir = false
	}
	change.Path = r.Path(i)
	if change.What.Any(tree.Mode | tree.Owner) {
		change.Access = r.accessChange(i)
	}
	r.report.Changes = append(r.report.Changes, change)
}

// accessChange returns the mode and owner that a row's path has, and those that it gets.
func (p *Plan) accessChange(row int) *report.AccessChange {
	c := p.Change(row)
	perm, owner := p.Access(c, p.Folders[p.Rows[row].Folder].Traits)
	return &report.AccessChange{OldMode: c.Have.Perm, NewMode: perm, OldOwner: c.Have.Owner, NewOwner: owner}
}

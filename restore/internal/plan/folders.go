package plan

import (
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file settles what becomes of a folder, once the entries in it have their verdicts.

// settleFolders removes a folder only if all in it goes, and makes one that is not wanted for
// itself only if something in it is made.
func (p *planner) settleFolders() {
	stays := make([]bool, len(p.Folders))
	needed := make([]bool, len(p.Folders))
	count := func(row int) {
		in := p.Rows[row].Folder
		op := p.ops[row]
		if op == Keep && (p.Rows[row].Have != platform.Unknown || p.Rows[row].Remarks().Err != nil) {
			stays[in] = true
		}
		if op != Keep && op != Remove && p.Rows[row].Remarks().Through == "" {
			needed[in] = true
		}
	}
	for place := len(p.Folders) - 1; place > 0; place-- {
		f := &p.Folders[place]
		for row := f.Row + 1; row < f.End; row++ {
			count(row)
		}
		p.settleFolder(f, stays[place] || f.Keeps, needed[place])
		count(f.Row)
	}
}

func (p *planner) settleFolder(f *diff.Folder, stays, needed bool) {
	row := &p.Rows[f.Row]
	op := p.ops[f.Row]
	switch {
	case row.Have != platform.Directory:
		isSkipped := p.Skip(f.Row) != nil
		if !needed && !isSkipped && row.Want == platform.Directory && p.IsOnDemand(f.Row) {
			p.set(f.Row, Verdict{})
		}
	case !stays:
	case op == Remove: // what stays in it is named for itself
		p.set(f.Row, Verdict{})
		if f.Keeps {
			p.nameRepositoryIn(f)
		}
	case op == Put:
		skip := &report.Skip{Reason: report.NotRegular, Detail: "it is a folder that the restore does not empty"}
		if !p.Partial && !p.Delete {
			skip.Remedies = report.ByDeleting
		}
		p.set(f.Row, Verdict{Skip: skip})
	}
}

// nameRepositoryIn lists the .git that keeps a folder from being deleted, if that is what does.
func (p *planner) nameRepositoryIn(f *diff.Folder) {
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	info, err := cursor.Lstat(platform.Join(f.At, ignore.GitEntry))
	if err != nil {
		return
	}
	path := platform.Join(f.Path, ignore.GitEntry)
	p.uncovered = append(p.uncovered, report.Uncovered{Path: path, Reason: tree.Repository, IsDir: info.Kind == platform.Directory})
}

// IsOnDemand reports whether a folder is wanted only for the sake of what is in it.
func (p *Plan) IsOnDemand(row int) bool {
	c := p.Change(row)
	return c.Want.IsFolder() && (c.Want.Implied || c.Partly)
}

// findLocked lists the user's own folders that the plan has to open.
func (p *planner) findLocked() {
	works := make([]bool, len(p.Folders))
	for row, op := range p.ops {
		if op != Keep && op != Adjust {
			works[p.Rows[row].Folder] = true
		}
	}
	for place, f := range p.Folders {
		if p.Rows[f.Row].Have != platform.Directory || p.Policy.Root {
			continue
		}
		const all = 0o700
		c := p.Change(f.Row)
		switch {
		case c.Closed && !p.Stopped(f.Row):
			p.Closed = append(p.Closed, f.Row)
		case c.Have.Perm&all != all && p.CanOpen(c.Have) && (works[place] || p.ops[f.Row] == Adjust):
			p.Locked = append(p.Locked, f.Row)
		}
	}
}

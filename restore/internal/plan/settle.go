package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// accountForSelection skips the members that the source refused and the named paths that it
// does not hold. A named path that is nowhere is an error.
func (p *planner) accountForSelection() error {
	named := p.Select.Paths()
	missing := p.Select.NotFound()
	for _, refused := range p.request.Source.Refused {
		holds := func(dir string) bool {
			_, below := platform.Below(dir, refused.Path)
			return below
		}
		if p.Select.Whole() || slices.ContainsFunc(named, holds) {
			p.skips = append(p.skips, report.Skip{Path: refused.Path, Action: report.Create, Reason: report.UnsafePath, Detail: refused.Why.Error()})
			missing = slices.DeleteFunc(missing, holds)
		}
	}
	p.skips = append(p.skips, p.request.Source.Skips...)
	p.uncovered = slices.Clone(p.request.Source.Uncovered)
	missing = slices.DeleteFunc(missing, func(dir string) bool {
		return slices.ContainsFunc(p.request.Source.Settled, func(path string) bool {
			_, below := platform.Below(dir, path)
			return below
		})
	})
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	for _, path := range missing {
		_, err := cursor.Lstat(path)
		var blocker *fs.PathError
		switch {
		case p.root.Syntax.Volume(path) != "":
			return fmt.Errorf("%s is outside the tree %s", path, p.root.Path)
		case errors.Is(err, platform.ErrNotDir) && errors.As(err, &blocker):
			return fmt.Errorf("%s matches nothing in the source, and in the tree %s is a link or a file", path, blocker.Path)
		case err != nil:
			return fmt.Errorf("%s matches nothing in the source or the tree", path)
		}
	}
	for _, path := range slices.Concat(missing, p.Select.InGaps()) {
		p.skips = append(p.skips, report.Skip{Path: path, Reason: report.BackupMissing, Detail: "the source does not hold it"})
	}
	return nil
}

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
		isSkipped := p.details[f.Row] != nil && p.details[f.Row].skip != nil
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

// rememberSpared notes what today's rules spare, if the plan changes those rules. The same
// restore, run again, would otherwise delete it.
func (p *planner) rememberSpared() {
	for row, op := range p.ops {
		name := p.Rows[row].Name()
		if op != Keep && (name == ignore.RulesFile || name == config.ProjectFile) {
			p.Spared = p.screen.sparedNow
			return
		}
	}
}

// checkSpace refuses an archive that does not fit, since its size says little of its content's.
func (p *planner) checkSpace() error {
	var grown, spare int64 // a replaced file exists twice for a moment
	var buffer diff.Buffer
	for row, op := range p.ops {
		if op != Put || p.Rows[row].Want != platform.Regular || p.Folders[p.Rows[row].Folder].Mounted {
			continue
		}
		c := p.ChangeIn(&buffer, row)
		if !c.Want.Archived {
			return nil
		}
		if c.Want.Sparse {
			continue
		}
		grown += c.Want.Size
		if c.Have.IsFile() {
			both := min(c.Have.Size, c.Want.Size)
			grown -= both
			spare = max(spare, both)
		}
	}
	needed := grown + spare
	if free, err := p.root.Available(); err == nil && needed > free {
		return fmt.Errorf("not enough free space: the restore needs %d MiB, and %s has %d MiB", needed>>20+1, p.root.Path, free>>20)
	}
	return nil
}

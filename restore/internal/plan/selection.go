package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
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

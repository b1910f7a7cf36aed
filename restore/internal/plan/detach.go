package plan

import (
	"context"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/scan"
)

// This file is about the hard-linked files on disk that lose a name, or would.

// findOtherNames searches the tree for the other names of the hard-linked files that are
// skipped, detached or overwritten.
func (p *planner) findOtherNames(ctx context.Context) error {
	var rows []int
	var files []platform.Info
	detached := map[string]bool{}
	for row := range p.Rows {
		isSkipped := p.Skip(row) != nil && p.Skip(row).Reason == report.Hardlink
		if !isSkipped && (!p.Rows[row].Shared || p.ops[row] == Keep) {
			continue
		}
		if c := p.Change(row); c.Have != nil && c.Have.Shared() {
			rows = append(rows, row)
			files = append(files, c.Have.Info)
			detached[c.At] = !isSkipped && p.ops[row] != Overwrite
		}
	}
	if len(rows) == 0 {
		return nil
	}
	found, err := scan.Find(ctx, p.root, files, nil)
	if err != nil {
		return err
	}
	names := map[platform.FileID][]string{}
	isExcluded := map[platform.FileID]bool{}
	for _, g := range found.Groups {
		names[g.ID] = g.Paths
		isExcluded[g.ID] = p.request.excludesAny(g.Paths)
	}
	anchored := map[platform.FileID]bool{}
	for i, row := range rows {
		id := files[i].ID
		if isExcluded[id] && p.ops[row] == Overwrite {
			p.set(row, Verdict{Skip: hardlinked(p.Change(row))})
		}
		switch {
		case p.ops[row] == Keep:
			skip := p.Skip(row)
			skip.Names = report.OtherNames(names[id], p.At(row))
			if isExcluded[id] {
				skip.Remedies &^= report.ByWritingThrough
			}
		case p.ops[row] != Overwrite:
			p.detach(row, &files[i], names[id], detached, !anchored[id])
			anchored[id] = true
		}
	}
	return p.guardOverwrites(ctx, names)
}

// detach accounts for a name that leaves a file. The first such name records those that stay.
func (p *planner) detach(row int, file *platform.Info, names []string, detached map[string]bool, isFirst bool) {
	if len(names) < int(file.Links) {
		p.noteSplit(row, "its other names are outside the tree; they keep the present content, and stay detached after undo too")
	}
	for _, name := range names {
		if isFirst && !detached[name] {
			p.Anchors = append(p.Anchors, Anchor{Path: name, Row: row})
		}
	}
}

package plan

import (
	"context"
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
	"github.com/linkscan/linkscan/scan"
)

// This file keeps a deletion from leaving a link dangling.

// keepLinkTargets skips the deletions that a skipped link needs, or one that is left out of the
// restore. A user who lets links be replaced is only told of the second kind.
func (p *planner) keepLinkTargets(ctx context.Context) error {
	if !p.deletesAny() {
		return nil
	}
	ways := p.newWays()
	defer ways.cursor.Close()
	for row := range p.Rows {
		if !p.Rows[row].Have.IsLink() || !p.Stopped(row) {
			continue
		}
		if c := p.Change(row); c.Have.Link != nil {
			ways.add(c.Path, ways.follow(c.At, *c.Have.Link))
		}
	}
	leftOut, err := p.findLeftOutLinks(ctx, ways)
	if err != nil {
		return err
	}
	if p.ReplaceLinks {
		p.skipDeletions(ways)
		p.noteDangling(leftOut)
		return nil
	}
	for _, link := range leftOut {
		ways.add(link.path, link.way)
	}
	p.skipDeletions(ways)
	return nil
}

// isDeleted reports whether a row's entry goes. So does a folder that makes way for another kind.
func (p *planner) isDeleted(row int) bool {
	return p.ops[row] == Remove || p.ops[row] == Put && p.Rows[row].Have == platform.Directory
}

func (p *planner) deletesAny() bool {
	for row := range p.Rows {
		if p.isDeleted(row) {
			return true
		}
	}
	return false
}

// key is the same for all spellings of a path. A link may hold any that the volume accepts.
func (p *planner) key(path string) string { return p.Folders[0].Traits.Key(path) }

// opsByPath returns the operation at each path on disk that is deleted, or is a link that changes,
// by its key.
func (p *planner) opsByPath() map[string]Op {
	ops := map[string]Op{}
	for row, op := range p.ops {
		switch {
		case p.isDeleted(row):
			ops[p.key(p.At(row))] = Remove
		case op != Keep && p.Rows[row].Have.IsLink():
			ops[p.key(p.At(row))] = op
		}
	}
	return ops
}

// A leftOutLink is a link that the restore does not touch, and the paths that it leads through.
type leftOutLink struct {
	path string
	way  []string
}

// findLeftOutLinks returns the links that PATHs or exclusions leave out, and that lead through a
// path which is to go. That takes a scan of the tree, which a restore of all of it does without.
func (p *planner) findLeftOutLinks(ctx context.Context, ways *ways) ([]leftOutLink, error) {
	leavesSomeOut := !p.Select.Whole() || p.request.Exclude != nil
	if !leavesSomeOut || !p.Delete || p.Base != nil {
		return nil, nil
	}
	options := scan.Options{Kinds: scan.Symlinks | scan.Junctions, GitIgnore: true, OneRepository: true, OneFileSystem: true, Unresolved: true}
	found, err := scan.Tree(ctx, p.root, nil, options)
	if err != nil {
		return nil, err
	}
	ops := p.opsByPath()
	var links []leftOutLink
	for _, link := range found.Links {
		if ops[p.key(link.Path)] != Keep {
			continue
		}
		way := ways.follow(link.Path, link.Link)
		if !losesItsWay(way, ops) {
			continue
		}
		// A link that is the source's own leads nowhere there either.
		recorded, _ := tree.Find(p.Want, p.root.Syntax, p.root.Traits(), link.Path)
		if !recorded.IsLink() || !diff.SameLink(recorded.Link, &link.Link) {
			links = append(links, leftOutLink{link.Path, way})
		}
	}
	return links, nil
}

func losesItsWay(way []string, ops map[string]Op) bool {
	return slices.ContainsFunc(way, func(path string) bool { return ops[path] == Remove })
}

// noteDangling names the links whose way is still to be deleted.
func (p *planner) noteDangling(links []leftOutLink) {
	if len(links) == 0 {
		return
	}
	ops := p.opsByPath()
	for _, link := range links {
		if losesItsWay(link.way, ops) {
			detail := "this link is left out of the restore, which deletes what it leads to"
			p.notes = append(p.notes, report.Note{Path: link.path, Kind: report.NotSaved, Detail: detail})
		}
	}
}

// skipDeletions skips each deletion that is on the way of a link, or in a folder where one ends.
func (p *planner) skipDeletions(ways *ways) {
	if len(ways.passed) == 0 {
		return
	}
	// endAbove holds, for each folder that is to go, the links that end at or above it.
	endAbove := make([][]string, len(p.Folders))
	for place, f := range p.Folders {
		if f.Parent >= 0 && p.isDeleted(f.Row) {
			endAbove[place] = slices.Concat(ways.ends[p.key(f.At)], endAbove[f.Parent])
		}
		for row := f.Row; row < f.End; row++ {
			if p.isDeleted(row) {
				p.keepFor(row, slices.Concat(ways.passed[p.key(p.At(row))], endAbove[place]))
			}
		}
	}
}

// keepFor skips a deletion if there are links that need its path.
func (p *planner) keepFor(row int, links []string) {
	if len(links) == 0 {
		return
	}
	slices.Sort(links)
	links = slices.Compact(links)
	skip := &report.Skip{Reason: report.LinkTarget, Link: links[0], Names: report.OtherNames(links, links[0]), Remedies: report.ByReplacing}
	p.set(row, Verdict{Skip: skip})
}

// linksByPath holds, for each path, the first few links that need it.
type linksByPath map[string][]string

func (m linksByPath) add(path, link string) {
	if len(m[path]) <= report.MaxNames && !slices.Contains(m[path], link) {
		m[path] = append(m[path], link)
	}
}

// ways follows links, and keeps the keys of the paths that they pass and of those that they end at.
type ways struct {
	root         *platform.Root
	key          func(path string) string
	cursor       *platform.Cursor
	view         scan.View
	passed, ends linksByPath
}

func (p *planner) newWays() *ways {
	cursor := platform.NewCursor(p.root)
	return &ways{root: p.root, key: p.key, cursor: cursor, view: scan.NewDisk(p.root, cursor), passed: linksByPath{}, ends: linksByPath{}}
}

// follow returns the keys of the paths that a link leads through, with its end last. One that is broken already
// needs none.
func (w *ways) follow(at string, link platform.Link) []string {
	var way []string
	pass := func(abs string) {
		path, _ := w.root.Rel(abs)
		way = append(way, w.key(path))
	}
	resolver := scan.Resolver{Root: w.root, View: w.view, Visit: func(e scan.Entry) { pass(e.Path) }}
	end := resolver.Link(at, link)
	if end.State != scan.OK {
		return nil
	}
	pass(end.Resolved)
	return way
}

// add records that a link needs the paths on its way.
func (w *ways) add(link string, way []string) {
	if len(way) == 0 {
		return
	}
	for _, path := range way {
		w.passed.add(path, link)
	}
	w.ends.add(way[len(way)-1], link)
}

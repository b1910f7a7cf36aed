package plan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
	"github.com/linkscan/linkscan/scan"
)

// This file handles writing through links, which happens only at paths that the user named.

// follow returns where a selected link leads, if the restore is to go there.
func (s *screen) follow(c *diff.Change) diff.Screening {
	if !c.Have.IsLink() {
		if c.Named && c.Want.IsFolder() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.fatal = ErrThroughNeedsPaths
		}
		return diff.Screening{}
	}
	savedBehind := c.Want.IsLink() && c.Want.Behind != nil && c.Want.Behind.Digest.Known() && diff.SameLink(c.Have.Link, c.Want.Link)
	wantsFile := c.Named && (c.Want.IsFile() || savedBehind)
	if !wantsFile && !c.Want.IsFolder() || !s.admits(c.Path) {
		return diff.Screening{}
	}
	cursor := platform.NewCursor(s.Root)
	defer cursor.Close()
	end, kind := s.endOf(cursor, c.At)
	through, _ := s.Root.Rel(end)
	switch {
	case end == "" || through == "" || c.Want.IsFolder() && kind != platform.Directory:
		return diff.Screening{}
	case s.liesInProtected(cursor, end):
		return diff.Screening{Gap: tree.Unsafe, Detail: protectedDetail}
	case s.excludesEnd(end, kind):
		return diff.Screening{}
	case c.Want.IsFolder() && c.Named && s.overlapsSelection(end, c.Path):
		return diff.Screening{Gap: tree.Unsafe, Detail: "it leads to a folder that holds, or lies in, another PATH or the root"}
	case c.Want.IsFolder() && !s.DeleteBehindLinks:
		return diff.Screening{Through: through, Spare: tree.BehindLink}
	}
	return diff.Screening{Through: through}
}

// endOf returns the absolute path that a path leads to, and what is there. The path is "" if
// it leads to no place for an entry.
func (r *Request) endOf(cursor *platform.Cursor, path string) (string, platform.Kind) {
	end := scan.ResolvePath(r.Root, scan.NewDisk(r.Root, cursor), path).Resolved
	if end == "" {
		return "", platform.Unknown
	}
	d, name, err := cursor.Parent(end)
	if err != nil || name == "" {
		return "", platform.Unknown
	}
	info, err := d.Lstat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", platform.Unknown
	}
	return end, info.Kind
}

// excludesEnd reports whether a link ends at a path in the tree that the user has excluded.
func (r *Request) excludesEnd(end string, kind platform.Kind) bool {
	path, isInside := platform.Below(r.Root.Path, end)
	return isInside && r.Exclude.Covers(path, kind == platform.Directory)
}

// excludesAny reports whether the user has excluded one of a file's names.
func (r *Request) excludesAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.Exclude.Covers(name, false) })
}

// overlapsSelection reports whether the folder that a named link leads to could be reached by
// another way too. Two ways might then ask for different things there.
func (s *screen) overlapsSelection(end, own string) bool {
	cursor := platform.NewCursor(s.Root)
	defer cursor.Close()
	if _, holdsRoot := platform.Below(end, s.Root.Path); holdsRoot {
		return true
	}
	for _, path := range s.selection.Paths() {
		if _, isOwn := platform.Below(own, path); isOwn {
			continue
		}
		other, _ := s.endOf(cursor, path)
		_, holds := platform.Below(end, other)
		_, liesIn := platform.Below(other, end)
		if other != "" && (holds || liesIn) {
			return true
		}
	}
	return false
}

// admits reports whether a path is in the tree, or in a folder that was allowed.
func (r *Request) admits(path string) bool {
	if r.Root.Syntax.Volume(path) == "" || r.OwnsBase {
		return true
	}
	return slices.ContainsFunc(r.AllowOutside, func(dir string) bool {
		_, below := platform.Below(dir, path)
		return below
	})
}

// isMistyped reports whether a Windows symlink has the right text, but was made for a file and
// leads to a folder, or the reverse. A source from another system does not record the type.
func (s *screen) isMistyped(c *diff.Change) bool {
	if !c.Have.IsLink() || !c.Want.IsLink() || c.Have.Link.Tag != platform.TagSymlink || c.Want.Link.Tag != 0 {
		return false
	}
	cursor := platform.NewCursor(s.Root)
	defer cursor.Close()
	end := scan.Resolve(s.Root, scan.NewDisk(s.Root, cursor), c.At, *c.Want.Link)
	info, err := cursor.Lstat(end.Resolved)
	return end.State == scan.OK && err == nil && (info.Kind == platform.Directory) != c.Have.Link.IsDir
}

// guardOverwrites skips a write to a file that has a name where a restore never writes. names
// holds each file's names in the tree.
func (p *planner) guardOverwrites(ctx context.Context, names map[platform.FileID][]string) error {
	barred := map[platform.FileID]bool{}
	rows := map[int]platform.FileID{}
	var files []platform.Info
	for row, op := range p.ops {
		if op != Overwrite {
			continue
		}
		have := p.Change(row).Have
		rows[row] = have.ID
		if _, judged := barred[have.ID]; !judged {
			barred[have.ID] = p.screen.protectedIDs[have.ID] || slices.ContainsFunc(names[have.ID], liesInGit)
			files = append(files, have.Info)
		}
	}
	if len(files) == 0 {
		return nil
	}
	for _, path := range p.screen.protectedPaths {
		dir, err := platform.OpenRoot(p.root.System, p.root.Abs(path))
		if err != nil { // an archive is known by its ID
			continue
		}
		found, err := scan.Find(ctx, dir, files, nil)
		if err := errors.Join(err, dir.Close()); err != nil {
			return err
		}
		for _, g := range found.Groups {
			barred[g.ID] = true
		}
	}
	for row, id := range rows {
		if barred[id] {
			p.set(row, Verdict{Skip: &report.Skip{Reason: report.UnsafePath, Detail: protectedDetail}})
		}
	}
	return nil
}

func liesInGit(path string) bool { return slices.ContainsFunc(strings.Split(path, "/"), isGit) }

// A destination is the file that a row writes: a shared one is known by its ID, and any other
// by its path.
type destination struct {
	id platform.FileID
	at string
}

// settleSharedTargets handles paths that lead through links to one file. If they all want the
// same, it is written once.
func (p *planner) settleSharedTargets() {
	if !p.ThroughLinks && !slices.Contains(p.ops, Overwrite) {
		return
	}
	writers := map[destination][]int{}
	matches := map[destination]int{}
	for row, op := range p.ops {
		if p.Rows[row].Want != platform.Regular || p.Stopped(row) {
			continue
		}
		c := p.Change(row)
		to := destination{at: c.At}
		if c.Have.IsShared() && op != Put {
			to = destination{id: c.Have.ID}
		}
		switch {
		case op == Put || op == Overwrite:
			writers[to] = append(writers[to], row)
		case op == Keep && c.Differs == 0:
			matches[to] = row
		}
	}
	for to, rows := range writers {
		match, isMatched := matches[to]
		agree := !isMatched && p.wantTheSame(rows)
		for i, row := range rows {
			switch {
			case isMatched:
				p.collide(row, match)
			case !agree:
				p.collide(row, rows[(i+1)%len(rows)])
			case i > 0:
				p.ops[row] = Share
				p.detail(row).origin = &Origin{At: p.At(rows[0]), Row: rows[0]}
			}
		}
	}
}

// wantTheSame reports whether one file can match the source at each of these rows.
func (p *planner) wantTheSame(rows []int) bool {
	if len(rows) == 1 {
		return true
	}
	source := p.Want.NewReader()
	defer source.Close()
	var first *tree.Node
	for _, row := range rows {
		c := p.Change(row)
		want := c.Want
		if !want.Digest.Known() {
			want.Digest, _ = diff.DigestOf(source, c.Path, want, nil) // what cannot be read is like no other
		}
		first = cmp.Or(first, want)
		timesDiffer := p.Times && want.Mtime != first.Mtime
		if !want.Digest.Known() || diff.Between(first, want) != 0 || timesDiffer {
			return false
		}
	}
	return true
}

func (p *planner) collide(row, other int) {
	skip := &report.Skip{Reason: report.NameCollision, Names: []string{p.Path(other)}, Detail: "the source has different content or metadata for them"}
	p.set(row, Verdict{Skip: skip})
}

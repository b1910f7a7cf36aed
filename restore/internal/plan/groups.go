package plan

import (
	"context"
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file makes the names that the source recorded for one file one file again.

// A group is the names that the source recorded for one file.
type group struct {
	// recorded is the file as the source describes it.
	recorded platform.Info
	// row is that of its first name.
	row int
	// written holds the rows that get a new file, and matched the names that have the content.
	written []int
	matched []member
	// known counts all the names that were found in the source.
	known uint32
	// edited is a name outside the selection that no longer matches, if there is one.
	edited string
}

// A member is a name of a group that needs no new content.
type member struct {
	// row is -1 for a name that has none, which may be joined but is never changed.
	row  int
	at   string
	info platform.Info
}

const splitDetail = "it had names that are excluded, or outside the tree or the source, and these stay detached"

// isDisturbed reports whether a name of a recorded group differs, or is no longer on the recorded file.
func isDisturbed(c *diff.Change) bool {
	return c.Want.IsShared() && (c.Differs != 0 || c.Have == nil || c.Have.ID != c.Want.ID)
}

// findDisturbed lists the groups that have such a name. Only they need a closer look.
func (p *planner) findDisturbed() map[platform.FileID]bool {
	disturbed := map[platform.FileID]bool{}
	var buffer diff.Buffer
	for row := range p.Rows {
		if !p.Rows[row].Shared {
			continue
		}
		if c := p.Delta.ChangeIn(&buffer, row); isDisturbed(c) {
			disturbed[c.Want.ID] = true
		}
	}
	return disturbed
}

// joinGroups makes the names of each recorded group one file again.
func (p *planner) joinGroups(ctx context.Context) error {
	disturbed := p.findDisturbed()
	if len(disturbed) == 0 {
		return nil
	}
	groups := map[platform.FileID]*group{}
	var buffer diff.Buffer
	for row := range p.Rows {
		if !p.Rows[row].Shared {
			continue
		}
		c := p.ChangeIn(&buffer, row)
		if c.Want.IsShared() && c.Through == "" && disturbed[c.Want.ID] {
			if groups[c.Want.ID] == nil {
				groups[c.Want.ID] = &group{recorded: c.Want.Info, row: row}
			}
			groups[c.Want.ID].add(p, row, c)
		}
	}
	for id, g := range groups {
		if g.isWhole() {
			delete(groups, id)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	if err := p.findOtherMembers(ctx, groups); err != nil {
		return err
	}
	s := p.newSurveyor(platform.NewCursor(p.root))
	defer s.cursor.Close()
	defer s.source.Close()
	p.Gains = map[platform.FileID]uint32{}
	leaving := p.countLeavingNames()
	for _, g := range groups {
		s.join(g, g.anchor(leaving))
	}
	return nil
}

// countLeavingNames counts, for each hard-linked file on disk, the names that the plan takes from it.
func (p *planner) countLeavingNames() map[platform.FileID]uint32 {
	leaving := map[platform.FileID]uint32{}
	var buffer diff.Buffer
	for row, op := range p.ops {
		if !p.Rows[row].Shared || op != Remove && op != Put {
			continue
		}
		if have := p.ChangeIn(&buffer, row).Have; have.IsShared() {
			leaving[have.ID]++
		}
	}
	return leaving
}

func (g *group) add(p *planner, row int, c *diff.Change) {
	g.known++
	switch {
	case p.ops[row] == Put:
		g.written = append(g.written, row)
	case c.Differs == 0 && c.Have.IsFile() && !p.Stopped(row): // a folder on the way to a PATH is not compared
		g.matched = append(g.matched, member{row, c.At, c.Have.Info})
	}
}

// isWhole reports whether the group's names need nothing, as far as they are known.
func (g *group) isWhole() bool {
	if len(g.written) > 0 {
		return false
	}
	if len(g.matched) == 0 {
		return true
	}
	first := g.matched[0].info
	apart := slices.ContainsFunc(g.matched, func(m member) bool { return m.info.ID != first.ID })
	// Unless this is the very file that was recorded, a name that was not compared may have that.
	mayBeElsewhere := g.known < g.recorded.Links && first.ID != g.recorded.ID
	return !apart && !mayBeElsewhere
}

// findOtherMembers adds the groups' names that have no row: those that the comparison did not come
// to, and those that a checkpoint's stamp showed to be intact.
func (p *planner) findOtherMembers(ctx context.Context, groups map[platform.FileID]*group) error {
	sought := map[platform.FileID]bool{}
	for id, g := range groups {
		mayHaveIntact := p.Want.About().OfRoot && g.known < g.recorded.Links
		if mayHaveIntact || !p.Select.Whole() || p.Base != nil {
			sought[id] = true
		}
	}
	if len(sought) == 0 {
		return nil
	}
	hasRow := map[string]bool{}
	for row := range p.Rows {
		if p.Rows[row].Shared {
			hasRow[p.Path(row)] = true
		}
	}
	onlyMembers := func(c *diff.Change, _ tree.Gap, _ diff.Peek) diff.Screening {
		_, name := p.root.Syntax.Split(c.Path)
		isLeftAlone := isGit(name) || p.screen.isProtected(c.At, c.Have) || p.screen.isExcluded(c.Path, c.Want.IsFolder())
		if isLeftAlone || hasRow[c.Path] && !c.Want.IsFolder() {
			return diff.Screening{Gap: tree.Private}
		}
		return diff.Screening{}
	}
	others, err := p.request.compare(ctx, diff.Request{Groups: sought, Screen: onlyMembers})
	if err != nil {
		return err
	}
	for row := range others.Rows {
		c := others.Change(row)
		if !c.Want.IsShared() || !sought[c.Want.ID] || hasRow[c.Path] {
			continue
		}
		g := groups[c.Want.ID]
		g.known++
		switch {
		case c.Err != nil || !c.Have.IsFile():
		case c.Differs == 0:
			g.matched = append(g.matched, member{-1, c.At, c.Have.Info})
		default:
			g.edited = c.Path
		}
	}
	return nil
}

// join has a group's names share the anchor's file, or without one a new file.
func (s *surveyor) join(g *group, anchor *member) {
	switch {
	case anchor == nil:
	case !s.mayLinkTo(g, anchor):
		s.leaveApart(g, anchor, "you may not link to "+anchor.at)
		anchor = nil
	case s.isInUse(anchor):
		s.leaveApart(g, anchor, "a program is writing to "+anchor.at)
		anchor = nil
	}
	for i, m := range g.matched {
		if s.isApart(g, i, anchor) {
			s.detail(m.row).differs = tree.Hardlink
			s.decide(m.row, s.Change(m.row))
		}
		if m.row >= 0 && s.ops[m.row] == Put {
			g.written = append(g.written, m.row)
		}
	}
	if len(g.written) == 0 {
		return
	}
	slices.Sort(g.written)
	origin := &Origin{At: s.At(g.written[0]), Row: g.written[0]}
	if anchor != nil {
		origin = &Origin{At: anchor.at, Existing: &anchor.info, Row: -1}
	}
	for _, row := range g.written {
		s.joinRow(g, row, origin)
	}
}

// mayLinkTo reports whether the user may give a group's anchor another name. Linux lets only those
// who own a file, or may read and write it, do that.
func (p *planner) mayLinkTo(g *group, anchor *member) bool {
	const groupAccess, otherAccess = 0o060, 0o006
	file := &anchor.info
	traits := p.Folders[p.Rows[g.row].Folder].Traits
	isLinux := traits.PermMask == platform.AllPerm && !traits.MacXattrs
	switch {
	case file.Immutable:
		return false
	case !isLinux || p.Policy.Root || file.Owner.User == p.Owner.User:
		return true
	case p.InGroup(file.Owner.Group):
		return file.Perm&groupAccess == groupAccess
	}
	return file.Perm&otherAccess == otherAccess
}

// isInUse reports whether a program has an anchor open for writing. A name that joined it would get
// what is written, and an undo could not remove that name again.
func (s *surveyor) isInUse(anchor *member) bool {
	if s.ReplaceInUse {
		return false
	}
	f, _, err := s.cursor.Open(anchor.at)
	if err != nil {
		return false
	}
	defer f.Close()
	return f.InUse()
}

// leaveApart names those of a group that cannot join its anchor. The names that match stay as they are.
func (s *surveyor) leaveApart(g *group, anchor *member, why string) {
	detail := "it is a separate file, since " + why
	for i, m := range g.matched {
		if s.isApart(g, i, anchor) {
			s.noteSplit(m.row, detail)
		}
	}
	for _, row := range g.written {
		s.noteSplit(row, detail)
	}
	g.matched = nil
}

// isApart reports whether a matching name is not the file that the group is to share, and could be.
func (s *surveyor) isApart(g *group, i int, anchor *member) bool {
	m := g.matched[i]
	switch {
	case m.row < 0 || !s.canLink(m.row):
		return false
	case anchor != nil:
		return m.info.ID != anchor.info.ID && m.info.ID.Volume == anchor.info.ID.Volume
	}
	return len(g.written) > 0 || slices.ContainsFunc(g.matched, func(other member) bool { return other.info.ID != m.info.ID })
}

func (p *planner) canLink(row int) bool { return p.Folders[p.Rows[row].Folder].Traits.HardLinks }

func (s *surveyor) joinRow(g *group, row int, origin *Origin) {
	isAlone := origin.Existing == nil && len(g.written) == 1
	switch {
	case isAlone:
	case !s.canLink(row):
		s.noteSplit(row, "it is a separate file, since this volume has no hard links")
		return
	case row == origin.Row:
		s.detail(row).origin = origin
	default:
		s.ops[row] = Join
		s.detail(row).origin = origin
		if origin.Existing != nil {
			s.Gains[origin.Existing.ID]++
		}
	}
	have := s.Change(row).Have
	if !isAlone && have.IsFile() && !have.Shared() {
		s.detail(row).differs = tree.Hardlink
	}
	// A backup's own links, such as those between daily snapshots, were never the tree's.
	joinsRecorded := origin.Existing != nil && origin.Existing.ID == g.recorded.ID
	leavesRecorded := have.IsShared() && have.ID == g.recorded.ID // which detach notes
	if s.Want.About().OfRoot && g.known < g.recorded.Links && !joinsRecorded && !leavesRecorded {
		s.noteSplit(row, splitDetail)
	}
	// An undo would have joined that name. Any other restore was told to leave it out.
	if s.OwnsBase && g.edited != "" {
		s.noteSplit(row, "it stays apart from its other name "+g.edited+", which has changed since")
	}
}

// noteUnjoined names each symlink, FIFO or device that had several names, since only files are
// linked again.
func (p *planner) noteUnjoined() {
	made := map[platform.FileID][]int{}
	for row, op := range p.ops {
		kind := p.Rows[row].Want
		if op != Put || kind == platform.Regular || kind == platform.Directory {
			continue
		}
		if want := p.Change(row).Want; want.Shared() {
			made[want.ID] = append(made[want.ID], row)
		}
	}
	for _, rows := range made {
		// A folder's own links, such as those between daily snapshots, were never the tree's.
		wasTheTrees := len(rows) > 1 || p.Want.About().OfRoot || p.Change(rows[0]).Want.Archived
		if !wasTheTrees {
			continue
		}
		for _, row := range rows {
			p.noteSplit(row, "it had several names, but only regular files are linked again")
		}
	}
}

// anchor picks a matching name for the others to join: best the very file that was recorded,
// else the one with the most names among those that will have none outside the group.
func (g *group) anchor(leaving map[platform.FileID]uint32) *member {
	names := map[platform.FileID]uint32{}
	for _, m := range g.matched {
		names[m.info.ID]++
	}
	var best *member
	for i := range g.matched {
		m := &g.matched[i]
		if m.info.ID == g.recorded.ID {
			return m
		}
		hasNoOthers := m.info.ID.Known() && names[m.info.ID]+leaving[m.info.ID] == m.info.Links
		if hasNoOthers && (best == nil || m.isBetterAnchor(best)) {
			best = m
		}
	}
	return best
}

func (m *member) isBetterAnchor(other *member) bool {
	switch {
	case (m.row < 0) != (other.row < 0):
		return m.row < 0 // it cannot join another
	case m.info.Links != other.info.Links:
		return m.info.Links > other.info.Links
	}
	return m.at < other.at
}

// noteSplit says what becomes of a row that no longer shares its file.
func (p *planner) noteSplit(row int, text string) {
	d := p.detail(row)
	d.notes = append(d.notes, report.Note{Path: p.Path(row), Kind: report.HardlinkSplit, Detail: text})
}

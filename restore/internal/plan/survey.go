package plan

import (
	"context"
	"errors"
	"io/fs"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A surveyor asks the disk and the source what Decide needs to know, on one goroutine.
type surveyor struct {
	*planner
	cursor *platform.Cursor
	source tree.Reader
	buffer diff.Buffer
}

func (p *planner) newSurveyor(cursor *platform.Cursor) *surveyor {
	return &surveyor{planner: p, cursor: cursor, source: p.Want.NewReader()}
}

// survey gives each row its first verdict. Folders go first, each before those in it, because
// what happens to one bears on all below it.
func (p *planner) survey(ctx context.Context) error {
	p.countBaseNames()
	refusals, err := p.askFolders(ctx)
	if err != nil {
		return err
	}
	own := p.newSurveyor(platform.NewCursor(p.root))
	surveyors := []*surveyor{own}
	defer func() {
		for _, s := range surveyors {
			s.source.Close()
		}
	}()
	p.places = make([]Place, len(p.Folders))
	for folder := range p.Folders {
		own.decideFolder(folder, refusals[folder])
	}
	own.cursor.Close()
	return walk.Each(ctx, p.root, len(p.Rows), func(cursor *platform.Cursor) func(int) {
		s := p.newSurveyor(cursor)
		surveyors = append(surveyors, s)
		return func(row int) {
			if !p.IsFolderRow(row) {
				s.decide(row, p.ChangeIn(&s.buffer, row))
				s.findLogs(row)
			}
		}
	})
}

// askFolders returns, for each folder on disk whose entries may have to change, why the system
// would refuse that.
func (p *planner) askFolders(ctx context.Context) ([]error, error) {
	mayChange := make([]bool, len(p.Folders))
	var buffer diff.Buffer
	for i, row := range p.Rows {
		if row.Differs != 0 || row.Shared && isDisturbed(p.ChangeIn(&buffer, i)) {
			mayChange[row.Folder] = true
		}
	}
	var asked []int
	for place, f := range p.Folders {
		if mayChange[place] && p.Rows[f.Row].Have == platform.Directory {
			asked = append(asked, place)
		}
	}
	refusals := make([]error, len(p.Folders))
	err := walk.Each(ctx, p.root, len(asked), func(cursor *platform.Cursor) func(int) {
		return func(i int) {
			// If the folder does not open, each row in it fails for itself.
			if d, err := cursor.Dir(p.Folders[asked[i]].At); err == nil {
				refusals[asked[i]] = d.Writable()
			}
		}
	})
	return refusals, err
}

func (p *planner) countBaseNames() {
	p.baseNames = map[platform.FileID]uint32{}
	for row := range p.Rows {
		if p.Base == nil || !p.Rows[row].Shared {
			continue
		}
		if c := p.Change(row); c.Base.IsShared() && c.Have.IsShared() {
			p.baseNames[c.Have.ID]++
		}
	}
}

func (s *surveyor) decide(row int, c *diff.Change) {
	v := Decide(c, s.placeOf(row, c), s.Policy)
	if v.Skip != nil && v.Skip.Remedies&report.ByWritingThrough != 0 && !c.Have.IsFile() {
		// The offer holds only if the links lead to a file, or to a place for one.
		end, kind := s.request.endOf(s.cursor, c.At)
		if end == "" || kind > platform.Regular || s.request.excludesEnd(end, kind) {
			v.Skip.Remedies &^= report.ByWritingThrough
		}
	}
	s.set(row, v)
}

// decideFolder decides on a folder, and finds out what the entries in it are subject to. refusal
// is its answer to askFolders.
func (s *surveyor) decideFolder(folder int, refusal error) {
	f := &s.Folders[folder]
	c := s.Change(f.Row)
	inside := Place{Syntax: s.root.Syntax}
	if f.Parent >= 0 {
		s.decide(f.Row, c)
		inside = s.places[f.Parent]
	}
	inside.Traits = f.Traits
	inside.Mounted = f.Mounted
	inside.Sticky = false
	switch {
	case c.Have.IsFolder():
		s.describeEntries(&inside, c.Have, refusal, s.mayOpen(f.Row, c))
		inside.Frozen = inside.Frozen || !c.Want.IsFolder() && !c.Partly && s.ops[f.Row] == Keep
	case inside.Block != nil:
	case c.Barred != nil:
		inside.Block = c.Barred
	case c.Have != nil && s.Stopped(f.Row):
		inside.Block = blockBy(c, s.Skip(f.Row))
	}
	s.places[folder] = inside
}

// mayOpen reports whether the plan may open a locked folder for as long as it works in it.
func (p *planner) mayOpen(row int, c *diff.Change) bool {
	modeChanges := p.ops[row] == Adjust && c.Differs.Any(tree.Mode)
	goes := p.ops[row] == Remove || p.ops[row] == Put
	return p.CanOpen(c.Have) && (p.OpensFolders || modeChanges || goes)
}

// describeEntries says whether the entries of an existing folder can be changed. refusal is the
// result of [platform.Dir.Writable].
func (s *surveyor) describeEntries(at *Place, folder *tree.Node, refusal error, mayOpen bool) {
	const sticky = 0o1000
	at.Sticky = folder.Perm&sticky != 0 && folder.Owner.User != s.Owner.User
	at.Denied = nil
	switch {
	case folder.Immutable:
		at.Denied = errImmutable
	case refusal == nil:
	case !errors.Is(refusal, fs.ErrPermission):
		at.Denied = errReadOnly
	case !mayOpen:
		at.Denied = fs.ErrPermission
	}
}

// blockBy returns the skip for all that is below a link or file which stays where a folder is
// wanted. skip is that entry's own, or nil if it failed.
func blockBy(c *diff.Change, skip *report.Skip) *report.Skip {
	block := &report.Skip{Action: report.Create, Reason: report.ParentChanged, Link: c.Path}
	if c.Have.IsLink() && c.Have.Link != nil {
		block = &report.Skip{Action: report.Update, Reason: report.ParentLink, Link: c.Path, Target: c.Have.Link.Target}
	}
	if skip != nil {
		block.Remedies = skip.Remedies & (report.ByReplacing | report.ByDeleting | report.ByDeletingLinks)
	}
	return block
}

// placeOf returns what the disk says of a row's path.
func (s *surveyor) placeOf(row int, c *diff.Change) Place {
	folder := s.Rows[row].Folder
	at := s.places[folder]
	if c.Through != "" {
		s.describeEnd(&at, c)
	}
	at.Outside = !s.request.admits(c.Path)
	if c.Differs == 0 || c.Err != nil || at.Block != nil || at.Frozen {
		return at
	}
	if c.Want.IsFile() {
		at.Unavailable = s.source.Check(c.Path, c.Want)
	}
	if c.Have == nil || at.Outside {
		return at
	}
	if c.Want.IsFolder() && !c.Have.IsFolder() && !s.Partial {
		gap, _, err := s.screen.spares(c, s.Folders[folder].Spare)
		at.Spared = gap != tree.NoGap || err != nil
	}
	at.OwnGroup = c.Base.IsShared() && c.Have.IsShared() && (c.Have.ID == c.Base.ID || s.baseNames[c.Have.ID] == c.Have.Links)
	s.describeHave(&at, c)
	return at
}

// describeEnd describes the folder where a followed link ends.
func (s *surveyor) describeEnd(at *Place, c *diff.Change) {
	dir, _ := s.root.Syntax.Split(c.At)
	d, err := s.cursor.Dir(dir)
	if err != nil {
		return
	}
	at.Traits = new(d.Traits())
	at.Mounted = false
	info, _ := d.Stat() // without it, the folder counts as not sticky
	s.describeEntries(at, &tree.Node{Info: info}, d.Writable(), false)
}

// describeHave looks at the entry that is about to be replaced or deleted.
func (s *surveyor) describeHave(at *Place, c *diff.Change) {
	d, name, err := s.cursor.Parent(c.At)
	if err != nil {
		at.Unreadable = err
		return
	}
	if !c.Want.Exists() || c.Want.Kind != c.Have.Kind {
		at.Unsaved = d.Unsaved(name)
	}
	if !c.Have.IsFile() || c.Have.Offline {
		return
	}
	f, _, err := d.Open(name)
	if err != nil {
		at.Unreadable = err
		return
	}
	defer f.Close()
	at.InUse = f.InUse()
}

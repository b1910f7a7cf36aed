package restore

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
)

// A group is the names that the source recorded for one file.
type group struct {
	// written need the file; matched have its content already.
	written, matched []*step
	// others counts the names that are neither.
	others uint32
}

// settleGroups makes the written names of each recorded group one file again.
func (p *Plan) settleGroups(ctx context.Context) error {
	groups := map[platform.FileID]*group{}
	for _, s := range p.steps {
		if s.active() && s.wantsFile() && s.want.Shared() && s.through == "" && !s.inPlace {
			if groups[s.want.ID] == nil {
				groups[s.want.ID] = new(group)
			}
			groups[s.want.ID].written = append(groups[s.want.ID].written, s)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	if !p.selected.all {
		if err := p.matchUnselected(ctx, groups); err != nil {
			return err
		}
	}
	for _, s := range p.steps {
		if g := groups[s.want.ID]; g != nil && !s.active() {
			g.others++
		}
	}
	for _, s := range p.matched {
		if g := groups[s.want.ID]; g != nil {
			g.matched = append(g.matched, s)
		}
	}
	gains := map[platform.FileID]uint32{}
	for _, g := range groups {
		if p.rejoin(g); g.written[0].origin != nil && g.written[0].origin.written != nil {
			gains[g.written[0].origin.written.ID] += uint32(len(g.written))
		}
	}
	for _, s := range p.steps {
		if s.wasFile() {
			s.gains = gains[s.before.ID]
		}
	}
	p.sortSteps()
	return nil
}

// matchUnselected looks for names of the groups outside the selection, which the
// written ones may join.
func (p *Plan) matchUnselected(ctx context.Context, groups map[platform.FileID]*group) error {
	j := p.newJudge(platform.NewCursor(p.root))
	defer j.cursor.Close()
	defer j.reader.Close()
	seen := map[string]bool{}
	for _, s := range slices.Concat(p.steps, p.matched) {
		seen[s.path] = true
	}
	_, streams := p.source.(Streamer)
	return eachItem(ctx, p.source, func(path string, it *Item) (enter, more bool) {
		if g := groups[it.ID]; g != nil && it.Shared() && !seen[path] {
			live, err := j.cursor.Lstat(path)
			s := &step{path: path, want: new(*it), before: &live, permMask: g.written[0].permMask}
			s.want.State = Anchor
			same := err == nil && s.comparable() && (!streams || it.Digest != Digest{})
			if same {
				same, _ = j.sameContent(s, func() (io.ReadCloser, error) { return j.reader.Open(path, it) }) // unreadable is no match
			}
			if same {
				p.matched = append(p.matched, s)
			} else {
				g.others++
			}
		}
		return true, true
	})
}

func (p *Plan) rejoin(g *group) {
	recorded := g.written[0].want
	origin := anchorOf(g.matched, recorded.ID)
	names := uint32(len(g.written)+len(g.matched)) + g.others
	if origin == nil {
		origin = g.written[0]
	} else {
		origin.written = origin.before
	}
	for _, s := range g.matched {
		// An editor's save left this name with the same content, but on its own.
		if origin.written != nil && s.before.ID != origin.before.ID && s.before.Links == 1 &&
			s.want.State == Present && s.denied == allowed && p.guard(s) == nil {
			p.steps, g.written = append(p.steps, s), append(g.written, s)
			p.unchanged--
		}
	}
	for _, s := range g.written {
		if s != origin {
			s.origin = origin
		}
		s.grouped = origin.written == nil && len(g.written) > 1
		// A backup's own links, such as those between daily snapshots, were never the tree's.
		if p.about.OfTree && names < recorded.Links && (origin.written == nil || origin.before.ID != recorded.ID) {
			p.note(s.path, HardlinkSplit, splitDetail)
		}
	}
}

const splitDetail = "it had names outside the tree or the source, and these stay detached"

// anchorOf picks a matching name for the others to join: best the very file that
// was recorded, else one that has no names outside the group.
func anchorOf(matched []*step, recorded platform.FileID) (anchor *step) {
	names := map[platform.FileID]uint32{}
	for _, s := range matched {
		names[s.before.ID]++
	}
	for _, s := range matched {
		if s.before.ID == recorded {
			return s
		}
		closed := s.before.ID.Known() && names[s.before.ID] == s.before.Links
		if closed && (anchor == nil || s.before.Links > anchor.before.Links || s.before.Links == anchor.before.Links && s.path < anchor.path) {
			anchor = s
		}
	}
	return anchor
}

// nameOthers searches the tree for the other names of the hard-linked files that
// are skipped or detached.
func (p *Plan) nameOthers(ctx context.Context) error {
	steps := p.filter(func(s *step) bool {
		return s.wasFile() && s.before.Shared() && (s.active() || s.skip != nil && s.skip.Reason == Hardlink)
	})
	if len(steps) == 0 {
		return nil
	}
	files, detached := make([]platform.Info, len(steps)), map[string]bool{}
	for i, s := range steps {
		files[i], detached[s.path] = *s.before, s.active() && !s.inPlace
	}
	found, err := scan.Find(ctx, p.root, files, nil)
	if err != nil {
		return err
	}
	names, anchored := map[platform.FileID][]string{}, map[platform.FileID]bool{}
	for _, g := range found.Groups {
		names[g.ID] = g.Paths
	}
	for _, s := range steps {
		all := names[s.before.ID]
		if !s.active() {
			s.skip.Names = OtherNames(all, s.path)
			continue
		}
		if s.inPlace {
			continue
		}
		if len(all) < int(s.before.Links) {
			p.note(s.path, HardlinkSplit, splitDetail)
		}
		if anchored[s.before.ID] {
			continue
		}
		anchored[s.before.ID] = true
		for _, name := range all {
			if !detached[name] {
				p.anchors = append(p.anchors, Entry{name, &Item{Info: *s.before, State: Anchor}})
			}
		}
	}
	return p.guardInPlace(ctx, names)
}

// guardInPlace skips a write to a file that has a name where a restore never writes.
// names holds those in the tree.
func (p *Plan) guardInPlace(ctx context.Context, names map[platform.FileID][]string) error {
	steps := p.filter(func(s *step) bool { return s.active() && s.inPlace })
	barred := map[platform.FileID]bool{}
	var files []platform.Info
	for _, s := range steps {
		id := s.before.ID
		if _, judged := barred[id]; judged {
			continue
		}
		barred[id] = p.protected[id] || slices.ContainsFunc(names[id], func(name string) bool { return slices.ContainsFunc(strings.Split(name, "/"), isGit) })
		files = append(files, *s.before)
	}
	for _, path := range p.options.Protect {
		if len(files) == 0 {
			break
		}
		dir, err := platform.OpenRoot(p.root.System, path)
		if err != nil { // an archive is known by its ID
			continue
		}
		found, err := scan.Find(ctx, dir, files, nil)
		if err = cmp.Or(err, dir.Close()); err != nil {
			return err
		}
		for _, g := range found.Groups {
			barred[g.ID] = true
		}
	}
	for _, s := range steps {
		if barred[s.before.ID] {
			s.skip = unsafe(errProtected)
		}
	}
	return nil
}

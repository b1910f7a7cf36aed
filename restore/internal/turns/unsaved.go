package turns

import (
	"context"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file is about what a turn did to paths that the checkpoints leave out. A revert cannot take
// that back, and must name it.

func hasGap(n *tree.Node) bool { return n != nil && n.Gap != tree.NoGap }

// IsUnsaved reports whether the checkpoints lack what was there before, or what the turn made.
func (c *Change) IsUnsaved() bool {
	return hasGap(c.Before().Node) || c.Before().Node == nil && hasGap(c.After().Node)
}

// isLoss reports whether the turn deleted, replaced or wrote something that was not saved. Otherwise
// it made the path, or only had the checkpoints take it in.
func (c *Change) isLoss() bool {
	before, after := c.Before().Node, c.After().Node
	switch {
	case !hasGap(before):
		return false
	case after == nil:
		return true
	case before.Kind == platform.Unknown: // it could not be seen
		return false
	case before.Kind != after.Kind:
		return true
	case before.Kind == platform.Directory: // nothing is known of what was in it
		return false
	}
	return hasGap(after) || before.Size != after.Size || before.Mtime != after.Mtime
}

// Uncovered describes a change that the checkpoints do not hold, and reports whether it is one.
func (c *Change) Uncovered() (report.Uncovered, bool) {
	gap := c.Before().Node
	if !hasGap(gap) {
		gap = c.After().Node
	}
	if !hasGap(gap) {
		return report.Uncovered{}, false
	}
	return report.Uncovered{Path: c.Path, Reason: gap.Gap, IsDir: gap.Kind == platform.Directory}, true
}

// lossDifference describes a change that isLoss.
func (c *Change) lossDifference() report.Difference {
	d := report.Difference{Path: c.Path, What: tree.Kind, Old: report.Version{Kind: c.Before().Kind}, Secret: true}
	if after := c.After().Node; after != nil {
		d.New.Kind = after.Kind
	}
	if d.New.Kind == d.Old.Kind {
		d.What = tree.Content
	}
	return d
}

// addUnseenEdit takes an edit that no comparison of checkpoints shows: in a folder that they leave
// out, or outside the root.
func (b *builder) addUnseenEdit(r *store.Record, c Call) {
	for i, path := range c.Paths {
		dir, _ := tree.Find(b.store.Tree(r), b.root.Syntax, b.traits, parent(path)) // nil if it is new
		switch {
		case b.root.Syntax.Volume(path) != "":
			if i == 0 { // the second path is behind a link, which shows the change
				b.turn.Outside = append(b.turn.Outside, path)
			}
		case !hasGap(dir) || dir.Gap == tree.Worktree:
		case dir.Gap == tree.Private:
			b.turn.Outside = append(b.turn.Outside, path)
		default:
			unsaved := Version{Node: &tree.Node{Info: platform.Info{Kind: platform.Regular}, Gap: dir.Gap}}
			b.changes[path] = &Change{Path: path, Steps: []Step{{unsaved, unsaved}}}
		}
	}
}

// settleOutside sorts the turn's edits outside the root, and drops those that a link's change shows.
func (b *builder) settleOutside() {
	slices.Sort(b.turn.Outside)
	b.turn.Outside = slices.DeleteFunc(slices.Compact(b.turn.Outside), func(path string) bool {
		return slices.ContainsFunc(b.turn.Changes, func(c *Change) bool {
			before := c.Before()
			return before.IsLink() && before.Behind != nil && before.Behind.Name == path
		})
	})
}

// addArrivals takes the files that were moved in from somewhere that is not saved: each was
// written before the first of the two checkpoints, and is no saved file under a new name.
func (b *builder) addArrivals(sightings []*Sighting) {
	wasSaved := map[tree.Digest]bool{}
	for _, s := range sightings {
		if s.Before.IsFile() {
			wasSaved[s.Before.Digest] = true
		}
	}
	for _, s := range sightings {
		if s.After.IsFile() && !wasSaved[s.After.Digest] && s.After.Mtime < s.Since-int64(b.traits.TimeGrain) {
			b.arrivals = append(b.arrivals, s)
		}
	}
}

// doubtArrivals keeps a revert from deleting the last copy of something that was not saved, as
// after "mv data data.bak".
func (b *builder) doubtArrivals() {
	var gone []*Change
	isHeld := map[tree.Digest]bool{}
	for _, c := range b.turn.Changes {
		if c.Held && c.Before().IsFile() && c.Doubt == "" {
			isHeld[c.Before().Digest] = true
		}
		if c.isLoss() && !hasGap(c.After().Node) {
			gone = append(gone, c)
		}
	}
	for _, arrival := range b.arrivals {
		if isHeld[arrival.After.Digest] { // the revert brings that file back
			continue
		}
		i := slices.IndexFunc(gone, func(c *Change) bool {
			was := c.Before()
			return was.Kind == platform.Directory || was.Size == arrival.After.Size && was.Mtime == arrival.After.Mtime
		})
		if c := b.changes[arrival.Path]; i >= 0 && c != nil && c.Doubt == "" {
			c.Doubt = "the turn may have moved it here from " + gone[i].Path + ", which was not saved, so it may be the only copy"
		}
	}
}

// addLostFolder takes what a deleted folder held beyond its sightings: a repository, and the files
// that were last saved before the turn had git ignore it.
func (b *builder) addLostFolder(ctx context.Context, s *Sighting, before, after tree.Tree, doubt string) error {
	if s.Before.IsFolder() && HasRepository(before, s.Path) {
		unsaved := &tree.Node{Info: platform.Info{Kind: platform.Directory}, Gap: tree.Repository}
		b.addStep(platform.Join(s.Path, ignore.GitEntry), Step{Before: Version{Node: unsaved}}, doubt)
	}
	lastSaved := b.lastSaved[s.Path]
	if lastSaved == nil || !hasGap(s.Before) {
		return nil
	}
	sightings, err := Compare(ctx, b.root, lastSaved, after)
	for _, inside := range sightings {
		if strings.HasPrefix(inside.Path, s.Path+"/") {
			b.addStep(inside.Path, Step{Version{inside.Before, lastSaved}, Version{nil, after}}, doubt)
		}
	}
	return err
}

// HasRepository reports whether a folder of a checkpoint had a .git folder, which none saves.
func HasRepository(checkpoint tree.Tree, dir string) bool {
	entry := gitEntry(checkpoint, dir)
	return entry != nil && entry.Kind == platform.Directory
}

// IsWorkTree reports whether a checkpoint's root was the top of a git work tree.
func IsWorkTree(checkpoint tree.Tree) bool { return gitEntry(checkpoint, "") != nil }

func gitEntry(checkpoint tree.Tree, dir string) *tree.Node {
	entry, _ := tree.Find(checkpoint, platform.POSIX, platform.Traits{}, platform.Join(dir, ignore.GitEntry))
	return entry
}

// addUnsaved names what the turn did outside the checkpoints, if that still shows.
func (r *reverter) addUnsaved(c *Change) {
	r.remarks.Settled = append(r.remarks.Settled, c.Path)
	if !r.isSelected(c.Path) || r.request.Exclude.Covers(c.Path, false) {
		return
	}
	before := c.Before().Node
	isGone := !r.isOnDisk(c.Path)
	var detail string
	switch {
	case before == nil && isGone:
		return
	case !c.isLoss():
	case isGone && before.Gap == tree.Worktree:
		detail = "it was a work tree, and is gone; to see its own checkpoints, make the folder again and run linkscan there"
	case isGone:
		detail = "it was not saved, and is gone"
	case before.Kind != platform.Directory:
		detail = "it was not saved, and has changed"
	case c.After().Node != nil:
		detail = "it was not saved, and has been replaced"
	}
	uncovered, _ := c.Uncovered()
	r.remarks.Uncovered = append(r.remarks.Uncovered, uncovered)
	if detail != "" {
		r.remarks.Notes = append(r.remarks.Notes, report.Note{Path: c.Path, Kind: report.NotSaved, Detail: detail})
	}
}

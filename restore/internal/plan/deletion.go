package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/tree"
)

// This file answers the one question "may this be deleted?".

// Kept is what the settings of one project protect from deletion.
type Kept struct {
	Patterns *ignore.Patterns
	// Root is the path of the restore's root in that project.
	Root string
}

// screenExtra handles a path that only the tree has.
func (s *screen) screenExtra(c *diff.Change, spare tree.Gap) diff.Screening {
	switch {
	case s.Base != nil:
		return diff.Screening{Gap: tree.Newer}
	case !s.Delete:
		return diff.Screening{Gap: tree.Private}
	}
	gap, byTodaysRules, err := s.spares(c, spare)
	screening := diff.Screening{Gap: gap, Err: err}
	if byTodaysRules && gap == tree.Ignored && s.Source.About().OfRoot {
		screening.Detail = "it is new, and is kept because git ignores it, or did before a restore"
	}
	return screening
}

// spares is the one answer to whether a path that the source lacks may be deleted. It returns
// why not, and whether that is only by the rules that the tree has today. spare is the
// [diff.Folder.Spare] of its folder.
func (s *screen) spares(c *diff.Change, spare tree.Gap) (gap tree.Gap, byTodaysRules bool, err error) {
	isDir := c.Have.IsFolder()
	if spare != tree.NoGap && !c.OnTheWay {
		return spare, false, nil
	}
	coverage := s.Source.Covers(c.Path, isDir)
	if coverage.Gap != tree.NoGap {
		return coverage.Gap, false, nil
	}
	gap, err = s.sparesToday(c, coverage)
	if gap == tree.NoGap {
		return gap, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sparedNow[c.Path] = gap
	return gap, true, nil
}

// sparesToday asks the settings and the ignore rules that are in the tree.
func (s *screen) sparesToday(c *diff.Change, coverage tree.Coverage) (tree.Gap, error) {
	isDir := c.Have.IsFolder()
	switch {
	case s.KeepErr != nil:
		return tree.NoGap, fmt.Errorf("not deleted, since the settings may protect it: %w", s.KeepErr)
	case s.keeps(c.Path, isDir) || s.isReachedByLink(c) && s.keeps(c.At, isDir):
		return tree.Excluded, nil
	case s.Spared[c.Path] != tree.NoGap && !c.Named:
		return s.Spared[c.Path], nil
	case coverage.Certain:
		return tree.NoGap, nil
	}
	ignored, err := s.isIgnored(c.At, isDir)
	switch {
	case err != nil:
		return tree.NoGap, fmt.Errorf("not deleted, since git may ignore it: %w", err)
	case ignored:
		return tree.Ignored, nil
	}
	return tree.NoGap, nil
}

// keeps reports whether some project's settings protect a path.
func (s *screen) keeps(path string, isDir bool) bool {
	return slices.ContainsFunc(s.Keep, func(k Kept) bool { return k.Patterns.Covers(platform.Join(k.Root, path), isDir) })
}

// isIgnored asks today's rules. Behind a link, a path outside the root has rules of its own.
func (s *screen) isIgnored(at string, isDir bool) (bool, error) {
	if s.Root.Syntax.Volume(at) == "" {
		return s.ignored.Ignored(at, isDir)
	}
	dir, name := s.Root.Syntax.Split(at)
	root, err := platform.OpenRoot(s.Root.System, dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	rules := ignore.Live(root)
	defer rules.Close()
	return rules.Ignored(name, isDir)
}

var errNothingInCommon = errors.New("refusing to delete: the source has no file in common with the tree; is it the right one, mounted, and without an extra top folder?")

// checkDelete refuses to delete on the word of a source that looks like the wrong one.
func (s *screen) checkDelete(ctx context.Context) error {
	if !s.Delete || s.Source.About().OfRoot {
		return nil
	}
	if s.Source.NoDelete != nil {
		return fmt.Errorf("refusing to delete: %w", s.Source.NoDelete)
	}
	entries, err := platform.ReadDir(s.Root, nil)
	if err != nil {
		return err
	}
	isContent := func(e platform.Entry) bool { return !isGit(e.Name) && !s.isProtected(e.Name, nil) }
	if !slices.ContainsFunc(entries, isContent) || s.holdsAllNamed() || s.sharesAFile(ctx) {
		return nil
	}
	return errors.Join(context.Cause(ctx), errNothingInCommon)
}

// holdsAllNamed reports whether the user has named paths, and the source has each of them.
func (s *screen) holdsAllNamed() bool {
	if s.selection.Whole() {
		return false
	}
	for _, path := range s.selection.Paths() {
		if n, _ := tree.Find(s.Source, s.Root.Syntax, s.Root.Traits(), path); !n.Exists() {
			return false
		}
	}
	return true
}

func (s *screen) sharesAFile(ctx context.Context) bool {
	cursor := platform.NewCursor(s.Root)
	defer cursor.Close()
	shares := false
	tree.Walk(s.Source, func(path string, n *tree.Node) (enter, more bool) {
		info, err := cursor.Lstat(path)
		if err != nil && n.Archived {
			info, err = cursor.Lstat(norm.NFC.String(path)) // as the comparison will take it
		}
		if err != nil || isGit(n.Name) {
			return false, ctx.Err() == nil
		}
		isListedFile := n.Exists() && !n.IsFolder() || n.Gap == tree.NotInIncrement
		shares = isListedFile && info.Kind != platform.Directory
		return info.Kind == platform.Directory, !shares
	})
	return shares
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

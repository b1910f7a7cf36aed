package plan

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A screen keeps the comparison away from the paths that a restore leaves alone.
type screen struct {
	*Request
	selection *diff.Selection
	// ignored is the rules that are in the tree now.
	ignored *ignore.Lookup
	// protectedPaths and protectedIDs hold Protect and the source itself. An ID also catches
	// other spellings.
	protectedPaths []string
	protectedIDs   map[platform.FileID]bool

	mu    sync.Mutex
	notes []report.Note
	// sparedNow holds the paths that today's rules spare.
	sparedNow map[string]tree.Gap
	fatal     error
}

const protectedDetail = "it is in the source itself, the store or a .git folder, which a restore never changes"

func newScreen(r *Request) (*screen, error) {
	r.Partial = r.Source.About().Partial
	r.Delete = r.Delete && !r.Partial
	selection, err := diff.Select(r.Root, r.Paths)
	if err != nil {
		return nil, err
	}
	if r.ThroughLinks && selection.Whole() {
		return nil, ErrThroughNeedsPaths
	}
	s := &screen{Request: r, selection: selection, protectedIDs: map[platform.FileID]bool{}, sparedNow: map[string]tree.Gap{}}
	cursor := platform.NewCursor(r.Root)
	defer cursor.Close()
	for _, abs := range append(slices.Clone(r.Protect), r.Source.Self) {
		if abs == "" {
			continue
		}
		path, _ := r.Root.Rel(abs)
		s.protectedPaths = append(s.protectedPaths, path)
		if info, err := cursor.Lstat(abs); err == nil && info.ID.Known() {
			s.protectedIDs[info.ID] = true
		}
	}
	if s.liesInProtected(cursor, r.Root.Path) {
		return nil, fmt.Errorf("%s lies in the source, the store or a .git folder, which a restore never changes", r.Root.Path)
	}
	s.ignored = ignore.Live(r.Root)
	return s, nil
}

func (s *screen) close() { s.ignored.Close() }

// screen is the [diff.Request.Screen] of a restore.
func (s *screen) screen(c *diff.Change, spare tree.Gap, peek diff.Peek) diff.Screening {
	_, name := s.Root.Syntax.Split(c.Path)
	isDir := c.Want.IsFolder() || c.Have.IsFolder()
	switch {
	case isGit(name) || s.isAliasOfGit(c, name):
		if c.Want.Exists() {
			s.note(c.Path, "the source's .git is passed over")
		}
		return diff.Screening{Gap: tree.Private}
	case temp.Is(name):
		if c.Want.Exists() {
			s.note(c.Path, "it is named like a restore's temporary file, and is passed over")
		}
		return diff.Screening{Gap: tree.Private}
	case s.isProtected(c.At, c.Have) && !c.Want.Exists():
		return diff.Screening{Gap: tree.Private}
	case s.isProtected(c.At, c.Have):
		return diff.Screening{Gap: tree.Unsafe, Detail: protectedDetail}
	case s.isExcluded(c.Path, isDir) || s.isReachedByLink(c) && s.Exclude.Covers(c.At, isDir):
		return diff.Screening{Gap: tree.Excluded}
	}
	if c.Want == nil && c.Base == nil {
		if spared := s.screenExtra(c, spare); spared != (diff.Screening{}) {
			return spared
		}
	}
	if s.ThroughLinks && c.OnTheWay {
		if followed := s.follow(c); followed != (diff.Screening{}) {
			return followed
		}
	}
	if c.Have.IsFolder() {
		return s.screenFolder(c, peek)
	}
	return diff.Screening{Mistyped: s.isMistyped(c)}
}

// isExcluded reports whether the user has excluded a path, by any name that the source has for it.
func (s *screen) isExcluded(path string, isDir bool) bool {
	if s.Exclude == nil {
		return false
	}
	isCovered := func(alias string) bool { return s.Exclude.Covers(alias, isDir) }
	return s.Exclude.Match(path, isDir) || slices.ContainsFunc(s.Source.Aliases[path], isCovered)
}

// isReachedByLink reports whether a followed link has led to another path in the tree, which patterns
// may match too.
func (s *screen) isReachedByLink(c *diff.Change) bool {
	return c.At != c.Path && s.Root.Syntax.Volume(c.At) == ""
}

func (s *screen) note(path, detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = append(s.notes, report.Note{Path: path, Kind: report.NotSaved, Detail: detail})
}

// screenFolder keeps the walk out of other people's repositories, and of locked folders.
func (s *screen) screenFolder(c *diff.Change, peek diff.Peek) diff.Screening {
	if s.mustBeOpened(c) {
		return diff.Screening{Closed: true}
	}
	sameNames := c.Want != nil && c.Want.Stamps(&c.Have.Info)
	if s.Partial || c.OnTheWay || sameNames {
		return diff.Screening{}
	}
	present := peek(ignore.GitEntry)
	if present == nil {
		return diff.Screening{}
	}
	foreign := diff.Screening{Gap: tree.Repository}
	if present.IsFile() && isLinkedWorkTree(s.Root.Abs(c.At)) {
		foreign.Gap = tree.Worktree
	}
	if !c.Want.Exists() {
		return foreign
	}
	foreign.Detail = "it is another git work tree now, and is left alone unless a PATH names it"
	recorded, _ := tree.Find(s.Source, s.Root.Syntax, platform.Traits{}, platform.Join(c.Path, ignore.GitEntry))
	isAnother := recorded == nil || recorded.ID.Known() && recorded.ID.Low != present.ID.Low
	switch {
	case !c.Want.IsFolder() || foreign.Gap == tree.Worktree || s.Source.About().OfRoot && isAnother:
		return foreign
	case recorded == nil:
		// A backup may have left .git out on purpose. Its files are restored, and no others deleted.
		return diff.Screening{Spare: tree.Repository}
	}
	return diff.Screening{}
}

func isLinkedWorkTree(dir string) bool {
	repo := git.At(dir)
	return repo != nil && repo.Linked()
}

// mustBeOpened reports whether a folder is the user's own, cannot be looked into, and is one
// that the restore may open.
func (s *screen) mustBeOpened(c *diff.Change) bool {
	const readAndSearch = 0o500
	_, opened := s.Unlocked[c.At]
	if opened || c.Have.Perm&readAndSearch == readAndSearch || !s.CanOpen(c.Have) {
		return false
	}
	modeChanges := c.Want.IsFolder() && !c.Want.Implied && c.Want.Has.Any(tree.Mode) && c.Want.Perm != c.Have.Perm
	return s.OpensFolders || !c.Partly && (modeChanges || !c.Want.IsFolder())
}

// CanOpen reports whether the user is bound by a folder's mode, and may change it.
func (p Policy) CanOpen(folder *tree.Node) bool {
	return !p.Root && folder.Has.Any(tree.Owner) && folder.Owner.User == p.Owner.User && !folder.Immutable
}

// IsPrivate reports whether a name is one that no comparison looks at.
func IsPrivate(name string) bool { return isGit(name) || temp.Is(name) }

// isGit reports whether any filesystem takes name for ".git".
func isGit(name string) bool {
	if len(name) < len(ignore.GitEntry) || name[0] != '.' && name[0] < 0x80 {
		return false
	}
	return platform.Traits{FoldsCase: true, FoldsUnicode: true}.Key(name) == ignore.GitEntry
}

// isAliasOfGit catches spellings of .git that only the volume knows, such as the short name GIT~1.
func (s *screen) isAliasOfGit(c *diff.Change, name string) bool {
	if c.Have == nil || !c.Have.ID.Known() || !strings.Contains(name, "~") {
		return false
	}
	cursor := platform.NewCursor(s.Root)
	defer cursor.Close()
	dir, _ := s.Root.Syntax.Split(c.At)
	info, err := cursor.Lstat(platform.Join(dir, ignore.GitEntry))
	return err == nil && info.ID == c.Have.ID
}

func (s *screen) isProtected(path string, have *tree.Node) bool {
	return have != nil && s.protectedIDs[have.ID] || slices.Contains(s.protectedPaths, path)
}

// liesInProtected reports whether an absolute path is in a .git or a protected folder.
func (s *screen) liesInProtected(cursor *platform.Cursor, abs string) bool {
	for {
		dir, name := s.Root.Syntax.Split(abs)
		info, _ := cursor.Lstat(abs) // what cannot be seen is judged by its path
		path, _ := s.Root.Rel(abs)
		if isGit(name) || s.isProtected(path, &tree.Node{Info: info}) {
			return true
		}
		if name == "" {
			return false
		}
		abs = dir
	}
}

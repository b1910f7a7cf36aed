package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// Claude is Claude Code's own backups of the files that its tools edited, as they were
// before one prompt. It never writes to the client's history.
type Claude struct {
	Source
	*Prompt
	backups *backupSet
}

// A backup is an entry of a transcript, and the conversation that made it.
type backup struct {
	*claude.Backup
	*conversation
}

// Open returns the files as they truly were before the prompt. Unlike the client it counts
// abandoned branches and forks, and takes the earliest backup of a file that is known by
// two paths.
func (p *Prompt) Open() *Claude {
	set := new(backupSet)
	for _, branch := range append([]*Prompt{p}, p.forks...) {
		if branch.place < 0 {
			continue
		}
		for _, b := range branch.history.Before(branch.place) {
			set.entries = append(set.entries, backup{b, branch.conversation})
		}
	}
	if len(p.forks) > 0 { // one conversation's are in order already
		slices.SortStableFunc(set.entries, func(a, b backup) int { return strings.Compare(a.Time, b.Time) })
	}
	c := &Claude{Source: *set.source(p.root), Prompt: p, backups: set}
	c.Self, _ = realPath(filepath.Dir(p.backupFolder)) // what is not there needs no protection
	return c
}

// Snapshots returns the files as they were before this prompt, and before the conversation's
// next one, if there is one. Both trees hold the same paths: those whose backup is another
// in the second. The caller closes them.
func (p *Prompt) Snapshots() (before, after *Source, ok bool) {
	if p.place+1 == len(p.history) {
		return nil, nil, false
	}
	earlier := map[string]*claude.Backup{}
	for _, b := range p.history[p.place].Backups {
		earlier[b.Key] = b
	}
	var first, second backupSet
	for _, now := range p.history[p.place+1].Backups {
		was := earlier[now.Key]
		if was == nil || was.File == now.File {
			continue
		}
		// A file keeps one path in both trees, even if its folder became a link in between.
		later := *now
		later.RealParent = was.RealParent
		first.entries = append(first.entries, backup{was, p.conversation})
		second.entries = append(second.entries, backup{&later, p.conversation})
	}
	return first.source(p.root), second.source(p.root), true
}

// realPath is where a file really was. It passed through no link then, so it can be reached
// without following one now.
func (c *conversation) realPath(b *claude.Backup) string {
	path := c.here(b.Key)
	if b.RealParent == "" {
		return path
	}
	_, name := platform.POSIX.Split(path)
	return platform.Join(c.here(b.RealParent), name)
}

// RealPath returns the path by which this source knows the file or folder that the client
// knew at path, which may be through a linked folder. Any other is returned as it is.
func (c *Claude) RealPath(path string) string {
	abs := c.root.Abs(path)
	info, err := os.Lstat(abs)
	isFolder := err == nil && info.IsDir()
	for _, b := range c.backups.entries {
		rest, below := platform.Below(abs, b.here(b.Key))
		// A folder that was itself all along still holds the rest.
		if !below || rest != "" && isFolder {
			continue
		}
		actual, sameEnd := strings.CutSuffix(b.realPath(b.Backup), strings.TrimSuffix("/"+rest, "/"))
		if sameEnd {
			actual, _ = c.root.Rel(actual)
			return actual
		}
	}
	return path
}

// A backupSet makes a tree of some backups. A file's Ref is its place in entries.
type backupSet struct {
	entries []backup
	// folders holds the open folders of backups, by path.
	folders map[string]*platform.Root
}

// source returns the tree. Of the backups of one path, the first counts.
func (s *backupSet) source(root *platform.Root) *Source {
	src := &Source{Release: s.close, Aliases: map[string][]string{}}
	builder := tree.Builder{Syntax: root.Syntax}
	traits := root.Traits()
	seen := map[string]bool{}
	for i, b := range s.entries {
		path, inside := root.Rel(b.realPath(b.Backup))
		if known, isInside := root.Rel(b.here(b.Key)); isInside && known != path {
			src.Aliases[path] = append(src.Aliases[path], known)
		}
		if seen[traits.Key(path)] {
			continue
		}
		seen[traits.Key(path)] = true
		switch {
		case path == "":
			src.Refused = append(src.Refused, tree.Refusal{Path: ".", Why: errors.New("the source gives it no name")})
		case !inside && root.Syntax.Volume(path) == "":
			src.Refused = append(src.Refused, tree.Refusal{Path: path, Why: errors.New("it was outside the project, on another system")})
		default:
			builder.Add(path, s.node(i))
		}
	}
	memory, refused := builder.Finish(nil)
	memory.Partial = true
	memory.Content = s.open
	src.Tree = memory
	src.Refused = append(src.Refused, refused...)
	return src
}

func (s *backupSet) node(i int) tree.Node {
	b := s.entries[i]
	if b.File == "" && !b.Failed {
		return tree.Node{} // the path was absent
	}
	n := tree.Node{Info: platform.Info{Kind: platform.Regular}, Ref: uint64(i)}
	info, err := s.stat(b)
	switch {
	case errors.Is(err, tree.ErrMissing):
		n.Gap = tree.Missing
		n.Detail = err.Error()
	case err != nil:
		n.Gap = tree.Damaged
		n.Detail = err.Error()
	default:
		n.Has = tree.Mode | tree.Size | tree.Time
		n.Perm = info.Perm
		n.Size = info.Size
		n.Mtime = info.Mtime
	}
	return n
}

// stat describes a backup. Its name is one component, so it cannot lead out of the folder.
func (s *backupSet) stat(b backup) (platform.Info, error) {
	var info platform.Info
	if b.Failed {
		return info, fmt.Errorf("%w: Claude Code made no backup of it", tree.ErrMissing)
	}
	folder, err := s.folder(b.backupFolder)
	if err == nil {
		info, err = folder.Lstat(b.File)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: Claude Code's backup %s is gone", tree.ErrMissing, b.File)
	case err != nil:
		err = fmt.Errorf("its backup %s: %w", b.File, platform.Cause(err))
	case info.Kind != platform.Regular:
		err = fmt.Errorf("its backup %s is a %s, not a file", b.File, info.Kind)
	}
	return info, err
}

func (s *backupSet) folder(path string) (*platform.Root, error) {
	if folder := s.folders[path]; folder != nil {
		return folder, nil
	}
	folder, err := platform.OpenRoot(platform.OS(), path)
	if err != nil {
		return nil, err
	}
	if s.folders == nil {
		s.folders = map[string]*platform.Root{}
	}
	s.folders[path] = folder
	return folder, nil
}

func (s *backupSet) open(file *tree.Node) (io.ReadCloser, error) {
	b := s.entries[file.Ref]
	folder := s.folders[b.backupFolder]
	if folder == nil {
		return nil, tree.ErrMissing
	}
	content, _, err := folder.Open(b.File)
	return content, err
}

func (s *backupSet) close() error {
	var err error
	for _, folder := range s.folders {
		err = errors.Join(err, folder.Close())
	}
	s.folders = nil
	return err
}

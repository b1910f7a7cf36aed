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
	"github.com/linkscan/linkscan/restore"
)

// Claude is Claude Code's own backups of the files that its tools edited, as they
// were before one prompt. It never writes to the client's history.
type Claude struct {
	*Prompt
	// folders holds the open folders of backups, by path.
	folders map[string]*platform.Root
	entries []backup
	tree    restore.Tree
	about   restore.About
}

// A backup is an entry, and the conversation that made it.
type backup struct {
	*claude.Backup
	*conversation
}

// Open returns the files as they truly were before the prompt. Unlike the client it
// counts abandoned branches and forks, and takes the earliest backup of a file that is
// known by two paths.
func (p *Prompt) Open() *Claude {
	c := &Claude{Prompt: p, folders: map[string]*platform.Root{}}
	for _, branch := range append([]*Prompt{p}, p.forks...) {
		if branch.place >= 0 {
			for _, b := range branch.history.Before(branch.place) {
				c.entries = append(c.entries, backup{b, branch.conversation})
			}
		}
	}
	if len(p.forks) > 0 { // one conversation's are in order already
		slices.SortStableFunc(c.entries, func(a, b backup) int { return strings.Compare(a.Time, b.Time) })
	}
	traits, seen := p.root.Traits(), map[string]bool{}
	for i, b := range c.entries {
		path, inside := p.root.Rel(b.realPath(b.Backup))
		if seen[traits.Key(path)] {
			continue
		}
		seen[traits.Key(path)] = true
		switch item := c.item(i); {
		case inside:
			c.tree.Add(path, item)
		case p.root.Syntax.Volume(path) == "":
			c.tree.Refuse(path, errors.New("it was outside the project, on another system"))
		default:
			c.tree.AddOutside(p.root.Syntax, path, item)
		}
	}
	c.about = c.tree.Finish()
	c.about.Self, _ = realPath(filepath.Dir(p.backups)) // what is not there needs no protection
	return c
}

// realPath is where a file really was. It passed through no link then, so it can be
// reached without following one now.
func (c *conversation) realPath(b *claude.Backup) string {
	path := c.here(b.Key)
	if _, name := platform.POSIX.Split(path); b.RealParent != "" {
		return platform.Join(c.here(b.RealParent), name)
	}
	return path
}

// RealPath returns the path by which this source knows the file or folder that the client
// knew at path, which may be through a linked folder. Any other is returned as it is.
func (c *Claude) RealPath(path string) string {
	for _, b := range c.entries {
		rest, below := platform.Below(c.root.Abs(path), b.here(b.Key))
		if !below {
			continue
		}
		actual, sameEnd := strings.CutSuffix(b.realPath(b.Backup), strings.TrimSuffix("/"+rest, "/"))
		// A folder that was itself all along still holds the rest.
		if info, err := os.Lstat(c.root.Abs(path)); sameEnd && (rest == "" || err != nil || !info.IsDir()) {
			path, _ = c.root.Rel(actual)
			break
		}
	}
	return path
}

func (c *Claude) item(i int) restore.Item {
	b, it := c.entries[i], restore.Item{Info: platform.Info{Kind: platform.Regular}, Ref: uint64(i)}
	if b.File == "" && !b.Failed {
		it.State = restore.Absent
		return it
	}
	info, err := c.stat(b)
	if it.Size, it.Perm, it.Mtime = info.Size, info.Perm, info.Mtime; err != nil {
		it.State, it.Err = restore.Lost, err
	}
	return it
}

// stat describes a backup. Its name is one component, so it cannot lead out of the folder.
func (c *Claude) stat(b backup) (info platform.Info, err error) {
	if b.Failed {
		return info, fmt.Errorf("%w: Claude Code made no backup of it", restore.ErrMissing)
	}
	if c.folders[b.backups] == nil {
		c.folders[b.backups], err = platform.OpenRoot(platform.OS(), b.backups)
	}
	if err == nil {
		info, err = c.folders[b.backups].Lstat(b.File)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w: Claude Code's backup %s is gone", restore.ErrMissing, b.File)
	case err != nil:
		err = fmt.Errorf("its backup %s: %w", b.File, platform.Cause(err))
	case info.Kind != platform.Regular:
		err = fmt.Errorf("its backup %s is a %s, not a file", b.File, info.Kind)
	}
	return info, err
}

// About implements [restore.Source].
func (c *Claude) About() restore.About { return c.about }

// NewReader implements [restore.Source].
func (c *Claude) NewReader() restore.Reader {
	return c.tree.Reader(func(file *restore.Item) (io.ReadCloser, error) {
		b := c.entries[file.Ref]
		f, _, err := c.folders[b.backups].Open(b.File)
		return f, err
	})
}

// Close releases the folders of backups.
func (c *Claude) Close() (err error) {
	for _, folder := range c.folders {
		if folder != nil {
			err = errors.Join(err, folder.Close())
		}
	}
	return err
}

// Edits calls each for every file that differs in the snapshot of the conversation's
// next prompt. It reports whether there is one.
func (p *Prompt) Edits(each func(restore.Edit)) bool {
	if p.place+1 == len(p.history) {
		return false
	}
	before := map[string]*claude.Backup{}
	for _, b := range p.history[p.place].Backups {
		before[b.Key] = b
	}
	for _, is := range p.history[p.place+1].Backups {
		was := before[is.Key]
		if was == nil || was.File == is.File {
			continue
		}
		each(restore.Edit{Action: restore.ActionOf(was.File != "", is.File != ""), Content: func(limit int64) (before, after []byte, err error) {
			if before, err = p.readBackup(was.File, limit); err == nil {
				after, err = p.readBackup(is.File, limit)
			}
			return before, after, err
		}})
	}
	return true
}

func (c *conversation) readBackup(name string, limit int64) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	folder, err := platform.OpenRoot(platform.OS(), c.backups)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return restore.ReadFile(folder, name, limit)
}

package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Claude is Claude Code's own backups of the files that its tools edited, as they
// were before one prompt. It never writes to the client's history.
type Claude struct {
	*Prompt
	// folder holds the backups; it is nil if folderErr says why not.
	folder    *platform.Root
	folderErr error
	files     []string
	tree      restore.Tree
	about     restore.About
}

// Open returns the files as they truly were before the prompt. Unlike the client it
// counts abandoned branches, and takes the earliest backup of a file that is known
// by two paths.
func (p *Prompt) Open() *Claude {
	c := &Claude{Prompt: p}
	c.folder, c.folderErr = platform.OpenRoot(platform.OS(), p.backups)
	traits, seen := p.root.Traits(), map[string]bool{}
	for _, b := range p.history.Before(p.place) {
		path, inside := p.root.Rel(p.realPath(b))
		if seen[traits.Key(path)] {
			continue
		}
		seen[traits.Key(path)] = true
		switch item := c.item(b); {
		case inside:
			c.tree.Add(path, item)
		case p.root.Syntax.Volume(path) == "":
			c.tree.Refuse(path, errors.New("it was outside the project, on another system"))
		default:
			c.tree.AddOutside(p.root.Syntax, path, item)
		}
	}
	c.about = c.tree.Finish()
	if c.folder != nil {
		c.about.Self = c.folder.Path
	}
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

// RealPath returns the path by which this source knows the file that the client knew
// at path, which may be through a linked folder. Any other path is returned as it is.
func (c *Claude) RealPath(path string) string {
	for _, b := range c.history.Before(c.place) {
		if c.here(b.Key) == c.root.Abs(path) {
			path, _ = c.root.Rel(c.realPath(b))
			break
		}
	}
	return path
}

func (c *Claude) item(b *claude.Backup) restore.Item {
	it := restore.Item{Info: platform.Info{Kind: platform.Regular}, Ref: uint64(len(c.files))}
	c.files = append(c.files, b.File)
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
func (c *Claude) stat(b *claude.Backup) (info platform.Info, err error) {
	if b.Failed {
		return info, fmt.Errorf("%w: Claude Code made no backup of it", restore.ErrMissing)
	}
	if err = c.folderErr; err == nil {
		info, err = c.folder.Lstat(b.File)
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
		f, _, err := c.folder.Open(c.files[file.Ref])
		return f, err
	})
}

// Close releases the folder of backups.
func (c *Claude) Close() error {
	if c.folder == nil {
		return nil
	}
	return c.folder.Close()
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

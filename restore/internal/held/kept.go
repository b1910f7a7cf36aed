package held

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// File is a held file that a turn changed or deleted.
type File struct {
	Turn report.CheckpointID
	// Intact is the last checkpoint before the change.
	Intact report.CheckpointID
	// Before is the file whose content is kept. Of After, only the digest is.
	Before, After Node
	// Doubt, if set, is why the change may not be all the turn's.
	Doubt string
	// Again says that this is a later copy of a file: someone else wrote it between two of the
	// turn's changes.
	Again bool
	Span  span

	// content is set until the file is written, and contentFile after.
	content     []byte
	contentFile string
}

// Path returns the file's path, or that of the link to it.
func (f *File) Path() string { return f.Before.Name }

// Open returns the content of Before.
func (f *File) Open() (io.ReadCloser, error) {
	content, err := f.Span.read(f.contentFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, tree.ErrMissing
	case err != nil:
		return nil, err
	case sha256.Sum256(content) != f.Before.file().Digest:
		return nil, errors.New("its held copy is damaged")
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

type keptSet struct{ Files []File }

// newest returns the last copy that was kept of a path, or nil.
func (s *keptSet) newest(path string) *File {
	for i := range slices.Backward(s.Files) {
		if s.Files[i].Path() == path {
			return &s.Files[i]
		}
	}
	return nil
}

// readKept returns a turn's kept set, which is empty once it has expired.
func (c *Copies) readKept(turn report.CheckpointID) (*keptSet, error) {
	set := new(keptSet)
	info, err := os.Stat(c.path(turn, keptList))
	if err != nil || time.Since(info.ModTime()) > c.rules.Keep {
		return set, ignoreAbsence(err)
	}
	if err := readList(c.path(turn, keptList), set); err != nil {
		return nil, err
	}
	for i := range set.Files {
		set.Files[i].contentFile = c.path(turn, keptContent)
	}
	return set, nil
}

// writeKept stores a set. A file that the turn has put back as it was is erased from it.
func (c *Copies) writeKept(turn report.CheckpointID, set *keptSet) error {
	contentFile := c.path(turn, keptContent)
	var files []File
	for _, f := range set.Files {
		if same(&f.Before, &f.After) {
			if err := f.Span.erase(contentFile); err != nil {
				return err
			}
			continue
		}
		if f.contentFile == "" {
			offset, err := write(contentFile, os.O_APPEND, f.content, false)
			if err != nil {
				return err
			}
			f.Span = span{offset, int64(len(f.content))}
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return c.eraseKept(turn)
	}
	// This may be the only copy there is, so it is flushed. It must not expire before its list.
	now := time.Now()
	if _, err := write(contentFile, os.O_APPEND, nil, true); err != nil {
		return err
	}
	return errors.Join(writeList(c.path(turn, keptList), keptSet{files}, true), os.Chtimes(contentFile, now, now))
}

func (c *Copies) eraseKept(turn report.CheckpointID) error {
	return errors.Join(ignoreAbsence(os.Remove(c.path(turn, keptContent))), ignoreAbsence(os.Remove(c.path(turn, keptList))))
}

func (s span) erase(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return ignoreAbsence(err)
	}
	_, err = file.WriteAt(make([]byte, s.Length), s.Offset)
	return errors.Join(err, file.Close())
}

// Trim erases what a turn has kept of the files behind links, where it changed only the link. That
// waits for the turn's end, since it may go on to change the file.
func (c *Copies) Trim(turn report.CheckpointID, live tree.Reader) error {
	set, err := c.readKept(turn)
	if err != nil {
		return err
	}
	trimmed := false
	for i := range set.Files {
		f := &set.Files[i]
		if f.Before.Behind == nil {
			continue
		}
		now := Node{*f.Before.Behind}
		_, unreadable := capture(live, &now, c.rules.MaxFileSize)
		if unreadable != nil || now.Digest != f.Before.Behind.Digest {
			continue
		}
		if err := f.Span.erase(f.contentFile); err != nil {
			return err
		}
		f.Before.Behind = nil
		f.After.Behind = nil
		trimmed = true
	}
	if !trimmed {
		return nil
	}
	return c.writeKept(turn, set)
}

// KeptBy returns the files that one turn changed or deleted.
func (c *Copies) KeptBy(turn report.CheckpointID) ([]File, error) {
	set, err := c.readKept(turn)
	if err != nil {
		return nil, err
	}
	return set.Files, nil
}

// Kept returns the files that the turns from one on changed or deleted, oldest turn first.
func (c *Copies) Kept(from report.CheckpointID) ([]File, error) {
	turns, err := c.turnsWith(keptList)
	var all []File
	for _, turn := range turns {
		if turn >= from {
			files, failed := c.KeptBy(turn)
			all = append(all, files...)
			err = errors.Join(err, failed)
		}
	}
	return all, err
}

// Over returns a checkpoint's tree with kept files in its gaps and behind its links: those
// that it saw with the very size and time of the copy, and that were lost after it.
func Over(checkpoint tree.Tree, id report.CheckpointID, kept []File) tree.Tree {
	o := &overlay{Tree: checkpoint, folders: map[string][]*File{}}
	for i := range kept {
		if f := &kept[i]; f.Intact >= id {
			dir, _ := platform.POSIX.Split(f.Path())
			o.folders[dir] = append(o.folders[dir], f)
		}
	}
	if len(o.folders) == 0 {
		return checkpoint
	}
	return o
}

type overlay struct {
	tree.Tree
	folders map[string][]*File
}

func (o *overlay) NewReader() tree.Reader { return overlayReader{o.Tree.NewReader(), o.folders} }

type overlayReader struct {
	tree.Reader
	folders map[string][]*File
}

func (r overlayReader) List(path string, folder *tree.Node, buf []tree.Node) ([]tree.Node, error) {
	nodes, err := r.Reader.List(path, folder, buf)
	if err != nil {
		return nodes, err
	}
	for _, f := range r.folders[path] {
		_, name := platform.POSIX.Split(f.Path())
		if n := tree.Search(nodes[len(buf):], name); n != nil && f.fills(n) {
			*n = f.Before.Node
			n.Name = name
		}
	}
	return nodes, nil
}

// fills reports whether the file is the one that a checkpoint saw at its path, and did not save.
func (f *File) fills(n *tree.Node) bool {
	held, seen := &f.Before.Node, n
	switch {
	case n.Kind != held.Kind:
		return false
	case n.Behind != nil && !n.Behind.Digest.Known() && held.Behind != nil:
		held, seen = held.Behind, n.Behind
	case n.Gap != tree.Ignored:
		return false
	}
	return seen.Size == held.Size && seen.Mtime == held.Mtime
}

func (r overlayReader) holder(path string, file *tree.Node) *File {
	dir, _ := platform.POSIX.Split(path)
	for _, f := range r.folders[dir] {
		if f.Path() == path && !f.Before.isBareLink() && f.Before.file().Digest == file.Digest {
			return f
		}
	}
	return nil
}

func (r overlayReader) Open(path string, file *tree.Node) (io.ReadCloser, error) {
	if f := r.holder(path, file); f != nil {
		return f.Open()
	}
	return r.Reader.Open(path, file)
}

func (r overlayReader) Check(path string, file *tree.Node) error {
	if r.holder(path, file) != nil {
		return tree.CheckOpens(r, path, file)
	}
	return r.Reader.Check(path, file)
}

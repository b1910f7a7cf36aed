package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// A writer carries out steps on one goroutine. It is the only code that changes a
// tree: this file prepares entries, and swap.go puts them in place.
type writer struct {
	*applier
	// findings hides the plan's: a writer adds only to its own.
	findings
	cursor *platform.Cursor
	buffers
	// isRoot says that recorded owners can be restored.
	isRoot bool
	// noClones says that copying from the source has proved no better than writing.
	noClones bool
}

func (a *applier) newWriter(cursor *platform.Cursor) *writer {
	w := &writer{applier: a, cursor: cursor, isRoot: os.Geteuid() == 0}
	a.writers = append(a.writers, w)
	return w
}

func (w *writer) finish(s *step, err error) {
	s.stop(err)
	if s.done = err == nil; !s.grouped {
		s.written = nil
	}
	w.count(1)
}

// lost notes metadata that could not be set.
func (w *writer) lost(s *step, what string, err error) {
	if err != nil {
		w.note(s.path, Metadata, what+" could not be set: "+strings.ReplaceAll(platform.Cause(err).Error(), "\n", "; "))
	}
}

// clear removes what is at a step's path.
func (w *writer) clear(s *step) error {
	d, name, err := w.cursor.Parent(s.at())
	if err == nil {
		err = w.remove(s, d, name)
	}
	s.done = err == nil && s.want.State == Absent
	return err
}

func (w *writer) makeFolder(s *step) error {
	d, name, err := w.cursor.Parent(s.path)
	if err != nil {
		return err
	}
	perm, _ := permFor(s.want, nil)
	if err := d.Mkdir(name, perm&0o777|0o700); err != nil {
		return err
	}
	s.touched = true
	made, err := d.Lstat(name)
	s.written = &made
	return err
}

// held opens a step's folder, provided that it is the one that the plan saw or made.
func (w *writer) held(s *step) (platform.Dir, error) {
	d, err := w.cursor.Dir(s.path)
	if err != nil {
		return nil, err
	}
	now, err := d.Stat()
	known := s.written
	if known == nil {
		known = s.before
	}
	if err == nil && now.ID != known.ID {
		err = ErrChanged
	}
	return d, err
}

func (w *writer) chmodFolder(s *step, perm platform.Perm) error {
	d, err := w.held(s)
	if err != nil {
		return err
	}
	return d.Chmod(perm)
}

// finishFolder sets a folder's attributes, once nothing more is written in it.
func (w *writer) finishFolder(s *step) error {
	perm, exact := permFor(s.want, nil)
	made := s.written != nil
	chown := made && w.isRoot && s.want.HasOwner && s.want.Owner != s.written.Owner
	chmod := !made || exact && (perm^s.written.Perm)&s.permMask != 0
	touch := made && w.options.PreserveTimes && s.want.Mtime != 0
	if !chown && !chmod && !touch {
		return nil
	}
	d, err := w.held(s)
	if err != nil {
		return err
	}
	if chown {
		w.lost(s, "its owner", d.Chown(s.want.Owner))
	}
	if touch {
		w.lost(s, "its time", d.SetModTime(s.want.Mtime))
	}
	if chmod {
		err = d.Chmod(perm)
		s.touched = s.touched || err == nil
	}
	if made {
		w.lost(s, "its mode", err)
		return nil
	}
	return err
}

// writeFile fills a temporary sibling, and puts that in place.
func (w *writer) writeFile(ctx context.Context, s *step, content io.Reader) error {
	d, name, err := w.cursor.Parent(s.at())
	if err != nil {
		return err
	}
	var present *platform.Info
	if s.wasFile() {
		present = s.before
	}
	perm, exact := permFor(s.want, present)
	// Until it has its final owner and ACL, it is for us alone.
	first := perm & 0o777
	if present != nil || w.isRoot && s.want.HasOwner && s.want.Owner != (platform.Owner{}) {
		first = 0o600
	}
	temporary := w.temporary()
	f, err := w.create(ctx, s, d, temporary, first, content)
	if f == nil {
		return err
	}
	switch {
	case err != nil:
	case s.inPlace:
		return errors.Join(w.overwrite(ctx, s, d, name, f, perm), f.Close(), w.discard(d, temporary))
	default:
		err = w.dress(s, d, name, f, perm, exact)
	}
	if closed := f.Close(); err == nil {
		err = closed
	}
	if err != nil {
		_ = w.discard(d, temporary) // the first error is the one to report
		return err
	}
	return w.install(s, d, temporary, name)
}

// create makes a file with the content. If it returns a file, that exists, even
// beside an error.
func (w *writer) create(ctx context.Context, s *step, d platform.Dir, name string, perm platform.Perm, content io.Reader) (platform.File, error) {
	if from, ok := content.(platform.File); ok && !w.noClones {
		f, err := d.Copy(name, perm, from)
		if w.noClones = errors.Is(err, errors.ErrUnsupported); !w.noClones {
			return f, err
		}
	}
	f, err := d.Create(name, perm)
	if err != nil {
		return nil, err
	}
	if s.want.Digest == (Digest{}) || w.about.SelfChecked {
		return f, w.copy(ctx, f, content, true)
	}
	sum := sha256.New()
	if err := w.copy(ctx, f, io.TeeReader(content, sum), true); err != nil {
		return f, err
	}
	if Digest(sum.Sum(nil)) != s.want.Digest {
		return f, sourceError{errBadHash}
	}
	return f, nil
}

// copy writes content to f. In a new file, blocks of zeros become holes.
func (w *writer) copy(ctx context.Context, f platform.File, content io.Reader, isNew bool) error {
	block, zeros := w.blocks() // a writer never fills the second
	for size, end := int64(0), int64(0); ctx.Err() == nil; {
		n, ended, err := fill(content, block)
		if err != nil {
			return sourceError{err}
		}
		if n > 0 && (!isNew || !bytes.Equal(block[:n], zeros)) {
			if _, err := f.WriteAt(block[:n], size); err != nil {
				return err
			}
			end = size + int64(n)
		}
		if size += int64(n); ended && (end != size || !isNew) {
			return f.Truncate(size)
		} else if ended {
			return nil
		}
	}
	return context.Cause(ctx)
}

// dress gives a new file its owner, attributes, mode and time, in the order in
// which none undoes another.
func (w *writer) dress(s *step, d platform.Dir, name string, f platform.File, perm platform.Perm, exact bool) error {
	made, err := f.Stat()
	if err != nil {
		return err
	}
	s.written = &made
	owner := made.Owner
	if w.isRoot && s.want.HasOwner {
		owner = s.want.Owner
	} else if s.wasFile() {
		owner = s.before.Owner
	}
	if owner != made.Owner {
		perm = w.setOwner(s, f, owner, perm)
	}
	if s.wasFile() {
		if owner != s.before.Owner {
			perm &^= platform.SetID
		}
		old, _, err := d.Open(name)
		if err != nil {
			return err
		}
		w.lost(s, "its attributes", errors.Join(f.Inherit(old), old.Close()))
	}
	if s.want.Mode == ExactMode && s.want.Perm&^perm&platform.SetID != 0 {
		w.note(s.path, Metadata, setIDDetail)
	}
	if exact && (s.wasFile() || perm != made.Perm) {
		if err := f.Chmod(perm); s.permMask != 0 {
			w.lost(s, "its mode", err)
		}
	}
	if w.options.PreserveTimes && s.want.Mtime != 0 {
		w.lost(s, "its time", f.SetModTime(s.want.Mtime))
	}
	return nil
}

// setOwner sets as much of owner as it may, and returns the mode that is then
// safe: what was meant for one group is not given to another.
func (w *writer) setOwner(s *step, f platform.File, owner platform.Owner, perm platform.Perm) platform.Perm {
	err := f.Chown(owner)
	if err == nil {
		return perm
	}
	w.lost(s, "its owner", err)
	if owner.Group != s.written.Owner.Group && f.Chown(platform.Owner{User: s.written.Owner.User, Group: owner.Group}) != nil {
		perm &^= 0o070 &^ (perm & 0o007 << 3)
	}
	return perm &^ platform.SetID
}

// overwrite copies finished content into the file that is there, for all its names.
func (w *writer) overwrite(ctx context.Context, s *step, d platform.Dir, name string, from platform.File, perm platform.Perm) error {
	f, now, err := openToOverwrite(s, d, name)
	if err != nil {
		return err
	}
	s.touched = true
	// Stopping halfway would leave the file neither old nor new.
	err = w.copy(context.WithoutCancel(ctx), f, io.NewSectionReader(from, 0, 1<<62), false)
	if err == nil && (perm^now.Perm)&s.permMask != 0 {
		w.lost(s, "its mode", f.Chmod(perm))
	}
	if err == nil && w.options.PreserveTimes && s.want.Mtime != 0 {
		w.lost(s, "its time", f.SetModTime(s.want.Mtime))
	}
	return errors.Join(err, f.Close())
}

// openToOverwrite opens the file that the plan saw. Its owner may write a read-only one,
// as a rename would replace it.
func openToOverwrite(s *step, d platform.Dir, name string) (platform.File, platform.Info, error) {
	held, now, err := d.Open(name)
	if err != nil {
		return nil, now, err
	}
	defer held.Close()
	if !s.still(&now) {
		return nil, now, ErrChanged
	}
	if now.Perm&0o200 == 0 && held.Chmod(now.Perm|0o200) == nil {
		defer held.Chmod(now.Perm) //nolint:errcheck // it has just worked, and the caller sets the final mode
	}
	f, opened, err := d.OpenInPlace(name)
	if err == nil && opened.ID != now.ID {
		return nil, now, errors.Join(ErrChanged, f.Close())
	}
	return f, now, err
}

// link makes a symlink, a junction, or another name of a file. A name that cannot
// join its file is left undone.
func (w *writer) link(s *step) error {
	switch {
	case s.inPlace && !s.origin.done:
		s.skip, s.err = s.origin.skip, s.origin.err
		return nil
	case s.inPlace:
		s.done = true
		return nil
	case s.origin != nil:
		return w.join(s)
	}
	d, name, err := w.cursor.Parent(s.at())
	if err != nil {
		return err
	}
	link, temporary := *s.want.Link, w.temporary()
	if w.root.Syntax == platform.Windows && !link.IsDir && link.Tag == 0 {
		link.IsDir = w.leadsToFolder(s.at(), link) // other systems do not record this
	}
	if err := d.MakeLink(temporary, link); err != nil {
		return err
	}
	if w.isRoot && s.want.HasOwner {
		w.lost(s, "its owner", d.ChownLink(temporary, s.want.Owner))
	}
	made, err := d.Lstat(temporary)
	if err != nil {
		return fmt.Errorf("the system made no link: %s", platform.Cause(err).Error())
	}
	s.written = &made
	w.finish(s, w.install(s, d, temporary, name))
	return nil
}

func (w *writer) join(s *step) error {
	// The origin's folder needs a cursor of its own, to stay open beside ours.
	other := platform.NewCursor(w.root)
	defer other.Close()
	d, name, err := w.cursor.Parent(s.at())
	if err != nil {
		return err
	}
	origin, temporary := s.origin.written, w.temporary()
	from, old, err := other.Parent(s.origin.path)
	if err == nil && (origin == nil || !s.origin.done && origin != s.origin.before) {
		err = errors.New(s.origin.path + " was not restored")
	}
	if err == nil {
		err = d.Hardlink(temporary, from, old)
	}
	if err == nil {
		var made platform.Info
		made, err = d.Lstat(temporary)
		edited := origin == s.origin.before && made.Mtime != origin.Mtime
		if s.written = &made; err == nil && made.ID == origin.ID && made.Kind == origin.Kind && made.Size == origin.Size && !edited {
			w.finish(s, w.install(s, d, temporary, name))
			return nil
		}
		err = errors.Join(errors.New(s.origin.path+" has changed"), w.discard(d, temporary))
	}
	w.note(s.path, HardlinkSplit, "it is a separate file now: "+platform.Cause(err).Error())
	return nil
}

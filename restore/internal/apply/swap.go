package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/tree"
)

// No system call says "replace this name if it is still that file". So an entry is first moved
// to a name of our own, where it can be examined at leisure, and is put back if it is not what
// the plan saw.

func (w *writer) temporary() string { return w.Token.Name(w.temporaries.Add(1)) }

// unlink removes a name. Freeing a file's blocks is where a restore waits for the disk.
func (w *writer) unlink(d platform.Dir, name string) error {
	if w.waiter != nil {
		defer w.waiter.Took(time.Now(), 1)
	}
	return d.Remove(name)
}

// discard removes a temporary name. If it cannot, a later sweep has to.
func (w *writer) discard(d platform.Dir, temporary string) error {
	err := w.unlink(d, temporary)
	if err == nil {
		return nil
	}
	w.leftovers.Store(true)
	if h := w.current.hiddenIn; h != nil {
		h.spoiled.Store(true)
	}
	return err
}

// install moves the finished entry s.made from temporary to name. Whatever happens, that entry
// does not stay at temporary.
func (w *writer) install(s *step, d platform.Dir, temporary, name string) error {
	if s.unfit != nil {
		_ = w.discard(d, temporary) // the first error is the one to report
		return s.unfit
	}
	exchanged, err := w.moveIn(s, d, temporary, name)
	switch {
	case exchanged:
		return w.inspect(s, d, temporary, name)
	case err != nil:
		_ = w.discard(d, temporary) // the rename's error is the one to report
		return err
	}
	w.touched[s.row] = true
	return nil
}

// moveIn gives the entry at temporary its name. If exchanged, the old entry is at temporary now.
func (w *writer) moveIn(s *step, d platform.Dir, temporary, name string) (exchanged bool, err error) {
	if s.hiddenIn != nil {
		return false, nil
	}
	if s.Have == nil || w.clearsFirst(s.row) {
		return false, renameIfFree(d, temporary, name)
	}
	// On Windows a link to a folder counts as one, which no rename replaces.
	if w.plan.Root.Syntax == platform.Windows && (s.Have.IsLink() || s.Want.IsLink()) {
		if err := w.remove(s, d, name); err != nil {
			return false, err
		}
		return false, renameIfFree(d, temporary, name)
	}
	if err := w.recheck(s, d, name); err != nil {
		return false, err
	}
	err = d.Rename(temporary, name, platform.Exchange)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err == nil, err
	}
	if w.isInUse(s, d, name) {
		return false, plan.ErrInUse
	}
	return false, d.Rename(temporary, name, platform.Replace)
}

// inspect looks at what an exchange displaced.
func (w *writer) inspect(s *step, d platform.Dir, temporary, name string) error {
	objection := w.checkDisplaced(s, d, temporary)
	if objection == nil {
		w.touched[s.row] = true
		return w.discard(d, temporary)
	}
	if d.Rename(temporary, name, platform.Exchange) != nil {
		return putBack(d, temporary, name, objection)
	}
	// The name may have changed hands again, and then this is not ours either.
	back, err := d.Lstat(temporary)
	if err != nil || back.ID != s.made.ID || back.Kind != s.made.Kind || back.Ctime < s.made.Ctime {
		return setAside(d, temporary, name)
	}
	return errors.Join(objection, w.discard(d, temporary))
}

// remove deletes the entry that the plan saw at name.
func (w *writer) remove(s *step, d platform.Dir, name string) error {
	if err := w.recheck(s, d, name); err != nil {
		return err
	}
	if s.Have.IsFolder() {
		err := d.RemoveDir(name) // which removes nothing but an empty folder
		w.touched[s.row] = err == nil
		return err
	}
	temporary := w.temporary()
	if err := d.Rename(name, temporary, platform.Replace); err != nil {
		return err
	}
	if objection := w.checkDisplaced(s, d, temporary); objection != nil {
		return putBack(d, temporary, name, objection)
	}
	err := w.unlink(d, temporary)
	// Windows lets a running program be renamed, but not deleted.
	if err != nil && renameIfFree(d, temporary, name) == nil {
		return err
	}
	w.touched[s.row] = true
	if err != nil {
		w.leftovers.Store(true)
	}
	return err
}

// checkDisplaced returns why the entry that was moved to temporary may not go. No program can
// open it by its name any more, so none that writes to it is missed.
func (w *writer) checkDisplaced(s *step, d platform.Dir, temporary string) error {
	displaced, err := d.Lstat(temporary)
	if !s.traits.StableIDs {
		displaced.ID = s.Have.ID // here a renamed file may get a new one
	}
	switch {
	case err != nil || !w.isAsPlanned(s, &displaced):
		return plan.ErrChanged
	case w.isInUse(s, d, temporary):
		return plan.ErrInUse
	}
	return nil
}

func (w *writer) isInUse(s *step, d platform.Dir, name string) bool {
	if !s.Have.IsFile() || w.plan.ReplaceInUse {
		return false
	}
	f, _, err := d.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	return f.InUse()
}

// putBack returns someone else's entry to its name, and returns why.
func putBack(d platform.Dir, temporary, name string, why error) error {
	if renameIfFree(d, temporary, name) != nil {
		return setAside(d, temporary, name)
	}
	return why
}

// setAside keeps someone else's entry, whose name has been taken again, under a name that no
// sweep removes.
func setAside(d platform.Dir, temporary, name string) error {
	kept := temp.Kept(temporary)
	if renameIfFree(d, temporary, kept) != nil {
		kept = temporary
	}
	return fmt.Errorf("%s changed twice during the restore; the entry in between is beside it, as %s", name, kept)
}

// recheck returns an error unless name is still the entry that the plan saw.
func (w *writer) recheck(s *step, d platform.Dir, name string) error {
	now, err := d.Lstat(name)
	if err != nil {
		return err
	}
	// Detaching one name of a group moves the ctime of the others.
	hasNewCtime := s.Have.IsFile() && s.Have.Links == 1 && now.Ctime != s.Have.Ctime
	if hasNewCtime || !w.isAsPlanned(s, &now) {
		return plan.ErrChanged
	}
	return nil
}

// isAsPlanned reports whether now is the entry that the plan saw. It leaves out the ctime, which
// a rename moves, and allows for the names that the plan itself removes or adds.
func (w *writer) isAsPlanned(s *step, now *platform.Info) bool {
	have := s.Have
	// Only the link's data tells a junction from a symlink, where Linux shows one.
	sameKind := have.Kind == now.Kind || have.IsLink() && now.Kind.IsLink()
	if !sameKind || have.ID != now.ID || now.Mount && !have.Mount {
		return false
	}
	if have.IsFolder() {
		return true
	}
	samePerm := have.Perm == now.Perm || !have.Has.Any(tree.Mode)
	return have.Size == now.Size && have.Mtime == now.Mtime && samePerm && now.Links <= have.Links+w.plan.Gains[have.ID]
}

func renameIfFree(d platform.Dir, old, name string) error {
	err := d.Rename(old, name, platform.NoReplace)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if _, err := d.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(plan.ErrChanged, err)
	}
	return d.Rename(old, name, platform.Replace)
}

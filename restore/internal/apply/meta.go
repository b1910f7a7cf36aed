package apply

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// setMeta gives an entry its goal's owner, attributes, mode and time, in the order in which none
// undoes another. now describes the entry, and mayHaveXattrs says that it may carry attributes
// already. What cannot be set is noted, and never leaves the entry more open than was meant.
func (w *writer) setMeta(s *step, entry platform.Attributes, now *platform.Info, goal diff.Goal, mayHaveXattrs bool) {
	perm := goal.Perm
	owner := goal.OwnerFrom(now.Owner)
	if owner != now.Owner && s.failsToSet("its owner", entry.Chown(owner)) {
		perm &^= platform.SetID
		if owner.Group != now.Owner.Group {
			perm = diff.ForAnotherGroup(perm)
		}
	}
	setsXattrs := mayHaveXattrs || len(goal.Xattrs) > 0
	if setsXattrs {
		perm = s.setXattrs(entry, goal, perm)
	}
	// A change of owner clears setuid, and an ACL sets the mode.
	mayDiffer := perm != now.Perm || owner != now.Owner || setsXattrs
	if !goal.Umasked && mayDiffer && diff.ModeMask(now.Kind, s.traits) != 0 {
		s.setMode(entry, perm)
	}
	w.setTime(s, entry)
}

// setMode sets an entry's mode. A volume may refuse every mode, and must still get content, so
// only another kind of failure keeps a new entry from its place.
func (s *step) setMode(entry platform.Attributes, perm platform.Perm) {
	err := entry.Chmod(perm)
	isRefusal := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
	if s.failsToSet("its mode", err) && !isRefusal {
		s.unfit = fmt.Errorf("its mode could not be set: %w", err)
	}
}

// setXattrs makes an entry's attributes those of its goal. It returns the mode that is then safe.
func (s *step) setXattrs(entry platform.Attributes, goal diff.Goal, perm platform.Perm) platform.Perm {
	present, err := entry.Xattrs()
	s.failsToSet("its attributes", err)
	for _, attribute := range present {
		isWanted := slices.ContainsFunc(goal.Xattrs, func(a platform.Xattr) bool { return a.Name == attribute.Name })
		if isWanted || goal.Inherits && platform.IsACL(attribute.Name) {
			continue
		}
		failed := s.failsToSet("its attribute "+attribute.Name, entry.RemoveXattr(attribute.Name))
		if failed && attribute.Name == platform.AccessACL {
			perm &^= 0o070 // an empty mask takes away all that the ACL grants
		}
	}
	// ACLs go last, since one may forbid setting the rest.
	for _, isACL := range []bool{false, true} {
		for _, attribute := range platform.XattrsWithMode(goal.Xattrs, perm) {
			// Capabilities are always set, since a write or a change of owner clears them.
			isSet := slices.Contains(present, attribute) && attribute.Name != platform.Capabilities
			if isSet || platform.IsACL(attribute.Name) != isACL {
				continue
			}
			failed := s.failsToSet("its attribute "+attribute.Name, entry.SetXattr(attribute))
			if failed && attribute.Name == platform.AccessACL {
				perm = diff.WithoutACL(perm, attribute.Value)
			}
		}
	}
	return perm
}

func (w *writer) setTime(s *step, entry platform.Attributes) {
	if w.setsTime(s.Change) {
		s.failsToSet("its time", entry.SetModTime(diff.NearestTime(s.Want.Mtime, s.traits)))
	}
}

// setsTime reports whether a path gets its recorded time.
func (r *run) setsTime(c *diff.Change) bool {
	return r.PreserveTimes && c.Want.Exists() && c.Want.Has.Any(tree.Time)
}

// failsToSet notes metadata that could not be set, and reports whether that is so.
func (s *step) failsToSet(what string, err error) bool {
	if err == nil {
		return false
	}
	cause := strings.ReplaceAll(platform.Cause(err).Error(), "\n", "; ")
	s.lost = append(s.lost, report.Note{Path: s.Path, Kind: report.Metadata, Detail: what + " could not be set: " + cause})
	return true
}

// inheritsACL reports whether a new entry in the folder d, which holds path, gets an ACL from it.
func (w *writer) inheritsACL(d platform.Dir, s *step) bool {
	if !s.traits.ACLs {
		return false
	}
	dir, _ := w.plan.Root.Syntax.Split(s.At)
	if w.aclFolder == nil || *w.aclFolder != dir {
		attributes, err := d.Xattrs()
		passesOn := func(a platform.Xattr) bool { return a.Name == platform.DefaultACL || a.Name == platform.MacACL }
		w.aclFolder = &dir
		w.passesACL = err != nil || slices.ContainsFunc(attributes, passesOn)
	}
	return w.passesACL
}

// firstPerm returns the mode to make an entry with. Until it has its final owner and ACL, it is
// for us alone.
func (w *writer) firstPerm(goal diff.Goal, inheritsACL bool, private platform.Perm) platform.Perm {
	changesHands := goal.OwnerFrom(w.plan.Owner) != w.plan.Owner
	changesACL := len(goal.Xattrs) > 0 || inheritsACL && !goal.Inherits
	if !goal.Umasked && (changesHands || changesACL) {
		return private
	}
	return goal.Perm & 0o777
}

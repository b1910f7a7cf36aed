package restore

import (
	"cmp"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// Report says what a plan would do, or did. Each list is in bytewise order of
// path. Paths are relative to the root, or absolute when outside it.
type Report struct {
	// Undo is the id of the undo point, or "" if nothing was changed.
	Undo string
	// Unchanged counts the files and links that already matched.
	Unchanged int
	// Changes lists a folder only when it is empty or its mode changes.
	Changes []Change
	Skipped []Skip
	Failed  []Failure
	Notes   []Note
}

// Action is what a path needs.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is a path that was, or would be, restored.
type Change struct {
	Path   string
	Action Action
	IsDir  bool
}

// Skip is a path that needs a change and was left alone.
type Skip struct {
	Path   string
	Action Action
	Reason Reason
	// Link is the folder above that is a link, or is no longer a folder.
	Link string
	// Target is the text in the link.
	Target string
	// Count is how many names a hard-linked file has, or zero if that is unknown.
	Count int
	// Names holds other names of the same file that are in the tree, up to
	// MaxNames, or the names that this one collides with.
	Names []string
	// Size is that of a file that is too large.
	Size int64
	// Detail says more than the reason does, where there is more.
	Detail string
	// Remedies holds the options that would settle the skip.
	Remedies Remedy
}

// MaxNames bounds [Skip.Names], since each name of a large group would
// otherwise list all the rest.
const MaxNames = 100

// OtherNames returns a [Skip.Names]: the names of a file, but for its own.
func OtherNames(all []string, own string) []string {
	others := slices.DeleteFunc(slices.Clone(all[:min(len(all), MaxNames+1)]), func(name string) bool { return name == own })
	return others[:min(len(others), MaxNames)]
}

// Reason is why a path is skipped.
type Reason string

// The reasons.
const (
	Symlink          Reason = "symlink"
	Junction         Reason = "junction"
	Reparse          Reason = "reparse"
	Hardlink         Reason = "hardlink"
	ParentLink       Reason = "parent-link"
	ParentChanged    Reason = "parent-changed"
	NotRegular       Reason = "not-regular"
	Mount            Reason = "mount"
	OutsideRoot      Reason = "outside-root"
	UnsafePath       Reason = "unsafe-path"
	NameCollision    Reason = "name-collision"
	BackupMissing    Reason = "backup-missing"
	BackupUnreadable Reason = "backup-unreadable"
	TooLarge         Reason = "too-large"
	Offline          Reason = "offline"
	Changed          Reason = "changed"
)

// Remedy is a set of ways to settle a skip.
type Remedy uint8

// The remedies. Each is a restore of the skipped path with one option changed.
// For a skip with a Link, ByReplacing and ByDeleting restore that folder instead.
const (
	ByReplacing Remedy = 1 << iota
	ByWritingThrough
	ByDeleting
	ByRaisingLimit
	ByAllowingOutside
	ByRetrying
)

// Failure is a path that could not be read or written.
type Failure struct {
	Path string
	Err  error
}

// Note is something that a restore does not bring back, though nothing is skipped.
type Note struct {
	Path   string
	Kind   NoteKind
	Detail string
}

// NoteKind is what a note is about.
type NoteKind string

// The kinds of note.
const (
	NotSaved      NoteKind = "not-saved"
	HardlinkSplit NoteKind = "hardlink-split"
	Metadata      NoteKind = "metadata"
	HeadMoved     NoteKind = "head-moved"
)

// Report returns what applying the plan would do, or after [Plan.Apply], what it did.
func (p *Plan) Report() *Report {
	r := &Report{Undo: p.undo, Unchanged: p.unchanged, Notes: slices.Clone(p.notes)}
	r.Changes = slices.Grow(r.Changes, len(p.steps))
	// Going backwards, a folder comes after all that is in it.
	reported := map[string]bool{}
	for _, s := range slices.Backward(p.steps) {
		if r.add(s, reported[s.path]) {
			p.markAbove(reported, s.path)
		}
	}
	slices.Reverse(r.Changes)
	slices.Reverse(r.Skipped)
	slices.Reverse(r.Failed)
	slices.SortFunc(r.Notes, func(a, b Note) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Detail, b.Detail))
	})
	r.Notes = slices.CompactFunc(r.Notes, func(a, b Note) bool { return a.Path == b.Path && a.Kind == b.Kind })
	return r
}

// add reports one step, unless it is a folder that the paths below it speak for.
func (r *Report) add(s *step, spokenFor bool) bool {
	action := s.action()
	switch {
	case s.dropped:
		return false
	case s.err != nil:
		r.Failed = append(r.Failed, Failure{cmp.Or(s.path, "."), platform.Cause(s.err)})
	case s.skip != nil && s.quiet && (spokenFor || s.onDemand):
		return false
	case s.skip != nil:
		skip := *s.skip
		skip.Path, skip.Action = s.path, cmp.Or(skip.Action, action)
		r.Skipped = append(r.Skipped, skip)
	case !spokenFor || s.wasFolder() == s.want.isFolder():
		r.Changes = append(r.Changes, Change{s.path, action, s.want.isFolder() || action == Delete && s.wasFolder()})
	case s.wasFolder() && action == Update:
		r.Changes = append(r.Changes, Change{Path: s.path, Action: Create})
	case action == Update:
		r.Changes = append(r.Changes, Change{Path: s.path, Action: Delete})
	}
	return true
}

// markAbove puts the folders above path in a set.
func (p *Plan) markAbove(set map[string]bool, path string) {
	for dir, name := p.root.Syntax.Split(path); name != "" && !set[dir]; dir, name = p.root.Syntax.Split(dir) {
		set[dir] = true
	}
}

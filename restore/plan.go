// Package restore brings a tree back to the state that a [Source] holds, without
// going through a link.
//
// [NewPlan] compares the two and decides everything; [Plan.Report] is the audit;
// [Plan.Apply] carries out the same plan. By default nothing is written, deleted
// or chmod-ed through a symlink, junction or shared inode, no link is removed or
// detached, and every path that is left alone for that is reported with its
// reason. A file is replaced by renaming a finished sibling over it, so it is
// always wholly old or wholly new.
//
// The guard holds while other processes change the tree, with two limits. A
// folder that is moved out of the tree while the restore holds it open is still
// written in. And where a volume cannot exchange two names in one step (Windows,
// FUSE, most network shares), a link made in the instant between the last check
// and the rename is replaced, though never written through.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
)

// LinkPolicy says what to do about a link that is in the way.
type LinkPolicy uint8

// The policies.
const (
	SkipLinks LinkPolicy = iota
	// ReplaceLinks replaces or deletes the link itself, and leaves its target
	// and other names alone.
	ReplaceLinks
	// ThroughLinks writes the file behind the link. Options.Paths must name
	// each such file.
	ThroughLinks
)

// DefaultMaxFileSize is the largest file that is saved unless more is asked for.
const DefaultMaxFileSize = 100 << 20

// Options adjusts a restore. The zero value restores all that the source holds,
// deletes nothing that it merely lacks, and skips every link.
type Options struct {
	// Paths selects these clean paths and all below them.
	Paths []string
	// Delete deletes what the source lacks, except what git ignores and other
	// people's repositories.
	Delete bool
	Links  LinkPolicy
	// PreserveTimes gives written files their recorded time, not the current one.
	PreserveTimes bool
	// MaxFileSize is the largest present file that may be replaced or deleted,
	// since it has to be saved first. Zero means DefaultMaxFileSize.
	MaxFileSize int64
	// AllowOutside holds the real, absolute paths of folders outside the tree
	// where the source may restore.
	AllowOutside []string
	// Protect holds the real, absolute paths of folders never to be changed.
	Protect []string
	// Progress, if set, counts the entries that were compared.
	Progress *atomic.Int64
}

// Plan is all that a restore will do and skip. It may be applied once.
type Plan struct {
	root     *platform.Root
	source   Source
	about    About
	options  Options
	selected *selection
	ignored  *ignore.Lookup
	// protected holds the IDs of Options.Protect, which catch other spellings.
	protected map[platform.FileID]bool

	findings
	// anchors are the other names of the files that the plan detaches names from.
	anchors []Entry
	undo    string
	applied bool
}

// findings is what comparing a tree with a source yields.
type findings struct {
	steps     []*step
	notes     []Note
	unchanged int
	// matched holds the names of the source's hard-link groups that need no change.
	matched []*step
	// steady holds the named files that match, where others are written through links.
	steady []*step
	// staying holds the folders, due for removal, in which something stays.
	staying []string
	// locked holds folders whose mode must be opened while the plan works in them.
	locked []*step
}

// A step is one path that differs from the source.
type step struct {
	path string
	// through is the real path, where path leads there through a link.
	through string
	want    *Item
	// before is nil if nothing is there. link is its content, if it is a link.
	before *platform.Info
	link   *platform.Link
	// origin is the step whose file this path becomes another name of.
	origin *step
	// written is the file at this path, where other steps join it.
	written *platform.Info
	// At most one of these is set; then the step is not carried out.
	skip    *Skip
	err     error
	dropped bool

	denied denial
	// mounted says that a mount point lies between the root and the path.
	mounted bool
	// gains counts the names that the plan gives to the file that is there, by way of another.
	gains uint32
	// permMask is its volume's.
	permMask platform.Perm
	// onDemand marks a folder that is made only if something in it is.
	onDemand bool
	// quiet marks a skipped folder that is listed only if nothing in it is.
	quiet bool
	// pending says that the content has yet to be streamed and judged.
	pending bool
	inPlace bool
	grouped bool
	// touched says that Apply changed the path, and done that it finished.
	touched, done bool
}

func (s *step) at() string      { return cmp.Or(s.through, s.path) }
func (s *step) active() bool    { return s.skip == nil && s.err == nil && !s.dropped }
func (s *step) wasFolder() bool { return s.before != nil && s.before.Kind == platform.Directory }
func (s *step) wasFile() bool   { return s.before != nil && s.before.Kind == platform.Regular }
func (s *step) wantsFile() bool { return s.want.State == Present && s.want.Kind == platform.Regular }

func (s *step) action() Action { return ActionOf(s.before != nil, s.want.State != Absent) }

// NewPlan compares the tree at root with source. It changes nothing. root and
// source must stay open while the plan is used.
func NewPlan(ctx context.Context, root *platform.Root, source Source, o Options) (*Plan, error) {
	p := &Plan{root: root, source: source, about: source.About(), options: o, ignored: ignore.Live(root)}
	defer p.ignored.Close()
	p.options.MaxFileSize = cmp.Or(o.MaxFileSize, DefaultMaxFileSize)
	p.options.Delete = o.Delete && p.about.Complete
	p.notes = slices.Clone(p.about.Notes)
	var err error
	if p.selected, err = newSelection(root, o.Paths); err != nil {
		return nil, err
	}
	if o.Links == ThroughLinks && p.selected.all {
		return nil, errThroughNeedsFiles
	}
	for _, stage := range []func(context.Context) error{
		p.protect, p.checkDelete, p.survey, p.judgePending, p.spareIgnored, p.checkSelection, p.settle, p.checkSpace,
	} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

var errThroughNeedsFiles = errors.New("writing through links needs a PATH for each file, and none for a folder")

// protect notes what must never be written, and refuses a tree that lies in it.
func (p *Plan) protect(context.Context) error {
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	if p.about.Self != "" {
		p.options.Protect = append(slices.Clip(p.options.Protect), p.about.Self)
	}
	p.protected = map[platform.FileID]bool{}
	for _, path := range p.options.Protect {
		if info, err := cursor.Lstat(path); err == nil && info.ID.Known() {
			p.protected[info.ID] = true
		}
	}
	if p.forbidden(cursor, p.root.Path) {
		return fmt.Errorf("%s lies in the source, the store or a .git folder, which a restore never changes", p.root.Path)
	}
	return nil
}

// forbidden reports whether an absolute path is in a .git or a protected folder.
func (p *Plan) forbidden(cursor *platform.Cursor, path string) bool {
	for dir, name := p.root.Syntax.Split(path); ; dir, name = p.root.Syntax.Split(path) {
		info, _ := cursor.Lstat(path) // what cannot be seen is judged by its path
		if isGit(name) || p.isProtected(path, &info) {
			return true
		}
		if path = dir; name == "" {
			return false
		}
	}
}

func (p *Plan) isProtected(path string, live *platform.Info) bool {
	return live != nil && p.protected[live.ID] || slices.Contains(p.options.Protect, p.root.Abs(path))
}

func (p *Plan) checkSpace(context.Context) error {
	if !p.about.Expands {
		return nil
	}
	var grown, spare int64 // a replaced file exists twice for a moment
	for _, s := range p.steps {
		if !s.active() || !s.wantsFile() || s.origin != nil || s.want.Sparse || s.mounted {
			continue
		}
		if grown += s.want.Size; s.wasFile() {
			both := min(s.before.Size, s.want.Size)
			grown, spare = grown-both, max(spare, both)
		}
	}
	if free, err := p.root.Available(); err == nil && grown+spare > free {
		return fmt.Errorf("not enough free space: the restore needs %d MiB, and %s has %d MiB", (grown+spare)>>20+1, p.root.Path, free>>20)
	}
	return nil
}

func (p *Plan) sortSteps() {
	slices.SortFunc(p.steps, func(a, b *step) int { return strings.Compare(a.path, b.path) })
}

func (p *Plan) count(n int) {
	if p.options.Progress != nil {
		p.options.Progress.Add(int64(n))
	}
}

// take moves the findings of one worker into f.
func (f *findings) take(from *findings) {
	f.steps, f.notes = append(f.steps, from.steps...), append(f.notes, from.notes...)
	f.matched, f.staying = append(f.matched, from.matched...), append(f.staying, from.staying...)
	f.locked, f.unchanged = append(f.locked, from.locked...), f.unchanged+from.unchanged
	f.steady = append(f.steady, from.steady...)
	*from = findings{}
}

func (f *findings) note(path string, kind NoteKind, detail string) {
	f.notes = append(f.notes, Note{path, kind, detail})
}

// A denial says whether, and why, the entries of a folder cannot be changed.
type denial uint8

const (
	allowed denial = iota
	noPermission
	readOnlyVolume
)

func denialOf(d platform.Dir) denial {
	switch err := d.Writable(); {
	case err == nil:
		return allowed
	case errors.Is(err, fs.ErrPermission):
		return noPermission
	}
	return readOnlyVolume
}

func (d denial) err() error {
	return [...]error{noPermission: fs.ErrPermission, readOnlyVolume: errReadOnly}[d]
}

var errReadOnly = errors.New("read-only file system")

package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// The survey walks the source and the tree together, a folder a job. This file
// handles folders, judge.go all else that the source has, and extras.go what
// only the tree has.

// A folder with more items than this is shared among workers.
const shareSize = 512

// A folder is one job of the survey.
type folder struct {
	path string
	// item is what the source has there, and live what the tree has.
	item *Item
	live *platform.Info
	sel  *selection
	// block, if set, is why all in the folder is skipped.
	block  *Skip
	traits *platform.Traits
	// open says that the tree has a folder there to look in.
	open bool
	// doomed says that it is to be removed, once empty.
	doomed  bool
	mounted bool
	// theirs says that it is in a repository of which the source shows no sign.
	theirs bool
	// denied is known once probed is set.
	denied denial
	probed bool
	// share, if set, is some items of a folder that another worker has entered.
	share     []Item
	colliding map[string][]string
}

// A surveyor is one worker of the survey.
type surveyor struct {
	judge
	worker  *walk.Worker[*folder]
	voucher Voucher
	items   []Item
	listing []platform.Entry
	live    platform.Info
	fatal   error
}

func (p *Plan) survey(ctx context.Context) error {
	top, err := p.root.Stat()
	if err != nil {
		return err
	}
	traits := p.root.Traits()
	first := &folder{item: &p.about.Top, live: &top, sel: p.selected, traits: &traits, open: true}
	voucher, _ := p.source.(Voucher)
	var surveyors []*surveyor
	err = walk.Run(ctx, p.root, first, func(w *walk.Worker[*folder]) func(*folder) {
		s := &surveyor{judge: p.newJudge(w.Cursor), worker: w, voucher: voucher}
		surveyors = append(surveyors, s)
		return s.visit
	})
	for _, s := range surveyors {
		s.reader.Close()
		p.take(&s.findings)
		if err == nil {
			err = s.fatal
		}
	}
	return err
}

func (w *surveyor) visit(f *folder) {
	began, items := time.Now(), f.share
	if items == nil {
		var ok bool
		if items, ok = w.begin(f); !ok {
			return
		}
		for len(items) > 2*shareSize && w.worker.Hungry() {
			half := *f
			items, half.share, w.items = items[:len(items)/2], items[len(items)/2:], nil
			w.worker.Push(&half)
		}
	}
	for i := range items {
		if i%shareSize == shareSize-1 && w.worker.Stopped() {
			return
		}
		if sel, selected := f.sel.child(items[i].Name, f.traits); selected {
			w.item(f, &items[i], sel)
		}
	}
	w.count(len(items))
	w.worker.Took(began, len(items)+w.compared)
	w.compared = 0
}

// begin lists a folder of the source, decides on the folder itself and on what
// only the tree has in it, and returns the items that are left to judge.
func (w *surveyor) begin(f *folder) (items []Item, ok bool) {
	if f.item.isFolder() || f.item.holds || f.path == "" {
		var err error
		if w.items, err = w.reader.List(f.path, f.item, w.items[:0]); err != nil {
			if f.path == "" {
				w.fatal = fmt.Errorf("the source cannot be read: %w", platform.Cause(err))
			}
			w.steps = append(w.steps, &step{path: f.path, want: f.item, before: f.live, skip: unavailable(err)})
			f.sel.each((*selection).find)
			return nil, false
		}
		items = w.items
	}
	if f.path == "" {
		w.pushVolumes(f)
	} else if !w.enter(f, items) {
		return nil, false
	}
	f.colliding = collisions(items, f.traits)
	if f.open {
		w.extras(f, items)
	}
	return items, true
}

func (w *surveyor) pushVolumes(top *folder) {
	for _, volume := range w.about.Volumes {
		if sel, selected := top.sel.child(volume, top.traits); selected {
			item := &Item{Info: platform.Info{Kind: platform.Directory}, State: Implied, Mode: NoMode}
			f := &folder{path: volume, item: item, sel: sel, traits: top.traits}
			if live, err := w.cursor.Lstat(volume); err == nil {
				f.live = &live
			} else {
				f.block = &Skip{Reason: OutsideRoot, Detail: "its volume is not there"}
			}
			w.worker.Push(f)
		}
	}
}

// enter decides what happens to a folder itself, and whether to go on into it.
func (w *surveyor) enter(f *folder, items []Item) bool {
	s := &step{path: f.path, want: f.item, before: f.live, mounted: f.mounted, denied: f.denied, permMask: f.traits.PermMask}
	s.onDemand = f.item.State == Implied || !f.sel.whole()
	switch {
	case f.block != nil:
		s.skip, s.quiet = f.block, f.block.Reason != NameCollision
	case s.wasFolder():
		return w.enterLive(f, s, items)
	case f.live != nil:
		w.clearWay(f, s)
	case !w.admits(f.path):
		return true // each path in it is skipped for itself
	}
	f.probed = true
	if s.active() {
		s.err = s.denied.err()
	}
	w.steps = append(w.steps, s)
	return true
}

// enterLive enters a folder that the tree has.
func (w *surveyor) enterLive(f *folder, s *step, items []Item) bool {
	d, err := w.cursor.Dir(f.path)
	if err != nil {
		s.stop(err)
		w.steps, s.quiet = append(w.steps, s), false
		w.staying = append(w.staying, f.path)
		f.sel.each((*selection).find)
		return false
	}
	if w.foreign(f, d, items) {
		if w.staying = append(w.staying, f.path); len(items) > 0 {
			w.note(f.path, NotSaved, "it is another git work tree now, and is left alone unless a PATH names it")
		}
		return false
	}
	f.open, f.denied, f.probed = true, allowed, false
	if f.live.Mount || w.root.Syntax.Volume(f.path) != "" {
		traits := d.Traits()
		f.traits, f.mounted, s.permMask = &traits, w.root.Syntax.Volume(f.path) == "", traits.PermMask
	}
	changes := f.item.isFolder() && !s.onDemand && !samePerm(f.item, f.live, s.permMask)
	if changes {
		if s.skip = w.guard(s); s.skip == nil && os.Geteuid() > 0 && f.live.Owner.User != uint32(os.Geteuid()) {
			s.err = fs.ErrPermission
		}
		w.steps = append(w.steps, s)
	}
	if (changes || f.doomed) && s.active() && f.live.Perm&0o700 != 0o700 && s.permMask == platform.AllPerm {
		w.locked, f.probed = append(w.locked, s), true
	}
	return true
}

// foreign reports whether a folder is a linked work tree, or a repository that
// the source does not know, which no PATH names.
func (w *surveyor) foreign(f *folder, d platform.Dir, items []Item) bool {
	if !w.about.Complete || f.sel != nil {
		return false
	}
	recorded, known := findItem(items, ignore.GitEntry)
	if w.voucher != nil && f.item.isFolder() && w.voucher.Vouches(f.item, f.live) && !known {
		return false
	}
	entry, err := d.Lstat(ignore.GitEntry)
	if err != nil {
		return false
	}
	if !f.item.isFolder() || w.about.OfTree && (!known || recorded.ID.Known() && recorded.ID.Low != entry.ID.Low) {
		return true
	}
	// A backup may have left .git out on purpose. Then its files are restored, and no others deleted.
	f.theirs = !known
	// A linked work tree has a file there, and so has a submodule.
	return entry.Kind == platform.Regular && (!w.about.OfTree || recorded.Kind != entry.Kind) && isLinkedWorkTree(w.root.Abs(f.path))
}

// clearWay decides on a link or file that stands where the source has a folder.
func (w *surveyor) clearWay(f *folder, s *step) {
	undoing := f.item.Left != nil
	whole := f.sel.whole() && w.about.Complete
	if !w.readLink(s) {
		f.block = &Skip{Reason: ParentChanged, Link: f.path}
		return
	}
	s.skip = w.guard(s)
	f.block = &Skip{Action: Create, Reason: ParentChanged, Link: f.path}
	switch {
	case s.link != nil:
		if s.skip == nil && !whole && (!undoing || s.onDemand) {
			s.skip = linkSkip(s.link)
			s.skip.Remedies = ByReplacing
		}
		if s.skip != nil && !w.about.Complete && !undoing {
			s.skip.Remedies = 0
		}
		f.block = &Skip{Action: Update, Reason: ParentLink, Link: f.path, Target: s.link.Target}
	case !undoing && (!whole || f.theirs || !w.deletes(f.path, false)):
		s.skip = &Skip{Reason: ParentChanged, Detail: "it is no longer a folder"}
		if ignored, _ := w.ignored.Ignored(f.path, false); w.about.Complete && s.wasFile() && !ignored && (!whole || !w.options.Delete) {
			s.skip.Remedies = ByDeleting
		}
	}
	if s.skip == nil {
		f.block = nil
		w.checkReadable(s)
		return
	}
	s.quiet, f.block.Remedies = true, s.skip.Remedies&(ByReplacing|ByDeleting)
	if s.link == nil {
		f.block.Remedies &^= ByReplacing
	}
}

// item handles one item of the source. it is valid only during the call.
func (w *surveyor) item(f *folder, it *Item, sel *selection) {
	if it.State == Untouched {
		return
	}
	block := w.blocked(f, it)
	var live *platform.Info
	if f.open && block == nil {
		switch err := w.lstat(f, it.Name); {
		case err == nil:
			live = &w.live
		case !errors.Is(err, fs.ErrNotExist):
			s := &step{path: platform.Join(f.path, it.Name), want: new(*it)}
			s.stop(err)
			w.steps, w.staying = append(w.steps, s), append(w.staying, f.path)
			sel.each((*selection).find)
			return
		}
	}
	vouched := live != nil && w.voucher != nil && live.Kind == it.Kind && w.voucher.Vouches(it, live)
	if vouched && sel == nil && it.State == Present && it.Kind == platform.Regular && it.Links <= 1 && samePerm(it, live, f.traits.PermMask) {
		w.unchanged++
		return
	}
	if live != nil {
		live = new(*live)
	}
	// With its name cut from the path, the copy holds on to nothing of the listing.
	path, kept := platform.Join(f.path, it.Name), new(*it)
	kept.Name = path[len(path)-len(it.Name):]
	w.differing(f, path, kept, live, sel, block, vouched)
}

func (w *surveyor) differing(f *folder, path string, it *Item, live *platform.Info, sel *selection, block *Skip, vouched bool) {
	switch {
	case it.State == LeftOut:
		w.leftOut(path, it, live, sel)
		return
	case isGit(it.Name) || f.open && w.aliasOfGit(f, it.Name, live):
		if it.State != Absent {
			w.note(path, NotSaved, "the source's .git is passed over")
		}
		return
	case IsTemporary(it.Name):
		return
	case block == nil && w.isProtected(path, live):
		sel.each((*selection).find)
		w.steps = append(w.steps, &step{path: path, want: it, before: live, skip: unsafe(errProtected)})
		return
	}
	sel.find()
	inner := w.inner(f, path, it, live, sel)
	if inner.block = block; it.isFolder() && it.State != Lost {
		if sel.isNamed() && w.options.Links == ThroughLinks {
			w.fatal = errThroughNeedsFiles
		}
		w.worker.Push(inner)
		return
	}
	if it.State == Lost {
		sel.each((*selection).find)
	}
	w.leaf(f, inner, vouched)
}

var errProtected = errors.New("it is in the source itself, the store or a .git folder, which a restore never changes")

// inner returns the job for an entry of f, were it a folder.
func (w *surveyor) inner(f *folder, path string, it *Item, live *platform.Info, sel *selection) *folder {
	// A btrfs subvolume, and a mount where the system does not say, shows by its volume.
	if live != nil && live.Kind == platform.Directory && live.ID.Volume != f.live.ID.Volume {
		live.Mount = true
	}
	inner := &folder{path: path, item: it, live: live, sel: sel, traits: f.traits, mounted: f.mounted, theirs: f.theirs && sel == nil}
	if live == nil || live.Kind != platform.Directory || !it.isFolder() {
		inner.denied = w.denied(f)
	}
	return inner
}

// denied says whether the plan will be able to add to a folder, or remove from it.
func (w *surveyor) denied(f *folder) denial {
	if !f.probed {
		if d, err := w.cursor.Dir(f.path); err == nil {
			f.denied = denialOf(d)
		}
		f.probed = true
	}
	return f.denied
}

// leaf handles a path where the source has no folder. at describes it.
func (w *surveyor) leaf(f, at *folder, vouched bool) {
	s := &step{path: at.path, want: at.item, before: at.live, mounted: f.mounted, denied: at.denied, permMask: f.traits.PermMask}
	switch {
	case !at.sel.whole():
		// Only paths below it are selected, and those only the tree can have.
		if s.wasFolder() {
			w.worker.Push(at)
		}
		return
	case at.block != nil && !w.goesThrough(s, at.sel, at.block.Reason == ParentLink):
		if s.want.State != Anchor && (s.want.State != Absent || at.block.Reason == ParentLink) {
			w.steps, s.skip = append(w.steps, s), blockedSkip(at.block, s)
			w.checkWayThrough(s)
		}
		return
	}
	if !w.compare(s, at.sel, vouched) {
		return
	}
	if w.steps = append(w.steps, s); s.wasFolder() && s.through == "" && s.active() {
		at.doomed = true
		w.worker.Push(at)
	}
}

func blockedSkip(block *Skip, s *step) *Skip {
	skip := *block
	if s.want.State == Absent {
		skip.Action = Delete
	}
	if skip.Reason == ParentLink && s.wantsFile() {
		skip.Remedies |= ByWritingThrough
	}
	return &skip
}

// blocked returns why an item is skipped whatever the tree holds, or nil.
func (w *surveyor) blocked(f *folder, it *Item) *Skip {
	if err := f.traits.CheckName(it.Name); err != nil {
		return unsafe(err)
	}
	if f.block != nil || f.colliding == nil || f.colliding[it.Name] == nil {
		return f.block
	}
	skip := &Skip{Reason: NameCollision}
	for _, name := range f.colliding[it.Name] {
		if name != it.Name && len(skip.Names) < MaxNames {
			skip.Names = append(skip.Names, platform.Join(f.path, name))
		}
	}
	return skip
}

// lstat examines a name in f, into w.live.
func (w *surveyor) lstat(f *folder, name string) error {
	d, err := w.cursor.Dir(f.path)
	if err != nil {
		return errors.Join(ErrChanged, errors.New(err.Error()))
	}
	w.live, err = d.Lstat(name)
	return err
}

// aliasOfGit catches spellings of .git that only the volume knows, such as the
// short name GIT~1.
func (w *surveyor) aliasOfGit(f *folder, name string, live *platform.Info) bool {
	if live == nil || !f.traits.Folds() && !slices.Contains([]byte(name), '~') {
		return false
	}
	return w.lstat(f, ignore.GitEntry) == nil && w.live.ID == live.ID && live.ID.Known()
}

// leftOut notes what became of a path that the source saw and did not save.
func (w *surveyor) leftOut(path string, it *Item, live *platform.Info, sel *selection) {
	sel.each(func(named *selection) {
		named.find()
		w.steps = append(w.steps, &step{path: named.path, want: it, skip: neverSaved()})
	})
	switch {
	case sel != nil:
	case live == nil:
		w.note(path, NotSaved, "it was not saved, and is gone")
	case live.Kind != it.Kind || it.Kind != platform.Directory && it.Kind != platform.Special && (live.Size != it.Size || live.Mtime != it.Mtime):
		w.note(path, NotSaved, "it was not saved, and has changed")
	}
}

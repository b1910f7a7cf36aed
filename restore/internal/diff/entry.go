package diff

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// compareEntry compares one name of a folder.
func (w *walker) compareEntry(v *visit, e *entry) {
	selection, selected := v.selection.child(e.name, v.Traits)
	if !selected {
		return
	}
	if w.base != nil && !e.isExtra() && identical(e.base, e.want) {
		selection.markFound(true)
		if w.direct && e.isListed {
			v.keeps.Store(true)
		}
		return
	}
	want := w.describeWant(v, e.want)
	if w.isLostRepository(v, want) {
		want.Gap = tree.Repository
	}
	if want != nil && want.Gap == tree.Private {
		v.keeps.Store(true)
		return
	}
	if w.Groups != nil && !want.IsFolder() && !w.isSought(want) {
		return
	}
	var remarks Remarks
	if want != nil {
		remarks.Barred = v.barred(w.Root.Syntax, e.name)
	}
	var have *tree.Node
	if remarks.Barred == nil {
		have, remarks.Err = w.describeHave(v, e)
	}
	// This is the way that nearly all files take. It allocates nothing.
	if selection == nil && e.base == nil && surelyMatches(have, want, v.Traits) && !w.mayBeJoined(want) {
		w.unchanged++
		return
	}
	c := Change{Path: platform.Join(v.own.Path, e.name), Have: have, Want: want, Base: e.base, Remarks: remarks}
	c.FolderGroup = v.givenGroup
	c.At = c.Path
	if v.own.At != v.own.Path {
		c.At = platform.Join(v.own.At, e.name)
	}
	w.compareFurther(v, c, selection)
}

// isSought reports whether a node is a name of one of the request's Groups.
func (w *walker) isSought(want *tree.Node) bool { return want.IsShared() && w.Groups[want.ID] }

// mayBeJoined reports whether a hard-linked file needs a row although it is as it was recorded, so
// that other names can be linked to it. In a checkpoint nearly every file may be such a one, as with
// pnpm, so the planner asks for those that it needs afterwards, with [Request.Groups].
func (w *walker) mayBeJoined(want *tree.Node) bool {
	return want.Shared() && (!w.wantIsOfRoot || w.Groups != nil)
}

func (w *walker) describeWant(v *visit, n *tree.Node) *tree.Node {
	if n == nil || n.Gap != tree.NoGap {
		return n
	}
	err := w.want.Fill(v.own.Path, n, tree.Kind|tree.Target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return unreadable(err)
	}
	return n
}

// isLostRepository reports whether a node stands for the .git of a nested repository, which the
// disk no longer has.
func (w *walker) isLostRepository(v *visit, n *tree.Node) bool {
	isNestedGit := n != nil && n.Name == ignore.GitEntry && n.Gap == tree.Private && v.parent != nil
	if !isNestedGit || !w.direct {
		return false
	}
	if !v.own.Have.IsFolder() {
		return true
	}
	found, err := w.lookUp(v.own.At, n.Name, &w.haveNode)
	return found == nil && err == nil
}

func (w *walker) describeHave(v *visit, e *entry) (*tree.Node, error) {
	switch {
	case !v.own.Have.IsFolder():
		return nil, nil
	case w.direct:
		return w.lookUp(v.own.At, e.name, &w.haveNode)
	case e.have == nil || isAbsence(e.have) || e.have.Gap == tree.Private:
		return nil, nil
	}
	return e.have, w.have.Fill(v.own.At, e.have, tree.Kind)
}

// compareFurther handles a path that may differ. A folder becomes a job of its own.
func (w *walker) compareFurther(v *visit, c Change, selection *Selection) {
	if selection != nil {
		c.Named = selection.named
		c.OnTheWay = true
		c.Partly = !selection.whole
	}
	if c.Have.IsLink() && c.Err == nil {
		c.Err = w.have.Fill(v.own.At, c.Have, tree.Target)
	}
	// A btrfs subvolume, and a mount where the system does not say, shows by its volume.
	if w.direct && c.Have.IsFolder() && c.Have.ID.Volume != v.own.Have.ID.Volume {
		c.Have.Mount = true
	}
	switch {
	case c.Err != nil:
		selection.markFound(true)
		w.addRow(&c, false)
	case hasGap(c.Want):
		markGap(selection, c.Want.Gap)
		w.addRow(&c, false)
	case isEntered(&c):
		w.enter(v, &c, selection)
	case !c.Partly:
		w.compareLeaf(v, &c, selection)
	}
}

func hasGap(n *tree.Node) bool { return n != nil && n.Gap != tree.NoGap }

// markGap accounts for the named paths in a gap. One that is reported by itself speaks for them.
func markGap(selection *Selection, gap tree.Gap) {
	if gap > tree.Private || gap == tree.Excluded {
		selection.markFound(true)
	} else {
		selection.markGap()
	}
}

// isEntered reports whether the walk goes into a path. It stays out of a folder that is not
// going to be emptied: a mount point, or one that stands where only a file was to be deleted.
func isEntered(c *Change) bool {
	switch {
	case hasGap(c.Have):
		return false
	case c.Want.IsFolder():
		return true
	case !c.Have.IsFolder():
		return false
	}
	return c.Partly || !c.Have.Mount && !FileWasMeant(c)
}

// FileWasMeant reports whether a path is to be deleted only because it was made as a file.
func FileWasMeant(c *Change) bool {
	return isAbsence(c.Want) || c.Want == nil && c.Base.Exists() && !c.Base.IsFolder()
}

func (w *walker) enter(parent *visit, c *Change, selection *Selection) {
	v := &visit{parent: parent, name: cmp.Or(c.Have, c.Want).Name, own: *c, selection: selection}
	// The nodes are in buffers that this walker fills again.
	v.own.Have = clone(c.Have)
	v.own.Want = clone(c.Want)
	v.own.Base = clone(c.Base)
	if c.Base.IsFolder() && c.Want.IsFolder() && sameMeta(c.Base, c.Want) {
		v.own.Want.Implied = true // only what is in it is to be compared
	}
	w.worker.Push(job{visit: v})
}

func clone(n *tree.Node) *tree.Node {
	if n == nil {
		return nil
	}
	return new(*n)
}

func (w *walker) compareLeaf(v *visit, c *Change, selection *Selection) {
	if c.Have == nil && !c.Want.Exists() {
		// Behind a link, the path that should be gone may well be there.
		if v.belowLink && (c.Want != nil || c.Base != nil) {
			c.Differs = tree.Kind
			w.addRow(c, false)
		}
		if c.Want != nil || c.Base != nil {
			selection.markFound(false)
		}
		return
	}
	screening := w.screen(v, c, selection)
	if c.Want != nil && c.Want.Gap == tree.Private {
		return
	}
	unsure := false
	if c.Err == nil && !c.Screened {
		unsure = w.compareNodes(v, c)
	}
	if unsure && w.isQuickToCompare(c) {
		w.compareFiles(c)
		unsure = false
	}
	if screening.Mistyped {
		c.Differs |= tree.Target
	}
	if unsure || w.isReported(c, v.Traits) {
		w.addRow(c, unsure)
	} else {
		w.unchanged++
	}
}

// isQuickToCompare reports whether a file's content is best compared at once, while its folder is
// open. Large files are shared out later, and most trees have to fetch theirs first.
func (w *walker) isQuickToCompare(c *Change) bool {
	needsNoFetch := w.wantIsDirect || !c.Want.IsFile() || c.Want.Digest.Known()
	return w.direct && needsNoFetch && c.Have.Size <= BlockSize
}

// isReported reports whether a path gets a row. One that matches does if it may have to be
// linked to others, was named, or lacks something that cannot be restored.
func (r *Request) isReported(c *Change, traits *platform.Traits) bool {
	isMatch := c.Differs == 0 && c.Err == nil && !hasGap(c.Want) && !hasGap(c.Have)
	if !isMatch {
		return true
	}
	onDisk := r.TraitsAt != nil
	return onDisk && (c.Want.IsShared() || c.Base.IsShared() || c.Named || r.Rights.Lacks(c, traits))
}

// screen puts a path to the request's screen, and applies the answer to its change.
func (w *walker) screen(in *visit, c *Change, selection *Selection) Screening {
	var s Screening
	if w.Screen != nil && c.Barred == nil {
		s = w.Screen(c, in.Spare, func(name string) *tree.Node {
			found, _ := w.lookUp(c.At, name, new(tree.Node)) // an unreadable folder fails when it is listed
			return found
		})
	}
	c.Err = s.Err
	c.Closed = s.Closed
	switch {
	case s.Gap == tree.Private:
		in.keeps.Store(true)
		c.Want = &tree.Node{Gap: s.Gap}
	case s.Gap != tree.NoGap:
		markGap(selection, s.Gap)
		c.Want = &tree.Node{Gap: s.Gap, Detail: s.Detail}
		c.Screened = true
	case s.Through != "":
		selection.markFound(false)
		w.follow(c, s.Through)
	case c.Partly && !c.Want.Exists():
	default:
		selection.markFound(false)
	}
	return s
}

// follow puts the entry behind a link in the link's place.
func (w *walker) follow(c *Change, through string) {
	c.At = through
	c.Through = through
	dir, name := w.Root.Syntax.Split(through)
	c.Have, c.Err = w.lookUp(dir, name, new(tree.Node))
	switch {
	case c.Want.IsLink():
		c.Want = c.Want.Behind
	case c.Want.IsFolder():
		c.Want.Implied = true // like a root, it keeps its own metadata
	}
}

// compareNodes sets Differs and Diverged, as far as that needs no content. It reports whether
// the content has yet to be compared.
func (w *walker) compareNodes(v *visit, c *Change) (unsure bool) {
	if hasGap(c.Have) {
		if c.Want.Exists() {
			c.Differs = tree.Kind
		}
		return false
	}
	if c.Have.IsFolder() && (c.Partly || c.Want.IsFolder() && c.Want.Implied) {
		return false
	}
	stamped := stamps(c.Want, c.Have, v.Traits)
	if !c.Closed && !w.fillXattrs(c, stamped) {
		return false
	}
	c.Differs = differences(c.Have, c.Want)
	if !c.Differs.Any(tree.Kind) {
		c.Differs |= w.Rights.metaDifferences(c, v.Traits) | w.linkDifferences(c)
	}
	if c.Want.IsLink() && c.Want.Behind != nil && !w.sameBehind(c) {
		c.Differs |= tree.Behind
	}
	if w.base != nil {
		c.Diverged = divergence(c.Have, c.Base)
	}
	return !stamped && needsContent(c.Have, c.Want) || needsBaseContent(c)
}

// fillXattrs reads the attributes of both sides, and reports whether it could.
func (w *walker) fillXattrs(c *Change, stamped bool) bool {
	if c.Want.Exists() {
		dir, _ := w.Root.Syntax.Split(c.Path)
		if err := w.want.Fill(dir, c.Want, tree.Xattr); err != nil {
			c.Want = unreadable(err)
			return false
		}
	}
	switch {
	case c.Have == nil:
	case stamped && c.Want.Has.Any(tree.Xattr):
		c.Have.Xattrs = c.Want.Xattrs // changing one would have moved the ctime
	default:
		dir, _ := w.Root.Syntax.Split(c.At)
		c.Err = w.have.Fill(dir, c.Have, tree.Xattr)
	}
	return c.Err == nil
}

// linkDifferences finds a hard link that should not be there. One that is missing depends on
// several paths, and is the planner's to find.
func (w *walker) linkDifferences(c *Change) tree.Fields {
	if isJoinedSinceWant(c) || w.bothOfRoot && c.Have.IsShared() != c.Want.IsShared() {
		return tree.Hardlink
	}
	return 0
}

// isJoinedSinceWant reports whether a name joined another file on the way from Want to Base, and
// is still with it.
func isJoinedSinceWant(c *Change) bool {
	if !c.Base.IsShared() || !c.Have.IsShared() || c.Base.ID == c.Want.ID || c.Have.ID == c.Want.ID {
		return false
	}
	return c.Have.ID == c.Base.ID || c.Have.Links > c.Want.Links
}

// sameBehind reports whether the file that Want's link leads to is as Want recorded it.
func (w *walker) sameBehind(c *Change) bool {
	was := c.Want.Behind
	var now *tree.Node
	if w.direct {
		dir, name := w.Root.Syntax.Split(c.At)
		link := tree.Node{Name: name, Link: c.Want.Link}
		_ = w.have.Fill(dir, &link, tree.Behind) // what cannot be seen counts as changed
		now = link.Behind
	} else if c.Have != nil {
		now = c.Have.Behind
	}
	switch {
	case now == nil || now.Size != was.Size || now.Perm != was.Perm:
		return false
	case was.Ctime != 0 && was.Ctime == now.Ctime && was.Mtime == now.Mtime:
		return true
	case !was.Digest.Known():
		return was.Ctime == 0 && was.Mtime == now.Mtime
	case !now.Digest.Known() && w.direct:
		now.Digest, _ = DigestOf(w.have, cmp.Or(now.Name, c.At), now, nil) // what cannot be read counts as changed
	}
	return now.Digest == was.Digest
}

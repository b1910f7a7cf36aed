package diff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A folder with more than twice as many names is shared among workers.
const shareSize = 512

// A visit is a path where Have or Want has a folder.
type visit struct {
	// Folder gets its paths only when the delta is collected.
	Folder
	parent *visit
	name   string
	// own is the change of the folder itself. See forgetPath.
	own       Change
	selection *Selection
	// belowLink says that Have has a link here or above.
	belowLink bool
	// colliding maps each of Want's names that is one with others to all those names.
	colliding map[string][]string
	keeps     atomic.Bool

	mu sync.Mutex
	// attached says that the visit is among its parent's children, since it has rows.
	attached bool
	children []*visit
	// parts holds the rows that each job found.
	parts [][]Row
}

// A job is a folder to open or, if entries is set, some names of one that is open.
type job struct {
	*visit
	entries []entry
}

// listings holds one folder as each tree lists it, and its names paired up.
type listings struct {
	// haveNames holds the names of haveNodes, which a direct tree does without.
	haveNames                       []string
	haveNodes, wantNodes, baseNodes []tree.Node
	entries                         []entry
}

// A walker is one worker of the walk.
type walker struct {
	*Request
	comparer
	worker *walk.Worker[job]
	base   tree.Reader
	// These repeat the trees' [tree.About]. direct is Have's Direct.
	direct, wantIsDirect, wantIsPartial, wantIsOfRoot, bothOfRoot bool

	// These are used again for each folder or entry.
	listings
	haveNode tree.Node
	rows     []Row

	unchanged int
	fatal     error
}

func (d *Delta) walk(ctx context.Context) (*visit, error) {
	top := &visit{selection: d.Select}
	top.Traits = d.traitsAt("")
	top.own.Have = new(d.Have.About().Root)
	top.own.Want = new(d.Want.About().Root)
	top.own.Have.Kind = platform.Directory
	top.own.Want.Kind = platform.Directory
	top.givenGroup = groupGivenBy(&top.own, top.Traits)
	if d.Base != nil {
		top.own.Base = new(d.Base.About().Root)
		top.own.Base.Kind = platform.Directory
	}
	var walkers []*walker
	err := walk.Run(ctx, d.Root, job{visit: top}, func(worker *walk.Worker[job]) func(job) {
		w := d.newWalker(worker)
		walkers = append(walkers, w)
		return w.run
	})
	for _, w := range walkers {
		w.close()
		d.Unchanged += w.unchanged
		if err == nil {
			err = w.fatal
		}
	}
	return top, err
}

func (r *Request) newWalker(worker *walk.Worker[job]) *walker {
	w := &walker{Request: r, worker: worker}
	w.start(r)
	w.direct = r.Have.About().Direct
	w.wantIsDirect = r.Want.About().Direct
	w.wantIsPartial = r.Want.About().Partial
	w.wantIsOfRoot = r.Want.About().OfRoot
	w.bothOfRoot = r.Have.About().OfRoot && w.wantIsOfRoot
	if r.Base != nil {
		w.base = r.Base.NewReader()
	}
	return w
}

func (w *walker) close() {
	w.comparer.close()
	if w.base != nil {
		w.base.Close()
	}
}

func (w *walker) run(j job) {
	began := time.Now()
	entries := j.entries
	isShared := entries != nil
	if !isShared {
		entries = w.open(j.visit)
	}
	for len(entries) > 2*shareSize && w.worker.Hungry() {
		isShared = true
		half := len(entries) / 2
		w.worker.Push(job{j.visit, entries[half:]})
		entries = entries[:half]
		// The other worker reads these, so this one may not fill them again.
		w.listings = listings{}
	}
	for i := range entries {
		if i%shareSize == shareSize-1 && w.worker.Stopped() {
			return
		}
		w.compareEntry(j.visit, &entries[i])
	}
	if len(w.rows) > 0 {
		j.add(slices.Clone(w.rows))
		w.rows = w.rows[:0]
	}
	if w.Progress != nil {
		w.Progress.Add(int64(len(entries)))
	}
	if !isShared {
		j.forgetPath()
	}
	w.worker.Took(began, len(entries))
}

// forgetPath frees the path of a folder that has been compared, if its name will give it again. The
// visit lives as long as any below it, and paths grow with depth.
func (v *visit) forgetPath() {
	if v.own.At == v.own.Path {
		v.own.Path = ""
		v.own.At = ""
	}
}

func (w *walker) addRow(c *Change, unsure bool) {
	row := w.pack(c)
	row.unsure = unsure
	w.rows = append(w.rows, row)
}

func (v *visit) add(rows []Row) {
	v.mu.Lock()
	v.parts = append(v.parts, rows)
	v.mu.Unlock()
	v.attach()
}

// attach makes the visit, and those above it, part of the result.
func (v *visit) attach() {
	for ; v.parent != nil; v = v.parent {
		v.parent.mu.Lock()
		already := v.attached
		if !already {
			v.attached = true
			v.parent.children = append(v.parent.children, v)
		}
		v.parent.mu.Unlock()
		if already {
			return
		}
	}
}

// open compares a folder itself, and returns the names to compare in it.
func (w *walker) open(v *visit) []entry {
	c := &v.own
	if v.parent != nil && !w.admit(v) {
		return nil
	}
	sameListing := c.Have.IsFolder() && c.Want.IsFolder() && c.Want.Digest.Known() && c.Want.Digest == c.Have.Digest
	if c.Differs != 0 || c.Barred != nil {
		v.attach()
	}
	if sameListing && v.selection == nil {
		return nil
	}
	err := w.list(v)
	switch {
	case err != nil && v.parent == nil:
		w.fatal = err
		return nil
	case err != nil:
		v.selection.markFound(true)
		v.attach()
		return nil
	}
	return w.pairUp(v)
}

// admit screens and compares a folder, and reports whether to go on into it.
func (w *walker) admit(v *visit) bool {
	c := &v.own
	screening := w.screen(v.parent, c, v.selection)
	if c.Want != nil && c.Want.Gap == tree.Private {
		return false
	}
	if c.Err != nil || c.Screened {
		v.attach()
		return false
	}
	v.belowLink = v.parent.belowLink || c.Have.IsLink()
	v.Traits = v.parent.Traits
	v.Mounted = v.parent.Mounted
	if c.Have.IsFolder() && (c.Have.Mount || c.Through != "") {
		v.Traits = w.traitsAt(c.At)
		v.Mounted = c.Through == "" && w.Root.Syntax.Volume(c.At) == ""
	}
	v.givenGroup = groupGivenBy(c, v.Traits)
	if v.selection == nil {
		v.Spare = v.parent.Spare
	}
	if screening.Spare != tree.NoGap {
		v.Spare = screening.Spare
	}
	w.compareNodes(v, c)
	if c.Closed || c.Err != nil {
		v.selection.markFound(true)
		v.attach()
		return false
	}
	if w.Rights.Lacks(c, v.Traits) {
		v.attach()
	}
	return true
}

// list reads the folder in each tree that has it. It records a failure in the folder's change.
func (w *walker) list(v *visit) error {
	c := &v.own
	w.haveNames = w.haveNames[:0]
	w.haveNodes = w.haveNodes[:0]
	if c.Have.IsFolder() {
		c.Err = w.listHave(v)
	}
	w.wantNodes = w.wantNodes[:0]
	w.baseNodes = w.baseNodes[:0]
	err := c.Err
	if err != nil {
		return err
	}
	if c.Want.IsFolder() {
		w.wantNodes, err = w.want.List(v.own.Path, c.Want, w.wantNodes)
	}
	if err == nil && c.Base.IsFolder() {
		w.baseNodes, err = w.base.List(v.own.Path, c.Base, w.baseNodes)
	}
	if err != nil {
		c.Want = unreadable(err)
		c.Differs = 0
		return fmt.Errorf("the source cannot be read: %w", platform.Cause(err))
	}
	return nil
}

// listHave lists Have's folder, unless the names of the other trees are all that matter.
func (w *walker) listHave(v *visit) (err error) {
	c := &v.own
	sameNames := v.parent != nil && c.Want.IsFolder() && stamps(c.Want, c.Have, v.Traits)
	findsExtras := w.Extras && !sameNames && w.Root.Syntax.Volume(v.own.Path) == ""
	mustBeEmptied := !c.Want.IsFolder()
	switch {
	case !w.direct:
		w.haveNodes, err = w.have.List(v.own.At, c.Have, w.haveNodes)
		w.noteNames(w.haveNodes)
	case findsExtras || mustBeEmptied:
		// Only the names are kept, so a huge folder needs room for one listing and not two.
		w.wantNodes, err = w.have.List(v.own.At, c.Have, w.wantNodes[:0])
		w.noteNames(w.wantNodes)
	case !sameNames:
		// A folder that cannot be entered fails once, and not for each name in it.
		_, err = w.lookUp(v.own.At, ignore.GitEntry, &w.haveNode)
	}
	return err
}

func (l *listings) noteNames(nodes []tree.Node) {
	l.haveNames = slices.Grow(l.haveNames, len(nodes))
	for i := range nodes {
		l.haveNames = append(l.haveNames, nodes[i].Name)
	}
}

// lookUp describes a name in a folder of Have, which must be direct. It returns into, or nil
// if nothing is there.
func (w *walker) lookUp(dir, name string, into *tree.Node) (*tree.Node, error) {
	*into = tree.Node{Name: name}
	err := w.have.Fill(dir, into, tree.Kind)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return into, nil
}

// unreadable returns the node that stands for what a source could not give.
func unreadable(err error) *tree.Node {
	n := &tree.Node{Gap: tree.Damaged, Detail: platform.Cause(err).Error()}
	if errors.Is(err, tree.ErrMissing) || errors.Is(err, fs.ErrNotExist) {
		n.Gap = tree.Missing
	}
	return n
}

// Unavailable returns the skip for an error from a source.
func Unavailable(err error) *report.Skip {
	if errors.Is(err, platform.ErrOffline) {
		return &report.Skip{Reason: report.Offline}
	}
	n := unreadable(err)
	return &report.Skip{Reason: report.Reason(n.Gap.String()), Detail: n.Detail}
}

// Package apply carries out a plan. It is the only code that changes a user's tree.
//
// It decides nothing. Each operation checks that its path is still what the plan saw, and
// otherwise leaves it. A file is replaced by renaming a finished sibling over it, so it is
// always wholly old or wholly new.
//
// This file orders the work. file.go, link.go and folder.go prepare entries, meta.go gives them
// their metadata, and swap.go puts them in place. hidden.go does that for a whole new folder.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/plan"
	"github.com/linkscan/linkscan/restore/internal/temp"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Options says how to carry out a plan.
type Options struct {
	// Token is part of the name of each temporary file.
	Token temp.Token
	// PreserveTimes gives what is written its recorded time.
	PreserveTimes bool
	// Unsaved holds the rows whose present content is not in the undo point, and why. They
	// are left alone.
	Unsaved map[int]error
	// Locks holds the folders that are open already. Run locks them again.
	Locks *Locks
	// Progress, if set, counts the paths that were written.
	Progress *atomic.Int64
}

// Outcome is what Run did.
type Outcome struct {
	plan.Results
	// Leftovers says that a temporary file could not be removed, and waits for [Sweep].
	Leftovers bool
}

// A run is one application of a plan.
type run struct {
	Options
	plan *plan.Plan
	// ended says of each row that nothing more is to be done for it.
	ended   []bool
	touched []bool
	// madeFolders holds the ID of each folder that was made, by its place in the plan.
	madeFolders []platform.FileID
	// hiddenIn holds, for each place, the hidden folder that it is or lies in, or nil.
	hiddenIn []*hiddenFolder
	// links is the result of plannedLinks.
	links       map[string]*platform.Link
	temporaries atomic.Uint64
	leftovers   atomic.Bool

	mu     sync.Mutex
	errors map[int]error
	notes  []report.Note
	// origins describes each new file that other names are to join, by its row.
	origins map[int]platform.Info
}

// Run carries out a plan. After an error, such as that of ctx, the outcome names each path that
// was not reached.
func Run(ctx context.Context, p *plan.Plan, o Options) (*Outcome, error) {
	r := &run{
		Options:     o,
		plan:        p,
		ended:       make([]bool, len(p.Rows)),
		touched:     make([]bool, len(p.Rows)),
		madeFolders: make([]platform.FileID, len(p.Folders)),
		hiddenIn:    make([]*hiddenFolder, len(p.Folders)),
		errors:      map[int]error{},
		origins:     map[int]platform.Info{},
	}
	for row, err := range o.Unsaved {
		r.end(row, err)
	}
	for _, row := range p.Locked {
		c := p.Change(row)
		_ = r.Locks.Open(c.At, c.Have) // if this fails, so do the operations inside, by name
	}
	cursor := platform.NewCursor(p.Root)
	defer cursor.Close()
	own := r.newWriter(cursor)
	defer own.source.Close()
	err := r.stages(ctx, own)
	// Even an interrupted restore must not leave folders with the wrong mode.
	own.finishFolders(err != nil)
	for row := range p.Rows {
		if r.isPending(row) {
			r.end(row, fmt.Errorf("not restored: %w", cmp.Or(err, plan.ErrChanged)))
		}
	}
	results := plan.Results{Touched: r.touched, Errors: r.errors, Notes: r.notes}
	return &Outcome{results, r.leftovers.Load()}, err
}

// stages does the work in the order in which each part needs the one before.
func (r *run) stages(ctx context.Context, own *writer) error {
	p := r.plan
	isFolder := func(row int) bool { return p.Rows[row].Have == platform.Directory }
	isInTheWay := func(row int) bool { return !isFolder(row) && r.clearsFirst(row) }
	if err := r.each(ctx, isInTheWay, (*writer).clear); err != nil {
		return err
	}
	for _, f := range slices.Backward(p.Folders) {
		if r.isPending(f.Row) && isFolder(f.Row) && r.clearsFirst(f.Row) && ctx.Err() == nil {
			own.clear(ctx, own.step(f.Row))
		}
	}
	err := r.makeFolders(ctx)
	if err == nil {
		err = r.each(ctx, r.writesFile, (*writer).writeFile)
	}
	own.revealFolders() // with the files that are finished, even after an interrupt
	if err != nil {
		return err
	}
	isOther := func(row int) bool { return p.Rows[row].Want != platform.Directory }
	r.links = r.plannedLinks()
	return r.each(ctx, isOther, (*writer).makeOther)
}

func (r *run) isPending(row int) bool { return r.plan.Op(row) != plan.Keep && !r.ended[row] }

func (r *run) writesFile(row int) bool {
	op := r.plan.Op(row)
	return r.plan.Rows[row].Want == platform.Regular && (op == plan.Put || op == plan.Overwrite)
}

// clearsFirst reports whether what is there has to go before anything else can come: no rename
// puts a folder in place of a file, or the reverse.
func (r *run) clearsFirst(i int) bool {
	row := &r.plan.Rows[i]
	if row.Have == platform.Unknown {
		return false
	}
	return r.plan.Op(i) == plan.Remove || (row.Have == platform.Directory) != (row.Want == platform.Directory)
}

// each gives the pending rows that are picked to several writers.
func (r *run) each(ctx context.Context, pick func(row int) bool, do func(*writer, context.Context, *step)) error {
	var rows []int32
	for row := range r.plan.Rows {
		if r.isPending(row) && pick(row) {
			rows = append(rows, int32(row))
		}
	}
	var writers []*writer
	err := walk.EachWaiting(ctx, r.plan.Root, len(rows), func(cursor *platform.Cursor, waiter walk.Waiter) func(int) {
		w := r.newWriter(cursor)
		const worthMoreWriters = 1000
		if len(rows) >= worthMoreWriters {
			w.waiter = waiter
		}
		writers = append(writers, w)
		return func(i int) { do(w, ctx, w.step(int(rows[i]))) }
	})
	for _, w := range writers {
		w.source.Close()
	}
	return err
}

// end records that a row is finished, or with err why it is not.
func (r *run) end(row int, err error) {
	r.ended[row] = true
	if r.Progress != nil {
		r.Progress.Add(1)
	}
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.errors[row] = err
	}
}

// A writer carries out operations on one goroutine.
type writer struct {
	*run
	cursor *platform.Cursor
	source tree.Reader
	// waiter, if set, brings more writers when this one waits for the disk.
	waiter walk.Waiter
	// current is the step that is under way, and buffer holds its change.
	current step
	buffer  diff.Buffer
	// block is for content, and zeros stays as it is.
	block, zeros []byte
	// noClones says that this volume, or the source's, cannot clone.
	noClones bool
	// aclFolder is the last folder that was asked whether it passes an ACL on, and passesACL
	// its answer.
	aclFolder *string
	passesACL bool
}

func (r *run) newWriter(cursor *platform.Cursor) *writer {
	return &writer{run: r, cursor: cursor, source: r.plan.Want.NewReader()}
}

// A step is one row, as it is being carried out.
type step struct {
	*diff.Change
	row    int
	traits *platform.Traits
	// hiddenIn, if set, is the hidden folder that At leads into.
	hiddenIn *hiddenFolder
	// made describes the new entry, while it has its temporary name.
	made platform.Info
	// unfit is why that entry must not get its place.
	unfit error
	// lost holds the notes that count only if the entry gets its place.
	lost []report.Note
}

// step starts on a row. The step before it is over.
func (w *writer) step(row int) *step {
	s := &w.current
	folder := w.plan.Rows[row].Folder
	*s = step{Change: w.plan.ChangeIn(&w.buffer, row), row: row, traits: w.plan.Folders[folder].Traits, hiddenIn: w.hiddenIn[folder]}
	if s.hiddenIn != nil {
		s.At = s.hiddenIn.pathFor(s.At)
	}
	if s.Through != "" {
		if d, _, err := w.cursor.Parent(s.At); err == nil {
			s.traits = new(d.Traits())
		}
	}
	return s
}

// finish ends a step, and keeps its notes if it has succeeded.
func (w *writer) finish(s *step, err error) {
	w.end(s.row, err)
	if err == nil && len(s.lost) > 0 {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.notes = append(w.notes, s.lost...)
	}
}

// clear removes what is at a step's path.
func (w *writer) clear(_ context.Context, s *step) {
	d, name, err := w.cursor.Parent(s.At)
	if err == nil {
		err = w.remove(s, d, name)
	}
	if err != nil || w.plan.Op(s.row) == plan.Remove {
		w.finish(s, err)
	}
}

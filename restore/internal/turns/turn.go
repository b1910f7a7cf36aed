package turns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Turn is what came of one checkpoint.
type Turn struct {
	// End is the last checkpoint within it, or nil.
	End *store.Record
	// UntilNow says that the turn is all that has changed since, and so has no Changes here.
	UntilNow bool
	Commands []string
	// Changes is in bytewise order of path.
	Changes []*Change
	// Outside holds the files that it edited outside the root, or in .git.
	Outside []string
	// OthersMovedHead says that git's head moved within it, and that this may be someone else's doing.
	OthersMovedHead bool
}

// Change is all that a turn did at one path.
type Change struct {
	Path string
	// Steps is oldest first. There are several if someone else changed the path in between.
	Steps []Step
	// Doubt, if set, is why the change may not be all the turn's. Late says that it was all
	// made after the turn's end.
	Doubt string
	Late  bool
	// Held says that the file is a held one, and may be a secret.
	Held bool
}

// Step is a path before and after some change.
type Step struct{ Before, After Version }

// Version is a node, which is nil for an absence, and the tree that has its content.
type Version struct {
	*tree.Node
	Tree tree.Tree
}

// Before returns the path as the turn found it.
func (c *Change) Before() Version { return c.Steps[0].Before }

// After returns the path as the turn left it.
func (c *Change) After() Version { return c.Steps[len(c.Steps)-1].After }

// OnlyDetaches reports whether the path only stopped being a name of a hard-linked file.
func (c *Change) OnlyDetaches() bool {
	return len(c.Steps) == 1 && c.Before().IsFile() && diff.Between(c.Before().Node, c.After().Node) == 0
}

// IsHooked reports whether the hook knows which calls followed a checkpoint.
func IsHooked(r *store.Record) bool { return r.Session != "" && r.Turn != 0 && r.Kind != report.Undo }

// Turn returns what came of a checkpoint. For one from within a turn, that is the turn's part
// up to its next listed checkpoint.
func (h *History) Turn(ctx context.Context, r *store.Record) (*Turn, error) {
	var err error
	b := &builder{History: h, changes: map[string]*Change{}, lastSaved: map[string]tree.Tree{}}
	if IsHooked(r) {
		err = b.addHooked(ctx, r)
	} else {
		err = b.addAll(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(b.changes)) {
		if c := b.changes[path]; len(c.Steps) > 0 {
			b.turn.Changes = append(b.turn.Changes, c)
		}
	}
	b.settleOutside()
	b.doubtArrivals()
	return &b.turn, nil
}

// A builder makes one Turn.
type builder struct {
	*History
	turn    Turn
	changes map[string]*Change
	// lastSaved holds, for each folder that the turn took out of the checkpoints, the last that has it.
	lastSaved map[string]tree.Tree
	// arrivals holds the old files that came to new paths.
	arrivals []*Sighting
}

// addAll takes all that changed until the next checkpoint.
func (b *builder) addAll(ctx context.Context, r *store.Record) error {
	for _, next := range slices.Backward(b.after(r.ID)) {
		isWithin := r.Kind == report.Prompt && next.Kind == report.Tool && !IsHooked(next)
		if isWithin {
			b.turn.Commands = append(b.turn.Commands, next.Message)
		} else if next.Kind != report.Undo {
			b.turn.End = next
			return b.addBetween(ctx, r, next, func(*Sighting) (bool, string) { return true, "" })
		}
	}
	b.turn.UntilNow = true
	return nil
}

// addHooked takes what the calls of r's turn changed.
func (b *builder) addHooked(ctx context.Context, r *store.Record) error {
	first, last := r.ID, b.reach(r)
	for _, c := range slices.Backward(b.calls[r.Turn]) {
		inPart := r.Kind == report.Prompt || c.From >= first && c.From < max(last, first+1)
		if !inPart {
			continue
		}
		if c.Command != "" {
			b.turn.Commands = append(b.turn.Commands, c.Command)
		}
		b.addUnseenEdit(r, c)
	}
	previous := r
	expected := r.ID + 1
	intact := true
	for _, next := range slices.Backward(b.after(r.ID)) {
		if previous.ID >= last {
			break
		}
		intact = intact && next.ID == expected
		expected = next.ID + 1
		if next.Kind == report.Undo {
			continue
		}
		if err := b.addBlamed(ctx, r.Turn, previous, next, intact); err != nil {
			return err
		}
		headMoved := next.Branch != previous.Branch || next.Commit != previous.Commit
		if headMoved && !b.aloneRanCommandsAfter(r.Turn, previous.ID) {
			b.turn.OthersMovedHead = true
		}
		b.turn.End = next
		previous = next
		intact = true
	}
	if previous.ID < last && last != stillRunning {
		return fmt.Errorf(`the end of turn %s, checkpoint %s, is gone; "linkscan restore %[1]s" goes back to before the turn`, r.ID, last)
	}
	return b.addHeld(r, last)
}

// reach returns the checkpoint at which r's turn, or its part of the turn, ends.
func (b *builder) reach(r *store.Record) report.CheckpointID {
	last := max(r.ID, b.ends[r.Turn])
	if r.Kind == report.Prompt {
		return last
	}
	for _, next := range slices.Backward(b.after(r.ID)) {
		if next.ID >= last || next.Turn == r.Turn && next.Kind == report.Tool {
			return min(next.ID, last)
		}
	}
	return last
}

// addBlamed takes a turn's changes between two neighbouring checkpoints. intact says that none
// has been pruned from between them.
func (b *builder) addBlamed(ctx context.Context, turn report.CheckpointID, from, to *store.Record, intact bool) error {
	if !intact {
		return b.addBetween(ctx, from, to, func(*Sighting) (bool, string) { return true, doubtPruned })
	}
	running := b.runningBetween(from.ID, to.ID)
	if !slices.ContainsFunc(running, func(c Call) bool { return c.Turn == turn }) {
		return nil
	}
	return b.addBetween(ctx, from, to, func(s *Sighting) (bool, string) { return Blame(turn, running, s, b.traits) })
}

func (b *builder) addBetween(ctx context.Context, from, to *store.Record, blame func(*Sighting) (bool, string)) error {
	before, after := b.store.Tree(from), b.store.Tree(to)
	sightings, err := Compare(ctx, b.root, before, after)
	for _, s := range sightings {
		s.Since = from.Time.UnixNano()
		blamed, doubt := blame(s)
		if !blamed {
			continue
		}
		b.addStep(s.Path, Step{Version{s.Before, before}, Version{s.After, after}}, doubt)
		if s.Before.IsFolder() && hasGap(s.After) {
			b.lastSaved[s.Path] = before
		}
		if !s.After.IsFolder() && !hasGap(s.After) {
			err = errors.Join(err, b.addLostFolder(ctx, s, before, after, doubt))
		}
	}
	b.addArrivals(sightings)
	return err
}

func (b *builder) addStep(path string, step Step, doubt string) {
	c := b.changes[path]
	isFirst := c == nil || len(c.Steps) == 0
	isLate := doubt == doubtLate
	switch {
	case isFirst || c.Late && !isLate:
		b.changes[path] = &Change{Path: path, Steps: []Step{step}, Doubt: doubt, Late: isLate}
		return
	case isLate && !c.Late:
		return // it is kept, like any later change
	}
	c.Doubt = cmp.Or(c.Doubt, doubt)
	last := &c.Steps[len(c.Steps)-1]
	if !same(last.After.Node, step.Before.Node) {
		c.Steps = append(c.Steps, step)
		return
	}
	last.After = step.After
	if same(last.Before.Node, last.After.Node) && last.Before.IsShared() == last.After.IsShared() {
		c.Steps = c.Steps[:len(c.Steps)-1]
	}
}

// addHeld puts the held files that were lost after r, and by last, in place of the little
// that the checkpoints know of them.
func (b *builder) addHeld(r *store.Record, last report.CheckpointID) error {
	kept, err := b.copies.KeptBy(r.Turn)
	for _, f := range kept {
		inPart := r.Kind == report.Prompt || f.Intact >= r.ID && f.Intact < last
		if !inPart {
			continue
		}
		step := Step{Before: Version{&f.Before.Node, contentTree(f.Open)}, After: Version{Tree: new(tree.Memory)}}
		if f.After.Exists() {
			step.After.Node = &f.After.Node
		}
		if earlier := b.changes[f.Path()]; earlier != nil && earlier.Held {
			step.Before = earlier.Before()
		}
		b.changes[f.Path()] = &Change{Path: f.Path(), Steps: []Step{step}, Doubt: f.Doubt, Late: f.Doubt == doubtLate, Held: true}
	}
	return err
}

// Package plan decides what a restore does at each path. It changes nothing.
//
// [Make] goes through these steps, each in a file of its own:
//
//  1. screen.go keeps the comparison away from what a restore never touches, and deletion.go
//     says what may be deleted.
//  2. Package diff finds the paths that differ.
//  3. survey.go asks the disk about each of them, and [Decide] gives its verdict.
//  4. linktargets.go, sqlite.go, folders.go, groups.go, detach.go and through.go adjust the
//     verdicts that depend on several paths.
//
// The [Plan] does not change after that. [Plan.Report] is the audit, and package apply
// carries out the same plan.
package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/diff"
	"github.com/linkscan/linkscan/restore/internal/disk"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Request says what to plan.
type Request struct {
	Root   *platform.Root
	Source *source.Source
	// Base, if set, is how the tree was when it came to differ from the source. Only the
	// paths where the two differ are planned.
	Base tree.Tree
	Policy
	// Paths selects these paths and all below them. None selects all.
	Paths []string
	// Exclude holds the paths that are neither changed nor deleted, and Keep those that are
	// not deleted.
	Exclude *ignore.Patterns
	Keep    []Kept
	// KeepErr, if set, says that Keep is not known in full. Nothing is deleted then.
	KeepErr error
	// Spared holds the paths that an earlier restore spared under rules which it then replaced.
	Spared map[string]tree.Gap
	// AllowOutside holds the folders outside the root where the source may restore, and
	// Protect those that are never changed. All are real and absolute.
	AllowOutside, Protect []string
	// Unlocked is [disk.Tree.Unlocked].
	Unlocked map[string]platform.Perm
	// Progress, if set, counts the entries that were compared.
	Progress *atomic.Int64
}

// Policy is what the user allows.
type Policy struct {
	diff.Rights
	// Delete deletes what the source lacks, and DeleteBehindLinks does so in a linked folder too.
	Delete, DeleteBehindLinks bool
	// ReplaceLinks replaces or deletes a link that is in the way. ThroughLinks follows the
	// links in the named paths.
	ReplaceLinks, ThroughLinks bool
	// ReplaceInUse replaces or deletes a file although a program has it open for writing.
	ReplaceInUse bool
	// MaxFileSize is the largest present file that may be replaced or deleted.
	MaxFileSize int64
	// OwnsBase says that linkscan itself made the tree what Base records. It may then take
	// back the links that it made, and reach wherever it wrote.
	OwnsBase bool
	// OnlyFromBase skips a path that is no longer as Base records it.
	OnlyFromBase bool
	// OpensFolders works inside the user's own locked folders, and locks them again.
	OpensFolders bool
	// Partial is that of the source's [tree.About]. Make sets it.
	Partial bool
}

// Plan is all that a restore will do and skip: a verdict for each row of a delta.
type Plan struct {
	*diff.Delta
	Policy
	// Anchors are the other names of the files that lose a name.
	Anchors []Anchor
	// Companions are the files that an undo has to find as they are now.
	Companions []Companion
	// Gains says how many names the plan adds to each existing file.
	Gains map[platform.FileID]uint32
	// Locked holds the rows of the user's own folders that must be opened while the plan works
	// in them, and Closed those that must be opened before they can be compared at all.
	Locked, Closed []int
	// Spared holds the paths that stay only because of rules which the plan changes.
	Spared map[string]tree.Gap

	ops     []Op
	details []*detail
	// These are about paths that have no row.
	notes     []report.Note
	skips     []report.Skip
	uncovered []report.Uncovered
}

// Anchor is a name that stays with a file while another is detached, so that an undo can
// join the two again.
type Anchor struct {
	Path string
	// Row is that of a name which is detached.
	Row int
}

// A detail is the part of a verdict that most rows do not have.
type detail struct {
	skip  *report.Skip
	err   error
	notes []report.Note
	// origin is the file that a Join or a Share takes.
	origin *Origin
	// differs holds what only several rows together show.
	differs tree.Fields
	// logs holds the names beside a file that would be its logs, were it a SQLite database.
	logs []string
}

// Origin is the file that several names are to share.
type Origin struct {
	// At is one of its names.
	At string
	// Existing describes the file if it is there already. Otherwise the row Row writes it.
	Existing *platform.Info
	Row      int
}

// Op returns what happens at a row.
func (p *Plan) Op(row int) Op { return p.ops[row] }

// Origin returns the file that a row shares with others, or nil.
func (p *Plan) Origin(row int) *Origin {
	if p.details[row] == nil {
		return nil
	}
	return p.details[row].origin
}

// Change is [diff.Delta.Change], with the differences that the planner found.
func (p *Plan) Change(row int) *diff.Change { return p.ChangeIn(new(diff.Buffer), row) }

// ChangeIn is Change in a buffer of the caller's.
func (p *Plan) ChangeIn(b *diff.Buffer, row int) *diff.Change {
	c := p.Delta.ChangeIn(b, row)
	c.Differs = p.differs(row)
	return c
}

func (p *Plan) differs(row int) tree.Fields {
	if p.details[row] == nil {
		return p.Rows[row].Differs
	}
	return p.Rows[row].Differs | p.details[row].differs
}

// Skip returns why a row is skipped, or nil.
func (p *Plan) Skip(row int) *report.Skip {
	if p.details[row] == nil {
		return nil
	}
	return p.details[row].skip
}

// Stopped reports whether a row is skipped or is sure to fail.
func (p *Plan) Stopped(row int) bool {
	d := p.details[row]
	return d != nil && (d.skip != nil || d.err != nil)
}

// IsEmpty reports whether the plan changes nothing.
func (p *Plan) IsEmpty() bool {
	return !slices.ContainsFunc(p.ops, func(op Op) bool { return op != Keep })
}

// A planner makes one plan.
type planner struct {
	*Plan
	request *Request
	root    *platform.Root
	screen  *screen
	// places holds, for each folder, what the entries in it are subject to.
	places []Place
	// baseNames counts, for each file on disk, its names that Base records as hard links.
	baseNames map[platform.FileID]uint32
}

// ErrThroughNeedsPaths is the refusal to write through links wholesale.
var ErrThroughNeedsPaths = errors.New("writing through links needs a PATH for each file or linked folder, and none for a folder that is no link")

// Make compares the tree with the source, and decides.
func Make(ctx context.Context, r Request) (*Plan, error) {
	s, err := newScreen(&r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	delta, err := s.compareSelection(ctx)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Delta: delta, Policy: r.Policy, ops: make([]Op, len(delta.Rows)), details: make([]*detail, len(delta.Rows))}
	p := &planner{Plan: plan, request: &r, root: r.Root, screen: s}
	if err := p.decideAll(ctx); err != nil {
		return nil, err
	}
	return plan, nil
}

// Compare is the first half of Make: the paths that a restore would have to decide on.
func Compare(ctx context.Context, r Request) (*diff.Delta, error) {
	s, err := newScreen(&r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.compareSelection(ctx)
}

func (s *screen) compareSelection(ctx context.Context) (*diff.Delta, error) {
	if err := s.checkDelete(ctx); err != nil {
		return nil, err
	}
	delta, err := s.compare(ctx, diff.Request{Base: s.Base, Select: s.selection, Extras: s.Delete, Screen: s.screen, Progress: s.Progress})
	return delta, cmp.Or(err, s.fatal)
}

// compare fills in a request to compare the disk with the source, and makes it.
func (r *Request) compare(ctx context.Context, request diff.Request) (*diff.Delta, error) {
	have, err := disk.New(r.Root)
	if err != nil {
		return nil, err
	}
	have.Unlocked = r.Unlocked
	request.Root = r.Root
	request.Have = have
	request.Want = r.Source
	request.Rights = &r.Rights
	request.TraitsAt = have.TraitsAt
	return diff.Compare(ctx, request)
}

func (p *planner) decideAll(ctx context.Context) error {
	if err := p.accountForSelection(); err != nil {
		return err
	}
	if err := p.survey(ctx); err != nil {
		return err
	}
	if err := p.keepLinkTargets(ctx); err != nil {
		return err
	}
	p.guardDatabases() // a link may have kept a database, which then keeps its log
	p.settleFolders()
	if err := p.joinGroups(ctx); err != nil {
		return err
	}
	if err := p.findOtherNames(ctx); err != nil {
		return err
	}
	p.noteUnjoined()
	p.settleSharedTargets()
	p.findLocked()
	p.rememberSpared()
	p.notes = append(p.notes, SelectNotes(p.request.Source.Notes, p.Select)...)
	p.notes = append(p.notes, p.screen.notes...)
	return p.checkSpace()
}

func (p *planner) detail(row int) *detail {
	if p.details[row] == nil {
		p.details[row] = new(detail)
	}
	return p.details[row]
}

// set gives a row its verdict, in place of any earlier one.
func (p *planner) set(row int, v Verdict) {
	p.ops[row] = v.Op
	if v.Skip == nil && v.Err == nil && v.Notes == nil && p.details[row] == nil {
		return
	}
	d := p.detail(row)
	d.skip = v.Skip
	d.err = v.Err
	d.notes = v.Notes
}

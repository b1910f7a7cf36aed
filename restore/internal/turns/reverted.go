package turns

import (
	"slices"

	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// This file reads from the undo points which turns have been reverted.

// Standing is whether a turn's changes are in the tree, as far as the log can tell.
type Standing int

// The standings.
const (
	NotReverted Standing = iota
	Reverted
	// PerhapsReverted says that the turn's revert may have been killed, or that a later restore may
	// have brought the changes back.
	PerhapsReverted
)

// StandingOf says whether a revert took the whole of a turn out, and has not been undone.
func (h *History) StandingOf(turn report.CheckpointID) Standing {
	points := h.standingUndoPoints(turn)
	i := slices.IndexFunc(points, func(point *store.Record) bool { return point.Turn == turn })
	if i < 0 {
		return NotReverted
	}
	revert, later := points[i], points[:i]
	wentOn := slices.ContainsFunc(h.calls[turn], func(c Call) bool { return c.To > revert.ID && !c.Late })
	isRestore := func(point *store.Record) bool { return point.Reverts == 0 && point.Undoes == 0 }
	somePruned := len(h.after(revert.ID)) < int(h.store.LastID()-revert.ID)
	_, _, _, isPending := h.store.Pending()
	switch {
	case wentOn:
		return NotReverted
	case isPending || somePruned || slices.ContainsFunc(later, isRestore):
		return PerhapsReverted
	}
	return Reverted
}

// HoldsEarlierRevert reports whether r's turn, if it is all that changed after r, takes in the
// revert of an earlier turn. To revert it would bring that turn's changes back.
func (h *History) HoldsEarlierRevert(r *store.Record, turn *Turn) bool {
	if IsHooked(r) {
		return false
	}
	return slices.ContainsFunc(h.standingUndoPoints(r.ID), func(point *store.Record) bool {
		isWithin := turn.UntilNow || point.ID < turn.End.ID
		return isWithin && point.Reverts != 0 && point.Reverts < r.ID
	})
}

// standingUndoPoints returns those after a checkpoint whose restores have not been undone, newest first.
func (h *History) standingUndoPoints(after report.CheckpointID) (standing []*store.Record) {
	undone := map[report.CheckpointID]bool{}
	for _, r := range h.after(after) {
		if r.Kind == report.Undo && !undone[r.ID] {
			standing = append(standing, r)
			undone[r.Undoes] = true
		}
	}
	return standing
}

// Package turns works out what one turn of an agent changed, and plans to take that out.
//
// The hook takes a checkpoint as each tool call begins and ends. So between two neighbouring
// checkpoints the same calls were running throughout, and each change there is blamed on
// them, or on no one: then it was the user's. calls.go has that rule, state.go the calls that
// are still running, history.go those that have ended, turn.go a turn's changes, unsaved.go
// those that the checkpoints lack, and revert.go the plan.
package turns

import (
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Call is one use of a tool, or a part of one. Its JSON is part of the store's format.
type Call struct {
	Turn report.CheckpointID `json:"turn"`
	// From and To are the checkpoints at its start and end. To is zero for the checkpoint that
	// the call is stored with.
	From report.CheckpointID `json:"from"`
	To   report.CheckpointID `json:"to,omitempty"`
	// Command is empty for an edit, and for the later parts of a call.
	Command string `json:"command,omitempty"`
	// Paths holds the file that an edit names, and where that leads. Other calls have none,
	// and may change any file.
	Paths []string `json:"paths,omitempty"`
	// Background marks a command that runs beside others, and Late its part after the turn's end.
	Background bool `json:"background,omitempty"`
	Late       bool `json:"late,omitempty"`
	// Start and End, in Unix nanoseconds, are set if the call is known to have run for less than
	// all the time between its checkpoints.
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end,omitempty"`
}

// A Sighting is one path's change between two checkpoints. A node is nil where the path is absent.
type Sighting struct {
	Path          string
	Before, After *tree.Node
	// Since is the time of the first checkpoint, in Unix nanoseconds.
	Since int64
	// Twins holds the other changed names of a hard-linked file.
	Twins []string
}

// A claim is how directly a call explains a change. Only the most direct claims count.
type claim int

const (
	noClaim claim = iota
	lateClaim
	backgroundClaim
	commandClaim
	editClaim
)

func (c *Call) claim(s *Sighting, traits platform.Traits) claim {
	switch {
	case c.Late:
		return lateClaim
	case c.Background:
		return backgroundClaim
	case len(c.Paths) == 0:
		return commandClaim
	case slices.ContainsFunc(c.Paths, func(edited string) bool { return s.followsFrom(edited, traits) }):
		return editClaim
	}
	return noClaim
}

// followsFrom reports whether an edit of a path would make this change.
func (s *Sighting) followsFrom(edited string, traits platform.Traits) bool {
	madeItsFolder := s.Before == nil && s.After.IsFolder() && strings.HasPrefix(traits.Key(edited), traits.Key(s.Path)+"/")
	isOutside := platform.OS().Syntax().Volume(edited) != ""
	isBehindLink := isOutside && s.Before.IsLink() && s.After.IsLink() && s.Before.Behind != nil
	return traits.Key(edited) == traits.Key(s.Path) || slices.Contains(s.Twins, edited) || madeItsFolder || isBehindLink
}

// wasRunning reports whether the call may have been running when the change was made.
func (c *Call) wasRunning(s *Sighting) bool {
	n := s.After
	if n.IsLink() && n.Behind != nil {
		n = n.Behind
	}
	switch {
	case n == nil || n.Kind == platform.Directory: // nothing tells the time of these
		return c.End == 0 || c.End >= s.Since
	case n.Ctime == 0: // an mtime may be older than the change, as after a move
		return c.End == 0 || n.Mtime <= c.End
	}
	return n.Ctime >= c.Start && (c.End == 0 || n.Ctime <= c.End)
}

// The reasons for doubt.
const (
	doubtOverlap = "it changed while another conversation or turn was at work too, so it cannot be told whose change it was"
	doubtTime    = "it changed after the turn was interrupted, or while it waited, so it cannot be told whose change it was"
	doubtLate    = "it changed after the turn, while a command of the turn was still running, so it cannot be told whose change it was"
	doubtPruned  = "checkpoints from within the turn are gone, so it cannot be told whose change it was"
)

// Blame says whether a change may be a turn's, given the calls that were running. If it is not
// sure to be, doubt says why.
func Blame(turn report.CheckpointID, running []Call, s *Sighting, traits platform.Traits) (blamed bool, doubt string) {
	var own, others claim
	var ownAtAnotherTime bool
	for i := range running {
		c := &running[i]
		claim := c.claim(s, traits)
		switch {
		case claim == noClaim:
		case !c.wasRunning(s):
			ownAtAnotherTime = ownAtAnotherTime || c.Turn == turn
		case c.Turn == turn:
			own = max(own, claim)
		default:
			others = max(others, claim)
		}
	}
	switch {
	case own < others:
		return false, ""
	case own == noClaim && ownAtAnotherTime:
		return true, doubtTime
	case own == noClaim:
		return false, ""
	case own == lateClaim:
		return true, doubtLate
	case own == others:
		return true, doubtOverlap
	}
	return true, ""
}

package report

import (
	"time"

	"github.com/linkscan/linkscan/restore/tree"
)

// Watched is what came of one of the client's events in one project.
type Watched struct {
	Root string
	// Turn is the one that the event belongs to there, or zero.
	Turn CheckpointID
	// Kept holds the held files that a turn has just been seen to change or delete.
	Kept []KeptFile
	// LeftOut holds the paths that a user would expect to be protected, and that are not.
	LeftOut []LeftOut
	Err     error
}

// KeptFile is a held file of which the copy from before a turn is kept.
type KeptFile struct {
	Path string
	// Turn is the id that brings the copy back: the turn's or, for a file that someone else wrote
	// during the turn, that of a checkpoint within it.
	Turn CheckpointID
	// Deleted says that it is gone, and BehindLink that Path is a link to it. Doubtful says that
	// a revert will leave it, since the change may be someone else's.
	Deleted, BehindLink, Doubtful bool
	// For is how long the copy stays.
	For time.Duration
}

// GitMove says what git has done since a source was recorded, which no restore takes back.
type GitMove struct {
	Detail string
	// Commands holds the arguments of the git commands that take it back, in order. They change
	// no working file. There are none if git has moved on since.
	Commands [][]string
}

// HookStatus says whether the hook protects a project.
type HookStatus struct {
	Installed bool
	// Settings is the client's file that has the hook, if any does.
	Settings string
	// LastRun is zero if the hook has never run in the project.
	LastRun  time.Time
	Problems []HookProblem
}

// HookProblem is something that keeps the hook from its work.
type HookProblem struct {
	Detail string
	// Install says that installing the hook settles it.
	Install bool
}

// Status says what protects a project, and what does not.
type Status struct {
	Root string
	// Store is the folder of the project's history, or of all stores if it has none yet.
	Store string
	Hook  HookStatus
	// Held lists the files that are held for the length of a turn, and Kept those of which a copy
	// from before some turn is kept.
	Held []string
	Kept []KeptFile
	// Uncovered is in bytewise order of path.
	Uncovered []Unprotected
}

// Unprotected is a path that is neither in checkpoints nor held.
type Unprotected struct {
	Path   string
	Reason tree.Gap
	IsDir  bool
	// CouldBeHeld says that only the settings for held files leave it out.
	CouldBeHeld bool
	// Detail says why it is not held, or could not be read.
	Detail string
}

// HookEdit is the outcome of an install or uninstall.
type HookEdit struct {
	// Path is that of the client's settings for the user, and Resolved the file that it leads to.
	Path, Resolved string
	Changed        bool
	// Upgraded is the project's own settings file, if an earlier hook was taken out of it.
	Upgraded string
	// Everywhere says that the hook now runs in all projects, and Listed that it runs in those in
	// which it was installed.
	Everywhere, Listed bool
	// Covering is a listed project that this one lies in, and so goes on being protected with.
	Covering string
}

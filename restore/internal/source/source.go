// Package source opens archives, git revisions and Claude Code's backups, each as a
// [tree.Tree]. It only reads; package plan does all the deciding.
package source

import (
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Source is a tree, and what is known of it as a whole.
type Source struct {
	tree.Tree
	// Self is the real, absolute path of the source's own file or folder, if it has one. A
	// restore never changes that.
	Self string
	// NoDelete, if set, is why deleting what the source lacks must be refused.
	NoDelete error
	// Refused holds the members that have no place in a tree.
	Refused []tree.Refusal
	Notes   []report.Note
	// Skips and Uncovered are about paths that the tree does not list. Settled holds more such
	// paths, which need nothing, but may be named.
	Skips     []report.Skip
	Uncovered []report.Uncovered
	Settled   []string
	// Aliases holds, for a file that the source knew through a linked folder, those other paths.
	Aliases map[string][]string
	// Release, if set, frees what the source holds.
	Release func() error
}

// Close frees what the source holds.
func (s *Source) Close() error {
	if s.Release == nil {
		return nil
	}
	return s.Release()
}

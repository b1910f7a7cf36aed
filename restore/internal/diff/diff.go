// Package diff is the one comparison of trees, and the one meaning of "same".
//
// [Compare] walks two trees, or three, and returns a [Delta]: the paths where they differ.
// It changes nothing and decides nothing. It works in three steps:
//
//  1. walk.go pairs up the names in each folder, in parallel, and entry.go compares each
//     pair by all that needs no content. A pair with equal stamps costs one stat.
//  2. delta.go puts what is left in order.
//  3. content.go reads the files that only their content can tell apart.
//
// same.go and meta.go say when two nodes match.
package diff

import (
	"context"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Request says what to compare.
type Request struct {
	// Root is the folder that the trees are about.
	Root *platform.Root
	// Have is how things are, and Want how they should be.
	Have, Want tree.Tree
	// Base, if set, narrows the comparison to the paths where it differs from Want.
	Base tree.Tree
	// Select is nil for all paths.
	Select *Selection
	// Groups, if set, narrows the comparison to the names of these hard-linked files of Want.
	// Each of them gets a row.
	Groups map[platform.FileID]bool
	// Extras also finds the paths that only Have has.
	Extras bool
	// Rights says how much of Want's metadata counts. Nil means all of it.
	Rights *Rights
	// TraitsAt describes the volume of Have's folder at a path. Nil means one that keeps
	// everything, and tells all names apart.
	TraitsAt func(path string) platform.Traits
	// Screen, if set, is asked about each path that may differ, before it is read or
	// entered. spare is the [Folder.Spare] of the folder that holds it. It is called concurrently.
	Screen func(c *Change, spare tree.Gap, peek Peek) Screening
	// Progress, if set, counts the entries that were compared.
	Progress *atomic.Int64
}

// Peek describes a name in the folder of Have that is being screened, or returns nil.
type Peek func(name string) *tree.Node

// Screening is what a [Request.Screen] makes of a path. The zero value compares it.
type Screening struct {
	// Gap leaves the path out, for that reason, which Detail may explain.
	Gap    tree.Gap
	Detail string
	// Err says that the path could not be screened, and so is left alone.
	Err error
	// Through is the path behind a link, whose entry is compared in the link's place.
	Through string
	// Spare becomes a folder's [Folder.Spare].
	Spare tree.Gap
	// Mistyped says that Have's link is of the wrong type for what it leads to.
	Mistyped bool
	// Closed compares a folder, but not what is in it.
	Closed bool
}

// Change is one path of a [Delta].
type Change struct {
	// Path is the one that Want knows. At is where Have's entry is, which is elsewhere only
	// if a link was followed.
	Path, At string
	// A node is nil where its tree has nothing.
	Have, Want, Base *tree.Node
	// Differs is empty for a path that matches, and for a gap in Want.
	Differs tree.Fields
	// FolderGroup, if set, is the group that a new entry here gets from its folder.
	FolderGroup *uint32
	Remarks
}

// Remarks is what is known of few changes.
type Remarks struct {
	// Diverged holds the fields in which Have is known to differ from Base.
	Diverged tree.Fields
	// Named says that the selection names this very path, and OnTheWay that it names this
	// one or one below it. Partly says that only paths below it are selected.
	Named, OnTheWay, Partly bool
	// Screened says that Want's gap is the screen's, and Closed that the screen kept the
	// walk out of this folder.
	Screened, Closed bool
	// Through is At, if this very path is a link that was followed.
	Through string
	// Barred is why Have's volume cannot hold Want's name. Have was then not looked at.
	Barred *report.Skip
	// Err is why Have could not be read.
	Err error
}

// Compare returns the paths where the request's trees differ.
func Compare(ctx context.Context, r Request) (*Delta, error) {
	if r.Rights == nil {
		r.Rights = &Rights{User: platform.User{Root: true}, Exact: true}
	}
	d := &Delta{Request: r}
	top, err := d.walk(ctx)
	if err != nil {
		return nil, err
	}
	d.collect(top)
	if err := d.compareContent(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// traitsAt describes the volume of a folder of Have.
func (r *Request) traitsAt(path string) *platform.Traits {
	if r.TraitsAt == nil {
		return nil
	}
	return new(r.TraitsAt(path))
}

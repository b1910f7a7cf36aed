package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// Delta is the outcome of a comparison. Nothing changes it afterwards.
type Delta struct {
	Request
	// Folders holds each folder that has a row in it, each before those below it. The first
	// is the root.
	Folders []Folder
	// Rows holds, for each folder in turn, its own row and then those of the names in it
	// that are no folders. Beside the paths that differ and the gaps, there are rows for
	// matches that may concern the planner.
	Rows []Row
	// Unchanged counts the files and links that match, and have no row.
	Unchanged int
}

// Folder is a path where Have or Want has a folder.
type Folder struct {
	// Path and At are as in [Change].
	Path, At string
	// Parent is a place in [Delta.Folders], and -1 for the root.
	Parent int
	// Row is the folder's own, and the rows of the names in it follow, up to End.
	Row, End int
	// Traits is nil unless Have is on disk.
	Traits *platform.Traits
	// Mounted says that the folder is a mount point below the root, or lies in one.
	Mounted bool
	// Spare, if set, is why nothing in the folder is deleted.
	Spare tree.Gap
	// Keeps says that Have has something in it that is in no row, and stays.
	Keeps bool

	// givenGroup is the [Change.FolderGroup] of the entries in it.
	givenGroup *uint32
	// isElsewhere says that At is not Path.
	isElsewhere bool
}

// IsFolderRow reports whether a row is the own one of a [Folder].
func (d *Delta) IsFolderRow(i int) bool { return i == 0 || i >= d.Folders[d.Rows[i].Folder].End }

// Differs reports whether any path differs.
func (d *Delta) Differs() bool {
	return slices.ContainsFunc(d.Rows, func(r Row) bool { return r.Differs != 0 || r.Remarks().Err != nil })
}

// collect lays the folders that the walk kept, and their rows, out in order.
func (d *Delta) collect(top *visit) {
	order := inOrder(top)
	count := len(order)
	for _, v := range order {
		for _, rows := range v.parts {
			count += len(rows)
		}
	}
	d.Folders = make([]Folder, len(order))
	d.Rows = make([]Row, 0, count)
	places := make(map[*visit]int, len(order))
	var packer packer
	for place, v := range order {
		places[v] = place
		d.Folders[place] = v.Folder
		f := &d.Folders[place]
		if v.parent != nil && v.own.Path == "" {
			v.own.Path = platform.Join(d.Folders[places[v.parent]].Path, v.name)
			v.own.At = v.own.Path
		}
		own := packer.pack(&v.own)
		f.Path = own.path()
		f.At = f.Path
		f.isElsewhere = v.own.At != v.own.Path
		if f.isElsewhere {
			f.At = v.own.At
		}
		f.Keeps = v.keeps.Load()
		f.Parent = -1
		if v.parent != nil {
			f.Parent = places[v.parent]
			own.Folder = int32(f.Parent)
			f.Traits = cmp.Or(f.Traits, d.Folders[f.Parent].Traits)
		}
		f.Row = len(d.Rows)
		d.Rows = append(d.Rows, own)
		d.addParts(v.parts, place)
		f.End = len(d.Rows)
		*v = visit{} // to free its paths and parts as the delta grows
	}
}

func (d *Delta) addParts(parts [][]Row, folder int) {
	slices.SortFunc(parts, func(a, b []Row) int { return strings.Compare(a[0].path(), b[0].path()) })
	for _, rows := range parts {
		for _, row := range rows {
			row.Folder = int32(folder)
			d.Rows = append(d.Rows, row)
		}
	}
}

// inOrder lists the visits depth first, and by name.
func inOrder(top *visit) []*visit {
	var order []*visit
	for stack := []*visit{top}; len(stack) > 0; {
		v := stack[len(stack)-1]
		order = append(order, v)
		slices.SortFunc(v.children, func(a, b *visit) int { return strings.Compare(b.name, a.name) })
		stack = append(stack[:len(stack)-1], v.children...)
	}
	return order
}

package restore

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// Tree arranges a flat list of paths, such as an archive's, into the folders that
// a [Reader] lists. Add all entries, then call Finish. The zero Tree is empty.
type Tree struct {
	folders map[string]*[]Item
	syntax  platform.Syntax
	about   About
}

// CleanPath drops the empty and "." names from a slash-separated path. It
// refuses one that could lead out of a tree.
func CleanPath(path string) (string, error) {
	if strings.HasPrefix(path, "/") {
		return "", errors.New("the source names it by an absolute path")
	}
	if strings.Count(path, "/") >= platform.MaxDepth {
		return "", platform.ErrTooDeep
	}
	clean := true
	for name := range strings.SplitSeq(path, "/") {
		if name == ".." {
			return "", errors.New(`the source names it with ".."`)
		}
		clean = clean && name != "" && name != "."
	}
	if clean {
		return path, nil
	}
	names := slices.DeleteFunc(strings.Split(path, "/"), func(name string) bool { return name == "" || name == "." })
	return strings.Join(names, "/"), nil
}

// Add puts an item at a relative path, in place of any earlier one there.
func (t *Tree) Add(path string, item Item) { t.add("", path, item) }

// AddOutside is Add for an absolute path outside the tree.
func (t *Tree) AddOutside(syntax platform.Syntax, path string, item Item) {
	t.syntax = syntax
	volume := syntax.Volume(path)
	if !slices.Contains(t.about.Volumes, volume) {
		t.about.Volumes = append(t.about.Volumes, volume)
	}
	t.add(volume, path[len(volume):], item)
}

// Refuse records a member that must be skipped as unsafe, and why.
func (t *Tree) Refuse(path string, why error) {
	t.about.Refused = append(t.about.Refused, Entry{path, &Item{Err: why}})
}

func (t *Tree) add(volume, path string, item Item) {
	clean, err := CleanPath(path)
	switch {
	case err != nil:
		t.Refuse(volume+path, err)
	case volume == "" && platform.Windows.Volume(clean) != "":
		t.Refuse(path, errors.New("the source names it with a drive letter"))
	case clean != "":
		t.put(volume+clean, item)
	case item.Kind != platform.Directory:
		t.Refuse(cmp.Or(volume+path, "."), errors.New("the source gives it no name"))
	}
}

func (t *Tree) put(path string, item Item) {
	var dir string
	dir, item.Name = t.syntax.Split(path)
	items := t.folders[dir]
	if items == nil {
		if t.folders == nil {
			t.folders = map[string]*[]Item{}
		}
		items = new([]Item)
		t.folders[dir] = items
		if _, name := t.syntax.Split(dir); name != "" {
			t.put(dir, Item{Info: platform.Info{Kind: platform.Directory, Perm: 0o777}, State: Implied, Mode: NoMode})
		}
	}
	*items = append(*items, item)
}

// Finish sorts the folders. It returns an About with Volumes and Refused set.
func (t *Tree) Finish() About {
	for _, top := range append([]string{""}, t.about.Volumes...) {
		t.finish(top, nil)
	}
	return t.about
}

// finish sorts dir. If dir is at or below something that is not a folder, under
// says so, and only absences may stay in it.
func (t *Tree) finish(dir string, under error) {
	items := t.folders[dir]
	if items == nil {
		return
	}
	*items = lastOfEachName(*items)
	kept := (*items)[:0]
	for _, item := range *items {
		path, inner := platform.Join(dir, item.Name), under
		if t.folders[path] != nil {
			// A file that was absent gives way to the folder that was there.
			if item.State == Absent && t.holdsContent(path) {
				item.Kind, item.Perm, item.State, item.Mode, item.Left = platform.Directory, 0o777, Implied, NoMode, new(Left)
			}
			if item.holds = !item.isFolder(); item.holds && inner == nil {
				inner = errors.New("the source holds it below a " + item.Kind.String() + " of its own")
			}
			t.finish(path, inner)
		}
		switch {
		case under == nil || item.State == Absent:
			kept = append(kept, item)
		case item.State != Implied && item.State != Untouched:
			t.Refuse(path, under)
		}
	}
	*items = kept
}

func (t *Tree) holdsContent(dir string) bool {
	return t.folders[dir] != nil && slices.ContainsFunc(*t.folders[dir], func(it Item) bool {
		return it.State == Present || it.State == Implied && t.holdsContent(platform.Join(dir, it.Name))
	})
}

// lastOfEachName sorts items, and keeps the last that was given for each name. One that
// only holds a place displaces none.
func lastOfEachName(items []Item) []Item {
	sorted := true
	for i := 1; i < len(items) && sorted; i++ {
		sorted = items[i-1].Name < items[i].Name
	}
	if sorted {
		return items
	}
	order := make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(strings.Compare(items[a].Name, items[b].Name), a-b) })
	kept := make([]Item, 0, len(items))
	for _, i := range order {
		if last := len(kept) - 1; last < 0 || kept[last].Name != items[i].Name {
			kept = append(kept, items[i])
		} else if state := items[i].State; state != Implied && state != Untouched || kept[last].State == Untouched && state == Implied {
			kept[last] = items[i]
		}
	}
	return kept
}

// Reader returns a reader that lists the tree and gets content from open, which
// is nil for a [Streamer].
func (t *Tree) Reader(open func(file *Item) (io.ReadCloser, error)) Reader {
	return treeReader{t, open}
}

type treeReader struct {
	tree *Tree
	open func(*Item) (io.ReadCloser, error)
}

func (r treeReader) List(path string, _ *Item, buf []Item) ([]Item, error) {
	if items := r.tree.folders[path]; items != nil {
		return append(buf, *items...), nil
	}
	return buf, nil
}

func (r treeReader) Open(_ string, file *Item) (io.ReadCloser, error) { return r.open(file) }

func (r treeReader) Check(path string, file *Item) error { return CheckOpens(r, path, file) }

func (treeReader) Close() {}

// CheckOpens is a [Reader.Check] for sources where a file that opens can be read.
func CheckOpens(r Reader, path string, file *Item) error {
	content, err := r.Open(path, file)
	if err != nil {
		return err
	}
	return content.Close()
}

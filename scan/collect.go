package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// collect takes over what the workers found below one root.
func (s *scanner) collect(ctx context.Context, root *platform.Root, prefix string, readers []*reader) error {
	var runs []run
	var folders []string
	for _, r := range readers {
		runs, folders = append(runs, r.runs...), append(folders, r.folders...)
		s.result.Errors = append(s.result.Errors, r.errors...)
		s.result.Entries += int64(r.entries)
	}
	inRoot := func(path string) string {
		rest, _ := platform.Below(prefix, path)
		return rest
	}
	pieces, links := inOrder(runs), 0
	for i := range pieces {
		if s.seen != nil {
			pieces[i] = slices.DeleteFunc(pieces[i], func(h hit) bool {
				real := root.Abs(inRoot(h.path))
				again := s.seen[real]
				s.seen[real] = true
				return again
			})
		}
		for j := range pieces[i] {
			if pieces[i][j].link != nil {
				links++
			}
		}
	}
	s.shared = append(s.shared, pieces...)
	first := len(s.result.Links)
	s.result.Links = slices.Grow(s.result.Links, links)
	for _, piece := range pieces {
		for i := range piece {
			if h := &piece[i]; h.link != nil {
				s.result.Links = append(s.result.Links, Link{Path: h.path, Link: *h.link})
				h.link = nil
			}
		}
	}
	if s.Unresolved && !s.Broken && !s.Escaping {
		return nil
	}
	found, known := s.result.Links[first:], knownFolders(folders, links)
	return walk.Each(ctx, root, len(found), func(c *platform.Cursor) func(int) {
		disk := NewDisk(root, c)
		disk.folders = known
		return func(i int) { found[i].Resolution = Resolve(root, disk, inRoot(found[i].Path), found[i].Link) }
	})
}

// knownFolders spares the resolver from asking about folders that the walk has
// just been in, where there are enough links to repay building the set.
func knownFolders(folders []string, links int) map[string]struct{} {
	const foldersPerLink = 100
	if links*foldersPerLink < len(folders) {
		return nil
	}
	known := make(map[string]struct{}, len(folders))
	for _, dir := range folders {
		known[dir] = struct{}{}
	}
	return known
}

// inOrder arranges the hits of runs in bytewise order of path, without comparing
// long paths with each other. A folder's hits are interrupted only by the runs
// below it, which follow it in order of prefix.
func inOrder(runs []run) (pieces [][]hit) {
	slices.SortFunc(runs, func(a, b run) int { return strings.Compare(a.prefix, b.prefix) })
	var above []run
	// advance gives out all that comes before the folder at prefix.
	advance := func(prefix string, last bool) {
		for ; len(above) > 0; above = above[:len(above)-1] {
			top := &above[len(above)-1]
			if !last && strings.HasPrefix(prefix, top.prefix) {
				n, _ := slices.BinarySearchFunc(top.hits, prefix, func(h hit, p string) int { return strings.Compare(h.path, p) })
				pieces, top.hits = append(pieces, top.hits[:n]), top.hits[n:]
				return
			}
			pieces = append(pieces, top.hits)
		}
	}
	for len(runs) > 0 {
		n := 1
		for n < len(runs) && runs[n].prefix == runs[0].prefix {
			n++
		}
		advance(runs[0].prefix, false)
		above, runs = append(above, run{runs[0].prefix, merge(runs[:n])}), runs[n:]
	}
	advance("", true)
	return pieces
}

// merge joins the runs of one folder, always taking from the run whose next hit
// is least. runs serves as the heap.
func merge(runs []run) []hit {
	if len(runs) == 1 {
		return runs[0].hits
	}
	skip, total := len(runs[0].prefix), 0
	for _, r := range runs {
		total += len(r.hits)
	}
	compare := func(a, b run) int { return strings.Compare(a.hits[0].path[skip:], b.hits[0].path[skip:]) }
	slices.SortFunc(runs, compare)
	merged := make([]hit, 0, total)
	for len(runs) > 0 {
		merged = append(merged, runs[0].hits[0])
		if runs[0].hits = runs[0].hits[1:]; len(runs[0].hits) == 0 {
			runs[0], runs[len(runs)-1] = runs[len(runs)-1], run{}
			runs = runs[:len(runs)-1]
		}
		for at, child := 0, 1; child < len(runs); at, child = child, 2*child+1 {
			if child+1 < len(runs) && compare(runs[child+1], runs[child]) < 0 {
				child++
			}
			if compare(runs[at], runs[child]) <= 0 {
				break
			}
			runs[at], runs[child] = runs[child], runs[at]
		}
	}
	return merged
}

// finish groups the hard links, and applies the filters.
func (s *scanner) finish() *Result {
	r := &s.result
	r.Groups = group(s.shared)
	if s.seen != nil { // several paths, each in order by itself
		for _, g := range r.Groups {
			slices.Sort(g.Paths)
		}
		slices.SortFunc(r.Groups, func(a, b Group) int { return strings.Compare(a.Paths[0], b.Paths[0]) })
		slices.SortFunc(r.Links, func(a, b Link) int { return strings.Compare(a.Path, b.Path) })
	}
	r.Links = slices.DeleteFunc(r.Links, func(l Link) bool {
		return s.Broken && l.State != Broken && l.State != Loop || s.Escaping && !l.Escapes
	})
	if s.Escaping {
		r.Groups = slices.DeleteFunc(r.Groups, func(g Group) bool { return g.Unseen() == 0 })
	}
	slices.SortFunc(r.Errors, func(a, b Error) int { return strings.Compare(a.Path, b.Path) })
	r.Errors = slices.CompactFunc(r.Errors, func(a, b Error) bool { return a.Path == b.Path })
	return new(*r)
}

func group(pieces [][]hit) []Group {
	names := 0
	for _, piece := range pieces {
		for i := range piece {
			names += int(min(piece[i].count, 1))
		}
	}
	// Most groups in a package store have one name here; these share an allocation.
	groups, firsts := make([]Group, 0, names), make([]string, 0, names)
	index := make(map[platform.FileID]int32, names)
	for _, piece := range pieces {
		for i := range piece {
			h := &piece[i]
			if h.count == 0 {
				continue
			}
			if at, known := index[h.id]; known {
				groups[at].Paths = append(groups[at].Paths, h.path)
				continue
			}
			at := len(groups)
			index[h.id], firsts = int32(at), append(firsts, h.path)
			groups = append(groups, Group{Paths: firsts[at : at+1 : at+1], ID: h.id, Size: h.size, Count: int(h.count)})
		}
	}
	return groups
}

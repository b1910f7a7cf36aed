package scan

import (
	"context"
	"math/bits"
	"slices"
	"sort"
	"strings"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// collect takes over what the workers found below one root.
func (s *scanner) collect(ctx context.Context, root *platform.Root, prefix string, readers []*reader) error {
	var runs []run
	var folders []string
	links := 0
	for _, r := range readers {
		runs, folders = append(runs, r.runs...), append(folders, r.folders...)
		s.result.Errors = append(s.result.Errors, r.errors...)
		s.result.Entries, links, r.runs = s.result.Entries+int64(r.entries), links+r.links, nil
	}
	inRoot := func(path string) string {
		rest, _ := platform.Below(prefix, path)
		return rest
	}
	hits := inOrder(runs)
	if s.seen != nil {
		hits = slices.DeleteFunc(hits, func(h *hit) bool {
			actual := root.Abs(inRoot(h.path))
			again := s.seen[actual]
			s.seen[actual] = true
			return again
		})
	}
	first := len(s.result.Links)
	s.result.Links = slices.Grow(s.result.Links, links)
	hits = slices.DeleteFunc(hits, func(h *hit) bool {
		if h.link != nil {
			s.result.Links = append(s.result.Links, Link{Path: h.path, Link: *h.link})
		}
		return h.count == 0
	})
	if s.shared == nil {
		s.shared = hits
	} else {
		s.shared = append(s.shared, hits...)
	}
	if s.Unresolved && !s.Broken && !s.Escaping {
		return nil
	}
	found, known := s.result.Links[first:], knownFolders(folders, links)
	return walk.Each(ctx, root, len(found), func(c *platform.Cursor) func(int) {
		disk := NewDisk(root, c)
		disk.folders, disk.links = known, func(path string) *platform.Link {
			// Searched by place, since other workers are filling in the resolutions.
			path = platform.Join(prefix, path)
			if i, ok := sort.Find(len(found), func(i int) int { return strings.Compare(path, found[i].Path) }); ok && found[i].Kind != platform.OtherReparse {
				return &found[i].Link
			}
			return nil
		}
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
func inOrder(runs []run) []*hit {
	slices.SortFunc(runs, func(a, b run) int { return strings.Compare(a.prefix, b.prefix) })
	total := 0
	for _, r := range runs {
		total += len(r.hits)
	}
	hits := make([]*hit, 0, total)
	var above []folder
	for len(runs) > 0 || len(above) > 0 {
		if last := len(above) - 1; last >= 0 {
			// Give out all that comes before the next folder.
			f := &above[last]
			inside := len(runs) > 0 && strings.HasPrefix(runs[0].prefix, f.prefix)
			for len(f.runs) > 0 && (!inside || f.runs[0].hits[0].path < runs[0].prefix) {
				hits = append(hits, f.take())
			}
			if !inside {
				above = above[:last]
				continue
			}
		}
		n := 1
		for n < len(runs) && runs[n].prefix == runs[0].prefix {
			n++
		}
		slices.SortFunc(runs[:n], func(a, b run) int { return a.hits[0].compare(b.hits[0]) })
		above, runs = append(above, folder{runs[0].prefix, runs[:n]}), runs[n:]
	}
	return hits
}

// A folder is the runs of one folder, as a heap by their next hit.
type folder struct {
	prefix string
	runs   []run
}

func (f *folder) take() *hit {
	runs := f.runs
	taken := runs[0].hits[0].hit
	if runs[0].hits = runs[0].hits[1:]; len(runs[0].hits) == 0 {
		runs[0], runs = runs[len(runs)-1], runs[:len(runs)-1]
	}
	for at, child := 0, 1; child < len(runs); at, child = child, 2*child+1 {
		if child+1 < len(runs) && runs[child+1].hits[0].compare(runs[child].hits[0]) < 0 {
			child++
		}
		if runs[at].hits[0].compare(runs[child].hits[0]) <= 0 {
			break
		}
		runs[at].hits, runs[child].hits = runs[child].hits, runs[at].hits
	}
	f.runs = runs
	return taken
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

// group gathers the names of each file, keeping their order.
func group(hits []*hit) []Group {
	// Most groups in a package store have one name here; these share an allocation.
	groups, firsts := make([]Group, 0, len(hits)), make([]string, 0, len(hits))
	// An open table of group numbers is far smaller and quicker than a map.
	width := bits.Len(uint(len(hits))) + 1
	table := make([]int32, 1<<width)
	for _, h := range hits {
		slot := int((h.id.Low ^ h.id.High ^ h.id.Volume<<32) * 0x9e3779b97f4a7c15 >> (64 - width))
		for table[slot] != 0 && groups[table[slot]-1].ID != h.id {
			slot = (slot + 1) % len(table)
		}
		if at := int(table[slot]) - 1; at >= 0 {
			groups[at].Paths = append(groups[at].Paths, h.path)
			continue
		}
		at := len(groups)
		table[slot], firsts = int32(at+1), append(firsts, h.path)
		groups = append(groups, Group{Paths: firsts[at : at+1 : at+1], ID: h.id, Size: h.size, Count: int(h.count)})
	}
	return groups
}

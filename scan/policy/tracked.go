package policy

import (
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// tracked is the paths that git holds: those of the index, or of a revision.
type tracked struct {
	// from returns the first entry whose path in the repository is not less than path.
	from func(path string) (trackedEntry, bool)
	// top is the root's path in the repository. Methods take paths relative to the root.
	top string
}

type trackedEntry struct {
	git.Blob
	// sparse says that it is left out of a sparse checkout.
	sparse bool
}

// trackedInIndex holds what a commit of the index would.
func trackedInIndex(index *git.Index, top string) *tracked {
	return &tracked{top: top, from: func(path string) (trackedEntry, bool) {
		e := index.From(path)
		for e != nil && e.IntentToAdd() {
			e = index.From(e.Path + "\x00")
		}
		if e == nil {
			return trackedEntry{}, false
		}
		return trackedEntry{git.Blob{Path: e.Path, Object: e.Object(), Mode: e.Mode()}, e.Sparse()}, true
	}}
}

func trackedInRevision(blobs []git.Blob, top string) *tracked {
	slices.SortFunc(blobs, func(a, b git.Blob) int { return strings.Compare(a.Path, b.Path) })
	return &tracked{top: top, from: func(path string) (trackedEntry, bool) {
		i, _ := slices.BinarySearchFunc(blobs, path, func(b git.Blob, path string) int { return strings.Compare(b.Path, path) })
		if i == len(blobs) {
			return trackedEntry{}, false
		}
		return trackedEntry{Blob: blobs[i]}, true
	}}
}

// entry returns the file, symlink or submodule at exactly this path.
func (t *tracked) entry(path string) (trackedEntry, bool) {
	return t.entryInRepository(platform.Join(t.top, path))
}

func (t *tracked) entryInRepository(path string) (trackedEntry, bool) {
	e, found := t.from(path)
	return e, found && e.Path == path
}

// A status is how git holds a path.
type status struct {
	kind   trackedKind
	sparse bool
	// commit is that of the submodule that the path is, or lies in.
	commit string
}

type trackedKind uint8

const (
	untracked trackedKind = iota
	trackedFile
	trackedFolder
	inSubmodule
)

// find goes by the exact spelling.
func (t *tracked) find(path string) status {
	if path == "" {
		return status{kind: trackedFolder}
	}
	path = platform.Join(t.top, path)
	if e, found := t.entryInRepository(path); found && e.Mode != git.Submodule {
		return status{kind: trackedFile, sparse: e.sparse}
	}
	if first, found := t.from(path + "/"); found && strings.HasPrefix(first.Path, path+"/") {
		return status{kind: trackedFolder, sparse: first.sparse}
	}
	for dir := path; dir != ""; dir, _ = platform.POSIX.Split(dir) {
		if e, found := t.entryInRepository(dir); found && e.Mode == git.Submodule {
			return status{kind: inSubmodule, commit: e.Object}
		}
	}
	return status{}
}

func (t *tracked) holds(path string) bool { return t.find(path).kind != untracked }

// names returns the names that git holds in a folder.
func (t *tracked) names(folder string) []string {
	prefix := platform.Join(t.top, folder)
	if prefix != "" {
		prefix += "/"
	}
	var names []string
	for next := prefix; ; {
		e, found := t.from(next)
		rest, inside := strings.CutPrefix(e.Path, prefix)
		if !found || !inside {
			return names
		}
		name, _, isFolder := strings.Cut(rest, "/")
		names = append(names, name)
		next = prefix + name + "\x00"
		if isFolder {
			next = prefix + name + "0" // the character after "/", which skips all in the folder
		}
	}
}

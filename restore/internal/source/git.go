package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// A revision is a tree of git's. It lists its folders straight from git's sorted list of
// paths, and gives a file a stamp where the index shows that the disk has its content.
type revision struct {
	root   *platform.Root
	repo   *git.Repo
	index  *git.Index
	sparse *ignore.Sparse
	// id is that of the tree.
	id string
	// blobs is in bytewise order of path. A file's Ref is its place here, and a folder's is
	// that of the first blob in it.
	blobs []git.Blob
	// entries holds each blob's entry in the index, or nil.
	entries []*git.Entry
	// top is the root's path in the repository, with a final slash unless it is empty.
	top string
	// targets holds the content of symlinks, by object.
	targets map[string]string
	// hasModes and hasSymlinks are core.fileMode and core.symlinks.
	hasModes, hasSymlinks bool
	// symlinksOnDisk holds the places of the symlinks that are real ones although hasSymlinks is
	// false. Git takes those for unchanged.
	symlinksOnDisk map[int]bool

	checkout *checkout
}

// OpenGit opens a revision of the repository around root, as "git checkout" would write it.
// It needs git, and leaves the index, HEAD and the references alone.
func OpenGit(ctx context.Context, root *platform.Root, name string) (*Source, error) {
	r := &revision{root: root, repo: git.Find(root.Path), checkout: new(checkout)}
	if r.repo == nil {
		return nil, fmt.Errorf("%s is not in a git work tree", root.Path)
	}
	top, _ := platform.Below(r.repo.WorkTree, root.Path)
	if top != "" {
		r.top = top + "/"
	}
	if err := r.load(ctx, name); err != nil {
		return nil, fmt.Errorf("git:%s: %w", name, err)
	}
	whole := *r
	whole.top = ""
	return &Source{Tree: underRulesOf(&whole, r, top), Release: r.checkout.remove}, nil
}

func (r *revision) load(ctx context.Context, name string) error {
	indexRead := make(chan error, 1)
	go func() {
		var err error
		r.index, err = r.repo.Index()
		indexRead <- err
	}()
	id, err := r.repo.TreeOf(ctx, name)
	err = cmp.Or(<-indexRead, err)
	if err != nil {
		return err
	}
	config, err := r.repo.Config()
	if err != nil {
		return err
	}
	r.sparse, err = ignore.LoadSparse(r.repo)
	if err != nil {
		return err
	}
	r.id = id
	r.hasModes = config.Bool("core.filemode", true)
	r.hasSymlinks = config.Bool("core.symlinks", true)
	if id == r.index.Tree {
		r.listIndex()
	} else if err := r.listTree(ctx, id); err != nil {
		return err
	}
	if !r.hasSymlinks {
		r.findSymlinksOnDisk()
	}
	var links []string
	for i := range r.blobs {
		if r.isSymlink(i) && !r.isSkipped(i) {
			links = append(links, r.blobs[i].Object)
		}
	}
	r.targets, err = r.repo.Contents(ctx, links)
	return err
}

// listIndex lists a revision that the index is known to hold.
func (r *revision) listIndex() {
	r.blobs = make([]git.Blob, len(r.index.Entries))
	r.entries = make([]*git.Entry, len(r.index.Entries))
	for i := range r.index.Entries {
		e := &r.index.Entries[i]
		r.blobs[i] = git.Blob{Path: e.Path, Object: e.Object(), Mode: e.Mode()}
		r.entries[i] = e
	}
}

func (r *revision) listTree(ctx context.Context, id string) error {
	blobs, err := r.repo.List(ctx, id)
	if err != nil {
		return err
	}
	// Only a tree that git did not make is out of order.
	slices.SortStableFunc(blobs, func(a, b git.Blob) int { return strings.Compare(a.Path, b.Path) })
	r.blobs = blobs
	r.entries = make([]*git.Entry, len(blobs))
	entries := r.index.Entries
	for i, b := range blobs {
		for len(entries) > 0 && entries[0].Path < b.Path && !standsFor(&entries[0], b.Path) {
			entries = entries[1:]
		}
		if len(entries) > 0 && standsFor(&entries[0], b.Path) {
			r.entries[i] = &entries[0]
		}
	}
	return nil
}

func (r *revision) findSymlinksOnDisk() {
	cursor := platform.NewCursor(r.root)
	defer cursor.Close()
	r.symlinksOnDisk = map[int]bool{}
	for i, blob := range r.blobs {
		path, inRoot := strings.CutPrefix(blob.Path, r.top)
		if blob.Mode != git.Symlink || !inRoot {
			continue
		}
		info, err := cursor.Lstat(path)
		r.symlinksOnDisk[i] = err == nil && info.Kind == platform.Symlink
	}
}

// standsFor reports whether an entry of the index is that of path. A sparse index has one
// entry for all that is in a folder outside the checkout.
func standsFor(e *git.Entry, path string) bool {
	return e.Path == path || e.Mode() == git.Tree && strings.HasPrefix(path, e.Path)
}

func (r *revision) isSymlink(i int) bool {
	return r.blobs[i].Mode == git.Symlink && (r.hasSymlinks || r.symlinksOnDisk[i])
}

func (r *revision) isSkipped(i int) bool { return r.leavesAlone(r.blobs[i].Path, r.entries[i]) }

// leavesAlone reports whether git would keep its hands off a file. The file's entry in the
// index says so, if it has one.
func (r *revision) leavesAlone(path string, e *git.Entry) bool {
	if e != nil {
		return e.Sparse()
	}
	return r.sparse.LeavesOut(path)
}

func (r *revision) About() tree.About {
	return tree.About{Root: tree.Node{Info: platform.Info{Kind: platform.Directory}, Implied: true}}
}

func (r *revision) Covers(path string, isDir bool) tree.Coverage {
	// A root that is outside a sparse checkout may not be listed at all.
	if e := r.index.From(r.top); r.top != "" && e != nil && e.Path == r.top {
		return tree.Coverage{Gap: tree.SkipWorktree}
	}
	path = r.top + path
	if !isDir && r.leavesAlone(path, r.index.Find(path)) {
		return tree.Coverage{Gap: tree.SkipWorktree}
	}
	return tree.Coverage{}
}

func (r *revision) NewReader() tree.Reader { return &revisionReader{revision: r} }

type revisionReader struct {
	*revision
	// disk is opened only where the index holds no stamps.
	disk *platform.Cursor
}

func (r *revisionReader) List(path string, folder *tree.Node, nodes []tree.Node) ([]tree.Node, error) {
	prefix := r.top
	if path != "" {
		prefix += path + "/"
	}
	first := len(nodes)
	i := r.skipWhile(int(folder.Ref), func(path string) bool { return path < prefix })
	for i < len(r.blobs) && strings.HasPrefix(r.blobs[i].Path, prefix) {
		name, _, isFolder := strings.Cut(r.blobs[i].Path[len(prefix):], "/")
		if name == "" { // the folder is outside a sparse checkout
			return nodes[:first], nil
		}
		nodes = append(nodes, tree.Node{Name: name, Ref: uint64(i)})
		n := &nodes[len(nodes)-1]
		if !isFolder {
			r.describeBlob(i, n)
			i++
			continue
		}
		inside := r.blobs[i].Path[:len(prefix)+len(name)+1]
		r.describeFolder(i, inside, n)
		i = r.skipWhile(i, func(path string) bool { return strings.HasPrefix(path, inside) })
	}
	if err := sortListing(nodes[first:]); err != nil {
		return nodes[:first], err
	}
	return nodes, nil
}

// skipWhile returns the first place, from some place on, whose path fails a test. All paths
// that pass must come before all that fail.
func (r *revision) skipWhile(from int, passes func(path string) bool) int {
	reach := 32 // a folder's end is usually near its start
	for from+reach < len(r.blobs) && passes(r.blobs[from+reach].Path) {
		reach *= 8
	}
	near := r.blobs[from:min(from+reach, len(r.blobs))]
	return from + sort.Search(len(near), func(i int) bool { return !passes(near[i].Path) })
}

// sortListing moves each folder back to its place by name. Git sorts a folder as if its name
// ended in a slash, so the nodes are nearly in order.
func sortListing(nodes []tree.Node) error {
	for i := 1; i < len(nodes); i++ {
		for j := i; j > 0 && nodes[j].Name <= nodes[j-1].Name; j-- {
			if nodes[j].Name == nodes[j-1].Name {
				return fmt.Errorf("the revision holds %s twice", nodes[j].Name)
			}
			nodes[j], nodes[j-1] = nodes[j-1], nodes[j]
		}
	}
	return nil
}

// describeFolder describes the folder whose path, with a slash, starts that of blob i.
func (r *revision) describeFolder(i int, path string, n *tree.Node) {
	if e := r.entries[i]; e != nil && e.Path == path { // as a sparse index has it
		n.Gap = tree.SkipWorktree
		return
	}
	n.Kind = platform.Directory
	n.Perm = 0o777
	n.Implied = true
}

func (r *revision) describeBlob(i int, n *tree.Node) {
	blob := &r.blobs[i]
	switch {
	case blob.Mode == git.Submodule:
		n.Gap = tree.Repository
		n.Kind = platform.Directory // so that one which is gone is named too
	case r.isSkipped(i):
		n.Gap = tree.SkipWorktree
	case r.isSymlink(i):
		r.describeSymlink(blob, n)
	default:
		n.Kind = platform.Regular
		n.Perm = 0o666
		if blob.Mode&0o100 != 0 {
			n.Perm = 0o777
		}
		if r.hasModes {
			n.Has = tree.ExecBit
		}
		if seen, ok := r.seenByGit(i); ok && seen.Inode != 0 {
			n.Ctime = seen.Ctime
			n.Mtime = seen.Mtime
			n.Size = int64(seen.Size)
			n.ID.Low = uint64(seen.Inode)
		}
	}
}

func (r *revision) describeSymlink(blob *git.Blob, n *tree.Node) {
	n.Kind = platform.Symlink
	n.Perm = 0o777
	target, found := r.targets[blob.Object]
	switch {
	case !found:
		n.Gap = tree.Missing
		n.Detail = errNoObject.Error()
	case target == "" || strings.Contains(target, "\x00"):
		n.Gap = tree.Unsafe
		n.Detail = "it is a symlink without a usable target"
	default:
		n.Link = &platform.Link{Kind: platform.Symlink, Target: target}
	}
}

// seenByGit returns git's record of a file that had a blob's content. Unlike git, a stamp
// insists on the ctime to the nanosecond, and pays no heed to assume-unchanged.
func (r *revision) seenByGit(i int) (seen git.Stat, ok bool) {
	e := r.entries[i]
	if e == nil || !e.Settled() || e.Object() != r.blobs[i].Object {
		return seen, false
	}
	seen = e.Stat()
	// A file could change again within the tick in which the index was written.
	return seen, seen.Ctime < r.index.Written
}

func (r *revisionReader) Fill(dir string, n *tree.Node, what tree.Fields) error {
	if !n.IsFile() {
		return nil
	}
	if what.Any(tree.Kind) && n.Ctime == 0 {
		r.stampFromDisk(dir, n)
	}
	if what.Any(tree.Size) {
		r.fillSize(n)
	}
	return nil
}

// stampFromDisk stamps a file for which git recorded no inode and no ctime, as Git for
// Windows does. The file's last change must then be the write that git saw.
func (r *revisionReader) stampFromDisk(dir string, n *tree.Node) {
	const sameWrite = int64(50 * time.Millisecond)
	seen, ok := r.seenByGit(int(n.Ref))
	if !ok || seen.Inode != 0 {
		return
	}
	if r.disk == nil {
		r.disk = platform.NewCursor(r.root)
	}
	now, err := r.disk.Lstat(platform.Join(dir, n.Name))
	if err != nil {
		return
	}
	asGitSaw := now.Mtime == seen.Mtime && now.Size == int64(seen.Size)
	if asGitSaw && now.Ctime < r.index.Written && now.Ctime-now.Mtime < sameWrite {
		n.Ctime = now.Ctime
		n.Mtime = now.Mtime
		n.Size = now.Size
		n.ID = now.ID
	}
}

func (r *revisionReader) Close() {
	if r.disk != nil {
		r.disk.Close()
	}
}

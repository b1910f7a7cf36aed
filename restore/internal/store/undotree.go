package store

import (
	"context"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/internal/wire"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// An undo point's trees are stored as folder objects, like a checkpoint. Its top object
// lists the two roots under these names.
const (
	afterName  = "after"
	beforeName = "before"
)

// putUndoTrees durably stores two trees, and makes them the record's.
func (s *Store) putUndoTrees(ctx context.Context, r *Record, before, after *tree.Memory) error {
	top, files, err := s.writeUndoTrees(ctx, before, after)
	if err != nil {
		s.Abandon()
		return writingError(err)
	}
	r.top = top
	r.Files = files
	return s.pool.commit(ctx)
}

func (s *Store) writeUndoTrees(ctx context.Context, before, after *tree.Memory) (top tree.Digest, files int, err error) {
	w := undoWriter{ctx: ctx, codec: codec{pool: s.pool}, before: before.NewReader(), after: after.NewReader()}
	defer w.before.Close()
	defer w.after.Close()
	beforeRoot := before.About().Root
	afterRoot := after.About().Root
	if err := w.putPair(&beforeRoot, &afterRoot); err != nil {
		return top, 0, err
	}
	roots := []tree.Node{impliedFolder(), impliedFolder()}
	roots[0].Name = afterName
	roots[0].Digest = afterRoot.Digest
	roots[1].Name = beforeName
	roots[1].Digest = beforeRoot.Digest
	top, err = w.put(listingHeader{}, roots)
	return top, w.files, err
}

// An undoWriter stores the two trees side by side, to count the paths in either.
type undoWriter struct {
	ctx           context.Context
	codec         codec
	before, after tree.Reader
	// These are buffers.
	packed, otherPacked, encoded []byte
	// files counts the files and links that the restore changes.
	files int
}

// putPair stores whichever of two nodes at one path are folders, and gives them their digests.
func (w *undoWriter) putPair(before, after *tree.Node) error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	befores, err := w.list(w.before, before)
	if err != nil {
		return err
	}
	afters, err := w.list(w.after, after)
	if err != nil {
		return err
	}
	for i := range befores {
		if err := w.putChild(&befores[i], tree.Search(afters, befores[i].Name)); err != nil {
			return err
		}
	}
	for i := range afters {
		if tree.Search(befores, afters[i].Name) != nil {
			continue
		}
		if err := w.putChild(nil, &afters[i]); err != nil {
			return err
		}
	}
	if err := w.putFolder(before, listingHeader{}, befores); err != nil {
		return err
	}
	return w.putFolder(after, listingHeader{noContent: true}, afters)
}

func (w *undoWriter) list(r tree.Reader, folder *tree.Node) ([]tree.Node, error) {
	if !folder.IsFolder() {
		return nil, nil
	}
	return r.List("", folder, nil) // a tree in memory needs no path
}

func (w *undoWriter) putChild(before, after *tree.Node) error {
	isLeaf := func(n *tree.Node) bool { return n.Exists() && !n.IsFolder() }
	if (isLeaf(before) || isLeaf(after)) && !w.identical(before, after) {
		w.files++
	}
	if !before.IsFolder() && !after.IsFolder() {
		return nil
	}
	return w.putPair(before, after)
}

// identical reports whether both trees hold one node, as they do for a name that is only
// there for its hard-link group to rejoin.
func (w *undoWriter) identical(before, after *tree.Node) bool {
	if before == nil || after == nil {
		return false
	}
	w.packed = tree.Pack(w.packed[:0], before)
	w.otherPacked = tree.Pack(w.otherPacked[:0], after)
	return string(w.packed) == string(w.otherPacked)
}

func (w *undoWriter) putFolder(folder *tree.Node, header listingHeader, nodes []tree.Node) (err error) {
	if folder.IsFolder() {
		folder.Ref = 0
		folder.Digest, err = w.put(header, nodes)
	}
	return err
}

func (w *undoWriter) put(header listingHeader, nodes []tree.Node) (tree.Digest, error) {
	w.encoded = header.append(w.encoded[:0])
	for i := range nodes {
		w.packed = tree.Pack(w.packed[:0], &nodes[i])
		w.encoded = wire.AppendText(w.encoded, w.packed)
	}
	return w.codec.putListing(w.encoded, formRaw)
}

func (s *Store) undoTrees(top tree.Digest) (before, after tree.Tree, err error) {
	c := codec{pool: s.pool}
	data, err := c.text(top)
	if err != nil {
		return nil, nil, err
	}
	if !strings.HasPrefix(data, listingMagic) {
		return s.undoTreesOfFormat1(data)
	}
	_, roots, err := parseListing(data, nil)
	if err != nil {
		return nil, nil, err
	}
	beforeRoot := tree.Search(roots, beforeName)
	afterRoot := tree.Search(roots, afterName)
	if !beforeRoot.IsFolder() || !afterRoot.IsFolder() {
		return nil, nil, errDamaged
	}
	return newUndoTree(s.pool, beforeRoot.Digest), newUndoTree(s.pool, afterRoot.Digest), nil
}

func (s *Store) undoTreesOfFormat1(data string) (before, after tree.Tree, err error) {
	befores, afters, err := undoTrees1(data, platform.OS().Syntax())
	if err != nil {
		return nil, nil, err
	}
	for _, t := range []*tree.Memory{befores, afters} {
		t.Partial = true
		t.OfRoot = true
		t.Content = func(file *tree.Node) (io.ReadCloser, error) {
			r := reader{codec{pool: s.pool}}
			return r.Open("", file)
		}
	}
	return befores, afters, nil
}

// An undoTree is one of an undo point's trees. Its folders list only some of their names, so
// they show no digest, which would pass for that of a whole folder. A folder's Ref is its
// place among the digests instead.
type undoTree struct {
	pool *pool

	mu      sync.Mutex
	digests []tree.Digest
}

func newUndoTree(p *pool, top tree.Digest) *undoTree {
	return &undoTree{pool: p, digests: []tree.Digest{top}}
}

func (*undoTree) About() tree.About {
	return tree.About{Root: impliedFolder(), Partial: true, OfRoot: true}
}

func (t *undoTree) NewReader() tree.Reader { return &undoReader{reader{codec{pool: t.pool}}, t} }

func (*undoTree) Fetch(context.Context, iter.Seq[*tree.Node]) error { return nil }

func (*undoTree) Covers(string, bool) tree.Coverage { return tree.Coverage{} }

type undoReader struct {
	reader
	tree *undoTree
}

func (r *undoReader) List(_ string, folder *tree.Node, buf []tree.Node) ([]tree.Node, error) {
	t := r.tree
	t.mu.Lock()
	digest := t.digests[folder.Ref]
	t.mu.Unlock()
	_, nodes, err := r.codec.listing(digest, buf)

	t.mu.Lock()
	defer t.mu.Unlock()
	for i := len(buf); i < len(nodes); i++ {
		if n := &nodes[i]; n.IsFolder() {
			n.Ref = uint64(len(t.digests))
			t.digests = append(t.digests, n.Digest)
			n.Digest = tree.Digest{}
		}
	}
	return nodes, err
}

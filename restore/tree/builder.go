package tree

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// Builder arranges a flat list of paths into a [Memory] tree. The zero Builder is empty.
type Builder struct {
	// Syntax is that of the absolute paths that are added.
	Syntax platform.Syntax
	// folders holds the packed nodes of each folder. A folder's Ref is its place here, and
	// the root's is zero.
	folders [][]byte
	refs    map[string]uint64
}

// Refusal is a path that has no place in a tree.
type Refusal struct {
	Path string
	Why  error
}

// CleanPath drops the empty and "." names from a slash-separated path. It refuses one that
// could lead out of a tree.
func CleanPath(path string) (string, error) {
	if strings.HasPrefix(path, "/") {
		return "", errors.New("the source names it by an absolute path")
	}
	if strings.Count(path, "/") >= platform.MaxDepth {
		return "", platform.ErrTooDeep
	}
	isEmpty := func(name string) bool { return name == "" || name == "." }
	clean := true
	for name := range strings.SplitSeq(path, "/") {
		if name == ".." {
			return "", errors.New(`the source names it with ".."`)
		}
		clean = clean && !isEmpty(name)
	}
	if clean {
		return path, nil
	}
	return strings.Join(slices.DeleteFunc(strings.Split(path, "/"), isEmpty), "/"), nil
}

// Add puts a node at a clean path, in place of any earlier one there. The folders above it
// are implied. The builder sets the node's Name, and a folder's Ref.
func (b *Builder) Add(path string, n Node) {
	if path == "" {
		return
	}
	dir, name := b.split(path)
	parent := b.folder(dir)
	n.Name = name
	if n.IsFolder() {
		n.Ref, _ = b.ref(path)
	}
	b.folders[parent] = Pack(b.folders[parent], &n)
}

// split makes a volume a name in the root.
func (b *Builder) split(path string) (dir, name string) {
	dir, name = b.Syntax.Split(path)
	if name == "" {
		return "", path
	}
	return dir, name
}

// folder returns the Ref of a folder, which it implies if it is new.
func (b *Builder) folder(path string) uint64 {
	ref, isNew := b.ref(path)
	if isNew {
		b.Add(path, Node{Info: platform.Info{Kind: platform.Directory, Perm: 0o777}, Implied: true})
	}
	return ref
}

func (b *Builder) ref(path string) (ref uint64, isNew bool) {
	if b.refs == nil {
		b.refs = map[string]uint64{"": 0}
		b.folders = [][]byte{nil}
	}
	ref, known := b.refs[path]
	if !known {
		ref = uint64(len(b.folders))
		b.refs[path] = ref
		b.folders = append(b.folders, nil)
	}
	return ref, !known
}

// Finish returns the tree, and the paths that were dropped because they lie below something
// that is not a folder. If adjust is set, it may first change any field of a node but its
// name and kind, and a folder's Ref. The builder is empty afterwards.
func (b *Builder) Finish(adjust func(*Node)) (*Memory, []Refusal) {
	b.ref("")
	m := &Memory{folders: make([]string, len(b.folders))}
	var refused []Refusal
	var nodes []Node
	var packed []byte
	for todo := []*unfinished{{}}; len(todo) > 0; {
		j := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		nodes = unpackAll(nodes[:0], string(b.folders[j.ref]))
		b.folders[j.ref] = nil
		packed = packed[:0]
		for namesakes := range byName(nodes) {
			n, folder := lastOf(namesakes)
			if folder != nil {
				inner := &unfinished{parent: j, name: strings.Clone(n.Name), ref: folder.Ref, under: j.under}
				if inner.under == nil && !n.IsFolder() {
					inner.under = errors.New("the source holds it below a " + n.Kind.String() + " of its own")
				}
				todo = append(todo, inner)
			}
			if j.under != nil && n.Exists() && !n.Implied {
				refused = append(refused, Refusal{platform.Join(j.path(), n.Name), j.under})
			}
			if adjust != nil {
				adjust(n)
			}
			packed = Pack(packed, n)
		}
		if j.under == nil {
			m.folders[j.ref] = string(packed)
		}
	}
	*b = Builder{Syntax: b.Syntax}
	return m, refused
}

// An unfinished is a folder that Finish has yet to put in order.
type unfinished struct {
	parent *unfinished
	name   string
	ref    uint64
	// under, if set, says that the folder lies at or below something that is not one.
	under error
}

// path is spelled out only when it is needed, since paths grow with depth.
func (u *unfinished) path() string {
	if u.parent == nil {
		return ""
	}
	var names []string
	for ; u.parent.parent != nil; u = u.parent {
		names = append(names, u.name)
	}
	slices.Reverse(names)
	return platform.Join(u.name, strings.Join(names, "/")) // the first name may be a volume
}

func unpackAll(nodes []Node, packed string) []Node {
	for packed != "" {
		nodes = append(nodes, Node{})
		packed, _ = Unpack(packed, &nodes[len(nodes)-1]) // the builder packed it
	}
	return nodes
}

// byName yields the nodes of each name, in order of name and then as they were added.
func byName(nodes []Node) iter.Seq[[]*Node] {
	order := make([]*Node, len(nodes))
	for i := range nodes {
		order[i] = &nodes[i]
	}
	slices.SortStableFunc(order, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return func(yield func([]*Node) bool) {
		for len(order) > 0 {
			count := 1
			for count < len(order) && order[count].Name == order[0].Name {
				count++
			}
			if !yield(order[:count]) {
				return
			}
			order = order[count:]
		}
	}
}

// lastOf picks the node that counts among those of one name, and any folder among them.
// That is the last, but an implied folder displaces only a node without a kind, and such a
// node displaces only another.
func lastOf(namesakes []*Node) (last, folder *Node) {
	rank := func(n *Node) int {
		switch {
		case n.Kind == platform.Unknown:
			return 0
		case n.Implied:
			return 1
		}
		return 2
	}
	for _, n := range namesakes {
		if last == nil || rank(n) >= rank(last) {
			last = n
		}
		if n.IsFolder() {
			folder = n
		}
	}
	return last, folder
}

// Memory is a tree whose nodes are held in memory. Set its fields before it is used.
type Memory struct {
	// Partial and OfRoot are those of [About].
	Partial, OfRoot bool
	// Content opens a file. It may be called concurrently.
	Content func(file *Node) (io.ReadCloser, error)

	folders []string
}

// About implements [Tree].
func (m *Memory) About() About {
	root := Node{Info: platform.Info{Kind: platform.Directory}, Implied: true}
	return About{Root: root, Partial: m.Partial, OfRoot: m.OfRoot}
}

// NewReader implements [Tree].
func (m *Memory) NewReader() Reader { return memoryReader{m} }

// Fetch implements [Tree], and does nothing.
func (*Memory) Fetch(context.Context, iter.Seq[*Node]) error { return nil }

// Covers implements [Tree]: what the tree lacks was not there.
func (*Memory) Covers(string, bool) Coverage { return Coverage{} }

type memoryReader struct{ tree *Memory }

func (r memoryReader) List(_ string, folder *Node, buf []Node) ([]Node, error) {
	return unpackAll(buf, r.tree.folders[folder.Ref]), nil
}

func (r memoryReader) Open(_ string, file *Node) (io.ReadCloser, error) {
	if r.tree.Content == nil {
		return nil, ErrMissing
	}
	return r.tree.Content(file)
}

func (r memoryReader) Check(path string, file *Node) error { return CheckOpens(r, path, file) }
func (memoryReader) Fill(string, *Node, Fields) error      { return nil }
func (memoryReader) Close()                                {}

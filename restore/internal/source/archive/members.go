package archive

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A memberLog holds the members in the archive's order, packed, until all have been read.
// Only then is it known which of them hard links refer to.
//
// A member is a node whose Name is the whole name in the archive. A hard link is a regular
// file with a Link, whose Target is the name of an earlier member.
type memberLog struct {
	chunks []string
	last   []byte
	// previous is the last member's name. Each member is stored as the length of the start
	// that its name shares with that, in one byte, and a node with the rest of the name.
	previous string
	// linked holds the clean names that hard links refer to.
	linked map[string]*tree.Node
}

func (m *memberLog) add(name string, n tree.Node) {
	const chunkSize = 64 << 10
	shared := 0
	for shared < min(len(name), len(m.previous), math.MaxUint8) && name[shared] == m.previous[shared] {
		shared++
	}
	m.previous = name
	n.Name = name[shared:]
	m.last = append(m.last, byte(shared))
	m.last = tree.Pack(m.last, &n)
	if len(m.last) >= chunkSize {
		m.flush()
	}
}

func (m *memberLog) addHardLink(name, target string) {
	if m.linked == nil {
		m.linked = map[string]*tree.Node{}
	}
	if key := linkKey(target); key != "" {
		m.linked[key] = nil
	}
	m.add(name, tree.Node{Info: platform.Info{Kind: platform.Regular}, Link: &platform.Link{Target: target}})
}

// linkKey returns the same text for all spellings of a member's name, or "" for one with "..".
func linkKey(name string) string {
	clean, _ := tree.CleanPath(strings.TrimLeft(name, "/"))
	return clean
}

func (m *memberLog) flush() {
	m.chunks = append(m.chunks, string(m.last))
	m.last = m.last[:0]
}

// drain yields each member with its name, and frees the log on the way.
func (m *memberLog) drain() iter.Seq2[string, *tree.Node] {
	m.flush()
	return func(yield func(string, *tree.Node) bool) {
		var name string
		var n tree.Node
		for i, chunk := range m.chunks {
			m.chunks[i] = ""
			for chunk != "" {
				shared := chunk[0]
				chunk, _ = tree.Unpack(chunk[1:], &n) // add packed it
				name = name[:shared] + n.Name
				if !yield(name, &n) {
					return
				}
			}
		}
	}
}

// hardLinks turns hard links into names of the members that they refer to.
type hardLinks struct {
	// latest holds, for each name that a link refers to, the last member so far of that name.
	latest map[string]*tree.Node
	// counts holds how many names each such file has. Its ID is its place here, from one.
	counts []uint32
}

// resolve must see every member, in order.
func (h *hardLinks) resolve(name string, n *tree.Node) {
	if n.IsFile() && n.Link != nil {
		h.follow(n)
	}
	if len(h.latest) == 0 || n.Gap == tree.NotInIncrement {
		return
	}
	key := linkKey(name)
	if _, isLinked := h.latest[key]; !isLinked {
		return
	}
	if n.Exists() && !n.IsFolder() && !n.ID.Known() {
		h.counts = append(h.counts, 1)
		// No real volume has this number.
		n.ID = platform.FileID{Volume: math.MaxUint64, Low: uint64(len(h.counts))}
	}
	h.latest[key] = new(*n)
}

func (h *hardLinks) follow(link *tree.Node) {
	origin := h.latest[linkKey(link.Link.Target)]
	if !origin.Exists() || origin.IsFolder() {
		*link = unsafeNode("it is a hard link to " + link.Link.Target + ", which is no file of the archive")
		return
	}
	*link = *origin
	h.counts[link.ID.Low-1]++
}

// unsafeNode stands for a member that is skipped. Its path is neither written nor deleted.
func unsafeNode(why string) tree.Node { return tree.Node{Gap: tree.Unsafe, Detail: why} }

// asSymlink makes a member a symlink.
func asSymlink(n tree.Node, target string) tree.Node {
	if target == "" || strings.Contains(target, "\x00") {
		return unsafeNode("it is a symlink without a usable target")
	}
	n.Kind = platform.Symlink
	n.Link = &platform.Link{Kind: platform.Symlink, Target: target}
	return n
}

// buildTree gives each member its place.
func (l *loader) buildTree() error {
	var builder tree.Builder
	links := hardLinks{latest: l.members.linked}
	anyLeft := false
	for name, n := range l.members.drain() {
		links.resolve(name, n)
		path, err := pathOf(name, l.StripComponents)
		if err == nil && path == "" && l.StripComponents == 0 && !n.IsFolder() {
			err = errors.New("the source gives it no name")
		}
		switch {
		case err != nil:
			if n.Gap != tree.NotInIncrement { // which is only listed, and no member
				l.refuse(name, err)
			}
			// Tar would put an absolute name in the tree, so what is there is not known to be extra.
			builder.Add(path, tree.Node{Gap: tree.Private})
		case path != "":
			anyLeft = true
			builder.Add(path, *n)
		default:
			l.noteStripped(name, n)
		}
	}
	if !anyLeft && l.count > 0 && l.StripComponents > 0 {
		return fmt.Errorf("no member is left once %d leading names are stripped", l.StripComponents)
	}
	memory, refused := builder.Finish(func(n *tree.Node) {
		n.Archived = true
		if n.ID.Known() {
			n.Links = links.counts[n.ID.Low-1]
		}
		if n.Exists() && !n.Implied {
			n.Has |= l.recorded
		}
		if n.Has.Any(unknownACL) {
			n.Has &^= unknownACL | tree.ACL
		}
	})
	l.members = memberLog{}
	memory.Content = l.open
	l.result.Tree = memory
	l.result.Refused = append(l.result.Refused, refused...)
	return nil
}

// noteStripped names a member of whose name nothing is left. Folders are meant to go, and so
// are the "._" files in which macOS's tar keeps their attributes.
func (l *loader) noteStripped(name string, n *tree.Node) {
	_, last := platform.POSIX.Split(name)
	if n.IsFolder() || n.Gap == tree.NotInIncrement || strings.HasPrefix(last, "._") {
		return
	}
	l.note(name, report.NotSaved, "it is not restored, since --strip-components leaves nothing of its name")
}

func (l *loader) refuse(name string, why error) {
	if name == "" {
		name = "."
	}
	l.result.Refused = append(l.result.Refused, tree.Refusal{Path: name, Why: why})
}

// pathOf returns the path of a member in the tree, which is "" if nothing is left of its
// name. An absolute name has a path once some of it is stripped; until then it gets an error,
// beside the path that tar would give it. Stripping never makes a name with ".." safe.
func pathOf(name string, strip int) (string, error) {
	relative := strings.TrimLeft(name, "/")
	path, err := tree.CleanPath(relative)
	if err != nil {
		return "", err
	}
	if strip > 0 {
		// As in tar, a leading "." counts as a name.
		for i := 0; i < strip && relative != ""; i++ {
			_, relative, _ = strings.Cut(relative, "/")
			relative = strings.TrimLeft(relative, "/")
		}
		return tree.CleanPath(relative)
	}
	if drive := platform.Windows.Volume(relative); drive != "" {
		path, _ = tree.CleanPath(relative[len(drive):]) // it is the end of a name that was found safe
		return path, errors.New("the source names it with a drive letter; --strip-components drops that")
	}
	if relative != name && path != "" {
		return path, errors.New("the source names it by an absolute path; --strip-components drops its leading folders")
	}
	return path, nil
}

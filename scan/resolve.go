package scan

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// State is how following a link ends.
type State uint8

// The states.
const (
	OK     State = iota
	Broken       // something on the way is missing, or is not a folder
	Loop         // there are more links on the way than the system follows
	Denied       // a folder on the way may not be entered
)

func (s State) String() string { return [...]string{"ok", "broken", "loop", "denied"}[s] }

// Resolution is where a link leads.
type Resolution struct {
	// Resolved is the absolute path where the link ends, or would end if all
	// that is missing were there. It is empty for a loop, and for a reparse
	// point without a target.
	Resolved string
	State    State
	// Escapes says that Resolved lies outside the root.
	Escapes bool
	// PassesOutside says that the way leads outside the root, even if it comes back.
	PassesOutside bool
}

// Sight is what a [View] finds under a name.
type Sight struct {
	// Path is the entry's absolute path, as the view prefers to spell it.
	Path string
	// Link is set if the entry is one.
	Link  *platform.Link
	IsDir bool
}

// View is a filesystem as the resolver sees it. [Disk] is the real one.
type View interface {
	// Look finds name in the folder at the absolute path dir. The name may be
	// ".", which asks whether the folder may be entered.
	Look(dir, name string) (Sight, error)
}

// Resolve follows link as if it stood at a path below root. Like the kernel it
// goes one name at a time, so "link/.." is the parent of where link leads.
func Resolve(root *platform.Root, view View, at string, link platform.Link) Resolution {
	if link.Target == "" {
		return Resolution{}
	}
	dir, _ := root.Syntax.Split(root.Abs(at))
	w := way{root: root, view: view, at: dir}
	return w.follow(w.turn(&link, ""))
}

// ResolvePath follows every link in a path below root, the last name included.
func ResolvePath(root *platform.Root, view View, at string) Resolution {
	w := way{root: root, view: view, at: root.Path}
	if volume := root.Syntax.Volume(at); volume != "" {
		w.at, at = volume, at[len(volume):]
	}
	return w.follow(at)
}

// A way is a resolution under way.
type way struct {
	Resolution
	root *platform.Root
	view View
	at   string
	hops int
}

// turn takes a link that stands in the folder w.at, and returns all that is then
// left to follow. after is empty or starts with a slash.
func (w *way) turn(link *platform.Link, after string) string {
	w.hops++
	text := link.Target
	if link.Follow != "" {
		text = link.Follow
	}
	volume, rest := w.root.Syntax.ParseTarget(text)
	if volume == "/" {
		volume = w.root.Syntax.Volume(w.at)
	}
	if volume != "" {
		w.at = volume
	}
	if w.root.Syntax == platform.Windows && rest != "" {
		rest = path.Clean(rest) // Windows takes ".." out of the text before it looks
	}
	return rest + after
}

func (w *way) follow(rest string) Resolution {
	for rest = strings.TrimLeft(rest, "/"); rest != ""; rest = strings.TrimLeft(rest, "/") {
		name, _, _ := strings.Cut(rest, "/")
		rest = rest[len(name):]
		switch name {
		case ".", "..":
			w.look(".")
			if name == ".." {
				w.at, _ = w.root.Syntax.Split(w.at)
				_, inside := w.root.Rel(w.at)
				w.PassesOutside = w.PassesOutside || !inside
			}
		default:
			switch sight := w.look(name); {
			case sight.Link == nil || sight.Link.Target == "":
				if w.at = sight.Path; rest != "" && !sight.IsDir && w.State == OK {
					w.State = Broken
				}
			case w.hops == w.root.System.MaxHops():
				return Resolution{State: Loop}
			default:
				rest = w.turn(sight.Link, rest)
			}
		}
	}
	_, inside := w.root.Rel(w.at)
	w.Resolved, w.Escapes, w.PassesOutside = w.at, !inside, w.PassesOutside || !inside
	return w.Resolution
}

// look stops asking once the way is blocked: the rest is taken as written.
func (w *way) look(name string) Sight {
	if w.State == OK {
		sight, err := w.view.Look(w.at, name)
		if err == nil {
			return sight
		}
		if w.State = Broken; errors.Is(err, fs.ErrPermission) {
			w.State = Denied
		}
	}
	return Sight{Path: platform.Join(w.at, name)}
}

// memoSize bounds what one worker remembers for resolving.
const memoSize = 1 << 14

// Disk is the [View] of the real filesystem. It remembers what it has seen, and
// belongs to one goroutine.
type Disk struct {
	root   *platform.Root
	cursor *platform.Cursor
	rootID platform.FileID
	// folders and links, if set, hold what a walk has seen already, by relative path.
	folders map[string]struct{}
	links   func(path string) *platform.Link
	memo    map[[2]string]looked
}

type looked struct {
	Sight
	err error
}

// NewDisk returns the view through a cursor on root.
func NewDisk(root *platform.Root, cursor *platform.Cursor) *Disk {
	top, _ := root.Stat() // without an ID, other spellings of the root count as outside
	return &Disk{root: root, cursor: cursor, rootID: top.ID, memo: map[[2]string]looked{}}
}

// Look implements [View].
func (d *Disk) Look(dir, name string) (Sight, error) {
	l, known := d.memo[[2]string{dir, name}]
	if known {
		return l.Sight, l.err
	}
	if l.Path = dir; name != "." {
		l.Path = platform.Join(dir, name)
	}
	rel, inside := d.root.Rel(l.Path)
	if _, l.IsDir = d.folders[rel]; inside && l.IsDir {
		return l.Sight, nil
	}
	if len(d.memo) == memoSize {
		clear(d.memo)
	}
	if inside && d.links != nil && name != "." {
		l.Link = d.links(rel)
	}
	if l.Link == nil {
		l.err = d.examine(dir, name, &l.Sight)
	}
	d.memo[[2]string{dir, name}] = l
	return l.Sight, l.err
}

func (d *Disk) examine(dir, name string, sight *Sight) error {
	dir, _ = d.root.Rel(dir)
	parent, err := d.cursor.Dir(dir)
	if err != nil {
		return err
	}
	if name == "." {
		// Any lookup meets the permission check, whether or not the name is there.
		if _, err := parent.Lstat("any"); errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	}
	info, err := parent.Lstat(name)
	if err != nil {
		return err
	}
	sight.IsDir = info.Kind == platform.Directory
	if info.Kind.IsLink() {
		link, err := parent.Readlink(name)
		sight.Link = &link
		return err
	}
	// Letter case, short names and firmlinks give the root other spellings.
	if sight.IsDir && info.ID == d.rootID && info.ID.Known() && !info.Mount {
		sight.Path = d.root.Path
	}
	return nil
}

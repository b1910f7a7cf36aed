package scan

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// A destination is the place that [Options.PointsTo] names.
type destination struct {
	// path is absolute. Only its last name may be a link.
	path string
	// traits says which other spellings of it there are.
	traits platform.Traits
	key    string
}

// holds reports whether an absolute path is the destination or lies in it.
func (d *destination) holds(path string) bool {
	_, inside := platform.Below(d.key, d.traits.Key(path))
	return inside
}

// locateDestination follows the links on the way to path, which need not exist.
func locateDestination(system platform.System, path, chroot string) (*destination, error) {
	start, rest, err := splitAtChroot(system, path, chroot)
	if err != nil {
		return nil, err
	}
	root, err := platform.OpenRoot(system, start)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	cursor := platform.NewCursor(root)
	defer cursor.Close()

	dir, name := platform.POSIX.Split(strings.TrimLeft(rest, "/"))
	if name == "." || name == ".." {
		dir = platform.Join(dir, name)
		name = ""
	}
	end := Resolver{Root: root, View: NewDisk(root, cursor), Chroot: chroot}.Path(dir)
	switch end.State {
	case Loop:
		return nil, errors.New("too many levels of symbolic links")
	case Denied:
		return nil, end.Err
	}
	d := &destination{path: platform.Join(end.Resolved, name), traits: root.Traits()}
	if parent, err := cursor.Dir(end.Resolved); err == nil {
		d.traits = parent.Traits()
	}
	d.key = d.traits.Key(d.path)
	return d, nil
}

// splitAtChroot parts path into the first folder on its way that lies in chroot, which
// may be "", and the rest. An absolute path that never gets there is read as the
// image's own programs would read it.
func splitAtChroot(system platform.System, path, chroot string) (start, rest string, err error) {
	volume, below := system.Syntax().ParseTarget(path)
	start = volume
	if volume == "" {
		start = "."
	}
	rest = below
	for {
		actual, err := platform.RealFolder(system, start)
		if _, inside := platform.Below(chroot, actual); err == nil && inside {
			return actual, rest, nil
		}
		if err != nil && chroot == "" {
			return "", "", err
		}
		if err != nil || rest == "" {
			break
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		start = platform.Join(start, name)
	}
	if volume == "" {
		return "", "", errOutsideRoot
	}
	return chroot, below, nil
}

// groupsAtDestination keeps the groups with a name at the destination. That is
// scanned by itself, since it may lie outside the scanned paths.
func (s *scanner) groupsAtDestination(ctx context.Context, groups []Group) ([]Group, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	there, err := Scan(ctx, []string{s.destination.path}, Options{Kinds: Hardlinks, System: s.System, Progress: s.Progress})
	if err != nil {
		return nil, err
	}
	for _, e := range there.Errors {
		if !errors.Is(e, fs.ErrNotExist) {
			s.result.Errors = append(s.result.Errors, e)
		}
	}
	ids := make(map[platform.FileID]bool, len(there.Groups))
	for _, g := range there.Groups {
		ids[g.ID] = true
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return !ids[g.ID] }), nil
}

package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/platform"
)

// Show writes the content that source has for one path. For a link that is its
// target, unless the file behind it was saved.
func Show(ctx context.Context, root *platform.Root, source Source, path string, out io.Writer) error {
	item, err := lookUp(root, source, path)
	if err == nil && item.Link != nil {
		_, err := io.WriteString(out, item.Link.Target)
		return err
	}
	if err == nil {
		p := &Plan{root: root, source: source}
		err = errors.Join(p.contents(ctx, []*step{{path: path, want: item}}, func(*platform.Cursor) contentFunc {
			return func(_ *step, content io.Reader, failed error) {
				if err = failed; err == nil {
					err = copyChecked(out, content, item.Digest)
				}
			}
		}), err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(path, "."), platform.Cause(err))
	}
	return nil
}

func copyChecked(out io.Writer, content io.Reader, digest Digest) error {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(out, sum), content)
	if err == nil && digest != (Digest{}) && Digest(sum.Sum(nil)) != digest {
		return errBadHash
	}
	return err
}

var errBadHash = errors.New("its saved content does not match its hash")

// lookUp finds the file or link at path.
func lookUp(root *platform.Root, source Source, path string) (*Item, error) {
	reader := source.NewReader()
	defer reader.Close()
	traits := root.Traits()
	dir, item := root.Syntax.Volume(path), new(source.About().Top)
	for name := range strings.SplitSeq(path[len(dir):], "/") {
		if name == "" {
			break
		}
		if dir != root.Syntax.Volume(path) && (!item.isFolder() || item.State > Implied) {
			return nil, errors.New("the source does not hold it")
		}
		items, err := reader.List(dir, item, nil)
		if err != nil {
			return nil, err
		}
		var found bool
		if item, found = findItem(items, name); !found {
			i := slices.IndexFunc(items, func(it Item) bool { return traits.Key(it.Name) == traits.Key(name) })
			if i < 0 {
				return nil, errors.New("the source does not hold it")
			}
			item = &items[i]
		}
		dir = platform.Join(dir, item.Name)
	}
	switch {
	case item.State == Lost:
		return nil, item.Err
	case item.State == Absent:
		return nil, errors.New("it did not exist at that point")
	case item.State > Absent && item.State != Anchor:
		return nil, errors.New("it was left out of the source")
	case item.Behind != nil && item.Behind.Digest != Digest{}:
		return item.Behind, nil
	case item.Kind != platform.Regular && item.Link == nil:
		return nil, errors.New("it is not a file in the source")
	}
	return item, nil
}

// MaxDiffSize is the largest content that [Plan.Differences] reads.
const MaxDiffSize = 16 << 20

// Version is one side of a [Difference].
type Version struct {
	// Kind is Unknown if there is no file or link on this side.
	Kind platform.Kind
	Perm platform.Perm
	// Content is a link's target, or a file's bytes unless it is TooLarge.
	Content  []byte
	TooLarge bool
}

// Difference is one path as it is in the tree and in the source.
type Difference struct {
	Path         string
	Tree, Source Version
	// Err says that a side could not be read.
	Err error
}

// Differences calls each for every file and link that the plan changes or skips,
// one at a time and in no particular order. The tree's side is read without
// following links.
func (p *Plan) Differences(ctx context.Context, each func(Difference)) error {
	var one sync.Mutex
	report := func(cursor *platform.Cursor, s *step, content io.Reader, err error) {
		d := Difference{Path: s.path}
		if s.want.State == Present && s.want.Link != nil {
			d.Source = Version{Kind: s.want.Link.Kind, Content: []byte(s.want.Link.Target)}
		} else if s.wantsFile() && err == nil {
			var present *platform.Info
			if s.wasFile() {
				present = s.before
			}
			perm, _ := permFor(s.want, present)
			d.Source, err = readVersion(content, perm)
		}
		if d.Err = err; err == nil && p.admits(s.path) {
			d.Tree, d.Err = treeVersion(cursor, s)
		}
		if d.Err != nil || d.Tree.Kind != platform.Unknown || d.Source.Kind != platform.Unknown {
			one.Lock()
			defer one.Unlock()
			each(d)
		}
	}
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	var files []*step
	for _, s := range p.steps {
		switch {
		case s.dropped || s.skip != nil && slices.Contains([]Reason{UnsafePath, NameCollision, BackupMissing, BackupUnreadable, Offline}, s.skip.Reason):
		case s.wantsFile():
			files = append(files, s)
		case s.skip == nil || !s.quiet && !sameLink(p.root.Syntax, s.want.Link, s.link):
			report(cursor, s, nil, nil)
		}
	}
	return p.contents(ctx, files, func(cursor *platform.Cursor) contentFunc {
		return func(s *step, content io.Reader, err error) { report(cursor, s, content, err) }
	})
}

func treeVersion(cursor *platform.Cursor, s *step) (Version, error) {
	if s.link != nil {
		return Version{Kind: s.link.Kind, Content: []byte(s.link.Target)}, nil
	}
	if !s.wasFile() {
		return Version{}, nil
	}
	f, info, err := cursor.Open(s.at())
	if err != nil {
		return Version{}, err
	}
	defer f.Close()
	return readVersion(f, info.Perm)
}

func readVersion(content io.Reader, perm platform.Perm) (Version, error) {
	data, err := readAtMost(content, MaxDiffSize)
	if errors.Is(err, ErrTooLarge) {
		return Version{Kind: platform.Regular, Perm: perm, TooLarge: true}, nil
	}
	return Version{Kind: platform.Regular, Perm: perm, Content: data}, err
}

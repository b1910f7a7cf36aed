package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// Bits of a zip member's flags.
const (
	zipEncrypted = 0x1
	zipUTF8      = 0x800
)

func (l *loader) readZip(ctx context.Context, file *io.SectionReader) error {
	page, err := codePage(l.NameEncoding)
	if err != nil {
		return err
	}
	file, err = withoutLauncher(file)
	if err != nil {
		return err
	}
	z, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return explainZipDirectory(file)
	}
	for _, f := range z.File {
		if f.Flags&zipEncrypted != 0 {
			return fmt.Errorf("%s in it is encrypted; decrypt the archive first", f.Name)
		}
		if err := l.admit(int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	contents, err := l.expandZip(ctx, z.File)
	if err != nil {
		return err
	}
	for i, f := range z.File {
		l.addZipMember(f, contents[i], page)
	}
	return nil
}

// expandZip stages every member's content, several at once.
func (l *loader) expandZip(ctx context.Context, files []*zip.File) ([]location, error) {
	contents := make([]location, len(files))
	expanders := sync.Pool{New: func() any { return newZipExpander(l.staging) }}
	err := walk.Parallel(ctx, len(files), func(i int) error {
		expander := expanders.Get().(*zipExpander)
		defer expanders.Put(expander)
		var err error
		contents[i], err = expander.expand(ctx, files[i])
		if err != nil {
			return fmt.Errorf("%w (at %s)", explain(err), files[i].Name)
		}
		return nil
	})
	return contents, err
}

func (l *loader) addZipMember(f *zip.File, content location, page encoding.Encoding) {
	name, ok := zipName(f, page)
	switch {
	case !ok:
		l.refuse(f.Name, errors.New("its name is in a legacy encoding; say which, as in --name-encoding=cp949"))
		l.result.NoDelete = errors.New("some of the zip's names are in an encoding that is not known")
	case !isFinderMetadata(name):
		l.members.add(name, l.zipNode(f, name, content))
	}
}

// isFinderMetadata reports whether a member is one that Finder adds for a file's attributes.
func isFinderMetadata(name string) bool {
	isFolder := strings.HasSuffix(name, "/")
	return strings.HasPrefix(name, "__MACOSX/") && (isFolder || strings.HasPrefix(path.Base(name), "._"))
}

func (l *loader) zipNode(f *zip.File, name string, content location) tree.Node {
	n := tree.Node{Has: tree.Time}
	n.Mtime = nanoseconds(zipTime(f))
	n.Perm = 0o666
	mode := f.Mode()
	switch {
	case mode.IsDir() || strings.HasSuffix(name, "/"):
		n.Kind = platform.Directory
		n.Perm = 0o777
	case mode&fs.ModeSymlink != 0:
		n = l.zipSymlink(n, content, int64(f.UncompressedSize64))
	case !mode.IsRegular() && name != "-": // "-" is what zip read from a pipe
		n.Kind = platform.Special
	default:
		n.Kind = platform.Regular
		n.Has |= tree.Size
		n.Size = int64(f.UncompressedSize64)
		n.Links = 1
		n.Ref = uint64(content)
	}
	// A mode of 0000 still has the bits of its type. Without those, none was recorded.
	if unixMode := f.ExternalAttrs >> 16; madeOnUnix(f) && unixMode != 0 {
		n.Perm = platform.Perm(unixMode) & platform.AllPerm
		n.Has |= tree.Mode
	}
	if user, group, found := zipOwner(f); found {
		setOwner(&n, user, group)
	}
	return n
}

// zipTime returns a member's time. One that is only in the form of MS-DOS is local time, and
// package zip marks it by giving it in UTC.
func zipTime(f *zip.File) time.Time {
	t := f.Modified
	if t.Location() != time.UTC {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.Local)
}

// zipOwner reads Info-ZIP's extra field: a version, and then the user and the group, each
// after its size in bytes.
func zipOwner(f *zip.File) (user, group uint64, found bool) {
	const id = 0x7875
	data := extraField(f.Extra, id)
	if len(data) == 0 || data[0] != 1 {
		return 0, 0, false
	}
	user, data, hasUser := sizedNumber(data[1:])
	group, _, hasGroup := sizedNumber(data)
	return user, group, hasUser && hasGroup
}

func sizedNumber(data []byte) (number uint64, rest []byte, ok bool) {
	var padded [8]byte
	if len(data) == 0 {
		return 0, nil, false
	}
	size := int(data[0])
	if size == 0 || size > len(padded) || size >= len(data) {
		return 0, nil, false
	}
	copy(padded[:], data[1:1+size])
	return binary.LittleEndian.Uint64(padded[:]), data[1+size:], true
}

func (l *loader) zipSymlink(n tree.Node, content location, size int64) tree.Node {
	const longestTarget = 64 << 10
	target, err := platform.ReadAtMost(l.staging.open(content, size), longestTarget)
	if err != nil {
		return unsafeNode("it is a symlink whose target cannot be read: " + err.Error())
	}
	return asSymlink(n, string(target))
}

func madeOnUnix(f *zip.File) bool {
	const unix, macOS = 3, 19
	system := f.CreatorVersion >> 8
	return system == unix || system == macOS
}

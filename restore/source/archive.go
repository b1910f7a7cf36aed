package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Closer is a source that must be closed after use.
type Closer interface {
	restore.Source
	io.Closer
}

// The default limits of an archive.
const (
	DefaultMaxMembers = 5_000_000
	DefaultMaxSize    = 1 << 40
)

// ArchiveOptions says how to read an archive. The zero value is usable.
type ArchiveOptions struct {
	// StripComponents drops so many leading names from each member, as tar does.
	StripComponents int
	// NameEncoding is the code page, such as "cp949", of zip names that are not UTF-8.
	NameEncoding string
	// MaxMembers and MaxSize, of all members expanded, replace the default limits.
	MaxMembers int
	MaxSize    int64
	// Progress, if set, counts the members read so far.
	Progress *atomic.Int64
}

// Errors for an archive that is over a limit.
var (
	ErrTooManyMembers = errors.New("too many members")
	ErrTooLarge       = errors.New("too large when expanded")
)

// An archive is the members of a tar or zip file.
type archive struct {
	ArchiveOptions
	file     *os.File
	size     int64
	modified time.Time
	tree     restore.Tree
	about    restore.About
	// open is nil if the content can only be streamed.
	open func(*restore.Item) (io.ReadCloser, error)

	members, placed int
	expanded        int64
	// noDelete is why deleting is refused; doubt also says that members may be missing.
	noDelete, doubt error
}

// OpenArchive opens a tar file, plain or compressed with gzip or zstd, or a zip
// file. The format is known from the content. All of it is checked first, so a
// truncated, corrupt or encrypted archive is an error here.
func OpenArchive(ctx context.Context, path string, o ArchiveOptions) (Closer, error) {
	// Opening a FIFO would wait, and it could not be read twice.
	if info, err := os.Stat(path); err == nil && !platform.IsFile(info) {
		return nil, fmt.Errorf("%s: an archive must be a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &archive{ArchiveOptions: o, file: file}
	a.MaxMembers, a.MaxSize = cmp.Or(o.MaxMembers, DefaultMaxMembers), cmp.Or(o.MaxSize, DefaultMaxSize)
	source, err := a.read(ctx)
	if err == nil && a.placed == 0 && a.members > 0 && a.StripComponents > 0 {
		err = fmt.Errorf("no member is left once %d leading names are stripped", a.StripComponents)
	}
	if err == nil {
		a.about = a.tree.Finish()
		a.about.Complete, a.about.Expands, a.about.SelfChecked, a.about.NoDelete = true, true, true, a.noDelete
		if a.about.Self, err = realPath(path); a.doubt != nil {
			a.about.NoDelete, a.about.Notes = a.doubt, []restore.Note{{Path: ".", Kind: restore.NotSaved, Detail: a.doubt.Error()}}
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, cmp.Or(context.Cause(ctx), platform.Cause(err))), file.Close())
	}
	return source, nil
}

func realPath(file string) (string, error) {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return "", err
	}
	dir, err := platform.OpenRoot(platform.OS(), filepath.Dir(file))
	if err != nil {
		return "", err
	}
	return dir.Abs(filepath.Base(file)), dir.Close()
}

func (a *archive) read(ctx context.Context) (Closer, error) {
	info, err := a.file.Stat()
	if err != nil {
		return nil, err
	}
	a.size, a.modified = info.Size(), info.ModTime()
	var block [tarBlock]byte
	n, _ := a.file.ReadAt(block[:], 0) // a short file is judged by what it has
	start := string(block[:n])
	starts := func(magics ...string) bool {
		for _, magic := range magics {
			// A tar file starts with a member's name, which could be anything.
			if strings.HasPrefix(start, magic) && string(block[257:262]) != "ustar" {
				return true
			}
		}
		return false
	}
	switch {
	case n == 0:
		return nil, errors.New("the file is empty")
	case starts("PK\x03\x04", "PK\x05\x06", "PK\x07\x08"):
		return a, a.readZip(ctx)
	case starts("\x1f\x8b"):
		return a.readTar(ctx, gunzip)
	case starts("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"):
		return a.readTar(ctx, unzstd)
	case starts("\xfd7zXZ", "BZh", "7z\xbc\xaf", "Rar!", "\x04\x22\x4d\x18"):
		return nil, errors.New("xz, bzip2, lz4, 7z and rar are not read; unpack it, or make it a tar, tar.gz, tar.zst or zip")
	case starts("age-encryption", "-----BEGIN", "Salted__", "\x8c\x0d\x04"):
		return nil, errors.New("it is encrypted; decrypt it first")
	}
	return a.readTar(ctx, nil)
}

// admit counts a member against the limits.
func (a *archive) admit(size int64) error {
	if a.Progress != nil {
		a.Progress.Add(1)
	}
	if a.members++; a.members > a.MaxMembers {
		return fmt.Errorf("%w: over %d", ErrTooManyMembers, a.MaxMembers)
	}
	if size < 0 || size > a.MaxSize-a.expanded {
		return fmt.Errorf("%w: over %d MiB", ErrTooLarge, a.MaxSize>>20)
	}
	a.expanded += size
	return nil
}

// place puts a member in the tree. Stripping never makes an unsafe name safe.
func (a *archive) place(name string, item *restore.Item) {
	if _, err := restore.CleanPath(name); err != nil {
		a.tree.Refuse(name, err)
		// Tar would put an absolute name in the tree, so what is there is not known to be extra.
		name, item = strings.TrimLeft(name, "/"), &restore.Item{State: restore.Untouched}
		if _, err := restore.CleanPath(name); err != nil || name == "" {
			return
		}
	}
	for range a.StripComponents {
		_, name, _ = strings.Cut(name, "/")
		if name = strings.TrimLeft(name, "/"); name == "" {
			return
		}
	}
	if a.placed++; item.Err != nil {
		a.tree.Refuse(name, item.Err)
	}
	a.tree.Add(name, *item)
}

// refused returns the item for a member that is skipped, and whose path is then
// neither written nor deleted.
func refused(why string) restore.Item {
	return restore.Item{State: restore.Untouched, Err: errors.New(why)}
}

// groupID stands for the file that a member and its hard links share. No real
// volume has its number.
func groupID(member uint64) platform.FileID {
	return platform.FileID{Volume: math.MaxUint64, Low: member + 1}
}

func (a *archive) About() restore.About      { return a.about }
func (a *archive) NewReader() restore.Reader { return validated{a.tree.Reader(a.open)} }
func (a *archive) Close() error              { return a.file.Close() }

// validated reads an archive, all of which has been checked.
type validated struct{ restore.Reader }

func (validated) Check(string, *restore.Item) error { return nil }

// steady is a member's content. It ends well only if the archive is still the one that
// was checked, and is not being rewritten.
type steady struct {
	io.Reader
	archive *archive
}

func (s steady) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		if info, failed := s.archive.file.Stat(); failed != nil || info.Size() != s.archive.size || !info.ModTime().Equal(s.archive.modified) {
			err = errors.New("the archive has changed since it was checked")
		}
	}
	return n, err
}

// damaged words an error in reading an archive's bytes.
func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the archive is truncated")
	}
	return fmt.Errorf("the archive is corrupt: %w", err)
}

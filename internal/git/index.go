package git

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/internal/glob"
	"github.com/linkscan/linkscan/platform"
)

// Mode is the type of a tracked path.
type Mode uint32

// The modes that git records.
const (
	File       Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
	Submodule  Mode = 0o160000
	// Tree stands for a whole folder outside a sparse checkout.
	Tree Mode = 0o40000
)

// The sizes of object ids.
const (
	sha1Size   = 20
	sha256Size = 32
)

// Index is the list of tracked paths, in bytewise order. It reads versions 2 to
// 4, split and sparse indexes, and both hash functions.
type Index struct {
	Entries []Entry
	// Written is the file's time of modification, in nanoseconds since 1970.
	Written int64
	// Tree is the binary id of the tree that the index holds, where git has noted it.
	Tree string
	// LongestPath is the length of the longest path in Entries.
	LongestPath int
	// folded lists the paths in lower case, under core.ignoreCase.
	folded func() []string
}

// Entry is one tracked path.
type Entry struct {
	Path string
	// record is the entry as stored, from its times to its extended flags.
	record   string
	hashSize uint8
}

// Where the fields are in a record. The flags follow the object's id.
const (
	ctimeAt  = 0
	mtimeAt  = 8
	inodeAt  = 20
	modeAt   = 24
	sizeAt   = 36
	objectAt = 40
)

// The parts of an entry's flags, and of the extended flags that may follow them.
const (
	flagExtended   = 0x4000
	maskStage      = 0x3000
	maskPathLength = 0x0fff

	flagSkipWorktree = 0x4000
	flagIntentToAdd  = 0x2000
)

func uint16At(s string, at int) uint16 { return binary.BigEndian.Uint16([]byte(s[at : at+2])) }
func uint32At(s string, at int) uint32 { return binary.BigEndian.Uint32([]byte(s[at : at+4])) }

func (e *Entry) timeAt(at int) int64 {
	seconds := int64(uint32At(e.record, at))
	nanoseconds := int64(uint32At(e.record, at+4))
	return seconds*1e9 + nanoseconds
}

func (e *Entry) flags() uint16 { return uint16At(e.record, objectAt+int(e.hashSize)) }

func (e *Entry) extendedFlags() uint16 {
	if e.flags()&flagExtended == 0 {
		return 0
	}
	return uint16At(e.record, objectAt+int(e.hashSize)+2)
}

// sparseEntry returns the entry of a blob that is not checked out.
func sparseEntry(b Blob) Entry {
	record := make([]byte, objectAt)
	binary.BigEndian.PutUint32(record[modeAt:], uint32(b.Mode))
	record = append(record[:objectAt], b.Object...)
	record = binary.BigEndian.AppendUint16(record, flagExtended)
	record = binary.BigEndian.AppendUint16(record, flagSkipWorktree)
	return Entry{Path: b.Path, record: string(record), hashSize: uint8(len(b.Object))}
}

// Mode returns the entry's type.
func (e *Entry) Mode() Mode { return Mode(uint32At(e.record, modeAt)) }

// Object returns the binary id of the staged content.
func (e *Entry) Object() string { return e.record[objectAt : objectAt+e.hashSize] }

// Sparse reports whether the path is left out of this checkout.
func (e *Entry) Sparse() bool { return e.extendedFlags()&flagSkipWorktree != 0 }

// IntentToAdd reports whether the entry is from "git add -N". It has no content, and no commit holds it.
func (e *Entry) IntentToAdd() bool { return e.extendedFlags()&flagIntentToAdd != 0 }

// Settled reports whether the entry is neither in conflict nor a mere intent to add.
func (e *Entry) Settled() bool { return e.flags()&maskStage == 0 && !e.IntentToAdd() }

// Stat is what git saw of a file when it last knew its content.
type Stat struct {
	Ctime, Mtime int64
	Inode, Size  uint32 // the low halves
}

// Stat returns what git saw of the file.
func (e *Entry) Stat() Stat {
	return Stat{
		Ctime: e.timeAt(ctimeAt),
		Mtime: e.timeAt(mtimeAt),
		Inode: uint32At(e.record, inodeAt),
		Size:  uint32At(e.record, sizeAt),
	}
}

func (x *Index) add(e Entry) {
	x.Entries = append(x.Entries, e)
	x.LongestPath = max(x.LongestPath, len(e.Path))
}

func byPath(e Entry, path string) int { return strings.Compare(e.Path, path) }

// Find returns the entry of a path, or nil.
func (x *Index) Find(path string) *Entry {
	if e := x.From(path); e != nil && e.Path == path {
		return e
	}
	return nil
}

// From returns the first entry whose path is not less than path, or nil.
func (x *Index) From(path string) *Entry {
	i, _ := slices.BinarySearchFunc(x.Entries, path, byPath)
	if i == len(x.Entries) {
		return nil
	}
	return &x.Entries[i]
}

// Tracks reports whether git tracks path or, for a folder, anything below it.
func (x *Index) Tracks(path string, isDir bool) bool {
	if x.folded != nil {
		path = glob.Lower(path)
	}
	if x.pathFrom(path) == path {
		return path != ""
	}
	return isDir && strings.HasPrefix(x.pathFrom(path+"/"), path+"/")
}

// pathFrom returns the first path that is not less than path, or "". Under
// core.ignoreCase both are in lower case.
func (x *Index) pathFrom(path string) string {
	if x.folded == nil {
		if e := x.From(path); e != nil {
			return e.Path
		}
		return ""
	}
	paths := x.folded()
	if i, _ := slices.BinarySearch(paths, path); i < len(paths) {
		return paths[i]
	}
	return ""
}

func (x *Index) lowerCasePaths() []string {
	paths := make([]string, len(x.Entries))
	for i, e := range x.Entries {
		paths[i] = glob.Lower(e.Path)
	}
	slices.Sort(paths)
	return paths
}

// indexFile honours GIT_INDEX_FILE where it is meant for this repository, as is the
// index that "git commit" prepares for its hooks.
func (r *Repo) indexFile() string {
	named := os.Getenv("GIT_INDEX_FILE")
	if named != "" {
		path := resolve(r.WorkTree, named)
		if r.named || filepath.Dir(path) == r.GitDir {
			return path
		}
	}
	return filepath.Join(r.GitDir, "index")
}

// IndexStamp returns a number that changes whenever the index does, without reading it all.
func (r *Repo) IndexStamp() uint64 {
	path := r.indexFile()
	info, err := os.Stat(path)
	if err != nil || !platform.IsFile(info) {
		return 0
	}
	// The file ends in its checksum. Where that is not read, time and size stand in for it.
	var tail [sha256Size]byte
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		_, _ = f.ReadAt(tail[:], max(0, info.Size()-sha256Size))
	}
	return uint64(info.ModTime().UnixNano()) + uint64(info.Size())<<32 + uint64(crc32.ChecksumIEEE(tail[:]))
}

func (r *Repo) readIndex() (*Index, error) {
	path := r.indexFile()
	// Taken first: a time that is too early only makes entries less trusted.
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Index{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("git's index cannot be read: %w", err)
	}
	config, configErr := r.Config()
	hashSize := sha1Size
	if config["extensions.objectformat"] == "sha256" {
		hashSize = sha256Size
	}
	index, err := readIndexFile(path, hashSize)
	if configErr != nil && errors.Is(err, errBadIndex) {
		// Without git's settings, the hash function is the one that the file parses with.
		index, err = readIndexFile(path, sha256Size)
	}
	if err != nil {
		return nil, fmt.Errorf("git's index cannot be read: %w", err)
	}
	index.Written = info.ModTime().UnixNano()
	if config.Bool("core.ignorecase", false) {
		index.folded = sync.OnceValue(index.lowerCasePaths)
	}
	return index, nil
}

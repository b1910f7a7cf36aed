package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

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

// Index is the list of tracked paths, in bytewise order. It reads versions 2 to
// 4, split and sparse indexes, and both hash functions.
type Index struct {
	Entries []Entry
	// Written is when the file was, in nanoseconds since 1970.
	Written int64
	// Tree is the binary id of the tree that the index holds, where git has noted it.
	Tree string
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

// Where the fields are in a record.
const ctimeAt, mtimeAt, inodeAt, modeAt, sizeAt, objectAt = 0, 8, 20, 24, 36, 40

func (e *Entry) word(at int) uint32 { return binary.BigEndian.Uint32([]byte(e.record[at : at+4])) }
func (e *Entry) time(at int) int64  { return int64(e.word(at))*1e9 + int64(e.word(at+4)) }
func (e *Entry) flags() string      { return e.record[objectAt+e.hashSize:] }

// sparseEntry returns the entry of a blob that is not checked out.
func sparseEntry(b Blob) Entry {
	record := make([]byte, objectAt)
	binary.BigEndian.PutUint32(record[modeAt:], uint32(b.Mode))
	return Entry{b.Path, string(record) + b.Object + "\x40\x00\x40\x00", uint8(len(b.Object))}
}

// Mode returns the entry's type.
func (e *Entry) Mode() Mode { return Mode(e.word(modeAt)) }

// Object returns the binary id of the staged content.
func (e *Entry) Object() string { return e.record[objectAt : objectAt+e.hashSize] }

// Sparse reports whether the path is left out of this checkout.
func (e *Entry) Sparse() bool { return len(e.flags()) > 2 && e.flags()[2]&0x40 != 0 }

// Settled reports whether the entry is neither in conflict nor a mere intent to add.
func (e *Entry) Settled() bool {
	flags := e.flags()
	return flags[0]&0x30 == 0 && (len(flags) == 2 || flags[2]&0x20 == 0)
}

// Stat is what git saw of a file when it last knew its content.
type Stat struct {
	Ctime, Mtime int64
	Inode, Size  uint32 // the low halves
}

// Stat returns what git saw of the file.
func (e *Entry) Stat() Stat {
	return Stat{e.time(ctimeAt), e.time(mtimeAt), e.word(inodeAt), e.word(sizeAt)}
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
	if i, _ := slices.BinarySearchFunc(x.Entries, path, byPath); i < len(x.Entries) {
		return &x.Entries[i]
	}
	return nil
}

// Tracks reports whether git tracks path or, for a folder, anything below it.
func (x *Index) Tracks(path string, isDir bool) bool {
	if x.folded != nil {
		return holds(x.folded(), glob.Lower(path), isDir, func(p string) string { return p })
	}
	return holds(x.Entries, path, isDir, func(e Entry) string { return e.Path })
}

func holds[E any](sorted []E, path string, isDir bool, pathOf func(E) string) bool {
	compare := func(e E, path string) int { return strings.Compare(pathOf(e), path) }
	if _, found := slices.BinarySearchFunc(sorted, path, compare); found || !isDir {
		return found
	}
	i, _ := slices.BinarySearchFunc(sorted, path+"/", compare)
	return i < len(sorted) && strings.HasPrefix(pathOf(sorted[i]), path+"/")
}

// indexFile honours the index that "git commit" prepares for this repository's hooks.
func (r *Repo) indexFile() string {
	if named := os.Getenv("GIT_INDEX_FILE"); named != "" && filepath.Dir(from(r.WorkTree, named)) == r.GitDir {
		return from(r.WorkTree, named)
	}
	return filepath.Join(r.GitDir, "index")
}

// IndexStamp returns a number that changes whenever the index does, without reading it all.
func (r *Repo) IndexStamp() uint64 {
	const checksum = 32
	info, err := os.Stat(r.indexFile())
	if err != nil || !platform.IsFile(info) {
		return 0
	}
	var tail [checksum]byte
	if f, err := os.Open(r.indexFile()); err == nil {
		_, _ = f.ReadAt(tail[:], max(0, info.Size()-checksum)) // time and size stand in for a tail that is not read
		_ = f.Close()
	}
	return uint64(info.ModTime().UnixNano()) + uint64(info.Size())<<32 + uint64(crc32.ChecksumIEEE(tail[:]))
}

func (r *Repo) readIndex() (*Index, error) {
	config, err := r.Config()
	if err != nil {
		return nil, err
	}
	hashSize := 20
	if config["extensions.objectformat"] == "sha256" {
		hashSize = 32
	}
	// Taken first: a time that is too early only makes entries less trusted.
	info, err := os.Stat(r.indexFile())
	if errors.Is(err, os.ErrNotExist) {
		return &Index{}, nil
	}
	x, err := readIndexFile(r.indexFile(), hashSize, true)
	if err != nil {
		return nil, fmt.Errorf("git's index cannot be read: %w", err)
	}
	if info != nil {
		x.Written = info.ModTime().UnixNano()
	}
	if config.Bool("core.ignorecase", false) {
		x.folded = sync.OnceValue(func() []string {
			paths := make([]string, len(x.Entries))
			for i, e := range x.Entries {
				paths[i] = glob.Lower(e.Path)
			}
			slices.Sort(paths)
			return paths
		})
	}
	return x, nil
}

var errIndex = errors.New("damaged, or in a format that is not known")

func readIndexFile(path string, hashSize int, maySplit bool) (*Index, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	x, split, err := parseIndex(data, hashSize)
	if err == nil && maySplit && len(split) > hashSize {
		var shared *Index
		name := "sharedindex." + hex.EncodeToString(split[:hashSize])
		if shared, err = readIndexFile(filepath.Join(filepath.Dir(path), name), hashSize, false); err != nil {
			return nil, err
		}
		x.Entries, err = mergeSplit(shared.Entries, x.Entries, split[hashSize:])
	}
	if err != nil {
		return nil, &os.PathError{Op: "parse", Path: path, Err: err}
	}
	return x, nil
}

// parseIndex follows gitformat-index(5). It takes over data, and returns the
// split-index extension if there is one.
func parseIndex(data []byte, hashSize int) (x *Index, split []byte, err error) {
	const header, extended = 12, 0x40
	fixed := objectAt + hashSize + 2
	if len(data) < header+hashSize || string(data[:4]) != "DIRC" {
		return nil, nil, errIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 || uint64(count) > uint64(len(data)/fixed) {
		return nil, nil, errIndex
	}
	// Paths and records are cut from the file's bytes, which nothing changes.
	rest := unsafe.String(&data[0], len(data)-hashSize)[header:]
	x = &Index{Entries: make([]Entry, count)}
	previous := ""
	for i := range x.Entries {
		size := fixed
		if len(rest) > size && rest[size-2]&extended != 0 {
			size += 2
		}
		if len(rest) <= size {
			return nil, nil, errIndex
		}
		e := &x.Entries[i]
		e.record, e.hashSize, rest = rest[:size], uint8(hashSize), rest[size:]
		if version == 4 {
			e.Path, rest, err = compressedPath(previous, rest)
		} else {
			e.Path, rest, err = paddedPath(size, rest)
		}
		if previous = e.Path; err != nil {
			return nil, nil, err
		}
	}
	split, err = x.parseExtensions(data[len(data)-hashSize-len(rest):len(data)-hashSize], hashSize)
	return x, split, err
}

func paddedPath(recordSize int, s string) (path, rest string, err error) {
	length := strings.IndexByte(s, 0)
	padded := (recordSize+length+8)&^7 - recordSize
	if length < 0 || padded > len(s) {
		return "", "", errIndex
	}
	return s[:length], s[padded:], nil
}

func compressedPath(previous, s string) (path, rest string, err error) {
	const longest = 1 << 16
	drop := -1
	for more := true; more && s != "" && drop < longest; s = s[1:] {
		drop, more = (drop+1)<<7|int(s[0]&0x7f), s[0]&0x80 != 0
	}
	suffix, rest, found := strings.Cut(s, "\x00")
	if !found || drop > len(previous) || len(previous)-drop+len(suffix) > longest {
		return "", "", errIndex
	}
	return previous[:len(previous)-drop] + suffix, rest, nil
}

func (x *Index) parseExtensions(data []byte, hashSize int) (split []byte, err error) {
	for len(data) > 0 {
		if len(data) < 8 || uint64(binary.BigEndian.Uint32(data[4:])) > uint64(len(data)-8) {
			return nil, errIndex
		}
		name, body := string(data[:4]), data[8:8+binary.BigEndian.Uint32(data[4:])]
		data = data[8+len(body):]
		switch {
		case name == "link":
			split = body
		case name == "TREE":
			// The root comes first; a count of -1 marks it as out of date.
			if counts, id, _ := bytes.Cut(body, []byte("\n")); !bytes.HasPrefix(counts, []byte("\x00-")) && len(id) >= hashSize {
				x.Tree = string(id[:hashSize])
			}
		case name != "sdir" && (name[0] < 'A' || name[0] > 'Z'): // only those in capitals are optional
			return nil, errIndex
		}
	}
	return split, nil
}

// mergeSplit applies a split index to its shared part. bitmaps names the shared
// entries to delete, then those that the first of own replace.
func mergeSplit(shared, own []Entry, bitmaps []byte) ([]Entry, error) {
	deleted, bitmaps, ok := readBitmap(bitmaps, len(shared))
	replaced, _, alsoOK := readBitmap(bitmaps, len(shared))
	if !ok || !alsoOK {
		return nil, errIndex
	}
	var merged []Entry
	for i, e := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errIndex
			}
			e.record, own = own[0].record, own[1:]
		}
		if !deleted[i] {
			merged = append(merged, e)
		}
	}
	merged = append(merged, own...)
	slices.SortStableFunc(merged, func(a, b Entry) int { return byPath(a, b.Path) })
	return merged, nil
}

// readBitmap expands the first n bits of an EWAH bitmap: each marker word gives
// a run of equal words and a count of literal words that follow it.
func readBitmap(data []byte, n int) (bits []bool, rest []byte, ok bool) {
	if len(data) < 12 || uint64(binary.BigEndian.Uint32(data[4:])) > uint64(len(data)-12)/8 {
		return nil, nil, false
	}
	words := data[8 : 8+8*binary.BigEndian.Uint32(data[4:])]
	rest = data[12+len(words):]
	add := func(word uint64) {
		for i := 0; i < 64 && len(bits) < n; i++ {
			bits = append(bits, word>>i&1 != 0)
		}
	}
	for literals := uint64(0); len(words) > 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if literals > 0 {
			literals--
			add(word)
			continue
		}
		for run := uint32(word >> 1); run > 0 && len(bits) < n; run-- {
			add(-(word & 1))
		}
		literals = word >> 33
	}
	return append(bits, make([]bool, n-len(bits))...), rest, true
}

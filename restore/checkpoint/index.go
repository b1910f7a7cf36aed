package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math/bits"
	"os"

	"github.com/linkscan/linkscan/restore"
)

// A location is where an object's bytes are.
type location struct{ pack, offset, length uint32 }

// An entry is a line of the index or the journal.
type entry struct {
	digest restore.Digest
	location
}

const entrySize = len(restore.Digest{}) + 12

func (e *entry) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, e.digest[:]...), e.pack)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, e.offset), e.length)
}

func parseEntry(b []byte) entry {
	le := binary.LittleEndian
	return entry{restore.Digest(b), location{le.Uint32(b[32:]), le.Uint32(b[36:]), le.Uint32(b[40:])}}
}

func byDigest(a, b entry) int { return bytes.Compare(a.digest[:], b.digest[:]) }

// An index is a file of entries in order of digest. Only its table is held in
// memory, so a lookup is one small read however many objects there are.
//
// The file is the magic, the number of leading bits that pick a bucket, the entries,
// and then the table: the number of the first entry of each bucket, and of all.
type index struct {
	file  io.ReaderAt
	shift uint
	table []byte
	count int
}

const (
	indexMagic  = "lsindex"
	indexHeader = len(indexMagic) + 1
	mostBits    = 24
)

var errIndexDamaged = errors.New("the index is damaged")

func readIndex(file io.ReaderAt, size int64) (*index, error) {
	var header [indexHeader]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:len(indexMagic)]) != indexMagic || header[indexHeader-1] > mostBits {
		return nil, errIndexDamaged
	}
	tableSize := int64(4<<header[indexHeader-1] + 4)
	entries := size - int64(indexHeader) - tableSize
	if entries < 0 || entries%int64(entrySize) != 0 {
		return nil, errIndexDamaged
	}
	x := &index{file: file, shift: 32 - uint(header[indexHeader-1]), table: make([]byte, tableSize), count: int(entries) / entrySize}
	if _, err := file.ReadAt(x.table, size-tableSize); err != nil {
		return nil, err
	}
	return x, nil
}

func bucket(d *restore.Digest, shift uint) int {
	return int(uint64(binary.BigEndian.Uint32(d[:])) >> shift)
}

// find uses buf, which it may grow, to read the digest's bucket.
func (x *index) find(d *restore.Digest, buf *[]byte) (location, bool, error) {
	if x == nil {
		return location{}, false, nil
	}
	bounds := x.table[4*bucket(d, x.shift):]
	from, to := int64(binary.LittleEndian.Uint32(bounds)), int64(binary.LittleEndian.Uint32(bounds[4:]))
	if from > to || to > int64(x.count) {
		return location{}, false, errIndexDamaged
	}
	entries := sized(buf, int(to-from)*entrySize)
	if _, err := x.file.ReadAt(entries, int64(indexHeader)+from*int64(entrySize)); err != nil {
		return location{}, false, err
	}
	for ; len(entries) > 0; entries = entries[entrySize:] {
		if restore.Digest(entries) == *d {
			return parseEntry(entries).location, true, nil
		}
	}
	return location{}, false, nil
}

// sized returns *buf with length n, growing it if need be.
func sized(buf *[]byte, n int) []byte {
	if cap(*buf) < n {
		*buf = make([]byte, n, n+n/4)
	}
	return (*buf)[:n]
}

// merged yields the index's entries and newer, which is sorted and overrides them.
func (x *index) merged(newer []entry) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if x != nil {
			stored := bufio.NewReaderSize(io.NewSectionReader(x.file, int64(indexHeader), int64(x.count*entrySize)), 64<<10)
			raw := make([]byte, entrySize)
			for range x.count {
				_, err := io.ReadFull(stored, raw)
				e, replaced := parseEntry(raw), false
				for ; len(newer) > 0 && byDigest(newer[0], e) <= 0; newer = newer[1:] {
					if replaced = newer[0].digest == e.digest; !yield(newer[0], nil) {
						return
					}
				}
				if (!replaced || err != nil) && !yield(e, err) {
					return
				}
			}
		}
		for _, e := range newer {
			if !yield(e, nil) {
				return
			}
		}
	}
}

// writeIndex writes sorted entries, of which there are about count.
func writeIndex(w io.Writer, count int, entries iter.Seq2[entry, error]) error {
	const perBucket = 16
	width := min(bits.Len(uint(count/perBucket)), mostBits)
	out := bufio.NewWriterSize(w, 256<<10)
	_, _ = out.Write(append([]byte(indexMagic), byte(width))) // Flush reports any error
	starts := make([]uint32, 1<<width+1)
	for e, err := range entries {
		if err != nil {
			return err
		}
		starts[bucket(&e.digest, 32-uint(width))+1]++
		_, _ = out.Write(e.append(out.AvailableBuffer()))
	}
	for i := range starts[1:] {
		starts[i+1] += starts[i]
	}
	return errors.Join(binary.Write(out, binary.LittleEndian, starts), out.Flush())
}

func openIndex(path string) (*index, *os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, file, err
	}
	x, err := readIndex(file, info.Size())
	return x, file, err
}

package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

const (
	packPrefix, indexPrefix, journalPrefix = "pack-", "index-", "journal-"

	packSize = 64 << 20
)

func numbered(prefix string, n uint32) string { return prefix + strconv.FormatUint(uint64(n), 10) }

// objects is a store's packs and the lists of what is in them. Lookups and appends
// may be concurrent; commit and the rest may not.
type objects struct {
	*disk
	generation uint32
	index      *index
	indexFile  *os.File
	// indexErr is why the index cannot be used. Its objects then count as missing.
	indexErr error
	journal  map[restore.Digest]location
	// journalEnd is where the journal's last whole entry ends.
	journalEnd int64
	// stale names the files that an interrupted or later write has made useless.
	stale []string

	filesMu sync.Mutex
	files   map[uint32]*packFile

	mu    sync.Mutex
	packs map[uint32]int64 // their sizes
	last  uint32           // the pack that is appended to
	added map[restore.Digest]location
	pack  *output
	queue *bufio.Writer
	// failed is the first error in writing, after which nothing is committed.
	failed error
}

type packFile struct {
	*os.File
	users int
}

func openObjects(d *disk) (*objects, error) {
	// A writer may replace the index between our listing and our opening it.
	for attempt := 0; ; attempt++ {
		o := &objects{disk: d, journal: map[restore.Digest]location{}, packs: map[uint32]int64{}, files: map[uint32]*packFile{}}
		err := o.load()
		if err == nil {
			return o, nil
		}
		if err = errors.Join(err, o.close()); !errors.Is(err, fs.ErrNotExist) || attempt == 10 {
			return nil, err
		}
	}
}

func (o *objects) load() error {
	files, err := os.ReadDir(o.dir)
	if err != nil {
		return err
	}
	lists := map[string]uint32{}
	for _, file := range files {
		prefix, digits, _ := strings.Cut(file.Name(), "-")
		n, err := strconv.ParseUint(digits, 10, 32)
		switch {
		case strings.HasSuffix(file.Name(), temporaryEnding):
			o.stale = append(o.stale, file.Name())
		case err != nil:
		case prefix+"-" == packPrefix:
			info, err := file.Info()
			if err != nil {
				return err
			}
			o.packs[uint32(n)], o.last = info.Size(), max(o.last, uint32(n))
		case prefix+"-" == indexPrefix || prefix+"-" == journalPrefix:
			lists[file.Name()], o.generation = uint32(n), max(o.generation, uint32(n))
		}
	}
	for name, n := range lists {
		if n < o.generation {
			o.stale = append(o.stale, name)
		}
	}
	if _, listed := lists[numbered(indexPrefix, o.generation)]; listed {
		o.index, o.indexFile, o.indexErr = openIndex(o.path(numbered(indexPrefix, o.generation)))
		if o.indexErr != nil && !errors.Is(o.indexErr, errIndexDamaged) {
			return o.indexErr
		}
	}
	if _, listed := lists[numbered(journalPrefix, o.generation)]; !listed {
		return nil
	}
	journal, err := os.ReadFile(o.path(numbered(journalPrefix, o.generation)))
	o.journal = make(map[restore.Digest]location, len(journal)/entrySize)
	for ; len(journal) >= entrySize; journal = journal[entrySize:] {
		e := parseEntry(journal)
		o.journal[e.digest], o.journalEnd = e.location, o.journalEnd+int64(entrySize)
	}
	return err
}

func (o *objects) close() (err error) {
	o.abandon()
	if o.indexFile != nil {
		err = o.indexFile.Close()
	}
	return errors.Join(err, o.closePacks())
}

func (o *objects) closePacks() (err error) {
	for n, f := range o.files {
		err = errors.Join(err, f.Close())
		delete(o.files, n)
	}
	return err
}

func (o *objects) packBytes() (total int64) {
	for _, size := range o.packs {
		total += size
	}
	return total
}

// count is at least the number of objects.
func (o *objects) count() int {
	if o.index == nil {
		return len(o.journal)
	}
	return o.index.count + len(o.journal)
}

// find returns where a committed object is.
func (o *objects) find(d *restore.Digest, buf *[]byte) (location, error) {
	if at, found := o.journal[*d]; found {
		return at, nil
	}
	at, found, err := o.index.find(d, buf)
	if err == nil && !found {
		err = restore.ErrMissing
	}
	return at, err
}

// read returns the bytes at a location, in *buf.
func (o *objects) read(at location, buf *[]byte) ([]byte, error) {
	if at.length > maxObject {
		return nil, errDamaged
	}
	f, err := o.openPack(at.pack)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, restore.ErrMissing
	} else if err != nil {
		return nil, err
	}
	data := sized(buf, int(at.length))
	if _, err = f.ReadAt(data, int64(at.offset)); errors.Is(err, io.EOF) {
		err = errDamaged
	}
	o.filesMu.Lock()
	f.users--
	o.filesMu.Unlock()
	return data, err
}

// openPack keeps a few packs open, and counts the caller as a user of this one.
func (o *objects) openPack(n uint32) (*packFile, error) {
	o.filesMu.Lock()
	defer o.filesMu.Unlock()
	if o.files[n] == nil {
		_, most := platform.Budget()
		for other, f := range o.files {
			if f.users == 0 && len(o.files) >= most {
				_ = f.Close() // it was only read
				delete(o.files, other)
			}
		}
		f, err := os.Open(o.path(numbered(packPrefix, n)))
		if err != nil {
			return nil, err
		}
		o.files[n] = &packFile{File: f}
	}
	o.files[n].users++
	return o.files[n], nil
}

// isAdded reports whether an object has been appended since the last commit.
func (o *objects) isAdded(d *restore.Digest) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, added := o.added[*d]
	return added
}

// add appends an encoded object to the last pack.
func (o *objects) add(d *restore.Digest, object []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, added := o.added[*d]; added || o.failed != nil {
		return o.failed
	}
	if o.failed = o.makeRoom(); o.failed == nil {
		if o.added == nil {
			o.added = map[restore.Digest]location{}
		}
		o.added[*d] = location{o.last, uint32(o.packs[o.last]), uint32(len(object))}
		o.packs[o.last] += int64(len(object))
		_, o.failed = o.queue.Write(object)
	}
	return o.failed
}

func (o *objects) makeRoom() error {
	if o.last == 0 || o.packs[o.last] >= packSize {
		if err := o.finishPack(); err != nil {
			return err
		}
		o.last++
	}
	if o.pack != nil {
		return nil
	}
	pack, err := o.openOutput(numbered(packPrefix, o.last), o.packs[o.last])
	if err == nil {
		o.pack, o.queue = pack, bufio.NewWriterSize(pack, 256<<10)
	}
	return err
}

func (o *objects) finishPack() error {
	pack := o.pack
	if o.pack = nil; pack == nil {
		return nil
	}
	return pack.finish(o.queue.Flush())
}

// abandon gives back the space of what was appended and not committed.
func (o *objects) abandon() {
	if o.pack != nil {
		_ = o.pack.finish(errors.ErrUnsupported) // any error takes the appended bytes back
		o.pack = nil
	}
	for _, at := range o.added {
		if size, known := o.packs[at.pack]; known && size > int64(at.offset) {
			o.packs[at.pack] = int64(at.offset)
			_ = os.Truncate(o.path(numbered(packPrefix, at.pack)), int64(at.offset)) // or else a prune reclaims it
		}
	}
	o.added, o.failed = nil, nil
}

// flush makes the added objects durable, and hands them over.
func (o *objects) flush() (map[restore.Digest]location, error) {
	if o.failed == nil {
		o.failed = o.finishPack()
	}
	if err := o.failed; err != nil {
		o.abandon()
		return nil, fmt.Errorf("writing to the store: %w", err)
	}
	added := o.added
	o.added = nil
	return added, nil
}

// commit makes the added objects durable and findable.
func (o *objects) commit() error {
	const leastMerged = 1024
	added, err := o.flush()
	if err != nil || len(added) == 0 {
		return err
	}
	if len(o.journal)+len(added) > max(leastMerged, o.count()/16) {
		for d, at := range o.journal {
			if _, newer := added[d]; !newer {
				added[d] = at
			}
		}
		return o.newIndex(o.count()+len(added), o.index.merged(sortedEntries(added)))
	}
	lines := make([]byte, 0, len(added)*entrySize)
	for d, at := range added {
		lines = (&entry{d, at}).append(lines)
	}
	if err := o.appendAt(numbered(journalPrefix, o.generation), o.journalEnd, lines); err != nil {
		return err
	}
	o.journalEnd += int64(len(lines))
	for d, at := range added {
		o.journal[d] = at
	}
	return nil
}

func sortedEntries(locations map[restore.Digest]location) []entry {
	entries := make([]entry, 0, len(locations))
	for d, at := range locations {
		entries = append(entries, entry{d, at})
	}
	slices.SortFunc(entries, byDigest)
	return entries
}

// newIndex starts the next generation, with these entries and an empty journal.
func (o *objects) newIndex(count int, entries iter.Seq2[entry, error]) error {
	name := numbered(indexPrefix, o.generation+1)
	if err := o.replaceWith(name, func(w io.Writer) error { return writeIndex(w, count, entries) }); err != nil {
		return err
	}
	if o.indexFile != nil {
		_ = o.indexFile.Close() // it was only read
	}
	o.stale = append(o.stale, numbered(indexPrefix, o.generation), numbered(journalPrefix, o.generation))
	o.generation, o.journal, o.journalEnd = o.generation+1, map[restore.Digest]location{}, 0
	o.index, o.indexFile, o.indexErr = openIndex(o.path(name))
	// Windows keeps a file that a reader has open; it is then stale for the next writer.
	o.stale = slices.DeleteFunc(o.stale, func(name string) bool { return o.remove(name) == nil })
	return o.indexErr
}

package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

const (
	packPrefix    = "pack-"
	indexPrefix   = "index-"
	journalPrefix = "journal-"
)

func numbered(prefix string, n uint32) string { return prefix + strconv.FormatUint(uint64(n), 10) }

func packName(number uint32) string        { return numbered(packPrefix, number) }
func indexName(generation uint32) string   { return numbered(indexPrefix, generation) }
func journalName(generation uint32) string { return numbered(journalPrefix, generation) }

// numberOf returns the number in a file's name, if the name is this prefix and a number.
func numberOf(name, prefix string) (uint32, bool) {
	digits, hasPrefix := strings.CutPrefix(name, prefix)
	if !hasPrefix {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 10, 32)
	return uint32(n), err == nil
}

// A pool is a store's objects: the packs, and the lists of what is in them. Objects may be
// found, read and added concurrently, but not while anything else is done. The zero pool
// is empty.
type pool struct {
	disk
	locker *locker
	catalog
	batch batch

	// salvage is what a scan of the packs found, once the lists have failed.
	salvage struct {
		once  sync.Once
		found locations
	}

	// punched counts the bytes that a prune has freed inside packs, whose sizes do not show it.
	punched int64
	// distrusted says that this process has met damage.
	distrusted atomic.Bool

	openMu sync.Mutex
	open   map[uint32]*openPack
}

// A catalog is what a pool's folder held when it was last read.
type catalog struct {
	packs map[uint32]packStamp
	// generation is the number of the index and the journal that count.
	generation uint32
	index      index
	indexFile  *os.File
	// indexLost says that there should be an index, and that it cannot be used.
	indexLost bool
	journal   journal
}

// A packStamp changes whenever a pack is written to.
type packStamp struct{ size, mtime int64 }

func stampOf(info fs.FileInfo) packStamp { return packStamp{info.Size(), info.ModTime().UnixNano()} }

type openPack struct {
	*os.File
	users int
}

func openPool(d disk, locker *locker) (*pool, error) {
	p := &pool{disk: d, locker: locker, open: map[uint32]*openPack{}}
	return p, p.reload()
}

// reload reads the pool's folder again, to see what other writers have added.
func (p *pool) reload() error {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		var c catalog
		err := c.load(p.disk)
		if err == nil {
			p.closeIndex()
			p.catalog = c
			return nil
		}
		c.closeIndex()
		// A writer may replace the index between our listing and our opening it.
		if !errors.Is(err, fs.ErrNotExist) || attempt == attempts {
			return err
		}
	}
}

func (c *catalog) load(d disk) error {
	names, err := d.names()
	if err != nil {
		return err
	}
	c.packs = map[uint32]packStamp{}
	listed := map[string]bool{}
	for _, name := range names {
		if number, isPack := numberOf(name, packPrefix); isPack {
			// Windows may keep a stale size in the folder's own record, so ask the file.
			info, err := os.Stat(d.path(name))
			if err != nil {
				return err
			}
			c.packs[number] = stampOf(info)
		} else if generation, isList := generationOf(name); isList {
			listed[name] = true
			c.generation = max(c.generation, generation)
		}
	}
	c.indexLost = c.generation > 0
	if name := indexName(c.generation); listed[name] {
		if err := c.loadIndex(d.path(name)); err != nil {
			return err
		}
	}
	var lines []byte
	if name := journalName(c.generation); listed[name] {
		lines, err = d.read(name)
	}
	c.journal = newJournal(lines)
	return err
}

func generationOf(name string) (uint32, bool) {
	if generation, isIndex := numberOf(name, indexPrefix); isIndex {
		return generation, true
	}
	return numberOf(name, journalPrefix)
}

func (c *catalog) loadIndex(path string) (err error) {
	c.indexFile, err = os.Open(path)
	if err != nil {
		return err
	}
	info, err := c.indexFile.Stat()
	if err != nil {
		return err
	}
	c.index, err = readIndex(c.indexFile, info.Size())
	c.indexLost = errors.Is(err, errIndexDamaged)
	if c.indexLost {
		return nil
	}
	return err
}

func (c *catalog) closeIndex() {
	if c.indexFile != nil {
		_ = c.indexFile.Close() // it was only read
		c.indexFile = nil
	}
}

// size returns the bytes in all packs.
func (c *catalog) size() (total int64) {
	for _, pack := range c.packs {
		total += pack.size
	}
	return total
}

// entries counts the lines of the index and the journal. Only a prune makes that fewer
// than the objects that there were.
func (c *catalog) entries() int { return c.index.count + c.journal.count() }

// find returns where the lists say that an object is.
func (c *catalog) find(digest *tree.Digest, buf *[]byte) (location, error) {
	if at, found := c.journal.locations()[*digest]; found {
		return at, nil
	}
	return c.index.find(digest, buf)
}

func (p *pool) close() {
	p.abandon()
	p.closeIndex()
	p.closePacks()
}

func (p *pool) closePacks() {
	for _, pack := range p.open {
		_ = pack.Close() // it was only read
	}
	clear(p.open)
}

// readAt returns the bytes at a location, in *buf.
func (p *pool) readAt(at location, buf *[]byte) ([]byte, error) {
	if at.length > largestObject {
		return nil, errDamaged
	}
	pack, err := p.usePack(at.pack)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, tree.ErrMissing
	}
	if err != nil {
		return nil, err
	}
	defer p.releasePack(pack)
	data := sized(buf, int(at.length))
	_, err = pack.ReadAt(data, int64(at.offset))
	if errors.Is(err, io.EOF) {
		return nil, errDamaged
	}
	return data, err
}

// usePack keeps a few packs open, and counts the caller as a user of this one.
func (p *pool) usePack(number uint32) (*openPack, error) {
	p.openMu.Lock()
	defer p.openMu.Unlock()
	if p.open[number] == nil {
		_, most := platform.Budget()
		for other, pack := range p.open {
			if pack.users == 0 && len(p.open) >= most {
				_ = pack.Close() // it was only read
				delete(p.open, other)
			}
		}
		file, err := os.Open(p.path(packName(number)))
		if err != nil {
			return nil, err
		}
		p.open[number] = &openPack{File: file}
	}
	p.open[number].users++
	return p.open[number], nil
}

func (p *pool) releasePack(pack *openPack) {
	p.openMu.Lock()
	defer p.openMu.Unlock()
	pack.users--
}

// exclusively runs change on a fresh view of the pool, while no other writer changes its lists.
func (p *pool) exclusively(ctx context.Context, change func() error) error {
	lock, err := p.locker.lock(ctx, p.path(commitLockFile), exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := p.reload(); err != nil {
		return err
	}
	return change()
}

// list durably adds entries to the journal, or merges both into the next index.
func (p *pool) list(added locations) error {
	const smallestMerge = 1024
	if p.journal.count()+len(added) > max(smallestMerge, p.entries()/16) {
		for digest, at := range p.journal.locations() {
			if _, overridden := added[digest]; !overridden {
				added[digest] = at
			}
		}
		return p.newIndex(&p.index, added)
	}
	lines := make([]byte, 0, len(added)*entrySize)
	for digest, at := range added {
		e := entry{digest, at}
		lines = e.append(lines)
	}
	if err := p.appendAt(journalName(p.generation), int64(len(p.journal.lines)), lines, flushInOrder); err != nil {
		return err
	}
	p.journal = newJournal(append(p.journal.lines, lines...))
	return nil
}

// newIndex starts the next generation, with these entries and an empty journal.
func (p *pool) newIndex(old *index, newer locations) error {
	err := p.replaceWith(indexName(p.generation+1), func(w io.Writer) error { return writeIndex(w, old, newer) })
	if err != nil {
		return err
	}
	if err := p.reload(); err != nil {
		return err
	}
	names, err := p.names()
	for _, name := range names {
		generation, isList := generationOf(name)
		if isList && generation < p.generation || strings.HasSuffix(name, temporaryEnding) {
			_ = p.remove(name) // Windows keeps a file that a reader has open, until the next index
		}
	}
	return err
}

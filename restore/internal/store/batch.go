package store

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/linkscan/linkscan/restore/tree"
)

// In a pack, each object follows a label: the marker, its digest, and its length. That is
// enough to list a pack's objects without the index. Packs of format 1 have no labels.
const (
	labelMarker = "\xf5lso"
	labelSize   = len(labelMarker) + digestSize + 4

	// fullPack is the size at which a writer goes on to another pack.
	fullPack = 64 << 20
)

func appendLabel(b []byte, digest *tree.Digest, length int) []byte {
	b = append(b, labelMarker...)
	b = append(b, digest[:]...)
	return binary.LittleEndian.AppendUint32(b, uint32(length))
}

// A batch is the objects that have been appended to packs, and are not yet listed. Each
// writer appends to a pack of its own, so work trees do not wait for each other.
type batch struct {
	mu    sync.Mutex
	added locations
	// starts holds, for each pack that was written to, where this batch began in it.
	starts map[uint32]int64
	// failed is the first error in writing, after which nothing is committed.
	failed error
	// pack is nil between packs.
	pack *packWriter
	// flushed, if set, gives the result of flushing the last full pack, which goes on meanwhile.
	flushed chan error
	// claim is the lock on the last pack that was written to.
	claim *flock.Flock
	// floor keeps a prune out of the packs that it may remove: those up to this number.
	floor uint32
}

type packWriter struct {
	number uint32
	size   int64
	out    *output
	buffer *bufio.Writer
}

// flushAndClose leaves the bytes in the pack even if it fails. Only [pool.giveBack] may take them out.
func (w *packWriter) flushAndClose() error {
	return errors.Join(w.out.flush(flushInOrder), w.out.file.Close())
}

// isAdded reports whether an object is in the batch.
func (p *pool) isAdded(digest *tree.Digest) bool {
	p.batch.mu.Lock()
	defer p.batch.mu.Unlock()
	_, added := p.batch.added[*digest]
	return added
}

// add appends an encoded object to the batch.
func (p *pool) add(digest *tree.Digest, object []byte) error {
	b := &p.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, added := b.added[*digest]; !added && b.failed == nil {
		b.failed = p.append(digest, object)
	}
	return b.failed
}

func (p *pool) append(digest *tree.Digest, object []byte) error {
	b := &p.batch
	if b.pack != nil && b.pack.size >= fullPack {
		if err := b.leaveFullPack(); err != nil {
			return err
		}
	}
	if b.pack == nil {
		if err := p.claimPack(); err != nil {
			return err
		}
	}
	pack := b.pack
	b.added[*digest] = location{pack.number, uint32(pack.size) + uint32(labelSize), uint32(len(object))}
	pack.size += int64(labelSize + len(object))
	_, _ = pack.buffer.Write(appendLabel(pack.buffer.AvailableBuffer(), digest, len(object))) // the next write fails too
	_, err := pack.buffer.Write(object)
	return err
}

// claimPack opens a pack that no other writer is using: a small one, or else a new one.
//
// Only a small pack is added to by a later save. So a large save has packs to itself, which
// a prune can delete without copying anything, even on a full disk.
func (p *pool) claimPack() error {
	b := &p.batch
	if b.added == nil {
		b.added = locations{}
		b.starts = map[uint32]int64{}
	}
	small := min(max(1<<20, p.size()/32), fullPack)
	expected := readInventory(p.disk)
	highest := b.floor
	// A new pack must not pass for one that was lost.
	for number := range expected.packs {
		highest = max(highest, number)
	}
	for number, stamp := range p.packs {
		highest = max(highest, number)
		// Writing to a pack that someone else has changed would hide that from the next check.
		isSuspect := expected.epoch != 0 && expected.packs[number] != stamp
		if stamp.size >= small || isSuspect || number <= b.floor {
			continue
		}
		if claimed, err := p.tryPack(number, small); claimed || err != nil {
			return err
		}
	}
	for number := highest + 1; ; number++ {
		if claimed, err := p.tryPack(number, small); claimed || err != nil {
			return err
		}
	}
}

// tryPack claims a pack if it is free, and smaller than limit.
func (p *pool) tryPack(number uint32, limit int64) (bool, error) {
	b := &p.batch
	if _, used := b.starts[number]; used {
		return false, nil
	}
	name := packName(number)
	claim, err := tryLock(p.path(name+lockEnding), exclusive)
	if errors.Is(err, ErrBusy) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	size, isLabelled, err := examinePack(p.path(name))
	if err != nil || size >= limit || !isLabelled {
		return false, errors.Join(err, claim.Close())
	}
	out, err := p.openOutput(name, size)
	if err != nil {
		return false, errors.Join(err, claim.Close())
	}
	// The pack before this one is full, so nobody else will append to it.
	err = unlock(b.claim)
	b.claim = claim
	b.starts[number] = size
	b.pack = &packWriter{number, size, out, bufio.NewWriterSize(out, 256<<10)}
	return true, err
}

// examinePack returns a pack's size, and whether its objects have labels. One that does not
// exist is empty.
func examinePack(path string) (size int64, isLabelled bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, true, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	var start [len(labelMarker)]byte
	if _, err := file.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, false, err
	}
	size, err = file.Seek(0, io.SeekEnd)
	return size, size == 0 || string(start[:]) == labelMarker, err
}

// leaveFullPack has the pack flushed while the next is filled. Otherwise every worker of a large
// save would wait for the disk.
//
// Its claim is about to end, and only its size then keeps other writers out. So it is written
// whole first, and if the flush fails, it stays whole until the batch is abandoned.
func (b *batch) leaveFullPack() error {
	if err := errors.Join(b.awaitFlush(), b.pack.buffer.Flush()); err != nil {
		return err
	}
	full := b.pack
	flushed := make(chan error, 1)
	go func() { flushed <- full.flushAndClose() }()
	b.pack = nil
	b.flushed = flushed
	return nil
}

func (b *batch) awaitFlush() error {
	if b.flushed == nil {
		return nil
	}
	err := <-b.flushed
	b.flushed = nil
	return err
}

// finishPacks makes all that was appended durable.
func (b *batch) finishPacks() error {
	if err := b.awaitFlush(); err != nil || b.pack == nil {
		return err
	}
	if err := b.pack.buffer.Flush(); err != nil {
		return err
	}
	last := b.pack
	b.pack = nil
	return last.flushAndClose()
}

// abandon ends the batch without listing it.
func (p *pool) abandon() {
	b := &p.batch
	_ = b.awaitFlush() // that pack is given back too
	if b.pack != nil {
		_ = b.pack.out.file.Close() // nothing relies on what was written
	}
	if len(b.starts) > 0 {
		_ = p.giveBack() // or else a prune reclaims the space
	}
	b.reset()
}

// giveBack cuts the batch off its packs, unless the lists name some of it. They do if another
// work tree has rebuilt the index meanwhile, and its checkpoints may then need those objects.
func (p *pool) giveBack() error {
	lock, err := p.locker.lock(context.Background(), p.path(commitLockFile), exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	var now catalog
	defer now.closeIndex()
	if err := now.load(p.disk); err != nil {
		return err
	}
	var buf []byte
	for digest, at := range p.batch.added {
		listed, err := now.find(&digest, &buf)
		if listed == at || err != nil && !isLoss(err) {
			return err
		}
	}
	for number, start := range p.batch.starts {
		err = errors.Join(err, os.Truncate(p.path(packName(number)), start))
	}
	return err
}

func (b *batch) reset() {
	_ = unlock(b.claim) // the lock ends with the process at the latest
	b.added = nil
	b.starts = nil
	b.failed = nil
	b.pack = nil
	b.claim = nil
}

// commit makes the batch durable, and lists it.
func (p *pool) commit(ctx context.Context) error {
	b := &p.batch
	if b.failed == nil {
		b.failed = b.finishPacks()
	}
	if err := b.failed; err != nil || len(b.added) == 0 {
		p.abandon()
		return writingError(err)
	}
	// From here on the lists may name the batch, so its bytes stay whatever happens.
	defer b.reset()
	return writingError(p.exclusively(context.WithoutCancel(ctx), func() error {
		expected := readInventory(p.disk)
		listsAreWhole := expected.epoch != 0 && p.listsMatch(expected)
		if err := p.list(b.added); err != nil {
			return err
		}
		if !listsAreWhole {
			return p.remove(inventoryFile)
		}
		expected.entries = p.entries()
		for number := range b.starts {
			expected.packs[number] = p.packs[number]
		}
		return expected.write(p.disk)
	}))
}

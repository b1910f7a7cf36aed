package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/linkscan/linkscan/restore/tree"
)

// The stat cache lets a save skip files because their content is stored already. That holds
// only while the pool is whole. So the pool keeps an inventory of itself, which each save
// compares with what is there, and whoever meets damage removes it. Either way the pool
// gets a new epoch, and the next save of each work tree reads every file again.

const inventoryFile = "inventory"

// An epoch is a random number that stays the same while no damage is found. Zero is none.
type epoch uint64

func newEpoch() epoch { return epoch(rand.Uint64() | 1) } //nolint:gosec // it need not be secret

// An inventory is what a pool held after its last commit.
type inventory struct {
	epoch   epoch
	entries int
	packs   map[uint32]packStamp
}

// readInventory returns the zero inventory if the file is missing or damaged.
func readInventory(d disk) inventory {
	data, _ := d.read(inventoryFile)
	var numbers []uint64
	for word := range slices.Chunk(unsealed(data), 8) {
		if len(word) == 8 {
			numbers = append(numbers, binary.LittleEndian.Uint64(word))
		}
	}
	if len(numbers)%3 != 2 {
		return inventory{}
	}
	v := inventory{epoch(numbers[0]), int(numbers[1]), map[uint32]packStamp{}}
	for pack := range slices.Chunk(numbers[2:], 3) {
		v.packs[uint32(pack[0])] = packStamp{int64(pack[1]), int64(pack[2])}
	}
	return v
}

func (v inventory) write(d disk) error {
	numbers := []uint64{uint64(v.epoch), uint64(v.entries)}
	for number, stamp := range v.packs {
		numbers = append(numbers, uint64(number), uint64(stamp.size), uint64(stamp.mtime))
	}
	data, err := binary.Append(nil, binary.LittleEndian, numbers)
	if err != nil {
		return err
	}
	return d.overwrite(inventoryFile, sealed(data))
}

// writeInventory vouches for the pool as it is.
func (p *pool) writeInventory(e epoch) error {
	return inventory{e, p.entries(), p.packs}.write(p.disk)
}

func (p *pool) listsMatch(expected inventory) bool {
	return !p.indexLost && p.entries() >= expected.entries
}

// changedPacks returns the packs that are not as the inventory has them.
func (p *pool) changedPacks(expected inventory) map[uint32]bool {
	changed := map[uint32]bool{}
	for _, packs := range []map[uint32]packStamp{p.packs, expected.packs} {
		for number := range packs {
			if p.packs[number] != expected.packs[number] {
				changed[number] = true
			}
		}
	}
	return changed
}

// distrust makes the next save check the pool, and read every file again.
func (p *pool) distrust() {
	p.distrusted.Store(true)
	if p.dir != "" {
		_ = p.remove(inventoryFile) // a store that cannot be written to gets no next save
	}
}

// heal compares the pool with its inventory, repairs its lists, and returns its epoch, which
// is zero if it fails.
func (p *pool) heal(ctx context.Context) (epoch, error) {
	expected := readInventory(p.disk)
	if expected.epoch != 0 && p.listsMatch(expected) && len(p.changedPacks(expected)) == 0 {
		return expected.epoch, nil
	}
	var now epoch
	err := p.exclusively(ctx, func() (err error) {
		expected = readInventory(p.disk)
		if expected.epoch != 0 && p.listsMatch(expected) {
			now, err = p.checkChangedPacks(expected)
			return err
		}
		if err := p.rebuildIndex(); err != nil {
			return err
		}
		now = newEpoch()
		return p.writeInventory(now)
	})
	if err != nil {
		return 0, writingError(err)
	}
	return now, nil
}

// checkChangedPacks checks the objects in the packs that were written to without a commit.
func (p *pool) checkChangedPacks(expected inventory) (epoch, error) {
	changed := p.changedPacks(expected)
	for number := range changed {
		beingWritten, err := isLocked(p.path(packName(number) + lockEnding))
		if err != nil {
			return 0, err
		}
		if beingWritten {
			delete(changed, number)
		}
	}
	if len(changed) == 0 {
		return expected.epoch, nil
	}
	p.closePacks()
	var buf []byte
	for e, err := range p.index.with(p.journal.locations()) {
		if err != nil {
			return 0, err
		}
		if !changed[e.pack] {
			continue
		}
		if _, err := p.readObject(&e.digest, e.location, &buf); err != nil {
			expected.epoch = newEpoch()
			break
		}
	}
	for number := range changed {
		delete(expected.packs, number)
		if stamp, exists := p.packs[number]; exists {
			expected.packs[number] = stamp
		}
	}
	return expected.epoch, expected.write(p.disk)
}

// rebuildIndex lists every intact object that has a label. It keeps the other entries,
// which may be those of format 1.
func (p *pool) rebuildIndex() error {
	if len(p.packs) == 0 && !p.indexLost {
		return nil
	}
	all := locations{}
	for e, err := range p.index.with(p.journal.locations()) {
		if err != nil {
			return err
		}
		all[e.digest] = e.location
	}
	found, err := p.scanPacks()
	if err != nil {
		return err
	}
	maps.Copy(all, found)
	// A writer that was killed did not flush what it appended.
	for number := range p.packs {
		if err := p.flush(packName(number)); err != nil {
			return err
		}
	}
	return p.newIndex(new(index), all)
}

// salvaged looks for an object that the lists did not lead to in the packs themselves.
func (p *pool) salvaged(digest *tree.Digest) (location, bool) {
	p.salvage.once.Do(func() {
		p.distrust()
		p.salvage.found, _ = p.scanPacks() // whatever was found is of use
	})
	at, found := p.salvage.found[*digest]
	return at, found
}

func (p *pool) scanPacks() (locations, error) {
	found := locations{}
	var failed error
	for _, number := range slices.Sorted(maps.Keys(p.packs)) {
		file, err := os.Open(p.path(packName(number)))
		if err == nil {
			err = scanPack(file, p.packs[number].size, number, found)
			_ = file.Close() // it was only read
		}
		failed = errors.Join(failed, err)
	}
	return found, failed
}

// scanPack adds a pack's intact objects to found. After damage it goes on at the next label.
func scanPack(pack io.ReaderAt, size int64, number uint32, found locations) error {
	in := bufio.NewReaderSize(io.NewSectionReader(pack, 0, size), 64<<10)
	var buf []byte
	// Labels that lead nowhere must not make the scan quadratic.
	budget := 4 * size
	for offset := int64(0); size-offset > int64(labelSize) && budget > 0; {
		label, err := in.Peek(labelSize)
		if err != nil {
			return err
		}
		digest := tree.Digest(label[len(labelMarker):])
		at := location{number, uint32(offset) + uint32(labelSize), binary.LittleEndian.Uint32(label[labelSize-4:])}
		step := 1
		if next := bytes.IndexByte(label, labelMarker[0]); next < 0 {
			step = labelSize
		} else if bytes.HasPrefix(label, []byte(labelMarker)) && at.end() <= size && at.length <= largestObject {
			data := sized(&buf, int(at.length))
			budget -= int64(len(data))
			if _, err := pack.ReadAt(data, int64(at.offset)); err != nil {
				return err
			}
			if _, err := parseObject(&digest, data); err == nil {
				found[digest] = at
				step = labelSize + len(data)
			}
		}
		if _, err := in.Discard(step); err != nil {
			return err
		}
		offset += int64(step)
	}
	return nil
}

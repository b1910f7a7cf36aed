package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// This file deletes objects. Its caller holds the pool alone.

// byPack returns the live entries of each pack, in the order that they have there.
func byPack(live locations) map[uint32][]entry {
	packs := map[uint32][]entry{}
	for digest, at := range live {
		packs[at.pack] = append(packs[at.pack], entry{digest, at})
	}
	for _, entries := range packs {
		slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.offset, b.offset) })
	}
	return packs
}

// A hole is a run of bytes in a pack that no live object needs.
type hole struct{ offset, length int64 }

// A packUsage says which of a pack's bytes are needed.
type packUsage struct {
	size  int64
	holes []hole
	// dead is the size of all holes.
	dead int64
	// lacksLabels says that some live object has none, as those of format 1 do not.
	lacksLabels bool
}

func (u *packUsage) addHole(from, to int64) {
	if to > from {
		u.holes = append(u.holes, hole{from, to - from})
		u.dead += to - from
	}
}

// usageOf takes a pack's live entries in order. It looks for the label of each, since the bytes
// before an object that has none may be the end of a dropped secret.
func (p *pool) usageOf(number uint32, live []entry) (packUsage, error) {
	size, startsWithLabel, err := examinePack(p.path(packName(number)))
	if err != nil {
		return packUsage{}, err
	}
	u := packUsage{size: size, lacksLabels: !startsWithLabel}
	var from int64
	if startsWithLabel {
		from = int64(len(labelMarker)) // that marker stays, for [examinePack]
	}
	var buf []byte
	for _, e := range live {
		start := int64(e.offset)
		_, err := p.labelledForm(&e.digest, e.location, &buf)
		switch {
		case err == nil:
			start -= int64(labelSize)
		case isLoss(err):
			u.lacksLabels = true
		default:
			return packUsage{}, err
		}
		u.addHole(from, min(start, size))
		from = max(from, e.end())
	}
	u.addHole(from, size)
	return u, nil
}

// keepOnly deletes all objects but the live ones. A pack that is nearly all live is not worth
// copying; if erase is set, its dead bytes are overwritten where they are. healed is what
// [pool.heal] has just returned: the new inventory must not vouch for packs that nobody checked.
func (p *pool) keepOnly(ctx context.Context, live locations, healed epoch, erase bool) error {
	if err := p.remove(inventoryFile); err != nil {
		return err
	}
	if err := p.withRoom(live, func() error { return p.newIndex(new(index), live) }); err != nil {
		return err
	}
	// Packs without a live object go first, since copying may need their room.
	packs := byPack(live)
	if err := p.removeDeadPacks(packs); err != nil {
		return err
	}
	numbers := slices.Sorted(maps.Keys(p.packs))
	if len(numbers) > 0 {
		p.batch.floor = numbers[len(numbers)-1]
	}
	for _, number := range numbers {
		if err := p.compact(ctx, number, packs[number], erase); err != nil {
			return err
		}
	}
	if err := p.reload(); err != nil || healed == 0 || p.distrusted.Load() {
		return err
	}
	_ = p.writeInventory(healed) // without it the next save checks the pool
	return nil
}

func (p *pool) compact(ctx context.Context, number uint32, live []entry, erase bool) error {
	usage, err := p.usageOf(number, live)
	if err != nil {
		return err
	}
	const mostDeadShare = 8
	if usage.dead > usage.size/mostDeadShare || usage.lacksLabels {
		err := p.moveOut(ctx, live)
		if err == nil {
			return p.removePack(number)
		}
		if !isDiskFull(err) {
			return err
		}
		erase = true
	}
	if !erase {
		return nil
	}
	return p.eraseHoles(number, usage.holes)
}

// moveOut copies objects to a new pack, and lists them there.
func (p *pool) moveOut(ctx context.Context, live []entry) error {
	var buf []byte
	for _, e := range live {
		data, err := p.readAt(e.location, &buf)
		if err == nil {
			_, err = parseObject(&e.digest, data)
		}
		if isLoss(err) {
			p.distrust()
			continue // verify names it
		}
		if err == nil {
			err = p.add(&e.digest, data)
		}
		err = cmp.Or(err, context.Cause(ctx))
		if err != nil {
			p.abandon()
			return err
		}
	}
	return p.commit(ctx)
}

func (p *pool) removeDeadPacks(live map[uint32][]entry) error {
	for number := range p.packs {
		if len(live[number]) > 0 {
			continue
		}
		if err := p.removePack(number); err != nil {
			return err
		}
	}
	names, err := p.names()
	for _, name := range names {
		if strings.HasPrefix(name, packPrefix) && strings.HasSuffix(name, lockEnding) {
			err = errors.Join(err, p.remove(name))
		}
	}
	return err
}

func (p *pool) removePack(number uint32) error {
	p.closePacks()
	delete(p.packs, number)
	return p.remove(packName(number))
}

// eraseHoles makes parts of a pack read as zeros. Where it can, it frees their space too.
func (p *pool) eraseHoles(number uint32, holes []hole) error {
	if len(holes) == 0 {
		return nil
	}
	file, err := os.OpenFile(p.path(packName(number)), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, h := range holes {
		if err := p.do(func() error { return p.eraseHole(file, h) }); err != nil {
			return err
		}
	}
	return p.do(func() error { return flushFully(file) })
}

func (p *pool) eraseHole(file *os.File, h hole) error {
	erased, err := isAllZeros(io.NewSectionReader(file, h.offset, h.length))
	if err != nil || erased {
		return err
	}
	if punchHole(file, h.offset, h.length) == nil {
		p.punched += h.length
		return nil
	}
	zeros := make([]byte, min(h.length, pieceSize))
	for done := int64(0); done < h.length; done += pieceSize {
		if _, err := file.WriteAt(zeros[:min(h.length-done, pieceSize)], h.offset+done); err != nil {
			return err
		}
	}
	return nil
}

func isAllZeros(r *io.SectionReader) (bool, error) {
	buf := make([]byte, min(r.Size(), 64<<10))
	for {
		n, err := r.Read(buf)
		switch {
		case slices.ContainsFunc(buf[:n], func(b byte) bool { return b != 0 }):
			return false, nil
		case errors.Is(err, io.EOF):
			return true, nil
		case err != nil:
			return false, err
		}
	}
}

// withRoom runs a step of a prune. If the disk is too full for that, it frees the dead bytes
// first. The log may still name them then, so a kill can leave damage, but only in
// checkpoints that were about to be dropped.
func (p *pool) withRoom(live locations, step func() error) error {
	if err := step(); !isDiskFull(err) {
		return err
	}
	packs := byPack(live)
	if err := p.removeDeadPacks(packs); err != nil {
		return err
	}
	for number := range p.packs {
		usage, err := p.usageOf(number, packs[number])
		if err != nil {
			return err
		}
		if err := p.eraseHoles(number, usage.holes); err != nil {
			return err
		}
	}
	return step()
}

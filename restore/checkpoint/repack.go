package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/linkscan/linkscan/restore"
)

// keepOnly deletes all objects but the live ones. It takes over that map.
func (o *objects) keepOnly(ctx context.Context, live map[restore.Digest]location) error {
	// Packs without a live object go first, since copying may need their room.
	used, err := o.settleOn(live)
	if err != nil {
		return err
	}
	moving := slices.DeleteFunc(sortedEntries(live), func(e entry) bool { return used[e.pack] >= o.packs[e.pack] })
	if len(moving) == 0 {
		return nil
	}
	slices.SortFunc(moving, func(a, b entry) int { return cmp.Or(cmp.Compare(a.pack, b.pack), cmp.Compare(a.offset, b.offset)) })
	o.last++
	var buf []byte
	for i := 0; i < len(moving) && err == nil; i++ {
		var object []byte
		// What lies past the end of its pack is lost already, and verify names it.
		if object, err = o.read(moving[i].location, &buf); errors.Is(err, errDamaged) {
			delete(live, moving[i].digest)
			err = nil
		} else if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = o.add(&moving[i].digest, object)
		}
	}
	if err != nil {
		o.abandon()
		return err
	}
	moved, err := o.flush()
	if err != nil {
		return err
	}
	maps.Copy(live, moved)
	_, err = o.settleOn(live)
	return err
}

// settleOn makes live the whole index, and deletes the packs that it does not use.
// It returns how much of each pack is.
func (o *objects) settleOn(live map[restore.Digest]location) (map[uint32]int64, error) {
	used := map[uint32]int64{}
	for _, at := range live {
		used[at.pack] += int64(at.length)
	}
	if err := errors.Join(o.newIndex(len(live), (*index)(nil).merged(sortedEntries(live))), o.closePacks()); err != nil {
		return nil, err
	}
	for n := range o.packs {
		if used[n] == 0 {
			if err := o.remove(numbered(packPrefix, n)); err != nil {
				return nil, err
			}
			delete(o.packs, n)
		}
	}
	return used, nil
}

package store

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/restore/report"
)

// prunedFile's time says when retention was last taken in hand.
const prunedFile = "pruned"

// ClaimPrune reports whether it is time to apply retention. It says so once, and then not
// again for a day, or for ten minutes if the store is too large.
func (s *Store) ClaimPrune(rules config.Retention) bool {
	pause := 24 * time.Hour
	if s.Size() > rules.Size {
		pause = 10 * time.Minute
	} else if s.log.lastID() <= report.CheckpointID(rules.Count) {
		return false
	}
	info, err := os.Stat(s.history.path(prunedFile))
	if err == nil && time.Since(info.ModTime()).Abs() < pause {
		return false
	}
	return s.history.overwrite(prunedFile, []byte("\n")) == nil
}

// Prune drops the checkpoints that the rules do not keep, and reclaims their space. It
// leaves a pack alone while nearly all of it is needed.
func (s *Store) Prune(ctx context.Context, rules config.Retention) (*report.Pruned, error) {
	records, err := s.List()
	if err != nil {
		return nil, err
	}
	return s.prune(ctx, judge(records, rules, time.Now()), rules.Size, false)
}

// Drop drops the given checkpoints, and erases all that no checkpoint needs. An id may have been
// dropped already, by retention or by a Drop that was cut short before it had erased.
func (s *Store) Drop(ctx context.Context, ids []report.CheckpointID) (*report.Pruned, error) {
	records, err := s.List()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if id == 0 || id > s.LastID() {
			return nil, fmt.Errorf("there is no checkpoint %s of %s", id, s.root)
		}
	}
	kept := slices.DeleteFunc(records, func(r *Record) bool { return slices.Contains(ids, r.ID) })
	return s.prune(ctx, verdict{required: kept}, 0, true)
}

type unreadableRecordError struct {
	id  report.CheckpointID
	err error
}

func (e unreadableRecordError) Unwrap() error { return e.err }

func (e unreadableRecordError) Error() string {
	return fmt.Sprintf(`nothing was pruned, because checkpoint %s cannot be read in full; drop it with "linkscan prune %[1]s": %v`, e.id, e.err)
}

// prune keeps the required records, and as many optional ones as fit in size.
func (s *Store) prune(ctx context.Context, v verdict, size int64, erase bool) (*report.Pruned, error) {
	if !s.place.exists() {
		return new(report.Pruned), nil
	}
	if err := s.need(Alone); err != nil {
		return nil, err
	}
	if err := s.clearMigration(); err != nil {
		return nil, writingError(err)
	}
	epoch, err := s.pool.heal(ctx)
	if err != nil && !isDiskFull(err) {
		return nil, err
	}
	live := newMarks(ctx, s.pool)
	isKept, err := markKept(live, v, size)
	if err != nil {
		return nil, err
	}
	// A user who names checkpoints may be dropping the damaged ones one at a time.
	if live.lostFolder != nil && !erase {
		return nil, live.lostFolder
	}
	records, err := s.List()
	if err != nil {
		return nil, err
	}
	pruned := new(report.Pruned)
	var kept []*Record
	for _, r := range records {
		if isKept[r.ID] {
			kept = append(kept, r)
		} else {
			pruned.Dropped = append(pruned.Dropped, r.Checkpoint)
		}
	}
	cache, err := s.cacheAfterPrune(kept, live, epoch, erase)
	if err == nil {
		err = s.markTheRest(live, erase)
	}
	if err != nil {
		return nil, err
	}

	sizeBefore := s.Size()
	if err := s.pool.withRoom(live.objects, func() error { return s.rewriteLog(kept) }); err != nil {
		return nil, writingError(err)
	}
	if err := s.pool.keepOnly(ctx, live.objects, epoch, erase); err != nil {
		return nil, writingError(err)
	}
	pruned.Freed = max(0, sizeBefore-s.Size()) + s.pool.punched
	_ = cache.write(s.history) // without it the next save reads every file
	return pruned, nil
}

func markKept(live *marks, v verdict, size int64) (map[report.CheckpointID]bool, error) {
	isKept := map[report.CheckpointID]bool{}
	for _, r := range v.required {
		if err := live.record(r); err != nil {
			return nil, err
		}
		isKept[r.ID] = true
	}
	for _, group := range v.optional {
		fits, err := live.fits(group, size)
		if err != nil || !fits {
			return isKept, err
		}
		for _, r := range group {
			isKept[r.ID] = true
		}
	}
	return isKept, nil
}

// cacheAfterPrune returns the head to leave. It holds nothing that the kept checkpoints do
// not, so what was dropped is really gone. Only retention spares an interrupted save's progress.
func (s *Store) cacheAfterPrune(kept []*Record, live *marks, current epoch, erase bool) (head, error) {
	was := readHead(s.history)
	cache := head{LastID: s.log.lastID()}
	if was.Epoch != current {
		return cache, nil
	}
	newest := slices.IndexFunc(kept, (*Record).isWhole)
	switch {
	case was.Partial && !erase:
		return was, live.folder(was.Top, false)
	case newest < 0:
		return cache, nil
	}
	cache.Top = kept[newest].top
	cache.Epoch = current
	lastSaved, _ := s.Search((*Record).isWhole) // nil if it is lost
	if lastSaved == kept[newest] && !was.Partial {
		return cache, nil
	}
	// An older checkpoint may have damage that no save has mended. Reading that ends the epoch.
	older := newMarks(live.ctx, s.pool)
	older.checksBodies = true
	return cache, older.folder(cache.Top, false)
}

// markTheRest marks what is needed besides this project's checkpoints.
func (s *Store) markTheRest(live *marks, erase bool) error {
	if err := live.pending(s.history); err != nil {
		return err
	}
	others, err := s.otherHistories()
	if err != nil {
		return err
	}
	for _, other := range others {
		if err := live.history(other, erase); err != nil {
			return fmt.Errorf("nothing was pruned, because the history of another work tree cannot be read: %w", err)
		}
	}
	return context.Cause(live.ctx)
}

func (s *Store) rewriteLog(kept []*Record) error {
	// The head may vouch for objects that are about to go.
	if err := s.history.remove(headFile); err != nil {
		return err
	}
	return s.log.rewrite(kept)
}

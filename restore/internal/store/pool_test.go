package store

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/restore/tree"
)

// putObjects commits the objects that have these numbers, and returns their digests.
func putObjects(t *testing.T, s *Store, from, to, size int) (digests []tree.Digest) {
	t.Helper()
	c := codec{pool: s.pool}
	for i := from; i < to; i++ {
		digests = append(digests, must(c.putPiece([]byte(noise(i, size)), formRaw)))
	}
	check(s.pool.commit(t.Context()))
	return digests
}

// expectListed checks that the index or the journal leads to each object.
func (p project) expectListed(digests []tree.Digest) {
	p.T.Helper()
	p.with(Read, func(s *Store) {
		c := codec{pool: s.pool}
		for i, digest := range digests {
			if !c.has(digest) {
				p.T.Fatalf("object %d of %d is not listed", i, len(digests))
			}
		}
	})
}

func TestAMergeKeepsTheOldIndexAndTheJournal(t *testing.T) {
	p := projectWith(t)
	var all []tree.Digest
	for _, count := range []int{10, 1100, 10, 1100, 10} {
		p.with(Write, func(s *Store) { all = append(all, putObjects(t, s, len(all), len(all)+count, 20)...) })
		p.expectListed(all)
	}
	equal(t, "lists", append(p.poolFiles("index-*"), p.poolFiles("journal-*")...), []string{p.inPool("index-2"), p.inPool("journal-2")})
}

func TestAnObjectThatWasStoredAgainOutlastsAMerge(t *testing.T) {
	p := projectWith(t)
	var all []tree.Digest
	p.with(Write, func(s *Store) { all = putObjects(t, s, 0, 1100, 20) })
	corrupt(p.inPool("pack-1"), noise(7, 20))
	p.with(Write, func(s *Store) {
		putObjects(t, s, 0, 2200, 20)
		equal(t, "entries", s.pool.entries(), 2200)
	})
	p.expectListed(all)
}

func TestAFullPackIsLeftForAnother(t *testing.T) {
	p := projectWith(t)
	var all []tree.Digest
	p.with(Write, func(s *Store) { all = putObjects(t, s, 0, fullPack/pieceSize+1, pieceSize) })
	p.expectListed(all)
	equal(t, "the second pack", must(os.Stat(p.inPool("pack-2"))).Size()/pieceSize, 1)
}

func TestAFullPackThatCannotBeFlushedFailsItsCommit(t *testing.T) {
	p := projectWith(t)
	p.with(Write, func(s *Store) {
		c := codec{pool: s.pool}
		digest := must(c.putPiece([]byte(noise(0, 20)), formRaw))
		full := s.pool.batch.pack
		check(full.buffer.Flush())
		failure := errors.New("the disk is gone")
		full.out.disk.before = func() error { return failure }
		full.size = fullPack
		must(c.putPiece([]byte(noise(1, 20)), formRaw))
		err := s.pool.commit(t.Context())
		equal(t, "failed, and listed", []bool{errors.Is(err, failure), c.has(digest)}, []bool{true, false})
		equal(t, "its size", must(os.Stat(p.inPool("pack-1"))).Size(), 0)
	})
}

func TestACommitWaitsForAnother(t *testing.T) {
	p := projectWith(t, "f=1")
	p.save()
	other := must(tryLock(p.inPool(commitLockFile), shared))
	waited := false
	o := p.options(Write)
	o.Waiting = func() {
		waited = true
		check(other.Close())
	}
	p.Put("f=2")
	check(operate("save", o))
	equal(t, "waited", waited, true)
}

func TestCheckReadsEveryPiece(t *testing.T) {
	large := noise(1, pieceSize+100)
	p := projectWith(t, "large="+large)
	file := p.node(p.save(), "large")
	corrupt(p.inPool("pack-1"), large[pieceSize:])
	p.with(Read, func(s *Store) {
		if err := s.Tree(must(s.Get(1))).NewReader().Check("large", file); !errors.Is(err, errDamaged) {
			t.Errorf("got %v", err)
		}
	})
}

// A reader gets by without the lists, which hides a writer that leaves them wrong. So every
// operation is followed here by a look at the lists alone.
func TestHealthyUseNeedsNoHealing(t *testing.T) {
	p := projectWith(t)
	p.save()
	first := readInventory(disk{dir: p.place().pool}).epoch
	for round := range 4 {
		p.Put(fmt.Sprint("f", round%2, "=", noise(round, 400_000)), fmt.Sprint("small=", round))
		saved := p.save()
		p.keep("small")
		if round > 0 {
			p.drop(saved-2, saved-1)
		}
		p.expectSound()
		p.with(Read, func(s *Store) {
			v := readInventory(s.pool.disk)
			equal(t, "epochs", []epoch{v.epoch, readHead(s.history).Epoch}, []epoch{first, first})
			equal(t, "the inventory", []int{v.entries, len(s.pool.changedPacks(v))}, []int{s.pool.entries(), 0})
		})
	}
}

func TestALostFolderCoversNothing(t *testing.T) {
	p := projectWith(t, "d/lost-name=1")
	p.save()
	corrupt(p.inPool("pack-1"), "lost-name")
	p.with(Read, func(s *Store) {
		equal(t, "gap", s.Tree(must(s.Get(1))).Covers("d/new", false).Gap, tree.Unreadable)
	})
}

func TestARebuildKeepsTheEntriesOfFormat1(t *testing.T) {
	p := withFormat1(t, "store-1")
	check(os.WriteFile(p.inHistory(pendingFile), []byte(string(testToken)+" "+strings.Repeat("0", 64)), 0o600))
	p.save()
	p.removeFromPool(inventoryFile)
	p.save()
	expectSample1(t, p, "rebuilt")
	p.with(Read, func(s *Store) {
		token, _, _, _ := s.Pending()
		equal(t, "the pending restore", token, testToken)
	})
}

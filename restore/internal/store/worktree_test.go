package store

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore/report"
)

func repositoryWith(t testing.TB, specs ...string) project {
	return newProject(treetest.New(t).Sub("main", specs...).Commit())
}

func (p project) addWorkTree(name string) project {
	p.Git("worktree add -q ../" + name)
	return p.at(p.Abs("../" + name))
}

func TestWorkTreesShareContentButNotHistory(t *testing.T) {
	for _, linkedFirst := range []bool{false, true} {
		first := repositoryWith(t, "f="+noise(1, 200_000))
		second := first.addWorkTree("w")
		if linkedFirst {
			first, second = second, first
		}
		first.save()
		first.save()
		size := first.size()
		equal(t, "the second's first id", second.save(), 1)
		if grown := first.size() - size; grown > size/50 || second.place().pool != first.place().pool {
			t.Errorf("the second work tree took %d bytes", grown)
		}
		equal(t, "projects", len(must(Projects(first.home))), 2)
	}
}

func TestPruningOneWorkTreeNeverHarmsAnother(t *testing.T) {
	main := repositoryWith(t, "shared="+noise(1, 50_000))
	linked := main.addWorkTree("w")
	main.Put("own=" + noise(2, 50_000))
	linked.Put("own="+noise(3, 50_000), "undone="+noise(4, 50_000))
	undo := linked.keep("undone")
	linked.Put("undone!").Put("cached=1")
	main.save()
	linked.save()
	state := linked.onDisk()
	// The cache of the linked one now holds content that none of its checkpoints does.
	linked.Put("cached=" + noise(5, 50_000))
	linked.settle()
	linked.saveWith(SaveOptions{Unchanged: alwaysUnchanged})

	main.drop(1)
	main.save()
	check(Forget(t.Context(), main.options(Alone)))
	equal(t, "the forgotten one", []any{main.ids(), main.stores(noise(2, 50_000))}, []any{[]id(nil), false})
	linked.saved(2).Expect(t, "the other's checkpoint", state)
	before, _ := linked.undoPoint(undo.ID)
	equal(t, "the other's undo point is whole", before["undone"] == noise(4, 50_000), true)
	linked.saved(linked.save()).Expect(t, "the other's next checkpoint", linked.onDisk())

	check(Forget(t.Context(), linked.options(Alone)))
	for path := range main.storedFiles() {
		if !strings.HasSuffix(path, homeLockFile) {
			t.Errorf("%s is left", path)
		}
	}
	if Forget(t.Context(), linked.options(Alone)) == nil {
		t.Error("a store was forgotten twice")
	}
}

func TestARemovedWorkTreeKeepsItsCheckpoints(t *testing.T) {
	main := repositoryWith(t, "f=1")
	linked := main.addWorkTree("w")
	linked.Put("precious=2")
	linked.save()
	linked.release()
	main.Git("worktree remove --force ../w")
	main.drop(main.save())
	linked = linked.madeAgain()
	linked.saved(1).Expect(t, "checkpoint", contents{"f": "1", "precious": "2"})
	equal(t, "refused", linked.refuses(1), false)
}

func TestOneWriterDoesNotHoldUpAnotherWorkTree(t *testing.T) {
	main := repositoryWith(t, "f=1")
	linked := main.addWorkTree("w")
	main.Put("own=" + noise(1, 300_000))
	linked.Put("own=" + noise(2, 300_000))
	main.save()
	main.Put("own=" + noise(3, 300_000))
	for _, abandon := range []bool{true, false} {
		main.with(Write, func(s *Store) {
			c := codec{pool: s.pool}
			must(c.putPiece([]byte(noise(4, 300_000)), formRaw))
			linked.Put(fmt.Sprint("round=", abandon))
			linked.save()
			if abandon {
				s.Abandon()
			}
			must(s.Save(t.Context(), main.Root, SaveOptions{}))
		})
	}
	for _, p := range []project{main, linked} {
		p.saved(p.ids()[0]).Expect(t, p.Path, p.onDisk())
		p.expectSound()
	}
}

// expectSound checks that all checkpoints are whole, without any help from the labels.
func (p project) expectSound() {
	p.T.Helper()
	p.with(Read, func(s *Store) {
		equal(p.T, "damage", must(s.Verify(p.T.Context(), nil)).Damage, nil)
		equal(p.T, "the lists are wrong", s.pool.distrusted.Load(), false)
	})
}

func TestManyWritersAndPrunesAtOnce(t *testing.T) {
	main := repositoryWith(t, "shared="+noise(1, 20_000))
	projects := []project{main, main} // two writers of one history
	for i := range treetest.Rounds(3, 20) {
		projects = append(projects, main.addWorkTree(fmt.Sprint("w", i)))
	}
	rounds := treetest.Rounds(6, 60)
	var all sync.WaitGroup
	for worker, p := range projects {
		all.Go(func() {
			name := fmt.Sprint("worker", worker)
			for i := range rounds {
				p.Write(name, noise(i, 5000))
				p.saveWith(SaveOptions{Message: fmt.Sprint(name, " ", i)})
				p.Write(name, noise(100*worker+i, 6000))
				p.saveWith(SaveOptions{Kind: report.Tool})
				p.keep(name)
				if i%3 == worker%3 {
					p.prune(config.Retention{Count: 1, Size: 1 << 30})
					p.expectSound()
				}
			}
		})
	}
	all.Wait()
	checked := 0
	for _, p := range projects[1:] {
		p.expectSound()
		p.with(Read, func(s *Store) {
			for _, r := range must(s.List()) {
				var name string
				var round int
				if _, err := fmt.Sscan(r.Message, &name, &round); err == nil {
					equal(t, r.Message, contentsOf(s.Tree(r))[name] == noise(round, 5000), true)
					checked++
				}
			}
		})
	}
	equal(t, "manual checkpoints", checked, rounds*len(projects))
}

func TestAnAbandonedBatchStaysOnceARebuiltIndexNamesIt(t *testing.T) {
	main := repositoryWith(t, "shared="+noise(1, 600_000))
	linked := main.addWorkTree("w")
	main.with(Write, func(s *Store) {
		c := codec{pool: s.pool}
		must(c.putPiece([]byte(main.Read("shared")), formRaw))
		check(s.pool.batch.pack.buffer.Flush())
		linked.save() // the pool has no inventory, so this lists what is in the packs
		s.Abandon()
	})
	equal(t, "the other's damage", linked.damage(), nil)
}

func TestForgettingOneWorkTreeHidesNoDamageFromAnother(t *testing.T) {
	shared := noise(1, 200_000)
	main := repositoryWith(t, "shared="+shared)
	linked := main.addWorkTree("w")
	main.settle()
	main.save()
	linked.save()
	main.settle()
	corrupt(main.inPool("pack-1"), shared)
	check(Forget(t.Context(), linked.options(Alone)))
	main.save()
	equal(t, "damage", main.damage(), nil)
}

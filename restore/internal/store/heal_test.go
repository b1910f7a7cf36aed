package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/linkscan/linkscan/restore/report"
)

// corrupt flips a bit in the last place where a file has some text.
func corrupt(path, text string) {
	data := must(os.ReadFile(path))
	data[strings.LastIndex(string(data), text)] ^= 1
	check(os.WriteFile(path, data, 0o600))
}

// rot is corrupt as a failing disk does it, without moving the file's time.
func rot(path, text string) {
	mtime := must(os.Stat(path)).ModTime()
	corrupt(path, text)
	check(os.Chtimes(path, time.Time{}, mtime))
}

func (p project) poolFiles(pattern string) []string { return must(filepath.Glob(p.inPool(pattern))) }

func (p project) removeFromPool(patterns ...string) {
	for _, pattern := range patterns {
		for _, path := range p.poolFiles(pattern) {
			check(os.Remove(path))
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	large := noise(2, 2*pieceSize+1)
	p := projectWith(t, "d/bad="+noise(1, 500), "good=1", "other/lost-name=1", "large="+large)
	p.settle()
	p.save()
	p.Put("good=2")
	p.save()
	p.keep("d/bad")
	corrupt(p.inPool("pack-1"), noise(1, 500))
	corrupt(p.inPool("pack-1"), "lost-name")
	corrupt(p.inPool("pack-1"), large[pieceSize:pieceSize+50])
	equal(t, "damage", p.damage(), []string{"d/bad[1 2 3]", "large[1 2]", "other[1 2]"})
	p.saved(1).Expect(t, "what is left", contents{"d": "/", "d/bad": "(lost)", "good": "1", "other": "(lost)", "large": "(lost)"})
}

func TestContentThatIsNotWhatItsDigestSaysIsDamage(t *testing.T) {
	p := projectWith(t, "f=right")
	digest := p.node(p.save(), "f").Digest
	p.with(Write, func(s *Store) {
		c := codec{pool: s.pool}
		check(c.store(digest, formRaw, []byte("wrong")))
		check(s.pool.commit(t.Context()))
	})
	equal(t, "damage", p.damage(), []string{"f[1]"})
	equal(t, "the inventory is still trusted", p.poolFiles(inventoryFile), nil)
}

func TestDamagedContentIsStoredAgain(t *testing.T) {
	content := noise(1, 500)
	for name, damage := range map[string]func(p project, pack string){
		"overwritten":     func(_ project, pack string) { corrupt(pack, content) },
		"removed":         func(_ project, pack string) { check(os.Remove(pack)) },
		"cut":             func(_ project, pack string) { check(os.Truncate(pack, 100)) },
		"rotten and read": func(p project, pack string) { rot(pack, content); p.saved(1) },
		"rotten, checked": func(p project, pack string) { rot(pack, content); p.damage() },
		"rotten and kept": func(p project, pack string) { rot(pack, content); p.keep("d/f") },
		"hidden by an undo point": func(p project, pack string) {
			corrupt(pack, content)
			p.keep("other")
		},
		"hidden by a prune": func(p project, pack string) {
			corrupt(pack, content)
			p.drop()
		},
	} {
		p := projectWith(t, "d/f="+content, "other=1")
		p.settle()
		p.save()
		p.settle()
		damage(p, p.inPool("pack-1"))
		p.saved(p.save()).Expect(t, name, p.onDisk())
		equal(t, name+": the first is healed too", p.damage(), nil)
	}
}

func TestALostIndexIsMadeAgain(t *testing.T) {
	p := projectWith(t)
	for i := range 1100 {
		p.Write(fmt.Sprint("f", i), fmt.Sprint(i))
	}
	p.save()
	first := p.onDisk()
	p.Put("!")
	for round, damage := range []func(){
		func() { check(os.Truncate(p.poolFiles("index-*")[0], 0)) },
		func() { p.removeFromPool("index-*") },
		func() { p.removeFromPool("journal-*") },
		func() {
			p.removeFromPool("journal-*")
			p.keep("in-the-journal")
		},
		func() { p.removeFromPool("index-*", "journal-*", inventoryFile) },
		func() {
			digest := p.node(1, "f7").Digest
			corrupt(p.poolFiles("index-*")[0], string(digest[:]))
			p.saved(1) // only a reader can notice one wrong entry
		},
	} {
		p.Put(fmt.Sprint("in-the-journal=", noise(round, 100)))
		last := p.save()
		damage()
		what := fmt.Sprint("round ", round)
		// A reader would tell the next save. So one reads a copy, and the save is left to notice.
		copied := project{p.Tree, t.TempDir()}
		check(os.CopyFS(copied.home, os.DirFS(p.home)))
		copied.saved(1).Expect(t, what, first)
		copied.saved(last).Expect(t, what, p.onDisk())
		equal(t, what+": damage", copied.damage(), nil)
		p.save()
		p.with(Read, func(s *Store) {
			contentsOf(s.Tree(must(s.Get(1))))
			contentsOf(s.Tree(must(s.Get(last))))
			equal(t, what+": the lists are wrong after a save", s.pool.distrusted.Load(), false)
		})
	}
}

func TestAPruneBelievesThePacksOverTheIndex(t *testing.T) {
	p := projectWith(t, "a="+noise(1, 500), "b="+noise(2, 500))
	digest := p.node(p.save(), "a").Digest
	journal := must(os.ReadFile(p.inPool("journal-0")))
	journal[strings.Index(string(journal), string(digest[:]))+digestSize+5] ^= 1 // its offset
	check(os.WriteFile(p.inPool("journal-0"), journal, 0o600))
	p.drop()
	p.saved(1).Expect(t, "checkpoint", p.onDisk())
}

func TestTheScanOfAPackGoesOnAfterDamage(t *testing.T) {
	p := projectWith(t, "a="+noise(1, 500)+labelMarker+noise(4, 99), "b="+noise(2, 500), "c="+noise(3, 500))
	p.save()
	p.removeFromPool("journal-*")
	corrupt(p.inPool("pack-1"), noise(1, 500))
	equal(t, "damage", p.damage(), []string{"a[1]"})
}

func TestAnUnfinishedLineIsNoDamage(t *testing.T) {
	p := projectWith(t)
	for _, message := range []string{strings.Repeat("long ", 2000), "second", strings.Repeat("\x00", 2000)} {
		p.saveWith(SaveOptions{Message: message})
	}
	log := p.inHistory(logFile)
	check(os.WriteFile(log, append(must(os.ReadFile(log)), strings.Repeat("unfinished ", 900)...), 0o600))
	equal(t, "before the next save", p.damage(), nil)
	p.save()
	equal(t, "after it", []any{p.damage(), p.ids()}, []any{[]string(nil), []id{4, 3, 2, 1}})
	equal(t, "the unfinished line is left", p.stores("unfinished"), false)
}

func TestADamagedLogIsReportedAndNoIDIsUsedAgain(t *testing.T) {
	for name, damage := range map[string]func(p project, log string){
		"cut in a line": func(_ project, log string) { check(os.Truncate(log, must(os.Stat(log)).Size()-10)) },
		"cut after a line": func(_ project, log string) {
			check(os.Truncate(log, int64(strings.Index(string(must(os.ReadFile(log))), "\n")+1)))
		},
		"a damaged last line, and no head": func(p project, log string) {
			corrupt(log, "undo point")
			check(os.Remove(p.inHistory(headFile)))
		},
	} {
		p := projectWith(t, "f=1")
		p.save()
		p.keep("f")
		damage(p, p.inHistory(logFile))
		equal(t, name, []any{p.damage(), p.ids()}, []any{[]string{"[]"}, []id{1}})
		p.with(Read, func(s *Store) {
			if _, err := s.Newest(report.Manual); !errors.Is(err, ErrNoCheckpoint) || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%s: an older checkpoint passed for the newest: %v", name, err)
			}
		})
		equal(t, name+", after a save", []any{p.save(), p.damage()}, []any{id(3), []string{"[]"}})
		p.drop()
		equal(t, name+", after a prune", []any{p.ids(), p.damage()}, []any{[]id{3, 1}, []string(nil)})
	}
}

func TestADamagedLineCostsOnlyItsCheckpoint(t *testing.T) {
	p := projectWith(t)
	for _, message := range []string{"first", "second", "third"} {
		p.saveWith(SaveOptions{Message: message})
	}
	corrupt(p.inHistory(logFile), "second")
	equal(t, "outcome", []any{p.ids(), p.damage(), len(p.saved(1))}, []any{[]id{3, 1}, []string{"[]"}, 0})
}

func TestTheFilesThatLeadToAStoreCanBeLost(t *testing.T) {
	for name, damage := range map[string]func(project){
		"a damaged project file": func(p project) { check(os.WriteFile(p.projectFile(), []byte("garbage"), 0o600)) },
		"a wrong address":        func(p project) { corrupt(p.projectFile(), historyPrefix) },
		"no project file":        func(p project) { check(os.Remove(p.projectFile())) },
		"a damaged owner":        func(p project) { corrupt(p.inHistory(ownerFile), p.Path) },
	} {
		p := projectWith(t, "f="+noise(1, 100))
		p.save()
		damage(p)
		equal(t, name+": projects", must(Projects(p.home))[0].Root, p.Path)
		equal(t, name+": the next id", p.save(), 2)
		damage(p)
		check(Forget(t.Context(), p.options(Alone)))
		equal(t, name+": forgotten", []any{must(Projects(p.home)), p.stores(noise(1, 100))}, []any{[]report.StoreInfo(nil), false})
	}
}

func TestAStoreWithoutARootIsForgottenByItsFolder(t *testing.T) {
	p := projectWith(t, "f="+noise(1, 100))
	p.save()
	byFolder := Options{Home: p.home, Root: must(Projects(p.home))[0].Dir}
	equal(t, "a sound one is refused", Forget(t.Context(), byFolder) != nil, true)
	corrupt(p.inHistory(ownerFile), p.Path)
	check(os.WriteFile(p.projectFile(), nil, 0o600))
	equal(t, "its root", must(Projects(p.home))[0].Root, "")
	check(Forget(t.Context(), byFolder))
	equal(t, "forgotten", []any{must(Projects(p.home)), p.stores(noise(1, 100))}, []any{[]report.StoreInfo(nil), false})
}

func TestANewPackDoesNotPassForOneThatWasRemoved(t *testing.T) {
	p := projectWith(t, "kept="+noise(1, 1_100_000), "dropped="+noise(2, 500_000))
	p.settle()
	p.save()
	p.Put("dropped!", "large="+noise(3, 1_100_000))
	p.settle()
	p.save()
	p.drop(1) // what pack-1 held is now in pack-3, and the folder is in pack-2
	check(os.Remove(p.inPool("pack-3")))
	p.Put("undone=1")
	p.keep("undone")
	p.save()
	equal(t, "damage", p.damage(), nil)
}

func TestAnOlderCheckpointIsNoCacheForContentThatWasNotMended(t *testing.T) {
	content := noise(1, 200_000)
	p := projectWith(t, "f="+content)
	p.settle()
	p.save()
	p.settle()
	corrupt(p.inPool("pack-1"), content)
	p.drop(p.saveWith(SaveOptions{Exclude: []string{"f"}}).ID)
	p.save()
	equal(t, "damage", p.damage(), nil)
}

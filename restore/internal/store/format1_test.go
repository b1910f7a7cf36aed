package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Every later version must pass these tests with the same stored samples.

const samples = "../../../testdata/"

func withFormat1(t testing.TB, sample string) project {
	p := projectWith(t)
	check(os.CopyFS(filepath.Dir(p.projectFile()), os.DirFS(samples+sample)))
	check(os.WriteFile(p.projectFile(), []byte("linkscan store 1\n"+p.Path), 0o600))
	return p
}

func expectSample1(t *testing.T, p project, what string) {
	t.Helper()
	first := p.saved(1)
	equal(t, what+": the large file", first["large"] == strings.Repeat("line\n", 500_000), true)
	equal(t, what+": the first", []any{len(first), first["a"], first["d/twin"], first["ignored"]}, []any{9, "one\n", "one\n", "(ignored)"})
	equal(t, what+": one file", p.node(1, "a").ID, p.node(1, "d/twin").ID)
	second := p.saved(2)
	equal(t, what+": the second", second.Differing(first), []string{"new", "한글"})
	before, after := p.undoPoint(3)
	before.Expect(t, what+": before", contents{"new": second["new"], "한글": second["한글"]})
	after.Expect(t, what+": after", contents{"한글": "(file)"})
	equal(t, what+": damage", p.damage(), nil)
}

func TestFormat1IsReadWithoutAWrite(t *testing.T) {
	p := withFormat1(t, "store-1")
	files := p.storedFiles()
	expectSample1(t, p, "as it is")
	p.with(Read, func(s *Store) {
		all := must(s.List())
		equal(t, "records", []any{len(all), all[0].Kind, all[1].Message, all[2].Files}, []any{3, report.Undo, "second", 6})
		equal(t, "its rules", s.Tree(all[2]).Covers("d/ignored", false).Gap, tree.Ignored)
	})
	equal(t, "projects", must(Projects(p.home))[0].Root, p.Path)
	equal(t, "the store is untouched", maps.Equal(p.storedFiles(), files), true)
}

func TestFormat1IsMigratedByTheFirstWrite(t *testing.T) {
	p := withFormat1(t, "store-1")
	p.Put("a=one\n", "b=two")
	equal(t, "the next id", p.save(), 4)
	expectSample1(t, p, "migrated")
	p.saved(4).Expect(t, "the new checkpoint", p.onDisk())
	equal(t, "projects", len(must(Projects(p.home))), 1)

	// A prune gives the old objects labels, so they outlive the index too.
	p.drop(4)
	p.removeFromPool("index-*", "journal-*")
	expectSample1(t, p, "pruned")
}

func TestFormat1IsPrunedAndForgottenInPlace(t *testing.T) {
	p := withFormat1(t, "store-1")
	p.drop()
	expectSample1(t, p, "pruned")
	p.save()
	expectSample1(t, p, "pruned and migrated")

	p = withFormat1(t, "store-1")
	check(os.WriteFile(p.projectFile(), []byte("garbage"), 0o600))
	expectSample1(t, p, "with a damaged project file")
	check(Forget(t.Context(), p.options(Alone)))
	equal(t, "files left", len(p.storedFiles()), 0)
}

func TestAReaderOfFormat1OutlastsTheMigration(t *testing.T) {
	p := withFormat1(t, "store-1")
	p.with(Read, func(s *Store) {
		p.save()
		equal(t, "content", contentsOf(s.Tree(must(s.Get(1))))["a"], "one\n")
	})
	p.drop()
	equal(t, "left in the old place", len(must(os.ReadDir(filepath.Dir(p.projectFile())))), 1)
}

func TestTheLinksOfFormat1(t *testing.T) {
	p := withFormat1(t, "store-1-links")
	p.drop()
	saved := p.saved(1)
	equal(t, "gaps", []string{saved["a.log"], saved["big"], saved["fifo"]}, []string{"(ignored)", "(too-large)", "(not-regular)"})
	equal(t, ".git", p.node(1, ".git").Gap, tree.Private)
	file := p.node(1, "edited")
	equal(t, "a file", []any{file.Has, file.Perm, file.Ctime}, []any{tree.Mode | tree.Owner | tree.Size | tree.Time, platform.Perm(0o644), int64(0)})

	before, after := p.undoPoint(3)
	before.Expect(t, "before the write through a link", contents{"/": "/", "/tmp": "/", "/tmp/dotfile": "changed\n"})
	equal(t, "after it", after["/tmp/dotfile"], "(file)")
	before, after = p.undoPoint(4)
	before.Expect(t, "before a name was detached", contents{"anchor": "1\n", "joined": "1\n", "edited": "1\n"})
	after.Expect(t, "after that", contents{"anchor": "1\n", "joined": "1\n", "edited": "(file)"})
	before, after = p.undoPoint(2)
	before.Expect(t, "before", contents{
		"edited": "five\n", "extra": "/", "link": "mine\n", "new": "new\n",
	})
	after.Expect(t, "after", contents{
		"dir": "/", "dir/sub": "/", "dir/sub/f": "(file)",
		"edited": "(file)", "joined": "(file)", "link": "->anchor", "pair": "(file)", "twin": "(file)",
	})
	p.with(Read, func(s *Store) {
		equal(t, "behind a link", contentOfNode(s.Tree(must(s.Get(1))).NewReader(), "rc", p.node(1, "rc").Behind), "rc\n")
		_, afters, err := s.UndoTrees(must(s.Get(2)))
		check(err)
		nodes := nodesOf(afters)
		equal(t, "the joined file", nodes["joined"].ID.Low, p.node(1, "anchor").ID.Low)
		equal(t, "the new group", nodes["twin"].ID, platform.FileID{Volume: math.MaxUint64 - 1, Low: 1})
		equal(t, "links", []uint32{nodes["joined"].Links, nodes["pair"].Links, nodes["edited"].Links}, []uint32{2, 2, 0})
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	p := projectWith(t)
	p.save()
	check(os.WriteFile(p.projectFile(), []byte("linkscan store 3\n"+p.Path), 0o600))
	if _, err := Open(t.Context(), p.options(Write)); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderThatStayedIsInBothTreesOfAnUndoPointOfFormat1(t *testing.T) {
	// These are no rules, no stamp, and one item: the file a/b/new was absent.
	data := "\x00\x00" + "\x07a/b/new\x01\x02" + strings.Repeat("\x00", 17)
	before, after, err := undoTrees1(data, platform.POSIX)
	check(err)
	contentsOf(before).Expect(t, "before", contents{"a": "/", "a/b": "/"})
	contentsOf(after).Expect(t, "after", contents{"a": "/", "a/b": "/", "a/b/new": "(file)"})
}

func TestAFolderThatReplacedAFileKeepsItsEntriesInAnUndoPointOfFormat1(t *testing.T) {
	// These are two items: a was a file, and a/new was absent.
	rest := strings.Repeat("\x00", 17)
	before, after, err := undoTrees1("\x00\x00"+"\x01a\x01\x00"+rest+"\x05a/new\x01\x02"+rest, platform.POSIX)
	check(err)
	contentsOf(before).Expect(t, "before", contents{"a": "(file)"})
	contentsOf(after).Expect(t, "after", contents{"a": "/", "a/new": "(file)"})
}

func TestAMigrationCopiesPacksThatItCannotLink(t *testing.T) {
	for failing := 1; failing < 20; failing++ {
		p := withFormat1(t, "store-1")
		old := p.inPool("pack-1")
		step := 0
		o := p.options(Write)
		o.BeforeChange = func() error {
			step++
			if step == failing {
				return errors.ErrUnsupported
			}
			return nil
		}
		if operate("save", o) == nil && !os.SameFile(must(os.Stat(old)), must(os.Stat(p.inPool("pack-1")))) {
			expectSample1(t, p, "copied")
			return
		}
	}
	t.Error("no migration got by without the link")
}

func TestADropErasesWhatAnUnfinishedMigrationLeft(t *testing.T) {
	p := withFormat1(t, "store-1")
	o := p.options(Write)
	pool := newHome(o).migrationPlace(p.Path).pool
	o.BeforeChange = func() error {
		if (disk{dir: pool}).holds(inventoryFile) {
			return errors.New("interrupted")
		}
		return nil
	}
	equal(t, "the migration failed, with the content stored", []bool{operate("save", o) != nil, p.stores("one\n")}, []bool{true, true})
	p.drop(1, 2, 3)
	equal(t, "the content is left", p.stores("one\n"), false)
}

func TestADropErasesWhatComesBeforeAnObjectWithoutALabel(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		secret, kept := noise(1, 30), noise(2, 100_000)
		p := projectWith(t, "f=1")
		p.save()
		// The released program adds to a pack that has labels, and writes none.
		p.with(Alone, func(s *Store) {
			c := codec{pool: s.pool}
			live := locations{}
			pack := must(os.ReadFile(s.pool.path("pack-1")))
			for _, content := range []string{secret, kept} {
				digest := tree.Digest(sha256.Sum256([]byte(content)))
				object := append([]byte{byte(formRaw)}, content...)
				object = binary.LittleEndian.AppendUint32(object, checksum(digest[:], object))
				live = locations{digest: {1, uint32(len(pack)), uint32(len(object))}}
				pack = append(pack, object...)
			}
			check(os.WriteFile(s.pool.path("pack-1"), pack, 0o600))
			check(s.pool.reload())
			if inPlace {
				usage := must(s.pool.usageOf(1, live.sorted()))
				check(s.pool.eraseHoles(1, usage.holes))
				check(s.pool.newIndex(new(index), live))
			} else {
				check(s.pool.keepOnly(t.Context(), live, 0, true))
			}
			equal(t, "what is kept", c.has(sha256.Sum256([]byte(kept))), true)
		})
		equal(t, "the secret is left", p.stores(secret[10:]), false)
	}
}

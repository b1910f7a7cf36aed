package restore_test

import (
	"sync/atomic"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

func TestUndoTakesAnyName(t *testing.T) {
	top := New(t)
	if top.Syntax == platform.Windows {
		t.Skip("Windows has no such names")
	}
	p := NewProject(top.Sub("tree", "k="))
	for _, path := range []string{"C:/notes", `back\slash`, "-", "nul", " ", "a\nb"} {
		p.Write(path, "precious")
	}
	before := p.Full()
	Equal(t, "deletions", len(p.Restore(top.Sub("backup", "k=").Path, deleting).Changes), 6)
	p.Undo()
	p.Full().Expect(t, "undone", before)
}

func TestUndoPartsTheNamesThatARestoreJoined(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Sub("tree", "a=1", "b=1"))
		done := p.Restore(top.Sub("backup", "a=1", "b=>a", "c=>a").Path, plain)
		Equal(t, "outcome", Outcome(done), "update b, create c")
		Equal(t, "what differed", done.Changes[0].What.Names(), []string{"hardlink"})
		Equal(t, "undone", Outcome(p.Undo()), "update b, delete c")
		Equal(t, "groups", groupsOf(p.Tree), "")
	})
}

func TestUndoTakesBackOnlyItsOwnLinks(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Sub("tree"))
		p.Restore(top.Sub("backup", "kept->a", "retargeted->a", "d/f=1", "became-folder=1").Path, plain)
		p.Put("retargeted->b", "d/mine=1", "became-folder/mine=1")
		done := p.Undo()
		Equal(t, "outcome", Outcome(done), "delete d/f, delete kept, became-folder not-regular, retargeted symlink")
		Equal(t, "uncovered", Uncovered(done), "d/mine newer")
	})
}

func TestUndoSetsBackTheTimesThatARestoreSet(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		const long, longer = 1e18, 1e17
		at := func(mtime int64) func(platform.File) error {
			return func(f platform.File) error { return f.SetModTime(mtime) }
		}
		backup, p := top.Sub("backup", "f="), NewProject(top.Sub("tree", "f="))
		backup.Edit("f", "same", at(longer))
		p.Edit("f", "same", at(long))
		Equal(t, "a time is no difference", Outcome(p.Restore(backup.Path, restore.Options{PreserveTimes: true})), "nothing")
		Equal(t, "but under exact", p.Restore(backup.Path, restore.Options{Exact: true}).Changes[0].What.Names(), []string{"time"})
		Equal(t, "restored", p.Info("f").Mtime, longer)
		p.Undo()
		Equal(t, "undone", p.Info("f").Mtime, long)
	})
}

// depthCost returns how often a restore and its undo open a folder, in a chain so deep.
func depthCost(t *testing.T, depth int) int64 {
	t.Helper()
	top := Memory(t, memfs.MacOS())
	backup := top.Sub("backup")
	d := backup.Dir
	for range depth {
		Check(d.Mkdir("d", 0o755))
		d = Must(d.OpenDir("d"))
	}
	var opens atomic.Int64
	p := NewProject(top.Sub("tree"))
	p.Config.System = countingSystem{top.System, &opens}
	p.With(func(project *restore.Project) {
		done := Must(project.Restore(t.Context(), backup.Path, plain))
		Equal(t, "the undo is complete", Must(project.Undo(t.Context(), done.Undo)).Complete(), true)
	})
	Equal(t, "what is left", p.Info("d").Kind, platform.Unknown)
	return opens.Load()
}

func TestUndoIsLinearInDepth(t *testing.T) {
	shallow, deep := depthCost(t, 300), depthCost(t, 3000)
	if deep > 20*shallow {
		t.Errorf("ten times the depth took %d opens, not %d", deep, shallow)
	}
}

type countingSystem struct {
	platform.System
	opens *atomic.Int64
}

func (s countingSystem) Open(path string) (platform.Dir, string, error) {
	d, actual, err := s.System.Open(path)
	return countingDir{d, s.opens}, actual, err
}

type countingDir struct {
	platform.Dir
	opens *atomic.Int64
}

func (d countingDir) OpenDir(name string) (platform.Dir, error) {
	d.opens.Add(1)
	inner, err := d.Dir.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return countingDir{inner, d.opens}, nil
}

func TestARedoMovesANameBackToItsGroup(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Put("a=1", "b=>a"))
		id := p.Save()
		p.Put("b!", "b=1", "c=>b")
		edited := p.Full()
		Equal(t, "outcome", Outcome(p.Restore(id, replacing)), "update b, delete c")
		restored := p.Full()
		for range 2 {
			p.Undo()
			p.Full().Expect(t, "undone", edited)
			p.Undo()
			p.Full().Expect(t, "redone", restored)
		}
	})
}

func TestUndoOpensALockedRoot(t *testing.T) {
	if !AsUser(t) {
		return
	}
	top := New(t)
	if top.Syntax == platform.Windows {
		t.Skip("Windows has no locked folders")
	}
	p := NewProject(top.Sub("tree", "f=mine"))
	p.Restore(top.Sub("backup", "f=1").Path, plain)
	top.Put("tree:555")
	Equal(t, "outcome", Outcome(p.Undo()), "update f")
	Equal(t, "the root's mode", top.Info("tree").Perm, 0o555)
	top.Put("tree:755")
}

func TestUndoLeavesAFolderThatAnotherProgramMadeFirst(t *testing.T) {
	top := Memory(t, memfs.Windows())
	p := NewProject(top.Sub("tree"))
	watched := meddle(p, "mkdir", func() { p.Put("d/theirs=1") })
	Equal(t, "outcome", applyTo(watched, top.Sub("backup", "d/a=1"), plain), "create d/a, d changed")
	Equal(t, "undone", Outcome(p.Undo()), "delete d/a")
	Equal(t, "their file", p.Read("d/theirs"), "1")
}

func TestNothingOfAnAbandonedFolderCountsAsRestored(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree"))
	backup := top.Sub("backup", "d/excluded/f=1", "d/later/f=1", "ok=1")
	watched := meddle(p, "mkdir", func() { p.Put("d/later/f=theirs") })
	Equal(t, "outcome", applyTo(watched, backup, restore.Options{Exclude: []string{"excluded"}}), "create ok, d/later/f changed")
	Equal(t, "undone", Outcome(p.Undo()), "delete ok")
}

func TestUndoSaysThatANameStaysApartFromOneThatWasEditedSince(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Sub("tree", "a=mine", "b=>a"))
		p.Restore(top.Sub("backup", "a=1").Path, only(replacing, "a"))
		p.Put("b=later")
		Equal(t, "outcome", Outcome(p.Undo()), "update a, a (hardlink-split)")
		Equal(t, "content", p.Read("a")+" "+p.Read("b"), "mine later")
	})
}

func TestUndoMakesAFolderThatIsGoneAsPrivateAsItWas(t *testing.T) {
	p := NewProject(Memory(t, memfs.MacOS()).Put("private/d/f=1", "private/d:750", "private:700"))
	id := p.Save()
	before := p.Put("private/d/f=2").State()
	p.Restore(id, plain)
	p.Put("private!")
	Equal(t, "outcome", Outcome(p.Undo()), "create private/d/f")
	p.State().Expect(t, "after the undo", before)
}

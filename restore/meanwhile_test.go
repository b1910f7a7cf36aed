package restore_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/tree"
)

// These tests change the tree while a restore is under way.

func TestWhatChangesAfterThePlanIsSkipped(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		outside := top.Sub("out", "f=outside")
		backup, tree := top.Sub("backup", "a=1", "b=1", "c=1", "d/f=1", "e=1", "ok=1"), top.Sub("tree", "a=x", "b=x", "d/f=x", "e=x", "gone=x", "ok=x")
		plan := Must(NewProject(tree).Plan(backup.Path, deleting))
		tree.Put("a->../out/f", "twin=>b", "c=theirs", "d->../out", "gone=>"+outside.Abs("f")).Edit("e", "edited", nil)
		want, untouched := tree.State(), outside.Exact()
		want["ok"] = backup.State()["ok"]
		Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context()))), "update ok, a changed, b changed, c changed, d/f changed, e changed, gone changed")
		tree.State().Expect(t, "tree", want)
		outside.Exact().Expect(t, "outside", untouched)
	})
}

func TestALinkThatArrivesAtTheLastInstantIsPutBack(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	for _, backup := range []string{"f=1", "other="} {
		tree := top.Put("!").Sub("tree", "f=x", "k=", "other=")
		arrived := false
		p := NewProject(tree).Before(func(operation, _ string) error {
			if operation == "rename" && !arrived {
				arrived = true
				tree.Put("f->theirs")
			}
			return nil
		})
		plan := Must(p.Plan(top.Sub("backup", backup, "k=", "other=").Path, deleting))
		Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context()))), "f changed")
		Equal(t, "the link", tree.State()["f"], "symlink to theirs")
		NoLeftovers(tree)
	}
}

func TestAnInterruptedRestoreNamesTheRest(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup, tree := top.Sub("backup", "d/a=1", "d/b=1", "l->d", "d:750"), top.Sub("tree")
	ctx, stop := context.WithCancel(t.Context())
	p := NewProject(tree).Before(func(operation, _ string) error {
		if operation == "create" {
			stop()
		}
		return nil
	})
	r, err := Must(p.Plan(backup.Path, plain)).Apply(ctx)
	Equal(t, "it was interrupted", errors.Is(err, context.Canceled), true)
	var unreached []string
	for _, f := range r.Failed {
		unreached = append(unreached, f.Path)
	}
	Equal(t, "what failed", unreached, tree.State().Differing(backup.State()))
	Equal(t, "the link comes last", slices.Contains(unreached, "l"), true)
	NoLeftovers(tree)
}

// editUnseen changes a file in place, so that only its ctime tells.
func editUnseen(p *Project, path, content string) {
	mtime := p.Info(path).Mtime
	p.Settle()
	p.Edit(path, content, func(f platform.File) error { return f.SetModTime(mtime) })
}

func TestAnEditAfterThePlanIsNeitherSavedNorLost(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		// The ctime of a hard-linked file moves with the restore's own work, so only the undo point can tell.
		p := NewProject(top.Sub("tree", "plain=old", "linked=old", "twin=>linked"))
		plan := Must(p.Plan(top.Sub("backup", "plain=1", "linked=1").Path, restore.Options{Links: restore.ReplaceLinks}))
		editUnseen(p, "plain", "new")
		editUnseen(p, "linked", "new")
		done := Must(plan.Apply(t.Context()))
		Equal(t, "outcome", Outcome(done), "linked changed, plain changed")
		Equal(t, "the undo point", done.Undo, "")
		Equal(t, "content", p.Read("plain")+p.Read("linked"), "newnew")
	})
}

// The undo point that a killed restore leaves is the one that was written first.
func TestAFileThatCouldNotBeSavedIsNeverInTheUndoPoint(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup", "a=1", "b=1")
	p := NewProject(top.Sub("tree", "a=22", "b=22"))
	var files []int
	watched := p.Before(func(string, string) error {
		for _, point := range p.History() {
			files = append(files, point.Files)
		}
		return nil
	})
	plan := Must(watched.Plan(backup.Path, plain))
	p.Put("b=edited")
	Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context()))), "update a, b changed")
	Equal(t, "its files while the tree changed", slices.Compact(files), []int{1})
}

func TestAnEditAfterTheUndoPointIsNotLost(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Sub("tree", "f=old"))
		var once sync.Once
		watched := p.Before(func(string, string) error {
			once.Do(func() { editUnseen(p, "f", "new") })
			return nil
		})
		done := Must(Must(watched.Plan(top.Sub("backup", "f=1").Path, plain)).Apply(t.Context()))
		Equal(t, "outcome", Outcome(done), "f changed")
		Equal(t, "content", p.Read("f"), "new")
		NoLeftovers(p.Tree)
	})
}

func TestContentThatIsNotWhatItsDigestSaysIsNotWritten(t *testing.T) {
	var builder tree.Builder
	builder.Add("f", tree.Node{Info: platform.Info{Kind: platform.Regular, Size: 5}, Has: tree.Size, Digest: sha256.Sum256([]byte("right"))})
	files, _ := builder.Finish(nil)
	files.Content = func(*tree.Node) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("wrong")), nil }
	p := NewProject(New(t).Put("f=mine"))
	p.With(func(project *restore.Project) {
		source := project.TreeSource("files", files)
		done := Must(Must(project.Plan(t.Context(), source, plain)).Apply(t.Context()))
		Equal(t, "outcome", Outcome(done), "f backup-unreadable")
		expectError(t, project.Show(t.Context(), source, "f", io.Discard), "does not match its hash")
	})
	Equal(t, "content", p.Read("f"), "mine")
	NoLeftovers(p.Tree)
}

// meddle returns a project in which something happens just before the first change of some kind.
func meddle(p *Project, operation string, happen func()) *Project {
	var once sync.Once
	return p.Before(func(now, _ string) error {
		if now == operation {
			once.Do(happen)
		}
		return nil
	})
}

func applyTo(p *Project, backup *Tree, o restore.Options) string {
	return Outcome(Must(Must(p.Plan(backup.Path, o)).Apply(p.T.Context())))
}

// A rename moves the ctime, so each of these has to show by itself.
func TestAnyChangeAtTheLastInstantIsPutBack(t *testing.T) {
	for name, change := range map[string]func(*platform.Info){
		"size":  func(i *platform.Info) { i.Size++ },
		"time":  func(i *platform.Info) { i.Mtime++ },
		"mode":  func(i *platform.Info) { i.Perm = 0o600 },
		"names": func(i *platform.Info) { i.Links++ },
		"mount": func(i *platform.Info) { i.Mount = true },
		"inode": func(i *platform.Info) { i.ID.Low += 1000 },
		"kind":  func(i *platform.Info) { i.Kind = platform.Special },
	} {
		for _, backup := range []string{"f=1", "k="} {
			volume := memfs.MacOS()
			top := Memory(t, volume)
			p := NewProject(top.Sub("tree", "f=x", "k="))
			var id platform.FileID
			watched := meddle(p, "rename", func() {
				volume.Alter(p.Abs("f"), change)
				id = p.Info("f").ID
			})
			if outcome := applyTo(watched, top.Sub("backup", backup, "k="), deleting); outcome != "f changed" && outcome != "f mount" {
				t.Errorf("%s: %s", name, outcome)
			}
			Equal(t, name+": the file", p.Info("f").ID, id)
		}
	}
}

func TestWithoutAnExchangeTheLastLookStillGuards(t *testing.T) {
	for want, happen := range map[string]func(*memfs.FS, *Project){
		"f in-use":  func(volume *memfs.FS, p *Project) { volume.SetInUse(p.Abs("f"), true) },
		"f changed": func(_ *memfs.FS, p *Project) { p.Put("f->theirs") },
	} {
		volume := memfs.MacOS()
		volume.NoExchange = true
		volume.Clones = false
		top := Memory(t, volume)
		p := NewProject(top.Sub("tree", "f=x"))
		Equal(t, "outcome", applyTo(meddle(p, "write", func() { happen(volume, p) }), top.Sub("backup", "f=1"), plain), want)
	}
}

func TestAnEntryBetweenTwoOthersIsSetAside(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree", "f=x", "k="))
	renames := 0
	watched := p.Before(func(operation, _ string) error {
		if operation == "rename" && renames < 2 {
			renames++
			p.Put(fmt.Sprint("f->theirs", renames))
		}
		return nil
	})
	outcome := applyTo(watched, top.Sub("backup", "k="), deleting)
	if !strings.Contains(outcome, "changed twice") || strings.Count(fmt.Sprint(p.State()), "symlink to theirs") != 2 {
		t.Errorf("%s\n%v", outcome, p.State())
	}
	NoLeftovers(p.Tree)
}

func TestAnEntryThatArrivesWhileAnotherIsPutBackIsKept(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree", "f=x"))
	renames := 0
	watched := p.Before(func(operation, _ string) error {
		if operation == "rename" && renames < 2 {
			renames++
			p.Put(fmt.Sprint("f=theirs", renames))
		}
		return nil
	})
	outcome := applyTo(watched, top.Sub("backup", "f=1"), plain)
	if !strings.Contains(outcome, "changed twice") || strings.Count(fmt.Sprint(p.State()), "theirs") != 2 {
		t.Errorf("%s\n%v", outcome, p.State())
	}
	NoLeftovers(p.Tree)
}

func TestAnEntryThatCannotBeExchangedBackIsKept(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree", "f=x"))
	renames := 0
	watched := p.Before(func(operation, _ string) error {
		if operation != "rename" {
			return nil
		}
		renames++
		switch renames {
		case 1:
			p.Put("f=theirs")
		case 2:
			return errors.New("input/output error")
		}
		return nil
	})
	applyTo(watched, top.Sub("backup", "f=1"), plain)
	Equal(t, "files of theirs", strings.Count(fmt.Sprint(p.State()), "theirs"), 1)
	NoLeftovers(p.Tree)
}

// FUSE and network volumes have only the plain rename.
func TestWithoutANoReplaceRenameANewNameIsLookedAtFirst(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree"))
	renames := 0
	watched := p.Before(func(operation, _ string) error {
		if operation == "rename" && renames == 0 {
			renames++
			p.Put("f->theirs")
			return errors.ErrUnsupported
		}
		return nil
	})
	Equal(t, "outcome", applyTo(watched, top.Sub("backup", "f=1"), plain), "f changed")
	Equal(t, "the link", p.State()["f"], "symlink to theirs")
}

func TestAWriteInPlaceChecksItsFileAgain(t *testing.T) {
	for want, happen := range map[string]func(*memfs.FS, *Project){
		"h in-use":  func(volume *memfs.FS, p *Project) { volume.SetInUse(p.Abs("h"), true) },
		"h changed": func(_ *memfs.FS, p *Project) { p.Put("h=>other") },
	} {
		volume := memfs.MacOS()
		top := Memory(t, volume)
		p := NewProject(top.Sub("tree", "h=x", "twin=>h", "other=y"))
		Equal(t, "outcome", applyTo(meddle(p, "create", func() { happen(volume, p) }), top.Sub("backup", "h=1"), only(through, "h")), want)
		Equal(t, "content", p.Read("twin")+p.Read("other"), "xy")
	}
}

func TestNoNameJoinsAFileThatHasChanged(t *testing.T) {
	for name, happen := range map[string]func(*Project){
		"replaced": func(p *Project) { p.Put("a=2") },
		"edited":   func(p *Project) { p.Edit("a", "2", nil) },
		"a link":   func(p *Project) { p.Put("a->1") },
		"a twin": func(p *Project) {
			mtime := p.Info("a").Mtime
			p.Put("a=2").Edit("a", "2", func(f platform.File) error { return f.SetModTime(mtime) })
		},
	} {
		top := Memory(t, memfs.MacOS())
		p := NewProject(top.Sub("tree", "a=1"))
		Equal(t, name, applyTo(meddle(p, "link", func() { happen(p) }), top.Sub("backup", "a=1", "b=>a"), plain), "create b, b (hardlink-split)")
		Equal(t, name, p.Read("b"), "1")
	}
}

func TestAFolderThatWasSwappedKeepsItsMode(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree", "d/", "d:700"))
	plan := Must(p.Plan(top.Sub("backup", "d/").Path, plain))
	p.Put("d!", "d/", "d:700")
	Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context()))), "d changed")
	Equal(t, "its mode", p.Info("d").Perm, 0o700)
	_, err := plan.Apply(t.Context())
	expectError(t, err, "applied already")
}

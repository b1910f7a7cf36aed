package restore_test

import (
	"os"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

func TestWritingThroughKeepsTheLinks(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		outside := top.Sub("out", "dotfile=x", "dir/f=x", "shared=x and more")
		backup := top.Sub("backup", "l=1", "d/f=2", "h=3", "twin=>h")
		tree := top.Sub("tree", "l->../out/dotfile", "d->../out/dir", "h=>"+outside.Abs("shared"), "twin=>h")
		r := restoreFolder(tree, backup, restore.Options{Links: restore.ThroughLinks, Paths: []string{"l", "d/f", "h", "twin"}})
		Equal(t, "outcome", Outcome(r), "update d/f, update h, update l, update twin")
		Equal(t, "behind the links", outside.Read("dotfile")+outside.Read("dir/f")+outside.Read("shared"), "123")
		Equal(t, "the links", []any{tree.Info("l").Kind, tree.Info("d").Kind, tree.Info("h").Links}, []any{platform.Symlink, platform.Symlink, uint32(3)})
	})
}

func TestGroupsComeBackAsGroups(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		backup := top.Sub("backup", "a=same", "b=>a", "d/c=>a")
		for _, c := range []struct {
			tree, want string
			paths      []string
		}{
			{"", "create a, create b, create d/c", nil},
			{"a=edited b=same d/c=>b", "update a", nil},
			{"b=same d/c=same", "create a, update d/c", nil},
			{"b=same d/c=>b", "create a", []string{"a"}},
		} {
			tree := top.Sub("tree", "!").Put(strings.Fields(c.tree)...)
			Equal(t, "from "+c.tree, Outcome(restoreFolder(tree, backup, restore.Options{Paths: c.paths})), c.want)
			Equal(t, "names", []uint32{tree.Info("a").Links, tree.Info("b").Links, tree.Info("d/c").Links}, []uint32{3, 3, 3})
		}
		// A name that has joined some other file is not joined.
		tree := top.Put("other=same").Sub("tree", "!", "b=>"+top.Abs("other"))
		restoreFolder(tree, backup, plain)
		Equal(t, "the outside file's names", top.Info("other").Links, 2)
	})
}

func TestASkipNamesTheLinkOrTheOtherNames(t *testing.T) {
	tree := Memory(t, memfs.Windows())
	backup := tree.Sub("backup", "j/f=1", "h=1", "k/")
	r := restoreFolder(tree.Sub("tree", "j->>C:/work/backup", "k->>C:/work", "h=x", "d/twin=>h"), backup, plain)
	Equal(t, "skips", r.Skipped, []report.Skip{
		{Path: "h", Action: report.Update, Reason: report.Hardlink, Count: 2, Names: []string{"d/twin"}, Remedies: report.ByReplacing | report.ByWritingThrough},
		{Path: "j/f", Action: report.Update, Reason: report.ParentLink, Link: "j", Target: `C:\work\backup`, Remedies: report.ByReplacing | report.ByWritingThrough},
		{Path: "k", Action: report.Update, Reason: report.Junction, Target: `C:\work`, Remedies: report.ByReplacing},
	})
}

func TestWhatWindowsCannotHoldOrTell(t *testing.T) {
	unix := memfs.MacOS()
	unix.Traits.FoldsCase = false
	backup := Memory(t, unix).Put("A/f=1", "a->elsewhere", "README=1", "nul=1", "dot./f=1", "cloud=1", "local=1", "countless=1", "filtered=1", "alias=1")
	backup.Write("name:stream", "1")
	volume := memfs.Windows()
	tree := Memory(t, volume).Put("readme=1", "cloud=x", "local=x", "countless=x", "filtered=x")
	tree.Link("alias", platform.Link{Kind: platform.OtherReparse, Tag: platform.TagAppExec})
	volume.Alter(tree.Abs("cloud"), func(i *platform.Info) { i.Tag, i.Offline = platform.TagCloud, true })
	volume.Alter(tree.Abs("local"), func(i *platform.Info) { i.Tag = platform.TagCloud })
	volume.Alter(tree.Abs("countless"), func(i *platform.Info) { i.Links = 0 })
	volume.Alter(tree.Abs("filtered"), func(i *platform.Info) { i.Tag = 0x1234 })
	Equal(t, "outcome", Outcome(NewProject(tree).RestoreFrom(elsewhere(backup), deleting)),
		"update local, A name-collision, A/f name-collision, a name-collision, alias reparse, cloud offline, countless hardlink, "+
			"dot./f unsafe-path, filtered reparse, name:stream unsafe-path, nul unsafe-path")
	Equal(t, "a name in another case", tree.Read("readme"), "1")
}

func TestFoldedNamesMeetTheGuard(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup := top.Sub("backup", "A/f=1", "\u00e9=1", ".g\u200cit/config=evil")
	tree := top.Put("out/f=outside").Sub("tree", "a->../out", "e\u0301=x")
	Equal(t, "outcome", Outcome(restoreFolder(tree, backup, deleting)), "update \u00e9, A/f parent-link, .g\u200cit (not-saved)")
	Equal(t, "outside", top.Read("out/f"), "outside")
}

func TestJunctionsAreRestoredAndReplaced(t *testing.T) {
	for _, top := range []*Tree{Memory(t, memfs.Windows()), New(t)} {
		if top.Syntax != platform.Windows {
			continue
		}
		outside := top.Sub("out", "f=outside")
		backup, tree := top.Sub("backup", "j->>"+outside.Path, "d/f=1", "k="), top.Sub("tree", "d->>"+outside.Path, "new->>"+outside.Path, "k=")
		Equal(t, "guarded", Outcome(restoreFolder(tree, backup, deleting)), "create j, d/f parent-link, new junction")
		restoreFolder(tree, backup, replacing)
		tree.State().Expect(t, "tree", backup.State())
		Equal(t, "the target", outside.Read("f"), "outside")
	}
}

func TestWhereALinkedFolderIsNotEntered(t *testing.T) {
	for _, s := range []scene{
		{"it leads to a file", "d/f=1", "d->../out/file", only(through, "d"), "d/f parent-link", "same"},
		{"it leads nowhere", "d/f=1", "d->../out/no/such", only(through, "d"), "d/f parent-link", "same"},
		{"it leads to the root", "d/f=1", "d->.", only(through, "d"), "d/f parent-link", "same"},
		{"it leads above the root", "d/f=1", "d->..", only(through, "d"), "d unsafe-path", "same"},
		{"two lead to one", "d/f=1 e/f=2", "d->../out/dir e->../out/dir", only(through, "d", "e"), "d unsafe-path, e unsafe-path", "same"},
		{"one lies in the other", "d/f=1 e/f=2", "d->../out e->../out/dir", only(through, "d", "e"), "d unsafe-path, e unsafe-path", "same"},
		{"a file's link leads to a folder", "f=1", "f->../out/dir", only(through, "f"), "f not-regular", "same"},
		{"the source has another link", "l->a", "l->../out/file", only(through, "l"), "l symlink", "same"},
		{"two groups want one file", "a=1 a2=>a b=2 b2=>b", "f=x a->f b->f", only(through, "a", "b"), "a name-collision, b name-collision", "same"},
	} {
		t.Run(s.name, func(t *testing.T) { EachSystem(t, s.play) })
	}
}

func TestTwoLinksToOneFileMustWantTheSame(t *testing.T) {
	for specs, want := range map[string]string{
		"a=1 b=1":       "update a, update b",
		"a=1 b=2":       "a name-collision, b name-collision",
		"a=1 b=1 b:600": "a name-collision, b name-collision",
	} {
		p := NewProject(Memory(t, memfs.MacOS()).Put(strings.Fields(specs)...))
		id := p.Save()
		p.Put("f=x", "a->f", "b->f")
		done := p.Restore(id, only(through, "a", "b"))
		Equal(t, specs, Outcome(done), want)
		if done.Undo != "" {
			p.Undo()
		}
		Equal(t, specs, p.Read("f"), "x")
	}
}

func TestAnArchiveIsNotWrittenThroughItsOtherName(t *testing.T) {
	top := New(t)
	top.Sub("backup", "h=1").Run("tar", "-cf", "../b.tar", "h")
	p := NewProject(top.Sub("tree", "h=>"+top.Abs("b.tar")))
	Equal(t, "outcome", Outcome(p.Restore(top.Abs("b.tar"), only(through, "h"))), "h unsafe-path")
}

func TestAnyChangeBehindALinkIsNamed(t *testing.T) {
	for _, change := range []string{"dotfile=2", "dotfile:600", "dotfile!"} {
		top := Memory(t, memfs.MacOS())
		p := NewProject(top.Put("dotfile=1").Sub("project", "l->../dotfile"))
		id := p.Save()
		top.Put(change)
		Equal(t, change, Outcome(p.Restore(id, plain)), "l symlink")
		p.Put("l!")
		Equal(t, change, Outcome(p.Restore(id, plain)), "create l, l (not-saved)")
	}
}

func TestAShortNameOfGitIsGit(t *testing.T) {
	top := Memory(t, memfs.Windows())
	p := NewProject(top.Sub("tree", ".git=gitdir: elsewhere", "GIT~1=>.git", "OTHER~1=x"))
	Equal(t, "outcome", Outcome(p.Restore(top.Sub("backup", "GIT~1=evil", "OTHER~1=1").Path, restore.Options{Links: restore.ReplaceLinks})),
		"update OTHER~1, GIT~1 (not-saved)")
}

func TestAPathMayBeTypedInAnotherCase(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	Equal(t, "outcome", Outcome(restoreFolder(top.Sub("tree"), top.Sub("backup", "Src/a=1", "Src/b=1", "c=1"), only(plain, "src", "src/A"))), "create Src/a, create Src/b")
}

func TestALockedFolderStaysWithAllInIt(t *testing.T) {
	volume := memfs.MacOS()
	top := Memory(t, volume)
	tree := top.Sub("tree", "k=", "d/e/f=1", "kept/f=x")
	for _, path := range []string{"d", "kept"} {
		volume.Alter(tree.Abs(path), func(i *platform.Info) { i.Immutable = true })
	}
	const why = " failed: it is marked immutable or append-only"
	Equal(t, "outcome", Outcome(restoreFolder(tree, top.Sub("backup", "k=", "kept/f=1"), deleting)), "d"+why+", kept/f"+why)
}

func TestWritingThroughServesTwoNamesThatWantTheSame(t *testing.T) {
	for backup, want := range map[string]string{
		"a=1 b=1":       "update a, update b",
		"a=1 b=2":       "a name-collision, b name-collision",
		"a=1 b=1 b:600": "a name-collision, b name-collision",
	} {
		for _, twin := range []string{"b=>a", "b->a"} {
			top := Memory(t, memfs.MacOS())
			done := restoreFolder(top.Sub("tree", "a=edited", twin), top.Sub("backup", strings.Fields(backup)...), only(through, "a", "b"))
			Equal(t, backup+" into "+twin, Outcome(done), want)
		}
	}
}

func TestAKeptTargetNamesEachLinkThatNeedsIt(t *testing.T) {
	p := NewProject(Memory(t, memfs.MacOS()).Put("k="))
	id := p.Save()
	p.Put("new/f=1", "direct->new/f", "folder->new", "hop->direct")
	done := p.Restore(id, plain)
	Equal(t, "outcome", Outcome(done), "direct symlink, folder symlink, hop symlink, new/f link-target")
	Equal(t, "the links", append([]string{done.Skipped[3].Link}, done.Skipped[3].Names...), []string{"direct", "folder", "hop"})
}

func TestOnlyANameThatHadLeftItsGroupDiffersInThat(t *testing.T) {
	p := NewProject(New(t).Put("a=1", "b=>a"))
	id := p.Save()
	p.Put("b=edited")
	Equal(t, "saved by an editor", p.Restore(id, plain).Changes[0].What.Names(), []string{"content", "hardlink"})
	p.Edit("a", "in place", nil)
	done := p.Restore(id, restore.Options{Links: restore.ReplaceLinks})
	Equal(t, "edited in place", done.Changes[0].What.Names(), []string{"content"})
}

func TestALinkKeepsItsTargetHoweverItSpellsIt(t *testing.T) {
	for _, o := range []restore.Options{deleting, only(deleting, "new")} {
		top := Memory(t, memfs.MacOS())
		done := restoreFolder(top.Sub("tree", "k=", "new=1", "l->NEW"), top.Sub("backup", "k="), o)
		Equal(t, "changes", done.Changes, nil)
	}
}

func TestANameThatLeavesItsRecordedFileIsNotedOnce(t *testing.T) {
	top := New(t).Put("outside=1")
	p := NewProject(top.Sub("project", "a=>"+top.Abs("outside")))
	id := p.Save()
	p.Edit("a", "in place", nil)
	Equal(t, "outcome", Outcome(p.Restore(id, restore.Options{Links: restore.ReplaceLinks})), "update a, a (hardlink-split)")
}

func TestALinkWithANameOutsideItsCheckpointIsNoted(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("project", "l->x"))
	top.Put("outside=>project/l")
	id := p.Save()
	p.Put("l!")
	Equal(t, "outcome", Outcome(p.Restore(id, plain)), "create l, l (hardlink-split)")
}

// A checkpoint's stamp leaves an intact name without a row, and the planner has to find it.
func TestANameJoinsTheIntactRestOfItsGroup(t *testing.T) {
	top := New(t)
	p := NewProject(top.Sub("project", "a/kept=1", "b/gone=>a/kept", "c/excluded=2", "c2=>c/excluded"))
	top.Put("elsewhere=>project/a/kept")
	p.Settle()
	first := p.Save()
	Check(os.Rename(p.Abs("b"), top.Abs("moved"))) // which moves no file's ctime
	p.Put("c2!")
	done := p.Restore(first, restore.Options{Exclude: []string{"/c"}})
	Equal(t, "outcome", Outcome(done), "create b/gone, create c2, c2 (hardlink-split)")
	Equal(t, "the file", p.Info("b/gone").ID, p.Info("a/kept").ID)
	Equal(t, "the names of the excluded file", p.Info("c/excluded").Links, 1)
}

func TestAFolderOnTheWayToAPathJoinsNoGroup(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Put("a=1", "b=>a"))
		id := p.Save()
		p.Put("b!", "b/new=1")
		Equal(t, "outcome", Outcome(p.Restore(id, only(plain, "b/new"))), "delete b/new")
	})
}

func TestAFolderThatASkippedLinkLeadsToMakesWayForNoFile(t *testing.T) {
	p := NewProject(Memory(t, memfs.MacOS()).Put("d=1"))
	id := p.Save()
	p.Put("d!", "d/f=1", "l->d")
	Equal(t, "outcome", Outcome(p.Restore(id, plain)), "d link-target, d/f link-target, l symlink")
	Equal(t, "once the link goes", Outcome(p.Restore(id, replacing)), "create d, delete d/f, delete l")
}

func TestANameJoinsAFileWhoseOtherNamesGo(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Sub("tree", "a=1", "d/old=>a"))
		before := p.Full()
		done := p.Restore(top.Sub("backup", "a=1", "d/b=>a").Path, only(replacing, "d"))
		Equal(t, "outcome", Outcome(done), "create d/b, delete d/old")
		Equal(t, "the same file", p.Info("d/b").ID, p.Info("a").ID)
		p.Undo()
		p.Full().Expect(t, "undone", before)
	})
}

func TestALinkThatIsLeftOutKeepsItsTarget(t *testing.T) {
	excluding := func(o restore.Options, pattern string) restore.Options {
		o.Exclude = []string{pattern}
		return o
	}
	for _, c := range []struct {
		name, backup, tree string
		restore.Options
		want string
	}{
		{"not selected", "k=", "k= new=1 l->new", only(deleting, "new"), "new link-target"},
		{"excluded", "k=", "k= new=1 l->new", excluding(deleting, "l"), "new link-target"},
		{"in an excluded folder", "k=", "k= new=1 d/l->../new", excluding(deleting, "d"), "new link-target"},
		{"to a folder", "k=", "k= d/new=1 l->d", only(deleting, "d"), "d/new link-target"},
		{"to a folder that stays", "k= d/", "k= d/new=1 l->d", only(deleting, "d"), "delete d/new"},
		{"as the source has it", "k= l->new", "k= new=1 l->new", only(deleting, "new"), "delete new"},
		{"as the source lacks it", "k= l->k", "k= new=1 l->new", only(deleting, "new"), "new link-target"},
		{"and pointed elsewhere", "k= l->k", "k= new=1 l->new", only(replacing, "l", "new"), "update l, delete new"},
		{"with links replaced", "k=", "k= new=1 l->new", only(replacing, "new"), "delete new, l (not-saved)"},
		{"as the hint says", "k=", "k= new=1 l->new", only(replacing, "l", "new"), "delete l, delete new"},
	} {
		top := Memory(t, memfs.MacOS())
		done := restoreFolder(top.Sub("tree", strings.Fields(c.tree)...), top.Sub("backup", strings.Fields(c.backup)...), c.Options)
		Equal(t, c.name, Outcome(done), c.want)
	}
}

func TestAnExcludedFileIsNotWrittenThroughALink(t *testing.T) {
	for tree, want := range map[string]string{
		"kept/f=2 a=>kept/f": "a hardlink",
		"kept/f=2 a->kept/f": "a symlink",
	} {
		top := Memory(t, memfs.MacOS())
		o := only(through, "a")
		o.Exclude = []string{"kept"}
		done := restoreFolder(top.Sub("tree", strings.Fields(tree)...), top.Sub("backup", "a=1"), o)
		Equal(t, tree, Outcome(done), want)
		Equal(t, "the remedies", done.Skipped[0].Remedies, report.ByReplacing)
	}
}

func TestPatternsProtectAPathThatIsReachedThroughALinkedFolder(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	tree := top.Sub("tree", `.linkscan.toml=save.exclude = ["real/kept"]`, "real/a=2", "real/b=2", "real/kept=1", "real/new=1", "d->real")
	o := restore.Options{Links: restore.ThroughLinks, Delete: true, Paths: []string{"d"}, Exclude: []string{"real/a"}}
	done := restoreFolder(tree, top.Sub("backup", "d/a=1", "d/b=1"), o)
	Equal(t, "outcome", Outcome(done), "update d/b, delete d/new")
	Equal(t, "not covered", Uncovered(done), "d/a excluded, d/kept excluded")
}

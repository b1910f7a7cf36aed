package restore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/source"
)

func TestMain(m *testing.M) { Main(m) }

func folder(backup *Tree) restore.Source {
	src := Must(source.OpenFolder(backup.System, backup.Path))
	backup.T.Cleanup(func() { Check(src.Close()) })
	return src
}

// A scene is a backup and a tree, and what restoring the one into the other gives.
type scene struct {
	name         string
	backup, tree string // specs between spaces
	restore.Options
	want string
	// after is the tree afterwards, if that is neither the backup nor, for "same", as it was.
	after string
}

func (s *scene) play(t *testing.T, top *Tree) {
	t.Helper()
	outside := top.Sub("out", "file=outside", "dir/f=outside")
	specs := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, "$OUT", outside.Path)) }
	backup, tree := top.Sub("backup", specs(s.backup)...), top.Sub("tree", specs(s.tree)...)
	before, untouched := tree.Exact(), outside.Exact()
	Equal(t, "outcome", Outcome(Restore(tree, folder(backup), s.Options, nil)), s.want)
	if s.Links != restore.ThroughLinks {
		outside.Exact().Expect(t, "outside", untouched)
	}
	switch s.after {
	case "":
		tree.State().Expect(t, "tree", backup.State())
	case "same":
		tree.Exact().Expect(t, "tree", before)
	default:
		tree.State().Expect(t, "tree", top.Sub("want", specs(s.after)...).State())
	}
	settled := tree.Exact()
	Equal(t, "a second restore", Restore(tree, folder(backup), restore.Options{Links: s.Links, Paths: s.Paths, MaxFileSize: s.MaxFileSize}, nil).Changes, nil)
	tree.Exact().Expect(t, "after a second restore", settled)
}

func TestScenes(t *testing.T) {
	deleting, replacing := restore.Options{Delete: true}, restore.Options{Links: restore.ReplaceLinks, Delete: true}
	only := func(o restore.Options, paths ...string) restore.Options { o.Paths = paths; return o }
	for _, s := range []scene{
		{"plain", "a=1 d/b=2 e/ k=0", "a=x k=0", restore.Options{}, "update a, create d/b, create e", ""},
		{"extras are kept", "a=1", "a=1 new=x", restore.Options{}, "nothing", "same"},
		{"extras are deleted", "a=1", "a=1 new=x d/e/f=x empty/", deleting, "delete d/e/f, delete empty, delete new", ""},
		{"ignored extras stay", ".gitignore=*.log", ".gitignore=*.log d/x.log= d/y=", deleting, "delete d/y", ".gitignore=*.log d/x.log="},
		{"a match is no skip", "a=outside l->a", "a=>$OUT/file l->a", restore.Options{}, "nothing", "same"},
		{"new links stay", "k=", "k= l->k h=>$OUT/file d/l->x", deleting, "d/l symlink, h hardlink, l symlink", "same"},
		{"new links go on request", "k=", "k= l->$OUT/dir h=>$OUT/file", replacing, "delete h, delete l, h (hardlink-split)", ""},
		{"retargeted", "l->a", "l->b", restore.Options{}, "l symlink", "same"},
		{"a link replaces a file", "l->a", "l=saved-over", restore.Options{}, "update l", ""},
		{"links are replaced", "a=1 d/f=2 k=", "a->$OUT/file d->$OUT/dir k=", replacing, "update a, delete d, create d/f", ""},
		{"part of a linked folder", "d/f=2 d/g=3", "d->$OUT/dir", only(restore.Options{Links: restore.ReplaceLinks}, "d/f"), "d/f parent-link", "same"},
		{"an empty folder became a link", "d/", "d->$OUT/dir", restore.Options{}, "d symlink", "same"},
		{"swaps wait for deletions", "a=1 b/f=2", "a/f=x b=y", restore.Options{}, "a not-regular, b/f parent-changed", "same"},
		{"swaps", "a=1 b/f=2 c/ k=", "a/f=x b=y c=z k=", deleting, "create a, delete a/f, delete b, create b/f, update c", ""},
		{"a link keeps its folder", "a=1 k=", "a/l->x a/f= k=", deleting, "delete a/f, a not-regular, a/l symlink", "a/l->x k="},
		{"an empty folder gives way", "a=1", "a/", restore.Options{}, "update a", ""},
		{"one path", "a=1 d/b=2 d/c=3", "a=x", only(restore.Options{}, "d/b"), "create d/b", "a=x d/b=2"},
		{"a path that was never saved", "a=1", "a=1 new=x", only(restore.Options{}, "new"), "new backup-missing", "same"},
		{"too large", "a=1", "a=too-large", restore.Options{MaxFileSize: 3}, "a too-large", "same"},
		{"no .git is written", "a=1 .git/config=evil d/.GIT/x=evil", "a=1 d/ .git/config=ours", deleting, ".git (not-saved), d/.GIT (not-saved)", "same"},
		{"a new repository stays", "k=", "k= clone/.git/HEAD= clone/work=", deleting, "nothing", "same"},
		{"through a dangling link", "l=1", "l->new", only(restore.Options{Links: restore.ThroughLinks}, "l"), "create l", "l->new new=1"},
		{"never through to .git", "l=evil", "l->.git/config .git/config=ours", only(restore.Options{Links: restore.ThroughLinks}, "l"), "l unsafe-path", "same"},
		{"never through to the source", "l=1 x=2", "l->../backup/x", only(restore.Options{Links: restore.ThroughLinks}, "l"), "l unsafe-path", "same"},
		{"never in place in .git", "h=evil", ".git/object=ours h=>.git/object", only(restore.Options{Links: restore.ThroughLinks}, "h"), "h unsafe-path", "same"},
		{"two paths to one file", "a=1 b=2", "f=x a->f b->f", only(restore.Options{Links: restore.ThroughLinks}, "a", "b"), "a name-collision, b name-collision", "same"},
		{"never through to a file that matches", "a=1 f=2", "f=2 a->f", only(restore.Options{Links: restore.ThroughLinks}, "a", "f"), "a name-collision", "same"},
		{"never in place under a name that matches", "a=1 f=2", "f=2 a=>f", only(restore.Options{Links: restore.ThroughLinks}, "a", "f"), "a name-collision", "same"},
		{"restored rules protect", ".gitignore=.env k=", "k= .env=secret new=", deleting, "create .gitignore, delete new", ".gitignore=.env k= .env=secret"},
		{"a repository that the source shows no sign of", "lib/a=1", "lib/a=x lib/.git/HEAD= lib/work=", deleting, "update lib/a", "lib/a=1 lib/.git/HEAD= lib/work="},
		{"a name like a temporary one", ".linkscan-notes.tmp=1", ".linkscan-notes.tmp=x", deleting, "update .linkscan-notes.tmp", ""},
	} {
		t.Run(s.name, func(t *testing.T) { EachSystem(t, s.play) })
	}
}

func TestRandomTreesComeBack(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		for seed := 0; seed < Rounds(25, 1000) && !t.Failed(); seed++ {
			backup, tree := top.Put("!").Sub("backup", "k="), top.Sub("tree", "k=")
			shuffler := NewShuffler(top, seed)
			shuffler.Shuffle(backup, 30)
			shuffler.Shuffle(tree, 30)
			r := Restore(tree, folder(backup), restore.Options{Delete: true, Links: restore.ReplaceLinks}, nil)
			Equal(t, "skips and failures", len(r.Skipped)+len(r.Failed), 0)
			tree.State().Expect(t, fmt.Sprint("seed ", seed), backup.State())
		}
	})
}

func TestWritingThroughKeepsTheLinks(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		outside := top.Sub("out", "dotfile=x", "dir/f=x", "shared=x and more")
		backup := top.Sub("backup", "l=1", "d/f=2", "h=3", "twin=>h")
		tree := top.Sub("tree", "l->../out/dotfile", "d->../out/dir", "h=>"+outside.Abs("shared"), "twin=>h")
		r := Restore(tree, folder(backup), restore.Options{Links: restore.ThroughLinks, Paths: []string{"l", "d/f", "h", "twin"}}, nil)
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
			Equal(t, "from "+c.tree, Outcome(Restore(tree, folder(backup), restore.Options{Paths: c.paths}, nil)), c.want)
			Equal(t, "names", []uint32{tree.Info("a").Links, tree.Info("b").Links, tree.Info("d/c").Links}, []uint32{3, 3, 3})
		}
		// A name that has joined some other file is not joined.
		tree := top.Put("other=same").Sub("tree", "!", "b=>"+top.Abs("other"))
		Restore(tree, folder(backup), restore.Options{}, nil)
		Equal(t, "the outside file's names", top.Info("other").Links, 2)
	})
}

func TestASkipNamesTheLinkOrTheOtherNames(t *testing.T) {
	tree := Memory(t, memfs.Windows())
	backup := tree.Sub("backup", "j/f=1", "h=1", "k/")
	r := Restore(tree.Sub("tree", "j->>C:/work/backup", "k->>C:/work", "h=x", "d/twin=>h"), folder(backup), restore.Options{}, nil)
	Equal(t, "skips", r.Skipped, []restore.Skip{
		{Path: "h", Action: restore.Update, Reason: restore.Hardlink, Count: 2, Names: []string{"d/twin"}, Remedies: restore.ByReplacing | restore.ByWritingThrough},
		{Path: "j/f", Action: restore.Update, Reason: restore.ParentLink, Link: "j", Target: `C:\work\backup`, Remedies: restore.ByReplacing | restore.ByWritingThrough},
		{Path: "k", Action: restore.Update, Reason: restore.Junction, Target: `C:\work`, Remedies: restore.ByReplacing},
	})
}

func TestRefusals(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		backup, tree := top.Sub("backup", "a=1", "d/f=1"), top.Sub("tree", "other=1")
		for want, o := range map[string]restore.Options{
			"no file in common": {Delete: true}, "matches nothing": {Paths: []string{"a", "typo"}}, "../x is outside": {Paths: []string{"../x"}},
			"backup/a is outside": {Paths: []string{backup.Abs("a")}}, "needs a PATH": {Links: restore.ThroughLinks},
			"none for a folder": {Links: restore.ThroughLinks, Paths: []string{"d"}}, "lies in the source": {Protect: []string{top.Path}},
		} {
			if _, err := restore.NewPlan(t.Context(), tree.Root, folder(backup), o); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: got %v, want %q", o, err, want)
			}
		}
	})
}

func TestASourceInTheTreeIsNeverChanged(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		backup := top.Put("k=", "store/x=").Sub("backup", "k=", "backup/k=old", "store/x=old")
		before := top.Exact()
		r := Restore(top, folder(backup), restore.Options{Delete: true, Protect: []string{top.Abs("store")}}, nil)
		Equal(t, "outcome", Outcome(r), "backup unsafe-path, store unsafe-path")
		top.Exact().Expect(t, "tree", before)
	})
}

func TestWhatWindowsCannotHoldOrTell(t *testing.T) {
	unix := memfs.MacOS()
	unix.Traits.FoldsCase = false
	backup := Memory(t, unix).Put("A/f=1", "a->elsewhere", "README=1", "nul=1", "dot./f=1", "cloud=1", "local=1", "countless=1", "filtered=1", "alias=1", "link->x")
	backup.Write("name:stream", "1")
	volume := memfs.Windows()
	volume.NoSymlinks = errors.New("no Developer Mode")
	tree := Memory(t, volume).Put("readme=1", "cloud=x", "local=x", "countless=x", "filtered=x")
	tree.Link("alias", platform.Link{Kind: platform.OtherReparse, Tag: platform.TagAppExec})
	volume.Alter(tree.Abs("cloud"), func(i *platform.Info) { i.Tag, i.Offline = platform.TagCloud, true })
	volume.Alter(tree.Abs("local"), func(i *platform.Info) { i.Tag = platform.TagCloud })
	volume.Alter(tree.Abs("countless"), func(i *platform.Info) { i.Links = 0 })
	volume.Alter(tree.Abs("filtered"), func(i *platform.Info) { i.Tag = 0x1234 })
	plan := Must(restore.NewPlan(t.Context(), tree.Root, folder(backup), restore.Options{Delete: true}))
	Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context(), restore.ApplyOptions{}))),
		"update local, A name-collision, A/f name-collision, a name-collision, alias reparse, cloud offline, countless hardlink, "+
			"dot./f unsafe-path, filtered reparse, name:stream unsafe-path, nul unsafe-path, link failed: no Developer Mode")
	Equal(t, "a name in another case", tree.Read("readme"), "1")
}

func TestFoldedNamesMeetTheGuard(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup := top.Sub("backup", "A/f=1", "\u00e9=1", ".g\u200cit/config=evil")
	tree := top.Put("out/f=outside").Sub("tree", "a->../out", "e\u0301=x")
	Equal(t, "outcome", Outcome(Restore(tree, folder(backup), restore.Options{Delete: true}, nil)), "update \u00e9, A/f parent-link, .g\u200cit (not-saved)")
	Equal(t, "outside", top.Read("out/f"), "outside")
}

func TestJunctionsAreRestoredAndReplaced(t *testing.T) {
	for _, top := range []*Tree{Memory(t, memfs.Windows()), New(t)} {
		if top.Syntax != platform.Windows {
			continue
		}
		outside := top.Sub("out", "f=outside")
		backup, tree := top.Sub("backup", "j->>"+outside.Path, "d/f=1", "k="), top.Sub("tree", "d->>"+outside.Path, "new->>"+outside.Path, "k=")
		Equal(t, "guarded", Outcome(Restore(tree, folder(backup), restore.Options{Delete: true}, nil)), "create j, d/f parent-link, new junction")
		Restore(tree, folder(backup), restore.Options{Delete: true, Links: restore.ReplaceLinks}, nil)
		tree.State().Expect(t, "tree", backup.State())
		Equal(t, "the target", outside.Read("f"), "outside")
	}
}

func TestWhatChangesAfterThePlanIsSkipped(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		outside := top.Sub("out", "f=outside")
		backup, tree := top.Sub("backup", "a=1", "b=1", "c=1", "d/f=1", "e=1", "ok=1"), top.Sub("tree", "a=x", "b=x", "d/f=x", "e=x", "gone=x", "ok=x")
		plan := Must(restore.NewPlan(t.Context(), tree.Root, folder(backup), restore.Options{Delete: true}))
		tree.Put("a->../out/f", "twin=>b", "c=theirs", "d->../out", "gone=>"+outside.Abs("f")).Edit("e", "edited", nil)
		want, untouched := tree.State(), outside.Exact()
		want["ok"] = backup.State()["ok"]
		Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context(), restore.ApplyOptions{}))), "update ok, a changed, b changed, c changed, d/f changed, e changed, gone changed")
		tree.State().Expect(t, "tree", want)
		outside.Exact().Expect(t, "outside", untouched)
	})
}

func TestALinkThatArrivesAtTheLastInstantIsPutBack(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	for _, backup := range []string{"f=1", "other="} {
		tree, swaps := top.Put("!").Sub("tree", "f=x", "k=", "other="), 0
		root := tree.Before(func(operation, _ string) error {
			if swaps++; operation != "rename" {
				swaps--
			} else if swaps == 1 {
				tree.Put("f->theirs")
			}
			return nil
		})
		plan := Must(restore.NewPlan(t.Context(), root, folder(top.Sub("backup", backup, "k=", "other=")), restore.Options{Delete: true}))
		Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context(), restore.ApplyOptions{}))), "f changed")
		Equal(t, "the link", tree.State()["f"], "symlink to theirs")
		NoLeftovers(tree)
	}
}

func TestAnInterruptedRestoreNamesTheRest(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup, tree := top.Sub("backup", "d/a=1", "d/b=1", "l->d", "d:750"), top.Sub("tree")
	ctx, stop := context.WithCancel(t.Context())
	root := tree.Before(func(operation, _ string) error {
		if operation == "create" {
			stop()
		}
		return nil
	})
	r, err := Must(restore.NewPlan(ctx, root, folder(backup), restore.Options{})).Apply(ctx, restore.ApplyOptions{})
	Equal(t, "outcome", []any{errors.Is(err, context.Canceled), len(r.Failed), tree.Info("d").Perm}, []any{true, 3, platform.Perm(0o750)})
	NoLeftovers(tree)
}

func TestContentIsComparedWhateverTheTimes(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		long := strings.Repeat("x", 300_000) + strings.Repeat("\x00", 400_000)
		backup, tree := top.Sub("backup", "f="+long), top.Sub("tree", "f=")
		tree.Edit("f", long[1:]+"y", func(f platform.File) error { return f.SetModTime(backup.Info("f").Mtime) })
		Equal(t, "outcome", Outcome(Restore(tree, folder(backup), restore.Options{PreserveTimes: true}, nil)), "update f")
		Equal(t, "content and time", []any{tree.Read("f") == long, tree.Info("f").Mtime / 1000}, []any{true, backup.Info("f").Mtime / 1000})
	})
}

func FuzzTree(f *testing.F) {
	f.Add("a/b\na\n../c\n/d\n./e//f/\nA/b\n.git/x\nC:/y")
	f.Fuzz(func(t *testing.T, paths string) {
		top := Memory(t, memfs.MacOS())
		outside, src := top.Sub("out", "f=outside"), new(listed)
		for i, path := range strings.Split(paths[:min(len(paths), 2000)], "\n") {
			item := restore.Item{Info: platform.Info{Kind: []platform.Kind{platform.Regular, platform.Symlink, platform.Directory}[i%3], Perm: 0o700}}
			if item.Kind == platform.Symlink {
				item.Link = &platform.Link{Kind: platform.Symlink, Target: "../out"}
			}
			src.Add(path, item)
		}
		src.about = src.Finish()
		untouched := outside.Exact()
		r := Restore(top.Sub("tree"), src, restore.Options{}, nil)
		outside.Exact().Expect(t, "outside", untouched)
		Equal(t, "failures and .git", []any{len(r.Failed), top.Info("tree/.git").Kind}, []any{0, platform.Unknown})
	})
}

// listed is a source of empty files.
type listed struct {
	restore.Tree
	about restore.About
}

func (l *listed) About() restore.About { return l.about }

func (l *listed) NewReader() restore.Reader {
	return l.Reader(func(*restore.Item) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil })
}

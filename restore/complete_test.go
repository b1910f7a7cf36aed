package restore_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

// These tests hold that nothing goes unsaid, and that nothing in use is lost.

func TestWhatDeletionSparesStaysSparedAndIsNamed(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup", "a=1", "was-a-folder/f=1")
	p := NewProject(top.Sub("tree", "a=1", ".gitignore=.env\nwas-a-folder", ".env=KEY", "was-a-folder=mine", "clone/.git/HEAD=", "clone/f=1"))
	for _, want := range []string{"delete .gitignore, was-a-folder/f parent-changed", "was-a-folder/f parent-changed"} {
		done := p.Restore(backup.Path, deleting)
		Equal(t, "outcome", Outcome(done), want)
		Equal(t, "uncovered", Uncovered(done), ".env ignored, clone repository")
	}
	Equal(t, "by name", Outcome(p.Restore(backup.Path, only(deleting, ".env"))), "delete .env")
}

func TestAnEmptiedIgnoredFolderIsNotCalledRestored(t *testing.T) {
	p := NewProject(New(t).Put(".gitignore=data/", "data/db=1"))
	id := p.Save()
	p.Put("data/db!")
	Equal(t, "uncovered", Uncovered(p.Restore(id, plain)), "data ignored")
}

func TestExcludeKeepsFromChangeAndDeletion(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		backup := top.Sub("backup", "a=1", "local.cfg=1", "new.cfg=1")
		p := NewProject(top.Sub("tree", "a=1", "local.cfg=mine", ".cache/x=", "extra=", "d/own.cfg=", "d/extra="))
		done := p.Restore(backup.Path, restore.Options{Delete: true, Exclude: []string{".cache", "*.cfg"}})
		Equal(t, "outcome", Outcome(done), "delete d/extra, delete extra")
		Equal(t, "uncovered", Uncovered(done), ".cache excluded, d/own.cfg excluded, local.cfg excluded, new.cfg excluded")
	})
}

func TestAnExclusionIsNoComment(t *testing.T) {
	p := NewProject(New(t).Put("f=1"))
	id := p.Save()
	p.Put("#f#=unsaved", "new=1")
	Equal(t, "outcome", Outcome(p.Restore(id, restore.Options{Exclude: []string{"#*#"}})), "delete new")
}

func TestTheSettingsExcludeKeepsFromDeletion(t *testing.T) {
	top := New(t)
	p := NewProject(top.Sub("tree", "a=1", ".linkscan.toml=[save]\nexclude = ['uploads/']", "uploads/f=", "extra="))
	done := p.Restore(top.Sub("backup", "a=1").Path, deleting)
	Equal(t, "outcome", Outcome(done), "delete .linkscan.toml, delete extra")
	Equal(t, "uncovered", Uncovered(done), "uploads excluded")
}

func TestBrokenSettingsAreRestoredButLetNothingBeDeleted(t *testing.T) {
	p := NewProject(New(t).Put(".linkscan.toml=[save]\n"))
	id := p.Save()
	p.Put(".linkscan.toml=[save", "new=")
	p.With(func(project *restore.Project) {
		done := Must(project.Restore(t.Context(), id, plain))
		Equal(t, "changes", len(done.Changes), 1)
		expectError(t, done.Failed[0].Err, "settings")
	})
	Equal(t, "once they are mended", Outcome(p.Restore(id, plain)), "delete new")
}

func TestANewFolderIsAChangeThoughAllInItIsSkipped(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup := top.Sub("backup", "x/")
	Check(backup.Sub("x").MakeSpecial("p", platform.FIFO, platform.Device{}, 0o600))
	p := NewProject(top.Sub("tree"))
	Equal(t, "outcome", Outcome(p.Restore(backup.Path, plain)), "create x, x/p not-regular")
	Equal(t, "exact", Outcome(p.Restore(backup.Path, restore.Options{Exact: true})), "create x/p")
	Equal(t, "undone", Outcome(p.Undo()), "delete x/p")
}

func TestASkippedLinkKeepsItsTarget(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := NewProject(top.Put("CLAUDE.md=rules", "lib/f=1"))
		id := p.Save()
		p.Put("AGENTS.md=rules", "hop->AGENTS.md", "CLAUDE.md->hop", "moved/lib/f=1", "moved/other=", "lib->moved/lib", "unrelated=")
		done := p.Restore(id, plain)
		Equal(t, "outcome", Outcome(done),
			"delete moved/other, delete unrelated, AGENTS.md link-target, CLAUDE.md symlink, hop symlink, lib/f parent-link, moved/lib/f link-target")
		Equal(t, "the link that needs it", done.Skipped[4].Link, "lib")
		Equal(t, "once the links go", p.Restore(id, replacing).Complete(), true)
	})
}

func TestALinkedFolderIsGuardedLikeARoot(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		outside := top.Put("victim=mine").Sub("out", "2->../victim", "theirs=1")
		backup := top.Sub("backup", "up/1=1", "up/2=1", "k=")
		p := NewProject(top.Sub("tree", "up->../out", "k="))
		before := outside.Full()
		Equal(t, "outcome", Outcome(p.Restore(backup.Path, only(through, "up"))), "create up/1, up/2 symlink")
		Equal(t, "behind the links", outside.Read("1")+top.Read("victim")+outside.Read("theirs"), "1mine1")
		Equal(t, "the link", p.State()["up"], "symlink to ../out")
		p.Undo()
		outside.Full().Expect(t, "undone", before)
		options := restore.Options{Links: restore.ThroughLinks, Delete: true, Paths: []string{"up"}}
		Equal(t, "deleting", Outcome(p.Restore(backup.Path, options)), "create up/1, delete up/theirs, up/2 symlink")
	})
}

func TestTwoNotesOnOnePathAreBothGiven(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	backup := top.Put("elsewhere=x").Sub("backup", "f=1", "f:4755")
	done := restoreFolder(top.Sub("tree", "f=>"+top.Abs("elsewhere")), backup, replacing)
	Equal(t, "outcome", Outcome(done), "update f, f (hardlink-split), f (metadata)")
	Equal(t, "it says what the other names keep", strings.Contains(done.Notes[0].Detail, "keep the present content"), true)
}

func TestADatabaseAndItsLogChangeTogether(t *testing.T) {
	const header = "SQLite format 3\x00"
	for _, c := range []struct {
		name, backup, tree string
		restore.Options
		want string
	}{
		{"a log that the source lacks", "db=$1", "db=$2 db-wal=newer", plain, "db in-use"},
		{"a hot journal", "db=$1", "db=$2 db-journal=newer", plain, "db in-use"},
		{"a database that is gone", "db=$1", "db-wal=newer", plain, "db in-use"},
		{"an empty log", "db=$1", "db=$2 db-wal=", plain, "update db"},
		{"no database", "db=1", "db=2 db-wal=x", plain, "update db"},
		{"a long file that is no database", "db=1", "db=sixteen-bytes-and-more db-wal=x", plain, "update db"},
		{"the log cannot go", "k=", "k= db=$2 db-wal=x twin=>db-wal", deleting, "db in-use, db-wal hardlink, twin hardlink"},
		{"the log cannot be restored", "db=$1 db-wal=own", "db=$2 db-wal=x twin=>db-wal", plain, "db in-use, db-wal hardlink"},
		{"the log goes", "db=$1", "db=$2 db-wal=newer", deleting, "update db, delete db-wal"},
		{"the log is restored", "db=$1 db-wal=own", "db=$2 db-wal=newer", plain, "update db, update db-wal"},
		{"the log matches", "db=$1 db-wal=own", "db=$2 db-wal=own", plain, "update db"},
		{"the log is not selected", "db=$1 db-wal=own", "db=$2 db-wal=newer", only(plain, "db"), "db in-use"},
		{"the database is excluded", "db=$1", "db=$2 db-wal=newer k=", restore.Options{Delete: true, Exclude: []string{"db"}}, "delete k, db-wal in-use"},
		{"the database is ignored", "k=", "k= .gitignore=db db=$2 db-wal=newer", deleting, "delete .gitignore, db-wal in-use"},
		{"the database is not selected", "db=$1 db-wal=own", "db=$2 db-wal=newer", only(plain, "db-wal"), "db-wal in-use"},
		{"the source lacks the database", "db-wal=own", "db=$2", plain, "db-wal in-use"},
		{"an old log for a database that stays", "db=$1 db-wal=own", "db=$2 twin=>db", plain, "db hardlink, db-wal in-use"},
		{"the database matches", "db=$1", "db=$1 db-wal=newer", deleting, "delete db-wal"},
		{"an empty log of a database that stays", "db=$1", "db=$2 twin=>db db-wal=", deleting, "delete db-wal, db hardlink, twin hardlink"},
		{"the database stays", "db=$1", "db=$2 twin=>db db-wal=newer", deleting, "db hardlink, db-wal in-use, twin hardlink"},
		{"the log is ignored", "k= .gitignore=*-wal", "k= .gitignore=*-wal db=$2 db-wal=newer", deleting, "db in-use"},
		{"only the database is to go", "k=", "k= db=$2 db-wal=newer", only(deleting, "db"), "db in-use"},
		{"a link keeps the database", "k=", "k= db=$2 db-wal=newer l->db", deleting, "db link-target, db-wal in-use, l symlink"},
		{"an empty log goes", "db=$1", "db=$1 db-wal=", deleting, "delete db-wal"},
		{"a database joins its log", "db=$1 db-wal=own", "db-wal=own", plain, "create db"},
	} {
		top := Memory(t, memfs.MacOS())
		specs := func(text string) (specs []string) {
			for _, spec := range strings.Fields(text) {
				specs = append(specs, strings.ReplaceAll(spec, "$", header))
			}
			return specs
		}
		p := NewProject(top.Sub("tree", specs(c.tree)...))
		before := p.State()
		done := p.Restore(top.Sub("backup", specs(c.backup)...).Path, c.Options)
		Equal(t, c.name, Outcome(done), c.want)
		if done.Undo == "" {
			continue
		}
		after := p.State()
		p.Undo()
		p.State().Expect(t, c.name+", undone", before)
		p.Undo()
		p.State().Expect(t, c.name+", redone", after)
		Equal(t, c.name+", damage", p.Damage(), nil)
	}
}

func TestUndoDoesNotPairADatabaseWithAnotherLog(t *testing.T) {
	const db = "db=SQLite format 3\x00"
	for _, c := range []struct {
		name                string
		saved, edits, since []string
		want                string
	}{
		{"the database was written", []string{db + "1"}, []string{"db-wal=x"}, []string{db + "2"}, "db-wal in-use"},
		{"the database was made", []string{"k="}, []string{"db-wal=x"}, []string{db + "2"}, "db-wal in-use"},
		{"the database was only rewritten", []string{db + "1"}, []string{"db-wal=x"}, []string{db + "1"}, "create db-wal"},
		{"the log was written", []string{db + "1", "db-wal=x"}, []string{db + "2"}, []string{"db-wal=y"}, "db in-use"},
		{"the log was made", []string{db + "1"}, []string{"db!"}, []string{"db-wal=y"}, "db in-use"},
	} {
		p := NewProject(New(t).Put(c.saved...))
		id := p.Save()
		p.Put(c.edits...)
		p.Restore(id, plain)
		p.Put(c.since...)
		Equal(t, c.name, Outcome(p.Undo()), c.want)
	}
}

func TestAnUnknownCheckpointIsAnError(t *testing.T) {
	NewProject(New(t)).With(func(p *restore.Project) {
		for _, spec := range []string{"latest", "7", "checkpoint:x"} {
			_, err := p.Restore(t.Context(), spec, plain)
			Equal(t, spec, errors.Is(err, restore.ErrNoCheckpoint), true)
		}
		id := Must(p.Save(t.Context(), restore.SaveOptions{})).ID.String()
		_, err := p.Undo(t.Context(), id)
		expectError(t, err, "there is no undo point 1")
	})
}

func TestARelativeRootIsTheSameProject(t *testing.T) {
	p := NewProject(New(t).Sub("tree", "f=1"))
	t.Chdir(p.Abs(".."))
	relative := Must(restore.Open("tree", p.Config))
	Must(relative.Save(t.Context(), restore.SaveOptions{}))
	Check(relative.Close())
	p.Put("f=2")
	Equal(t, "outcome", Outcome(p.Restore("latest", plain)), "update f")
}

func TestNothingIsRestoredWithoutAnUndoPoint(t *testing.T) {
	top := New(t).Put("store=a file")
	p := NewProject(top.Sub("tree", "f=mine"))
	p.Config.Home = top.Abs("store")
	p.With(func(project *restore.Project) {
		_, err := project.Restore(t.Context(), top.Sub("backup", "f=1").Path, plain)
		Equal(t, "the error", errors.Is(err, restore.ErrNoUndoPoint), true)
	})
	Equal(t, "the file", p.Read("f"), "mine")
}

func TestAnyTwoSourcesCompare(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		backup := top.Sub("backup", "a=1", "gone=1", "l->a", "same=1")
		p := NewProject(top.Sub("tree", "a=1", "gone=1", "l->a", "same=1"))
		first := p.Save()
		p.Put("a=2", "gone!", "l->b", "new=1", "empty/")
		second := p.Save()
		p.Put("a=later")
		for _, from := range []string{first, backup.Path} {
			var got []string
			p.With(func(project *restore.Project) {
				open := func(spec string) *restore.Source { return Must(p.Spec(spec, restore.SourceOptions{})(project)) }
				Must(project.Diff(t.Context(), open(from), open(second), plain, func(d report.Difference) {
					text := fmt.Sprint(d.Path, " ", d.Action(), d.What.Names())
					if d.Action() == report.Update {
						text += fmt.Sprintf(" %s>%s", Must(d.Old.Read(9)), Must(d.New.Read(9)))
					}
					got = append(got, text)
				}))
			})
			slices.Sort(got)
			Equal(t, from, strings.Join(got, ", "), "a update [content] 1>2, empty create [kind], gone delete [kind], l update [target] a>b, new create [kind]")
		}
	})
}

func TestALostNestedRepositoryIsNamed(t *testing.T) {
	for damage, want := range map[string]string{
		"s/f=2":   "update s/f",
		"s/.git!": "s/.git (not-saved)",
		"s!":      "create s/f, s/.git (not-saved)",
	} {
		p := NewProject(New(t).Put("k=", "s/f=1"))
		p.Git("init -q s")
		saved := p.Save()
		p.Put(damage)
		Equal(t, damage, Outcome(p.Restore(saved, plain)), want)
	}
}

func TestAPathInAnExcludedFolderIsNamed(t *testing.T) {
	top := New(t)
	options := restore.Options{Paths: []string{"d/f"}, Exclude: []string{"d"}}
	done := restoreFolder(top.Sub("tree", "d/f=2"), top.Sub("backup", "d/f=1"), options)
	Equal(t, "outcome", Outcome(done), "nothing")
	Equal(t, "uncovered", Uncovered(done), "d excluded")
}

func TestWhatStaysOfANamedRepositoryIsNamed(t *testing.T) {
	p := NewProject(New(t).Put("k="))
	id := p.Save()
	p.Sub("clone", "f=1").Git("init -q")
	done := p.Restore(id, only(plain, "clone"))
	Equal(t, "outcome", Outcome(done), "delete clone/f")
	Equal(t, "uncovered", Uncovered(done), "clone/.git repository")
}

func TestAnUndoPointKnowsWhatItsRestoreCreated(t *testing.T) {
	p := NewProject(New(t).Put("a=1", "d/gone=1", "same=1"))
	saved := p.Save()
	p.Put("a=2", "d!", "new=1")
	point := p.Restore(saved, plain).Undo
	compare := func(from, to string) string {
		var got []string
		p.With(func(project *restore.Project) {
			open := func(spec string) *restore.Source { return Must(p.Spec(spec, restore.SourceOptions{})(project)) }
			Must(project.Diff(t.Context(), open(from), open(to), plain, func(d report.Difference) {
				got = append(got, d.Path+" "+d.Action().String())
			}))
		})
		slices.Sort(got)
		return strings.Join(got, ", ")
	}
	Equal(t, "to the undo point", compare(saved, point), "a update, d/gone delete, new create")
	Equal(t, "from the undo point", compare(point, saved), "a update, d/gone create, new delete")
}

func TestARestoreInASubfolderSparesWhatItsProjectExcludes(t *testing.T) {
	for name, makeProject := range map[string]func(*Project){
		"a work tree":               func(p *Project) { p.Git("init -q") },
		"a folder with checkpoints": func(p *Project) { p.Save() },
	} {
		top := New(t)
		backup := top.Sub("backup", "k=")
		outer := NewProject(top.Sub("project", `.linkscan.toml=save.exclude = ["sub/*.mp4", "/other"]`))
		makeProject(outer)
		inner := &Project{Tree: outer.Sub("sub", "k=", "v.mp4=1", "other=1"), Config: outer.Config}
		done := inner.Restore(backup.Path, deleting)
		Equal(t, name, Outcome(done)+"; "+Uncovered(done), "delete other; v.mp4 excluded")

		outer.Put(".linkscan.toml=[save")
		done = inner.Restore(backup.Path, deleting)
		Equal(t, name+", with broken settings", []int{len(done.Changes), len(done.Failed)}, []int{0, 1})
	}
}

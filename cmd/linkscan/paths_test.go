//go:build unix

package main

import (
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
)

func TestARepositoryInTheHomeFolderIsNotTheProject(t *testing.T) {
	home := New(t).Put(".zshrc=1").Commit().Put(".gitignore=*\n", "other/link->../app")
	t.Setenv("HOME", home.Path)
	app := home.Sub("app", "d/f=1", "bad->gone")
	expect(t, linkscan(app, "check"), 1, "bad: broken")
	expect(t, linkscan(app, "check", "--no-ignore", "--only=escaping", "../other"), 1, "link: escaping")
	expect(t, linkscan(app, "save"), 0, "of "+app.Path)
	app.Put("d/f=2")
	expect(t, linkscan(app.Sub("d"), "restore", "latest"), 0, "update  d/f")
	expect(t, linkscan(app, "status"), 0, app.Path+"\n")
	expect(t, linkscan(home, "save"), 2, "home folder")
	expect(t, linkscan(home, "audit", "git:HEAD"), 0, "1 unchanged")
}

func TestAnExclusionThatIsTypedAsAPathHolds(t *testing.T) {
	top := New(t).Put("door->repo/[id]/sub")
	repo := top.Sub("repo", "f=1").Commit().Put("[id]/sub/keep=1", "[id]/data=1")
	for glob, want := range map[string]string{
		"../data":            "[id]/sub/keep",
		"..":                 "",
		".":                  "[id]/data",
		top.Abs("door"):      "[id]/data",
		top.Abs("door/keep"): "[id]/data",
	} {
		audit := decode[planned](linkscan(repo.Sub("[id]/sub"), "audit", "git:HEAD", "--delete", "--json", "--exclude", glob))
		deleted := ""
		for _, change := range audit.Changes {
			deleted += change.Path
		}
		Equal(t, glob, deleted, want)
	}
}

func TestAPathMayEnterTheTreeThroughALinkOutsideIt(t *testing.T) {
	top := New(t).Put("door->repo/sub")
	repo := top.Sub("repo", "sub/f=1", "sub/bad->gone").Commit().Put("sub/f=2")
	expect(t, linkscan(repo, "audit", "git:HEAD", top.Abs("door/f")), 0, "update  sub/f")
	expect(t, linkscan(repo, "check", top.Abs("door/bad")), 1, "sub/bad: broken")
	expect(t, linkscan(repo, "audit", "git:HEAD", top.Abs("door")), 2, "outside the tree")
}

func TestBarePathsAreRightInTheCurrentFolder(t *testing.T) {
	repo := New(t).Put("a=1", "sub/a=1", "sub/b=1").Commit().Put("a!", "a->gone", "sub/b!", "sub/b->gone")
	for _, args := range [][]string{{"check", "-0"}, {"audit", "git:HEAD", "-0"}} {
		Equal(t, args[0], Lines(linkscan(repo, args...).stdout), []string{"a", "sub/b"})
		Equal(t, args[0], Lines(linkscan(repo.Sub("sub"), args...).stdout), []string{"../a", "b"})
	}
}

func TestDiffRefusesAnEmptyOtherSource(t *testing.T) {
	expect(t, linkscan(New(t).Put("f=1").Commit(), "diff", "git:HEAD", "--from", ""), 2, "--from is empty")
}

func TestAnEmptyArgumentIsNotTakenForNone(t *testing.T) {
	top := New(t).Put("backup/f=1", "app/f=2", "app/new=")
	app := top.Sub("app")
	before := app.State()
	for _, flag := range []string{"--directory", "--exclude", "--allow-outside", "--session", "--name-encoding"} {
		expect(t, linkscan(app, "restore", "../backup", "--delete", flag, ""), 2, flag+" is empty")
	}
	expect(t, linkscan(app, "revert", "--session", ""), 2, "--session is empty")
	expect(t, linkscan(app, "restore", ""), 2, "a SOURCE is empty")
	expect(t, linkscan(app, "diff", "", "--from", "../backup"), 2, "a SOURCE is empty")
	expect(t, linkscan(app, ""), 2, "a PATH is empty")
	expect(t, linkscan(app, "names", ""), 2, "a PATH is empty")
	app.State().Expect(t, "the tree", before)
	expect(t, linkscan(app, "save", "-m", ""), 0, "Saved checkpoint")
}

func TestADiffCallsNoFolderEmpty(t *testing.T) {
	top := New(t).Put("old/k=", "old/logs/a.log=1", "new/k=")
	expect(t, linkscan(top, "diff", "new", "--from", "old", "--exclude", "*.log"), 0, "# logs: deleted folder\n")
}

func TestADiffShowsAChangeOfLineEndings(t *testing.T) {
	top := New(t).Put("old/f=a\r\n", "new/f=a\n", "edited/f=b\r\n")
	expect(t, linkscan(top, "diff", "new", "--from", "old", "--color=always"), 0, `-a\r`)
	edit := linkscan(top, "diff", "edited", "--from", "old", "--color=always")
	Equal(t, "endings that stay are shown", strings.Contains(edit.stdout, `\r`), false)
}

func TestADiffOfTwoArchivesHasTheirNotes(t *testing.T) {
	whole := TarOf("a=1", "b=1")
	top := New(t)
	top.Write("whole.tar", whole)
	top.Write("cut.tar", whole[:1024])
	expect(t, linkscan(top, "diff", "cut.tar", "--from", "whole.tar"), 0, "no end marker")
}

func TestAnArchivesNotesAreAboutTheSelectedPaths(t *testing.T) {
	top := New(t)
	top.Write("all.tar", TarOf("README=1", "top/a=1", "top/b=1"))
	tree := top.Sub("tree")
	expect(t, linkscan(tree, "audit", "../all.tar", "--strip-components=1"), 0, "README  not-saved")
	audit := linkscan(tree, "audit", "../all.tar", "--strip-components=1", "a")
	Equal(t, "another path's note is shown", strings.Contains(audit.stdout+audit.stderr, "README"), false)
}

func TestATarsSymlinkWithTwoNamesIsNoted(t *testing.T) {
	top := New(t)
	top.Write("all.tar", TarOf("l->x", "m=>l"))
	expect(t, linkscan(top.Sub("tree"), "audit", "../all.tar"), 0, "m  hardlink-split")
}

func TestCheckNamesAPathThatGitIgnores(t *testing.T) {
	repo := New(t).Put(".gitignore=built\n").Commit().Put("built/bad->gone")
	expect(t, linkscan(repo, "check", "built"), 0, "built was not checked")
	expect(t, linkscan(repo, "check", "built/bad"), 0, "built/bad was not checked")
	expect(t, linkscan(repo, "check", "--no-ignore", "built"), 1, "built/bad: broken")
}

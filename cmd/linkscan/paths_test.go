//go:build unix

package main

import (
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

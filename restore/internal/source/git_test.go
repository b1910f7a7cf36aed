package source_test

import (
	"os"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/tree"
)

func openHead(repo *Tree) *source.Source {
	src := Must(source.OpenGit(repo.T.Context(), repo.Root, "HEAD"))
	repo.T.Cleanup(func() { Check(src.Close()) })
	return src
}

func TestARevisionIsListedInOrderOfName(t *testing.T) {
	top := New(t)
	top.Sub("library", "f=1").Commit()
	repo := top.Sub("repo", "a/f=1", "a.c=2", "a0=3", "left/f=4", "local=5").Commit()
	repo.Git("update-index --skip-worktree left/f local", "submodule -q add ../library", "rm -q --cached .gitmodules", "commit -q -m more")
	const want = "a/f=1, a.c=2, a0=3, left/f (skip-worktree), library (repository), local (skip-worktree)"
	Equal(t, "from the index", describe(openHead(repo)), want)
	repo.Put("staged=1").Git("add staged")
	Equal(t, "from the tree", describe(openHead(repo)), want)
	Equal(t, "in a subfolder", describe(openHead(repo.Sub("a"))), "f=1")
}

func TestTheIndexStampsOnlyWhatItKnows(t *testing.T) {
	repo := New(t).Put("same=1", "edited=1", "staged=1")
	time.Sleep(30 * time.Millisecond) // so that git trusts its record of them
	repo.Commit().Put("staged=2")
	time.Sleep(30 * time.Millisecond)
	repo.Git("add staged")
	repo.Put("edited=2")
	src := openHead(repo)
	for path, want := range map[string]bool{"same": true, "edited": false, "staged": false} {
		Equal(t, path, find(src, path).Stamps(new(repo.Info(path))), want)
	}
}

func TestARevisionDoesNotCoverWhatItIgnores(t *testing.T) {
	src := openHead(New(t).Put("d/.gitignore=.env\n").Commit().Put("d/.gitignore!"))
	Equal(t, "ignored", src.Covers("d/.env", false).Gap, tree.Ignored)
	Equal(t, "not ignored", src.Covers("d/new", false).Gap, tree.NoGap)
}

func TestAFileAsNewAsTheIndexGetsNoStamp(t *testing.T) {
	repo := New(t).Put("f=1").Commit()
	written := time.Unix(0, repo.Info("f").Mtime)
	Check(os.Chtimes(repo.Abs(".git/index"), written, written))
	Equal(t, "stamped", find(openHead(repo), "f").Stamps(new(repo.Info("f"))), false)
}

func TestWithoutAnInodeInTheIndexOnlyTheLastWriteIsStamped(t *testing.T) {
	const firstEntrysInode = 12 + 20
	for _, backdated := range []bool{false, true} {
		repo := New(t)
		Check(os.WriteFile(repo.Abs("f"), []byte("1"), 0o600))
		written := time.Unix(0, repo.Info("f").Mtime)
		time.Sleep(80 * time.Millisecond)
		repo.Commit()
		if backdated {
			Check(os.WriteFile(repo.Abs("f"), []byte("2"), 0o600))
			Check(os.Chtimes(repo.Abs("f"), written, written))
		}
		time.Sleep(30 * time.Millisecond)
		index := []byte(repo.Read(".git/index"))
		clear(index[firstEntrysInode:][:4]) // as Git for Windows leaves it
		Check(os.WriteFile(repo.Abs(".git/index"), index, 0o600))
		Equal(t, "stamped", find(openHead(repo), "f").Stamps(new(repo.Info("f"))), !backdated)
	}
}

func TestARelativeTemporaryFolder(t *testing.T) {
	repo := New(t).Put("f=1", "sub/tmp/").Commit()
	t.Chdir(repo.Abs("sub"))
	t.Setenv("TMPDIR", "tmp")
	Equal(t, "the revision", describe(openHead(repo)), "f=1")
}

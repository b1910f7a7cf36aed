package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/source"
)

func restoreGit(tree *Tree, revision string, o restore.Options) string {
	tree.T.Helper()
	src := Must(source.OpenGit(tree.T.Context(), tree.Root, revision))
	defer func() { Check(src.Close()) }()
	return Outcome(Restore(tree, src, o, nil))
}

func TestRevisionsAgreeWithCheckout(t *testing.T) {
	for seed := range Rounds(10, 300) {
		top := New(t)
		repo := top.Sub("repo", "k=", ".gitattributes=a* text eol=crlf\n-d ident export-ignore\n")
		shuffler := NewShuffler(repo, seed)
		shuffler.Hardlinks = false
		shuffler.Shuffle(repo, 30).Put("-d=$Id$\n").Commit()
		top.Git("clone -q repo theirs")
		shuffler.Shuffle(repo, 15).Put(".gitattributes=\n").Commit()
		shuffler.Shuffle(repo, 10)
		before := repo.Sub(".git").Exact()
		restoreGit(repo, "HEAD~1", restore.Options{Delete: true, Links: restore.ReplaceLinks})
		repo.Sub(".git").Exact().Expect(t, ".git", before)
		// Git records only whether a file is executable.
		plain := func(state State) State {
			for path, what := range state {
				if kind, rest, _ := strings.Cut(what, " "); kind != "symlink" {
					state[path] = fmt.Sprint(kind, rest[0] == '7', rest[3:])
				}
			}
			return state
		}
		got, want := plain(repo.State()), plain(top.Sub("theirs").State())
		for _, path := range got.Differing(want) {
			// What the index vouches for is left alone, as git leaves it, whatever the attributes have become.
			if strings.ReplaceAll(want[path], "\r", "") != got[path] && path != "-d" {
				t.Errorf("seed %d: %q is %.40q, want %.40q", seed, path, got[path], want[path])
			}
		}
	}
}

func TestACleanTreeIsUnchanged(t *testing.T) {
	for _, setting := range []string{"core.autocrlf=true", "core.symlinks=false", "core.fileMode=false", "index.version=4"} {
		top := New(t)
		top.Sub("origin", "text=a\nb\n", "d/script=1", "d/script:755", "link->text").Commit()
		top.Git("clone -q -c " + setting + " origin clone")
		clone := top.Sub("clone")
		Equal(t, setting, restoreGit(clone, "HEAD", restore.Options{Delete: true}), "nothing")
		checkedOut := clone.State()
		Equal(t, setting, restoreGit(clone.Put("text!", "d!", "link!"), "HEAD", restore.Options{}), "create d/script, create link, create text")
		clone.State().Expect(t, setting, checkedOut)
	}
}

func TestFiltersAndTheRevisionsOwnAttributesApply(t *testing.T) {
	repo := New(t).Put(".gitattributes=*.big filter=shout\n", "f.big=pointer\n").Commit()
	repo.Run("git", "config", "filter.shout.smudge", "tr a-z A-Z")
	repo.Put(".gitattributes!", "f.big!")
	restoreGit(repo, "HEAD", restore.Options{Paths: []string{"f.big"}})
	Equal(t, "content", repo.Read("f.big"), "POINTER\n")
}

func TestGitsShortcutsHideNothing(t *testing.T) {
	repo := New(t).Put("assumed=1", "backdated=1", "private=1")
	time.Sleep(30 * time.Millisecond) // so that git trusts its record of them
	repo.Commit().Git("update-index --assume-unchanged assumed")
	mtime := repo.Info("backdated").Mtime
	repo.Put("assumed=2", "private=2", "private:600").Edit("backdated", "2", func(f platform.File) error { return f.SetModTime(mtime) })
	mode := repo.Info("private").Perm
	Equal(t, "outcome", restoreGit(repo, "HEAD", restore.Options{}), "update assumed, update backdated, update private")
	Equal(t, "a private file's mode", repo.Info("private").Perm, mode)
}

func TestAnyRevisionFromAnywhere(t *testing.T) {
	top := New(t)
	top.Sub("library", "f=1").Commit()
	repo := top.Sub("repo", "d/f=tagged", "sparse/f=1", "x=1").Commit()
	repo.Git("submodule -q add ../library", "commit -q -m findme", "tag -m tag v1")
	repo.Put("d/f=stashed").Git("stash -q", "worktree add -q ../linked")
	for revision, want := range map[string]string{"v1": "tagged", "stash@{0}": "stashed", ":/findme": "tagged"} {
		for _, tree := range []*Tree{repo.Sub("d"), top.Sub("linked/d")} {
			Equal(t, revision, []string{restoreGit(tree.Put("f=x"), revision, restore.Options{}), tree.Read("f")}, []string{"update f", want})
		}
	}
	repo.Git("checkout -q .", "sparse-checkout set --sparse-index d")
	Equal(t, "a submodule and a sparse checkout", restoreGit(repo.Put("library/f=2", "library/new=2"), "v1", restore.Options{Delete: true}), "nothing")
	for _, revision := range []string{"nope", "--output=pwned", "-h", "", "HEAD:x", "HEAD\nHEAD"} {
		if _, err := source.OpenGit(t.Context(), repo.Root, revision); err == nil || !strings.Contains(err.Error(), "no such revision") {
			t.Errorf("%q: got %v", revision, err)
		}
	}
}

func TestAMissingObjectIsANamedSkip(t *testing.T) {
	repo := New(t).Put("lost=1", "fine=2").Commit()
	id := repo.Git("rev-parse HEAD:lost")
	repo.Put(".git/objects/"+id[:2]+"/"+id[2:40]+"!", "lost=present", "fine=x")
	Equal(t, "outcome", []string{restoreGit(repo, "HEAD", restore.Options{}), repo.Read("lost")}, []string{"update fine, lost backup-missing", "present"})
	t.Setenv("PATH", "")
	if _, err := source.OpenGit(t.Context(), repo.Root, "HEAD"); err == nil || !strings.Contains(err.Error(), "git is not installed") {
		t.Errorf("got %v", err)
	}
}

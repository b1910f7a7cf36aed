package restore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

func restoreGit(tree *Tree, revision string, o restore.Options) string {
	tree.T.Helper()
	return Outcome(NewProject(tree).Restore("git:"+revision, o))
}

// asGitSees describes a work tree. Of a mode, git records only whether a file is executable.
func asGitSees(tree *Tree) State {
	state := tree.State().Without(".git")
	for path, what := range state {
		kind, rest, _ := strings.Cut(what, " ")
		if kind != "symlink" {
			mode, content, _ := strings.Cut(rest, " ")
			state[path] = fmt.Sprint(kind, " ", mode[0] == '7', " ", content)
		}
	}
	return state
}

func TestRevisionsAgreeWithCheckout(t *testing.T) {
	identifier := regexp.MustCompile(`\$Id: \w+ \$`)
	for seed := range Rounds(6, 300) {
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
		got := asGitSees(repo)
		want := asGitSees(top.Sub("theirs"))
		for _, path := range got.Differing(want) {
			// What the index vouches for is left alone, as git leaves it, whatever the attributes have become.
			unconverted := identifier.ReplaceAllLiteralString(strings.ReplaceAll(want[path], "\r", ""), "$Id$")
			if unconverted != got[path] {
				t.Errorf("seed %d: %q is %.40q, want %.40q", seed, path, got[path], want[path])
			}
		}
	}
}

func TestACleanWorkTreeIsUnchanged(t *testing.T) {
	for _, setting := range []string{"core.autocrlf=true", "core.symlinks=false", "core.fileMode=false", "index.version=4"} {
		top := New(t)
		top.Sub("origin", "text=a\nb\n", "d/script=1", "d/script:755", "link->text").Commit()
		top.Git("clone -q -c " + setting + " origin clone")
		clone := top.Sub("clone")
		Equal(t, setting, restoreGit(clone, "HEAD", restore.Options{Delete: true}), "nothing")
		checkedOut := clone.State()
		clone.Put("text!", "d!", "link!")
		Equal(t, setting, restoreGit(clone, "HEAD", restore.Options{}), "create d/script, create link, create text")
		clone.State().Expect(t, setting, checkedOut)
	}
}

func TestFiltersAndTheRevisionsOwnAttributesApply(t *testing.T) {
	for _, now := range [][]string{{}, {".gitattributes!"}, {".gitattributes=* -filter\n"}, {"d/.gitattributes=* text eol=crlf\n"}} {
		repo := New(t).Put(".gitattributes=*.big filter=Shout\n", "d/f.big=pointer\n", "shout=tr a-z A-Z\n").Commit()
		repo.Run("git", "config", "filter.Shout.smudge", "sh ./shout")
		restoreGit(repo.Put("d/f.big!").Put(now...), "HEAD", restore.Options{Paths: []string{"d/f.big"}})
		Equal(t, fmt.Sprint("with ", now), repo.Read("d/f.big"), "POINTER\n")
	}
}

func TestGitsShortcutsHideNothing(t *testing.T) {
	repo := New(t).Put("assumed=1", "backdated=1", "private=1")
	time.Sleep(30 * time.Millisecond) // so that git trusts its record of them
	repo.Commit().Git("update-index --assume-unchanged assumed")
	mtime := repo.Info("backdated").Mtime
	repo.Put("assumed=2", "private=2", "private:600")
	repo.Edit("backdated", "2", func(f platform.File) error { return f.SetModTime(mtime) })
	mode := repo.Info("private").Perm
	Equal(t, "outcome", restoreGit(repo, "HEAD", restore.Options{}), "update assumed, update backdated, update private")
	Equal(t, "a private file's mode", repo.Info("private").Perm, mode)
}

func TestAnyRevisionFromAnywhere(t *testing.T) {
	top := New(t)
	repo := top.Sub("repo", "d/f=tagged", "x=1").Commit()
	repo.Git("commit -q --allow-empty -m findme", "tag -m tag v1")
	repo.Put("d/f=stashed").Git("stash -q", "worktree add -q ../linked")
	for revision, want := range map[string]string{"v1": "tagged", "stash@{0}": "stashed", ":/findme": "tagged"} {
		for _, tree := range []*Tree{repo.Sub("d"), top.Sub("linked/d")} {
			Equal(t, revision, restoreGit(tree.Put("f=x"), revision, restore.Options{}), "update f")
			Equal(t, revision, tree.Read("f"), want)
		}
	}
	for _, revision := range []string{"nope", "--output=made", "-h", "", "HEAD:x", "HEAD\nHEAD"} {
		_, err := NewProject(repo).Plan("git:"+revision, restore.Options{})
		expectError(t, err, "no such revision")
	}
}

func TestWhatGitLeavesAloneIsNamed(t *testing.T) {
	for _, index := range []string{"--sparse-index", "--no-sparse-index"} {
		top := New(t)
		top.Sub("library", "f=1").Commit()
		repo := top.Sub("repo", "d/f=1", "sparse/deep/f=1").Commit()
		repo.Git("submodule -q add ../library", "commit -q -m library", "sparse-checkout set "+index+" d")
		done := NewProject(repo.Put("library/f=2", "library/new=2")).Restore("git:HEAD", restore.Options{Delete: true})
		Equal(t, index, Outcome(done), "nothing")
		Equal(t, index, Uncovered(done), "library repository")
		done = NewProject(repo.Put("library!")).Restore("git:HEAD", restore.Options{})
		Equal(t, index+", gone", Uncovered(done), "library repository")
	}
	repo := New(t).Put("d/local=1", "f=1").Commit()
	repo.Git("update-index --skip-worktree d/local")
	done := NewProject(repo.Put("d/local=edited", "d/new=1")).Restore("git:HEAD", restore.Options{Delete: true})
	Equal(t, "beside an edited skip-worktree file", Outcome(done), "delete d/new")
	Equal(t, "that file", Uncovered(done), "d/local skip-worktree")
}

func TestWhatTheIndexLacksStaysOutsideASparseCheckout(t *testing.T) {
	for _, patterns := range []string{"--sparse-index a/in", "--no-sparse-index a/in", "--no-cone /a/ !/a/out/"} {
		repo := New(t).Put("a/in/f=1", "a/in/old=1", "a/old=1", "a/out/f=1", "a/out/old=1", "gone/old=1").Commit()
		repo.Git("rm -q a/in/old a/old a/out/old gone/old", "commit -q -m less", "sparse-checkout set "+patterns)
		done := NewProject(repo).Restore("git:HEAD~1", restore.Options{Delete: true})
		Equal(t, patterns, Outcome(done), "create a/in/old, create a/old")
	}
}

func TestASkipWorktreeFileThatTheRevisionLacksIsNotDeleted(t *testing.T) {
	repo := New(t).Put("f=1").Commit().Put("d/local=1", "d/other=1").Commit()
	repo.Git("update-index --skip-worktree d/local")
	done := NewProject(repo.Put("d/local=edited")).Restore("git:HEAD~1", restore.Options{Delete: true})
	Equal(t, "outcome", Outcome(done), "delete d/other")
	Equal(t, "uncovered", Uncovered(done), "d/local skip-worktree")
}

func TestAPartialCloneFetchesInBulk(t *testing.T) {
	top := New(t)
	origin := top.Sub("origin")
	for _, version := range []string{"old", "new"} {
		for i := range 10 {
			origin.Put(fmt.Sprintf("d%d/f=%s %[1]d", i, version), fmt.Sprintf("d%d/.gitignore=%s%[1]d", i, version))
		}
		origin.Commit()
	}
	origin.Git("config uploadpack.allowFilter true", "config uploadpack.allowAnySHA1InWant true")
	top.Run("git", "clone", "-q", "--filter=blob:none", "--no-local", "origin", "clone")
	clone := top.Sub("clone", "d0/extra=1", "d5/extra=1")
	packs := func() int { return len(Must(filepath.Glob(clone.Abs(".git/objects/pack/*.pack")))) }
	before := packs()
	plan := Must(NewProject(clone).Plan("git:HEAD~1", restore.Options{Delete: true}))
	Equal(t, "changes", len(plan.Report().Changes), 22)
	Equal(t, "new packs, one of ignore files and one of the rest", packs()-before, 2)
}

func TestAMissingObjectIsANamedSkip(t *testing.T) {
	repo := New(t).Put("lost=1", "fine=2").Commit()
	id := strings.TrimSpace(repo.Git("rev-parse HEAD:lost"))
	Check(os.Remove(repo.Abs(".git/objects/" + id[:2] + "/" + id[2:])))
	repo.Put("lost=present", "fine=x")
	Equal(t, "outcome", restoreGit(repo, "HEAD", restore.Options{}), "update fine, lost backup-missing")
	Equal(t, "content", repo.Read("lost"), "present")
	t.Setenv("PATH", "")
	_, err := NewProject(repo).Plan("git:HEAD", restore.Options{})
	expectError(t, err, "git is not installed")
}

func TestARevisionsRulesAboveTheRootCount(t *testing.T) {
	repo := New(t).Put(".gitignore=/sub/*.log\n", "sub/f=1").Commit().Put(".gitignore!", "sub/x.log=1", "sub/new=1")
	Equal(t, "outcome", restoreGit(repo.Sub("sub"), "HEAD", restore.Options{Delete: true}), "delete new")
}

func TestARealSymlinkMatchesWhereGitWouldWriteText(t *testing.T) {
	repo := New(t).Put("d/f=1", "d/link->f").Commit()
	repo.Git("config core.symlinks false")
	Equal(t, "git's status", repo.Git("status --short"), "")
	Equal(t, "at the top", restoreGit(repo, "HEAD", restore.Options{}), "nothing")
	Equal(t, "in a subfolder", restoreGit(repo.Sub("d"), "HEAD", restore.Options{}), "nothing")
}

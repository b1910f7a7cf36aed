package policy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan/policy"
)

func TestMain(m *testing.M) { Main(m) }

func check(tree *Tree, o policy.Options) string {
	r := Must(policy.Check(tree.T.Context(), tree.Root, o))
	var parts []string
	for _, f := range r.Findings {
		parts = append(parts, f.Path+" "+string(f.Rule))
	}
	for _, e := range r.Errors {
		parts = append(parts, e.Path+" error")
	}
	for _, e := range r.Unused {
		parts = append(parts, e.Pattern+" unused")
	}
	return strings.Join(parts, ", ")
}

func TestEachRuleOnEverySystem(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		tree := top.Put("outside=").Sub("project", "AGENTS.md=", "CLAUDE.md->AGENTS.md", "caf\u00e9=", ".gitignore=node_modules\n", "node_modules/l->/x",
			"abs->"+top.Abs("project/AGENTS.md"), "broken->nothing", "case->agents.md", "form->cafe\u0301", "loop->loop", "out->../outside",
			"round->../project/AGENTS.md", "shared=>"+top.Abs("outside"))
		Equal(t, "by default", check(tree, policy.Options{}), "abs absolute, broken broken, case case, form case, loop loop, out escaping, round escaping, shared hardlink")
		Equal(t, "without case", check(tree, policy.Options{Rules: []policy.Rule{policy.Broken}}), "broken broken, case broken, form broken")
		Equal(t, "ignored too", check(tree, policy.Options{Rules: []policy.Rule{policy.Absolute}, NoIgnore: true}), "abs absolute, node_modules/l absolute")
		Equal(t, "some paths", check(tree, policy.Options{Rules: policy.AllRules(), Paths: []string{"CLAUDE.md", "node_modules/l", "typo"}}), "CLAUDE.md symlink, typo error")
		Equal(t, "exemptions", check(tree, policy.Options{Exempt: []policy.Exemption{
			{Pattern: "[a-l]*"}, {Pattern: "out", Rules: []policy.Rule{policy.Escaping}}, {Pattern: "round", Rules: []policy.Rule{policy.Loop}},
		}}), "round escaping, shared hardlink, round unused")
	})
}

func TestJunctionsAreFindingsAndCloudFilesAreNot(t *testing.T) {
	volume := memfs.Windows()
	tree := Memory(t, volume).Put("d/", "inner->>C:/work/d", "away->>C:/", "cloud=")
	volume.Alter(tree.Abs("cloud"), func(info *platform.Info) { info.Tag = platform.TagCloud })
	Equal(t, "findings", check(tree, policy.Options{}), "away junction, inner junction")
}

func TestOneCommitGetsOneVerdict(t *testing.T) {
	top := New(t)
	top.Sub("library", "header=", "theirs->/their/problem").Commit()
	origin := top.Sub("origin", ".gitignore=/dist/\n", "docs/real=", "docs/broken->nothing", "src/ok->../docs/real", "src/dir->../docs", "src/chain->dir/real",
		"src/case->../DOCS/real", "src/built->../dist/app", "src/out->../../library", "src/sub->../library/header").Commit()
	origin.Git("submodule -q add ../library", "commit -q -m library")
	const verdict = "docs/broken broken, src/built ignored-target, src/case case, src/out escaping"
	Equal(t, "the origin", check(origin, policy.Options{}), verdict)
	origin.Git("worktree add -q ../linked")
	top.Git("clone -q origin plain", "clone -q --sparse origin sparse", "-C sparse sparse-checkout set src", "clone -q -c core.symlinks=false origin flat")
	top.Git("clone -q --sparse origin cone", "-C cone sparse-checkout set --sparse-index src")
	for _, checkout := range []string{"plain", "linked", "sparse", "cone"} {
		Equal(t, checkout, check(top.Sub(checkout), policy.Options{}), verdict)
	}
	flat := check(top.Sub("flat"), policy.Options{})
	Equal(t, "flattened", strings.Count(flat, "flattened"), 8)
	others := slices.DeleteFunc(policy.DefaultRules(), func(r policy.Rule) bool { return r == policy.Flattened })
	Equal(t, "by its recorded targets", check(top.Sub("flat"), policy.Options{Rules: others}), verdict)
	Equal(t, "one path", check(top.Sub("flat"), policy.Options{Paths: []string{"docs"}}), "docs/broken flattened")
}

func TestASymlinkStagedAsText(t *testing.T) {
	repo := New(t).Put("f=", "destroyed->f", "replaced->f")
	repo.Git("init -q", "add -A")
	Equal(t, "without commits", check(repo, policy.Options{}), "")
	repo.Commit().Put("destroyed=f\n", "replaced=real content").Git("add -A")
	Equal(t, "findings", check(repo, policy.Options{}), "destroyed flattened")
	repo.Write(".git/index", "damaged")
	Equal(t, "a damaged index", check(repo, policy.Options{}), ". error")
	Equal(t, "a missing index", check(repo.Put(".git/index!"), policy.Options{}), ". error")
	Equal(t, "a worktree without its repository", check(repo.Put(".git!", ".git=gitdir: ../gone"), policy.Options{}), ". error")
}

func TestPathsDoNotWalkTheTree(t *testing.T) {
	tree := Memory(t, memfs.MacOS()).Put("d/l->x")
	for i := range 100 {
		tree.Put(fmt.Sprint("rest/", i, "="))
	}
	Equal(t, "entries", Must(policy.Check(t.Context(), tree.Root, policy.Options{Paths: []string{"d/l"}})).Entries, 1)
}

func TestOneFindingNamesTheCause(t *testing.T) {
	tree := New(t).Sub("project", "l->/no/such/place", "chain->d/gone/f", "d/")
	Equal(t, "by default", check(tree, policy.Options{}), "chain broken, l absolute")
	Equal(t, "the next rule", check(tree, policy.Options{Exempt: []policy.Exemption{{Pattern: "l", Rules: []policy.Rule{policy.Absolute}}}}), "chain broken, l escaping")
	findings := Must(policy.Check(t.Context(), tree.Root, policy.Options{})).Findings
	for i, end := range []string{"leads to nothing: d/gone does not exist", "is absolute, and ends outside the project"} {
		if !strings.HasSuffix(findings[i].What, end) {
			t.Errorf("%q does not end in %q", findings[i].What, end)
		}
	}
}

func TestACaseFindingGivesTheWholeSpelling(t *testing.T) {
	tree := Memory(t, memfs.MacOS()).Put("a/b/f=", "d/l->../A/b/F", "follower->d/l")
	findings := Must(policy.Check(t.Context(), tree.Root, policy.Options{})).Findings
	Equal(t, "its own fault", findings[0].What, "The symlink to ../A/b/F differs in letter case or Unicode form from ../a/b/f")
	Equal(t, "another link's", findings[1].What, "The symlink to d/l reaches a/b/f only where letter case or Unicode form is ignored")
}

func TestAnImageIsCheckedHoweverGitIgnoresIt(t *testing.T) {
	tree := New(t).Put("image/etc/l->/nowhere")
	for _, pattern := range []string{"image", "/image/", "image/*", "image/**", "image/*/"} {
		tree.Write(".gitignore", pattern)
		Equal(t, pattern, check(tree, policy.Options{Root: tree.Abs("image")}), "image/etc/l broken")
	}
}

func TestALinkThatCannotBeFollowedIsOneError(t *testing.T) {
	if !AsUser(t) {
		return
	}
	repo := New(t).Put("d/", "l->d/f").Commit().Put("d:0")
	Equal(t, "errors", check(repo, policy.Options{}), "d error, l error")
}

func TestOnlyALetterIsADrive(t *testing.T) {
	tree := Memory(t, memfs.MacOS()).Put("digit->1:2.txt", "letter->a:b.txt", `drive->C:\x`, "slashes->c:/x")
	tree.Write("1:2.txt", "")
	tree.Write("a:b.txt", "")
	Equal(t, "findings", check(tree, policy.Options{}), "drive absolute, slashes absolute")
}

func TestTargetsThatAFreshCloneLacks(t *testing.T) {
	repo := New(t).Put(".gitignore=built\n", "f=", "target=", "built=", "empty/", "new/f=", "door->f",
		"to-file->target", "to-built->built", "by-folder->empty/../f", "by-link->door", "to-git->.git/HEAD", "fine->f", "loose->target")
	repo.Git("init -q", "add .gitignore f to-file to-built by-folder by-link to-git fine")
	const want = "by-folder untracked-target, by-link untracked-target, to-built ignored-target, to-file untracked-target"
	Equal(t, "findings", check(repo, policy.Options{}), want)
	exempt := []policy.Exemption{{Pattern: "to-built", Rules: []policy.Rule{policy.IgnoredTarget}}}
	Equal(t, "an exempt ignored target", check(repo, policy.Options{Paths: []string{"to-built"}, Exempt: exempt}), "")
}

func TestACommittedLinkCountsWhenMissingOnDisk(t *testing.T) {
	repo := New(t).Put("f=", "l->/etc/passwd", "d/sibling=", "d/fine->sibling", "d/up->../f", "by->d/up").Commit().Put("l!", "d!")
	Equal(t, "deleted", check(repo, policy.Options{}), "by broken, l absolute")
	repo.Git("rm -q l")
	Equal(t, "once that is staged", check(repo, policy.Options{}), "by broken")
}

func TestACommittedLinkCountsWhenAFolderHasTakenItsPlace(t *testing.T) {
	repo := New(t).Put("d/f=", "away->/etc", "copied->d").Commit().Put("away!", "copied!", "away/", "copied/new=", "by->copied/new")
	Equal(t, "findings", check(repo, policy.Options{}), "away absolute")
}

func TestLetterCaseCountsInASubmodule(t *testing.T) {
	top := New(t)
	top.Sub("library", "include/header=").Commit()
	repo := top.Sub("repo", "l->library/Include/HEADER", "fine->library/include/header").Commit()
	repo.Git("submodule -q add ../library", "commit -q -m library")
	Equal(t, "findings", check(repo, policy.Options{}), "l case")
	Equal(t, "repairs", repairs(repo, policy.Options{Fix: policy.AllRepairs()}), map[string]string{"l": "library/include/header"})
	Equal(t, "new findings", check(repo, policy.Options{Since: "HEAD"}), "")
}

func TestOnlyNewFindings(t *testing.T) {
	top := New(t)
	repo := top.Sub("repo", ".gitignore=dist\n", "AGENTS.md=", "CLAUDE.md->AGENTS.md", "moves=", "follower->moves", "edited->AGENTS.md", "dist=",
		"[old]->nowhere", "d/abs->/a", "retargeted->/a", "case->agents.md", "loop->loop", "out->../x", "built->dist")
	repo.Git("init -q", "add -A")
	Equal(t, "before the first commit", check(repo, policy.Options{Since: "HEAD"}), check(repo, policy.Options{}))
	repo.Commit()
	Equal(t, "nothing new", check(repo, policy.Options{Since: "HEAD", Rules: policy.AllRules()}), "")

	repo.Git("mv moves moved")
	repo.Put("CLAUDE.md=AGENTS.md", "edited=real content", "new->nowhere", "retargeted->/b").Commit()
	const want = "CLAUDE.md flattened, follower broken, new broken, retargeted absolute"
	Equal(t, "new", check(repo, policy.Options{Since: "HEAD~1"}), want)
	Equal(t, "below the top", check(repo.Sub("d"), policy.Options{Since: "HEAD~1"}), "")
	Equal(t, "hard links", check(repo.Put("twin=>moved"), policy.Options{Since: "HEAD"}), "moved hardlink, twin hardlink")
	_, err := policy.Check(t.Context(), repo.Root, policy.Options{Since: "no-such"})
	Equal(t, "an unknown revision", errors.Is(err, policy.ErrNoRevision), true)
}

func TestProjectOptions(t *testing.T) {
	load := func(table string) string {
		tree := Memory(t, memfs.MacOS())
		tree.Write(".linkscan.toml", "[check]\n"+table)
		o, err := policy.ProjectOptions(tree.Root)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(o.Rules != nil, o.Rules, o.Exempt)
	}
	for table, want := range map[string]string{
		``:                   fmt.Sprint(true, policy.DefaultRules(), []int{}),
		`only = []`:          "true [] []",
		`deny = ["Symlink"]`: fmt.Sprint(true, policy.AllRules(), []int{}),
		"only = ['loop']\nallow = [{ path = 'a', rules = ['case'] }]": "true [loop] [{a [case]}]",
		"\ndeny = ['typo']":                    `.linkscan.toml: line 3: "typo" is not a rule`,
		`allow = [{ path = "a", rules = [] }]`: ".linkscan.toml: line 2: each entry of allow needs a path",
		`allow = [{ why = "no path" }]`:        ".linkscan.toml: line 2: each entry of allow needs a path",
	} {
		if got := load(table); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %s, want %s", table, got, want)
		}
	}
}

func TestAnIntentToAddIsNotTracked(t *testing.T) {
	repo := New(t).Put("f=", "new/f=", "mixed/a=", "mixed/b=", "to-file->f", "to-folder->new", "to-mixed->mixed", "was-link->f")
	repo.Git("init -q", "add to-file to-folder to-mixed mixed/b", "add -N f new mixed/a was-link")
	repo.Put("was-link!", "was-link=text")
	Equal(t, "findings", check(repo, policy.Options{}), "to-file untracked-target, to-folder untracked-target")
}

func TestAConflictOverAFormerSymlinkIsNotFlattened(t *testing.T) {
	repo := New(t).Put("f=", "link->f").Commit()
	repo.Put("link!", "link=theirs").Commit().Git("tag theirs", "reset -q --hard HEAD~1")
	repo.Put("link!", "link=ours").Commit().Git("read-tree -m HEAD~1 HEAD theirs")
	Equal(t, "findings", check(repo, policy.Options{}), "")
}

func TestTheIndexOfACommitInProgressCountsInASparseCheckout(t *testing.T) {
	repo := New(t).Put("in/f=", "out/f=").Commit()
	repo.Git("sparse-checkout set --cone --sparse-index in")
	repo.Write(".git/next-index", repo.Read(".git/index"))
	t.Setenv("GIT_INDEX_FILE", repo.Abs(".git/next-index"))
	repo.Put("in/untracked=", "in/link->untracked").Git("add in/link")
	Equal(t, "findings", check(repo, policy.Options{}), "in/link untracked-target")
}

func TestTheUsersSettingsDoNotStopACheck(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", New(t).Put("linkscan/config.toml=not TOML").Path)
	_, err := policy.ProjectOptions(New(t).Root)
	Equal(t, "the error", err, nil)
}

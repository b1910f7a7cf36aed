package policy_test

import (
	"fmt"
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
	Equal(t, "findings", check(tree, policy.Options{}), "away escaping, away junction, inner junction")
}

func TestOneCommitGetsOneVerdict(t *testing.T) {
	top := New(t)
	top.Sub("library", "header=", "theirs->/their/problem").Commit()
	origin := top.Sub("origin", ".gitignore=/dist/\n", "docs/real=", "docs/broken->nothing", "src/ok->../docs/real", "src/dir->../docs", "src/chain->dir/real",
		"src/case->../DOCS/real", "src/built->../dist/app", "src/out->../../library", "src/sub->../library/header").Commit()
	origin.Git("submodule -q add ../library", "commit -q -m library")
	const verdict = "docs/broken broken, src/built broken, src/built ignored-target, src/case case, src/out escaping"
	Equal(t, "the origin", check(origin, policy.Options{}), verdict)
	origin.Git("worktree add -q ../linked")
	top.Git("clone -q origin plain", "clone -q --sparse origin sparse", "-C sparse sparse-checkout set src", "clone -q -c core.symlinks=false origin flat")
	top.Git("clone -q --sparse origin cone", "-C cone sparse-checkout set --sparse-index src")
	for _, checkout := range []string{"plain", "linked", "sparse", "cone"} {
		Equal(t, checkout, check(top.Sub(checkout), policy.Options{}), verdict)
	}
	flat := check(top.Sub("flat"), policy.Options{})
	Equal(t, "flattened", strings.Count(flat, "flattened"), 8)
	others := append(policy.DefaultRules()[:6:6], policy.Case, policy.IgnoredTarget)
	Equal(t, "by its recorded targets", check(top.Sub("flat"), policy.Options{Rules: others}), verdict)
	Equal(t, "one path", check(top.Sub("flat"), policy.Options{Paths: []string{"docs"}}), "docs/broken broken, docs/broken flattened")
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

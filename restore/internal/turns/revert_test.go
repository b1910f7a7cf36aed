package turns_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

func TestMain(m *testing.M) { Main(m) }

// specs splits changes in the notation of Put at spaces. In them, "|" stands for a newline.
func specs(text string) []string {
	var all []string
	for spec := range strings.FieldsSeq(text) {
		all = append(all, strings.ReplaceAll(spec, "|", "\n"))
	}
	return all
}

func newAgent(t *testing.T, start string) *Agent {
	return NewProject(New(t).Sub("project", specs(start)...)).Agent("one")
}

func expectTree(p *Project, want string) {
	p.T.Helper()
	p.State().Expect(p.T, "the tree", New(p.T).Put(specs(want)...).State())
}

func TestRevert(t *testing.T) {
	for _, c := range []struct {
		name, start, turn, later string
		options                  restore.Options
		outcome, end             string
		needsModes               bool
	}{
		{name: "all kinds of change", start: "a=1 d/b=1 e/", turn: "a=2 d! e! n/m/c=1", later: "mine=1",
			outcome: "update a, create d/b, create e, delete n/m/c", end: "a=1 d/b=1 e/ mine=1"},
		{name: "lines are merged", start: "a=1|2|3|", turn: "a=one|2|3|", later: "a=1x|2|3| a=one|2|mine|",
			outcome: "update a", end: "a=1|2|mine|"},
		{name: "the same line", start: "a=1| b=1", turn: "a=2| b=2", later: "a=3|", outcome: "update b, a conflict", end: "a=3| b=1"},
		{name: "binary", start: "a=1|2|\x00|", turn: "a=x|2|\x00|", later: "a=x|2|\x00y|", outcome: "a conflict", end: "a=x|2|\x00y|"},
		{name: "binary, unchanged since", start: "a=\x001", turn: "a=\x002", outcome: "update a", end: "a=\x001"},
		{name: "already taken back by hand", start: "a=1 b=1", turn: "a=2 b! c=1", later: "a=1 b=1 c!", outcome: "nothing", end: "a=1 b=1"},
		{name: "made, then edited", turn: "d/a=1 d/b=1", later: "d/a=2", outcome: "delete d/b, d/a conflict", end: "d/a=2"},
		{name: "edited, then deleted", start: "d/a=1", turn: "d/a=2", later: "d!", outcome: "d/a conflict"},
		{name: "deleted, then made again", start: "a=1", turn: "a!", later: "a=2", outcome: "a conflict", end: "a=2"},
		{name: "its folder has gone since", start: "d/e/a=1 d/e/b=1", turn: "d/e/a! d/e/c=1", later: "d!", outcome: "create d/e/a", end: "d/e/a=1"},
		{name: "a folder that it only worked in", start: "d/", turn: "d/a=1", outcome: "delete d/a", end: "d/"},
		{name: "that folder has gone", start: "d/", turn: "d/a=1", later: "d!", outcome: "nothing"},
		{name: "my file in its folder", turn: "d/a=1", later: "d/mine=1", outcome: "delete d/a", end: "d/mine=1"},
		{name: "a file for a folder", start: "d/a=1 f=1", turn: "d=1 f! f/b=1", outcome: "delete d, create d/a, create f, delete f/b", end: "d/a=1 f=1"},
		{name: "my file in the folder that it put for a file", start: "f=1", turn: "f! f/b=1", later: "f/mine=1", outcome: "delete f/b, f conflict", end: "f/mine=1"},
		{name: "its folder is a file now", start: "d/a=1 d/b=1", turn: "d/a=2 d/b!", later: "d=1", outcome: "d/a parent-changed, d/b parent-changed", end: "d=1"},
		{name: "its folder is a link now", start: "d/a=1", turn: "d/a=2", later: "e/a=2 d->e", outcome: "d/a parent-link", end: "e/a=2 d->e"},
		{name: "through that link", start: "d/a=1|2|3|", turn: "d/a=x|2|3|", later: "e/a=x|2|y| d->e",
			options: restore.Options{Links: restore.ThroughLinks, Paths: []string{"d/a"}}, outcome: "update d/a", end: "e/a=1|2|y| d->e"},
		{name: "a link now", start: "a=1", turn: "a=2", later: "b=2 a->b", outcome: "a conflict", end: "b=2 a->b"},
		{name: "a link that it made", start: "a=1", turn: "l->a", outcome: "l symlink", end: "a=1 l->a"},
		{name: "that link on request", start: "a=1", turn: "l->a", options: restore.Options{Links: restore.ReplaceLinks}, outcome: "delete l", end: "a=1"},
		{name: "a link that it deleted", start: "a=1 l->a", turn: "l!", outcome: "create l", end: "a=1 l->a"},
		{name: "hard-linked since", start: "a=1", turn: "a=2", later: "b=>a", outcome: "a hardlink", end: "a=2 b=>a"},
		{name: "merged, but hard-linked", start: "a=1|2|3|", turn: "a=x|2|3|", later: "a=x|2|y| b=>a", outcome: "a hardlink", end: "a=x|2|y| b=>a"},
		{name: "one path", start: "a=1 d/b=1 d/c=1", turn: "a=2 d!", later: "a=3", options: restore.Options{Paths: []string{"d/b"}}, outcome: "create d/b", end: "a=3 d/b=1"},
		{name: "one path, a conflict", start: "a=1 b=1", turn: "a=2 b=2", later: "a=3", options: restore.Options{Paths: []string{"a"}}, outcome: "a conflict", end: "a=3 b=2"},
		{name: "excluded", start: "a=1 b=1", turn: "a=2 b=2", later: "a=3", options: restore.Options{Exclude: []string{"a"}}, outcome: "update b", end: "a=3 b=1"},
		{name: "it broke the settings", start: "a=1", turn: "a=2 .linkscan.toml=[", outcome: "delete .linkscan.toml, update a", end: "a=1"},
		{name: "an ignored folder is named", start: ".gitignore=data/ data/a=1", turn: "data!", outcome: "data (not-saved)", end: ".gitignore=data/"},
		{name: "what it made and git ignores", start: ".gitignore=out/", turn: "d/out/a=1 d/b=1", outcome: "delete d/b", end: ".gitignore=out/ d/out/a=1"},
		{name: "what it stopped ignoring", start: ".gitignore=data/ data/a=1", turn: ".gitignore!", outcome: "create .gitignore", end: ".gitignore=data/ data/a=1"},
		{name: "what it began to ignore", start: "a=1 b=1 d/c=1", turn: ".gitignore=a|b|d/ b=2", outcome: "delete .gitignore, b conflict", end: "a=1 b=2 d/c=1"},
		{name: "its mode, my lines", start: "a=1 a:644", turn: "a:755", later: "a=2 a:755", outcome: "update a", end: "a=2 a:644", needsModes: true},
		{name: "its lines, my mode", start: "a=1", turn: "a=2", later: "a:600", outcome: "update a", end: "a=1 a:600", needsModes: true},
		{name: "both modes", start: "a=1 a:644 d/ d:755", turn: "a:755 d:700", later: "a:600 d:750", outcome: "a conflict, d conflict", end: "a=1 a:600 d/ d:750", needsModes: true},
		{name: "a private folder", start: "d/a=1 d:700", turn: "d!", outcome: "create d/a", end: "d/a=1 d:700", needsModes: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := newAgent(t, c.start)
			if c.needsModes && a.Traits().PermMask&0o777 != 0o777 {
				t.Skip("this volume keeps no modes")
			}
			id := a.Turn(specs(c.turn)...)
			before := a.Put(specs(c.later)...).Full()
			r := a.Revert(id, c.options)
			Equal(t, "outcome", Outcome(r), c.outcome)
			expectTree(a.Project, c.end)
			if r.Undo != "" {
				a.Undo()
			}
			a.Full().Expect(t, "after undo", before)
		})
	}
}

func TestAnEditThatDetachedAHardLink(t *testing.T) {
	for _, start := range []string{"a=1 twin=>a", "a=1 twin=>a d/third=>a"} {
		a := newAgent(t, start)
		groups := a.Groups()
		a.Prompt("go")
		call := a.Begin("a")
		a.Put("a=2")
		a.End(call)
		a.Stop()
		Equal(t, "outcome", reverted(a.Project, ""), "update a")
		Equal(t, "content", a.Read("a"), "1")
		Equal(t, "groups", a.Groups(), groups)
	}
}

func TestAChangeAfterThePlanIsKept(t *testing.T) {
	a := newAgent(t, "plain=1 merged=1|2|3|")
	id := a.Turn(specs("plain=2 merged=x|2|3|")...)
	a.Put("merged=x\n2\ny\n")
	a.With(func(project *restore.Project) {
		plan := Must(project.Plan(t.Context(), Must(project.Turn(t.Context(), id, restore.TurnOptions{})), restore.Options{}))
		a.Put("plain=mine", "merged=mine")
		Equal(t, "outcome", Outcome(Must(plan.Apply(t.Context()))), "merged changed, plain changed")
	})
	expectTree(a.Project, "plain=mine merged=mine")
}

// defaultTurn returns the id of the turn that a bare revert means, or "none".
func defaultTurn(p *Project, o restore.TurnOptions) (id string) {
	p.With(func(project *restore.Project) {
		turn, err := project.Turn(p.T.Context(), "", o)
		if errors.Is(err, restore.ErrNothingToRevert) {
			id = "none"
			return
		}
		id = Must(turn, err).Spec
	})
	return id
}

func TestABareRevertWalksBack(t *testing.T) {
	a := newAgent(t, "a=0")
	var ids []string
	for n := 1; n <= 3; n++ {
		ids = append(ids, a.Turn(fmt.Sprint("a=", n)))
	}
	other := a.Turn("b=1")
	a.Turn()
	Equal(t, "past a turn without changes", defaultTurn(a.Project, restore.TurnOptions{}), other)
	Equal(t, "by path", defaultTurn(a.Project, restore.TurnOptions{Paths: []string{"a"}}), ids[2])
	a.Put("b!")
	for n := 2; n >= 0; n-- {
		Equal(t, "the turn", defaultTurn(a.Project, restore.TurnOptions{}), ids[n])
		a.Revert("", restore.Options{})
		Equal(t, "the content", a.Read("a"), fmt.Sprint(n))
	}
	Equal(t, "at the start", defaultTurn(a.Project, restore.TurnOptions{}), "none")
	a.Undo()
	Equal(t, "after an undo", defaultTurn(a.Project, restore.TurnOptions{}), ids[0])
	a.Undo()
	a.Put("a=mine")
	Equal(t, "after a redo", defaultTurn(a.Project, restore.TurnOptions{}), "none")
}

func TestATurnWithAConflictStaysTheDefault(t *testing.T) {
	a := newAgent(t, "a=0 b=0")
	a.Turn("earlier=1")
	id := a.Turn("a=1", "b=1")
	a.Put("a=mine")
	a.Revert("", restore.Options{})
	Equal(t, "the turn", defaultTurn(a.Project, restore.TurnOptions{}), id)
}

func TestTheTurnOfAManualCheckpoint(t *testing.T) {
	p := newAgent(t, "a=1|2|3|").Project
	first := p.Save()
	p.Put(specs("a=x|2|3| b=1")...)
	p.Save()
	p.Put(specs("a=x|2|y| c=1")...)
	Equal(t, "until the next", Outcome(p.Revert(first, restore.Options{})), "update a, delete b")
	expectTree(p, "a=1|2|y| c=1")
	p.Undo()
	Equal(t, "until now", Outcome(p.Revert("", restore.Options{})), "update a, delete c")
}

func TestABareRevertNeverTakesBackARevert(t *testing.T) {
	a := newAgent(t, "a=0")
	a.Turn("a=1")
	a.Save()
	a.Put("a=2")
	a.Save()
	a.Put("a=3")
	for _, want := range []string{"2", "1", "0"} {
		a.Revert("", restore.Options{})
		Equal(t, "the content", a.Read("a"), want)
	}
	Equal(t, "at the start", defaultTurn(a.Project, restore.TurnOptions{}), "none")
	a.Turn()
	Equal(t, "after a further prompt", defaultTurn(a.Project, restore.TurnOptions{}), "none")
}

func TestABareRevertNeverTakesBackARevertOfSomePaths(t *testing.T) {
	a := newAgent(t, "a=0 b=0")
	id := a.Turn("a=1", "b=1")
	a.Save()
	a.Revert(id, restore.Options{Paths: []string{"a"}})
	Equal(t, "the default", defaultTurn(a.Project, restore.TurnOptions{}), id)
}

func TestATurnThatIsBroughtBackIsTheDefaultAgain(t *testing.T) {
	for name, bringBack := range map[string]func(*Agent){
		"by a restore": func(a *Agent) { a.Restore("4", restore.Options{}) },
		"by a kill before the first write": func(a *Agent) {
			a.Put("a=1")
			history := Must(filepath.Glob(filepath.Join(a.Config.Home, "stores", "*", "history-*")))[0]
			Check(os.WriteFile(filepath.Join(history, "pending"), []byte("AAAAAAAAAAAAAAAA 00"), 0o600))
		},
		"by an undo that is pruned": func(a *Agent) {
			a.Undo()
			drop(a, a.History()[0].ID)
		},
	} {
		a := newAgent(t, ".gitignore=data/ data/d=1 a=0")
		earlier := a.Turn("earlier=1")
		id := a.Turn("a=1", "data!")
		a.Revert(id, restore.Options{})
		bringBack(a)
		Equal(t, name, defaultTurn(a.Project, restore.TurnOptions{}), id)
		a.Restore(id, restore.Options{})
		Equal(t, name+", and gone again", defaultTurn(a.Project, restore.TurnOptions{}), earlier)
	}
}

func TestARevertThatStopsShortLeavesItsTurnTheDefault(t *testing.T) {
	for _, change := range []string{"b!", "b=1"} {
		a := newAgent(t, "a=0 b=0")
		a.Turn("earlier=1")
		id := a.Turn("a=1", change)
		a.With(func(project *restore.Project) {
			plan := Must(project.Plan(t.Context(), Must(project.Turn(t.Context(), id, restore.TurnOptions{})), restore.Options{}))
			a.Put("b=in the way")
			Equal(t, change, Outcome(Must(plan.Apply(t.Context()))), "update a, b changed")
		})
		Equal(t, "the default after "+change, defaultTurn(a.Project, restore.TurnOptions{}), id)
	}
}

func TestAPathIsNotCoveredOnlyOnce(t *testing.T) {
	a := newAgent(t, ".gitignore=.env api/f=0 api/.env=secret")
	a.Turn("api!", "api2/f=0", "api2/.env=secret")
	Equal(t, "uncovered", strings.Count(Uncovered(a.Revert("", restore.Options{})), "api2/.env"), 1)
}

func drop(a *Agent, ids ...report.CheckpointID) {
	a.With(func(project *restore.Project) { Must(project.Drop(a.T.Context(), ids...)) })
}

func TestATurnThatGoesOnAfterItsRevertIsTheDefaultAgain(t *testing.T) {
	a := newAgent(t, "a=0 b=0")
	a.Turn("earlier=1")
	a.Prompt("go")
	a.Shell("a=1")
	Equal(t, "during the turn", reverted(a.Project, ""), "update a")
	a.Shell("b=1")
	a.Stop()
	Equal(t, "after it", reverted(a.Project, ""), "update b")
}

func TestAFolderThatTheTurnBeganToIgnore(t *testing.T) {
	for _, c := range []struct{ then, outcome, uncovered string }{
		{"d!", "delete .gitignore, create d/e/f, create d/g", ""},
		{"d/g=2", "delete .gitignore", "d ignored"},
	} {
		a := newAgent(t, "d/e/f=1 d/g=1")
		id := a.Prompt("go")
		a.Shell(".gitignore=d/")
		a.Shell(c.then)
		a.Stop()
		done := a.Revert(id, restore.Options{})
		Equal(t, c.then, Outcome(done), c.outcome)
		Equal(t, c.then, Uncovered(done), c.uncovered)
	}
}

func TestProjectRevert(t *testing.T) {
	a := newAgent(t, "a=0 b=0 c=0")
	first := a.Turn("a=1")
	a.Turn("b=1")
	a.Turn("c=1")
	a.With(func(project *restore.Project) {
		revert := func(id string, paths ...string) *report.Report {
			return Must(project.Revert(t.Context(), id, restore.Options{Paths: paths}))
		}
		Equal(t, "by path", Outcome(revert("", "b")), "update b")
		Equal(t, "by id", Outcome(revert(first)), "update a")
		newest := revert("")
		Equal(t, "the newest", Outcome(newest), "update c")
		_, err := project.Revert(t.Context(), "", restore.Options{})
		Equal(t, "with none left", errors.Is(err, restore.ErrNothingToRevert), true)
		Must(project.Undo(t.Context(), newest.Undo))
	})
	expectTree(a.Project, "a=0 b=0 c=1")
}

func TestARevertReachesIntoNestedRepositories(t *testing.T) {
	a := newAgent(t, "library/f=0 clone/d/f=1|2|3|")
	a.Sub("library").Commit()
	a.Sub("clone").Commit()
	a.Git("init -q", "submodule -q add ./library module")
	a.Turn(specs("module/f=1 clone/d/f=x|2|3| clone/new=1")...)
	a.Put(specs("clone/d/f=x|2|mine|")...)
	Equal(t, "outcome", reverted(a.Project, ""), "update clone/d/f, delete clone/new, update module/f")
	Equal(t, "the merge", a.Read("clone/d/f"), "1\n2\nmine\n")
}

func TestALostRepositoryIsNamed(t *testing.T) {
	for _, c := range []struct {
		name, turn string
		startsAnew bool
		outcome    string
	}{
		{name: "with a file", turn: ".git! a!", outcome: "create a, .git (not-saved)"},
		{name: "alone", turn: ".git!", outcome: ".git (not-saved)"},
		{name: "replaced", turn: ".git! a=2", startsAnew: true, outcome: "update a, .git (not-saved)"},
	} {
		a := newAgent(t, "a=1")
		a.Commit()
		earlier := a.Turn("earlier=1")
		id := a.Prompt("go")
		call := a.Begin("")
		a.Put(specs(c.turn)...)
		if c.startsAnew {
			a.Commit()
		}
		a.End(call)
		a.Stop()
		Equal(t, c.name+": audit", Outcome(Must(a.Plan(id, restore.Options{})).Report()), c.outcome)
		Equal(t, c.name+": revert", reverted(a.Project, ""), c.outcome)
		Equal(t, c.name+": the turn before", reverted(a.Project, earlier), "delete earlier")
	}

	a := newAgent(t, "nested/f=1")
	a.Sub("nested").Commit()
	a.Turn("nested!")
	Equal(t, "a nested one", reverted(a.Project, ""), "create nested/f, nested/.git (not-saved)")
}

func TestWhatIsNoTurn(t *testing.T) {
	a := newAgent(t, "a=1")
	id := a.Turn("a=2")
	undo := a.Revert(id, restore.Options{}).Undo
	a.With(func(project *restore.Project) {
		for spec, want := range map[string]string{undo: "undo point", "2": "within turn 1", "99": "no checkpoint 99"} {
			if _, err := project.Revert(t.Context(), spec, restore.Options{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", spec, err, want)
			}
		}
		_, err := project.Revert(t.Context(), id, restore.Options{Paths: []string{"b"}})
		Equal(t, "another path", fmt.Sprint(err), "turn 1 did not change b")
	})
}

func TestPrunedCheckpointsMakeDoubt(t *testing.T) {
	a := newAgent(t, "a=0 b=0")
	id := a.Prompt("go")
	a.Shell("a=1")
	a.Put("mine=1")
	a.Shell("b=1")
	a.Stop()
	drop(a, 2)
	Equal(t, "outcome", Outcome(a.Revert(id, restore.Options{})), "update b, a conflict, mine conflict")
}

func TestATurnWhoseEndIsPrunedDoesNotSeemEmpty(t *testing.T) {
	a := newAgent(t, "a=0")
	id := a.Turn("a=1")
	drop(a, 2)
	a.With(func(project *restore.Project) {
		_, err := project.Revert(t.Context(), "", restore.Options{})
		Equal(t, "with no later checkpoint", strings.HasPrefix(fmt.Sprint(err), "the end of turn 1, checkpoint 2, is gone"), true)
	})
	a.Turn()
	Equal(t, "with one", reverted(a.Project, id), "a conflict")
}

package turns_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

func reverted(p *Project, id string) string {
	p.T.Helper()
	return Outcome(p.Revert(id, restore.Options{}))
}

// with returns an event with some more fields, given as JSON.
func with(e restore.HookEvent, fields string) restore.HookEvent {
	Check(json.Unmarshal([]byte(fields), &e))
	return e
}

// changed returns the paths that a turn shows.
func changed(p *Project, id string) string {
	var paths []string
	p.With(func(project *restore.Project) {
		turn := Must(project.Turn(p.T.Context(), id, restore.TurnOptions{}))
		Must(project.TurnChanges(p.T.Context(), turn, func(d report.Difference) { paths = append(paths, d.Path) }))
	})
	return strings.Join(paths, " ")
}

func TestMyEditsDuringATurnAreKept(t *testing.T) {
	a := newAgent(t, "a=1|2|3|4|5| b=0")
	id := a.Prompt("go")
	a.Put("before=1")
	a.Shell(specs("a=x|2|3|4|5|")...)
	a.Put(specs("a=x|2|mine|4|5|")...)
	call := a.Begin("a")
	a.Put(specs("a=x|2|mine|4|y| b=mine")...)
	a.End(call)
	a.Put("after=1")
	a.Stop()
	Equal(t, "the turn", changed(a.Project, id), "a")
	Equal(t, "outcome", reverted(a.Project, id), "update a")
	expectTree(a.Project, "a=1|2|mine|4|5| b=mine before=1 after=1")
}

func TestMyEditThatTheTurnWipedComesBack(t *testing.T) {
	a := newAgent(t, "a=1|2|3|")
	id := a.Prompt("go")
	a.Shell(specs("a=x|2|3|")...)
	a.Put(specs("a=x|2|mine|")...)
	a.Shell(specs("a=1|2|3|")...)
	a.Stop()
	reverted(a.Project, id)
	Equal(t, "the file", a.Read("a"), "1\n2\nmine\n")
}

func TestAnEditMakesItsFolders(t *testing.T) {
	a := newAgent(t, "")
	id := a.Prompt("go")
	call := a.Begin("d/e/f")
	a.Put("d/e/f=1", "mine/")
	a.End(call)
	reverted(a.Project, id)
	expectTree(a.Project, "mine/")
}

func TestAnEditInAnIgnoredFolderIsNamed(t *testing.T) {
	a := newAgent(t, ".gitignore=build/ build/d/config=1")
	a.Turn("earlier=1")
	a.Prompt("go")
	call := a.Begin("build/d/config")
	a.Put("build/d/config=2")
	a.End(call)
	a.Stop()
	Equal(t, "outcome", reverted(a.Project, ""), "build/d/config (not-saved)")
}

func TestAFormatterIsPartOfTheEdit(t *testing.T) {
	a := newAgent(t, "a=0")
	id := a.Prompt("go")
	a.Send("PostToolBatch", a.Base)
	call := a.Begin("a")
	a.Put("a=ugly")
	a.End(call)
	a.Put("a=pretty")
	a.Send("PostToolBatch", with(a.Base, fmt.Sprintf(`{"tool_calls":[{"tool_use_id":%q}]}`, call.Call)))
	a.Put("mine=1")
	a.Stop()
	reverted(a.Project, id)
	expectTree(a.Project, "a=0 mine=1")
}

func TestTwoConversations(t *testing.T) {
	a := newAgent(t, "edited=0 both=0 ours=0 theirs=0")
	b := a.Agent("two")
	ours, theirs := a.Prompt("ours"), b.Prompt("theirs")
	a.Shell("ours=1")
	command := b.Begin("")
	b.Put("theirs=1")
	edit := a.Begin("edited")
	a.Put("edited=1")
	a.End(edit)
	a.Shell("both=1")
	b.End(command)
	a.Stop()
	b.Stop()
	Equal(t, "the first's last turn", defaultTurn(a.Project, restore.TurnOptions{Session: "on"}), ours)
	a.Agent("once").Turn("other=1")
	Equal(t, "by its whole id", defaultTurn(a.Project, restore.TurnOptions{Session: "one"}), ours)
	a.With(func(project *restore.Project) {
		_, err := project.Turn(t.Context(), "", restore.TurnOptions{Session: "on"})
		Equal(t, "by the start of two ids", fmt.Sprint(err), "on starts more than one conversation's id: once and one")
	})
	Equal(t, "theirs", reverted(a.Project, theirs), "update theirs, both conflict")
	Equal(t, "ours", reverted(a.Project, ours), "update edited, update ours, both conflict")
}

// interrupt writes to a conversation's transcript what the client does at Esc.
func interrupt(a *Agent, transcript *Tree) {
	tick := min(a.Traits().TimeGrain, 50*time.Millisecond) + 5*time.Millisecond
	time.Sleep(tick)
	transcript.Put(fmt.Sprintf(`log={"type":"user","timestamp":%q,"message":{"content":[{"type":"text","text":"[Request interrupted by user]"}]}}`+"\n",
		time.Now().Format(time.RFC3339Nano)))
	time.Sleep(tick)
}

func TestAnInterruptedTurn(t *testing.T) {
	for name, goOn := range map[string]func(*Agent){
		"nothing follows": func(*Agent) {},
		"a prompt":        func(a *Agent) { a.Turn("next=1") },
		"another conversation": func(a *Agent) {
			b := a.Agent("two")
			Equal(a.T, "its turn is not in doubt", reverted(a.Project, b.Turn("next=1")), "delete next")
		},
		"the client exits": func(a *Agent) { a.Send("SessionEnd", a.Base) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "a=0 gone=0")
			transcript := New(t).Put("log=")
			a.Base.Transcript = transcript.Abs("log")
			id := a.Prompt("go")
			a.Begin("")
			a.Put("a=1", "gone!")
			interrupt(a, transcript)
			a.Put("mine=1")
			goOn(a)
			Equal(t, "outcome", reverted(a.Project, id), "update a, create gone, mine conflict")
		})
	}
}

func TestMyEditsWhileACallWaitsAreKept(t *testing.T) {
	a := newAgent(t, "")
	transcript := New(t).Put("log=")
	a.Base.Transcript = transcript.Abs("log")
	id := a.Prompt("go")
	a.Shell("a=1")
	refused := a.Begin("")
	a.Put("mine=1")
	transcript.Put(fmt.Sprintf(`log={"type":"user","timestamp":%q,"toolDenialBeforeRun":true,"message":{"content":[{"type":"tool_result","tool_use_id":%q}]}}`,
		time.Now().Add(time.Second).Format(time.RFC3339), refused.Call))
	Equal(t, "for a call that was refused", reverted(a.Project, id), "delete a")

	allowed := []turns.Call{{Turn: 1, Start: 100, End: 200}}
	for ctime, wantsDoubt := range map[int64]bool{99: true, 100: false, 200: false, 201: true} {
		change := &turns.Sighting{Path: "f", After: &tree.Node{Info: platform.Info{Kind: platform.Regular, Ctime: ctime}}}
		_, doubt := turns.Blame(1, allowed, change, platform.Traits{})
		Equal(t, "doubt for one that was allowed", doubt != "", wantsDoubt)
	}
}

func TestLookingAtAWaitingCallDoesNotMakeMyEditsItsOwn(t *testing.T) {
	a := newAgent(t, "")
	transcript := New(t).Put("log=")
	a.Base.Transcript = transcript.Abs("log")
	id := a.Prompt("go")
	a.Shell("a=1")
	refused := a.Begin("")
	a.Put("mine=1")
	a.History()
	transcript.Put(fmt.Sprintf(`log={"type":"user","timestamp":%q,"toolDenialBeforeRun":true,"message":{"content":[{"type":"tool_result","tool_use_id":%q}]}}`,
		time.Now().Add(time.Second).Format(time.RFC3339), refused.Call))
	Equal(t, "outcome", reverted(a.Project, id), "delete a")
}

func TestAnInterruptedTurnOutlastsARestore(t *testing.T) {
	a := newAgent(t, "a=0")
	id := a.Prompt("go")
	a.Begin("")
	a.Put("a=1")
	a.Restore(id, restore.Options{})
	a.Put("mine=1")
	a.Prompt("next")
	Equal(t, "the turn", changed(a.Project, id), "a")
}

func TestACommandGoesOnWhileItsTurnIsRead(t *testing.T) {
	for _, hasTranscript := range []bool{false, true} {
		a := newAgent(t, "")
		if hasTranscript {
			a.Base.Transcript = New(t).Put("log=").Abs("log")
		}
		id := a.Prompt("go")
		call := a.Begin("")
		a.Put("a=1")
		Equal(t, "so far", changed(a.Project, id), "a")
		a.Put("b=1")
		a.End(call)
		Equal(t, "in the end", changed(a.Project, id), "a b")
	}
}

func TestFailuresEndCallsAndTurns(t *testing.T) {
	a := newAgent(t, "")
	id := a.Prompt("go")
	call := a.Begin("")
	a.Put("a=1")
	a.Send("PostToolUseFailure", call)
	a.Put("mine=1")
	a.Begin("")
	a.Put("b=1")
	a.Send("StopFailure", a.Base)
	a.Put("also-mine=1")
	Equal(t, "outcome", reverted(a.Project, id), "delete a, delete b")
}

func TestTheFirstReleasesEvents(t *testing.T) {
	a := newAgent(t, "a=0")
	id := a.Prompt("go")
	a.Begin("")
	a.Put("made=1")
	a.Begin("a")
	a.Put("a=1")
	a.Prompt("next")
	Equal(t, "outcome", reverted(a.Project, id), "update a, delete made")
}

func TestTwoHooksMakeOneTurn(t *testing.T) {
	a := newAgent(t, "")
	a.Base.PromptID = "p"
	id := a.Prompt("go")
	Equal(t, "the second hook's turn", a.Prompt("go"), id)
	call := a.Begin("")
	a.Send("PreToolUse", call)
	a.Put("a=1")
	queued := a.Prompt("typed meanwhile")
	a.Put("b=1")
	a.End(call)
	a.End(call)
	a.Shell("c=1")
	Equal(t, "the first turn", changed(a.Project, id), "a b")
	Equal(t, "the queued prompt's", changed(a.Project, queued), "c")
}

func TestABackgroundCommand(t *testing.T) {
	a := newAgent(t, "a=1|2|3|")
	id := a.Prompt("go")
	call := with(a.Base, `{"tool_name":"Monitor","tool_use_id":"m","tool_input":{"command":"watch"},"tool_response":{"taskId":"t"}}`)
	a.Send("PreToolUse", call)
	a.End(call)
	a.Put(specs("a=x|2|3|")...)
	a.Send("Stop", with(a.Base, `{"background_tasks":[{"id":"t"}]}`))
	a.Put(specs("a=x|2|mine| late=1")...)
	next := a.Turn("next=1")
	a.Put("mine=1")
	Equal(t, "the next turn", reverted(a.Project, next), "delete next")
	Equal(t, "the turn", changed(a.Project, id), "a")
	Equal(t, "outcome", reverted(a.Project, ""), "update a, late conflict")
	Equal(t, "afterwards", defaultTurn(a.Project, restore.TurnOptions{}), "none")
}

func TestASubagentOutlastsItsTurn(t *testing.T) {
	a := newAgent(t, "")
	sub := a.Agent("one")
	sub.Base.Agent = "helper"
	first := a.Prompt("go")
	call := sub.Begin("")
	a.Send("Stop", with(a.Base, `{"background_tasks":[{"id":"helper"}]}`))
	a.Put("a=1")
	second := a.Prompt("meanwhile")
	sub.End(call)
	sub.Shell("b=1")
	a.Prompt("<task-notification>done")
	a.Shell("c=1")
	a.Stop()
	Equal(t, "the first turn", changed(a.Project, first), "a b")
	Equal(t, "the second", changed(a.Project, second), "c")
}

func TestWorkTrees(t *testing.T) {
	a := newAgent(t, "f=main .gitignore=trees/")
	a.Commit().Git("worktree add -q trees/entered", "worktree add -q trees/named", "worktree add -q trees/edited", "worktree add -q trees/untouched")
	in := func(name string) *Project {
		return &Project{Tree: a.Sub("trees/" + name), Config: a.Config}
	}
	main := a.Prompt("go")
	named := with(a.Base, `{"tool_name":"Bash","tool_use_id":"n","tool_input":{"command":"cd trees/named && rm f"}}`)
	a.Send("PreToolUse", named)
	a.Put("trees/named/f!")
	a.End(named)
	edit := a.Begin("trees/edited/f")
	a.Put("trees/edited/f=2")
	a.End(edit)
	a.Base.Dir = a.Abs("trees/entered")
	a.Shell("trees/entered/f!", "mine=1")
	a.Stop()
	Equal(t, "the main one", changed(a.Project, main), "")
	Equal(t, "the prompt in the one that was entered", in("entered").History()[1].Message, "go")
	Equal(t, "entered", reverted(in("entered"), ""), "create f")
	Equal(t, "named", reverted(in("named"), ""), "create f")
	Equal(t, "edited", reverted(in("edited"), ""), "update f")
	Equal(t, "untouched", in("untouched").History(), nil)
}

func TestWorkInANestedRepositoryIsProtected(t *testing.T) {
	a := newAgent(t, ".gitignore=ignored/|w/ f=0")
	a.Commit().Git("worktree add -q w")
	in := func(dir string) *Project { return &Project{Tree: a.Sub(dir), Config: a.Config} }
	a.Sub("ignored", "f=0").Commit()
	a.Sub("w/nested", "f=0").Commit()

	a.Base.Dir = a.Abs("w/nested")
	a.Turn("w/nested/f!")
	Equal(t, "within a work tree", reverted(in("w"), ""), "create nested/f")
	a.Base.Dir = a.Abs("ignored")
	a.Turn("ignored/f!", "f!")
	Equal(t, "an ignored one", reverted(in("ignored"), ""), "create f")
	Equal(t, "the project around it", reverted(a.Project, ""), "create f")
}

func TestATurnThatWasMissedIsNoPartOfTheOneBefore(t *testing.T) {
	a := newAgent(t, "a=0 b=0")
	id := a.Turn("a=1")
	a.Put("b=mine", ".linkscan.toml=[")
	for _, name := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"} {
		e := with(a.Base, `{"prompt":"next","tool_name":"Bash","tool_use_id":"missed"}`)
		e.Name = name
		Must(restore.Hook{Config: a.Config, Dir: a.Path}.Handle(t.Context(), &e))
	}
	Equal(t, "the turn before", changed(a.Project, id), "a")
}

func TestARemovedWorkTreeComesBack(t *testing.T) {
	a := newAgent(t, "f=main")
	a.Commit().Git("worktree add -q w")
	a.Base.Dir = a.Abs("w")
	a.Turn("w/work=1")
	a.Prompt("remove it")
	exit := with(a.Base, `{"tool_name":"ExitWorktree","tool_use_id":"x"}`)
	a.Send("PreToolUse", exit)
	a.Git("worktree remove --force w")
	a.Base.Dir = a.Path
	exit.Dir = a.Path
	a.End(exit)
	a.Stop()
	a.Put("f=mine", "w/sub/")
	for range 2 {
		project := Must(restore.FindSaved(t.Context(), a.Abs("w/sub"), a.Config))
		Equal(t, "the root", project.Root().Path, a.Abs("w"))
		done := Must(project.Restore(t.Context(), "latest", restore.Options{KeepNew: true}))
		Equal(t, "notes", done.Notes, nil)
		Must(project.Save(t.Context(), restore.SaveOptions{}))
		Check(project.Close())
	}
	Equal(t, "files", []string{a.Read("f"), a.Read("w/f"), a.Read("w/work")}, []string{"mine", "main", "1"})
}

func TestASubfolderStartProtectsTheRepository(t *testing.T) {
	p := newAgent(t, "api/a=1 shared/s=1").Project
	p.Commit()
	a := (&Project{Tree: p.Sub("api"), Config: p.Config}).Agent("one")
	a.Prompt("go")
	call := a.Begin("")
	p.Put("shared!")
	a.End(call)
	Equal(t, "outcome", reverted(p, ""), "create shared/s")

	a.Prompt("go")
	for _, spec := range []string{".git!", "shared!"} {
		call = a.Begin("")
		p.Put(spec)
		a.End(call)
	}
	Equal(t, "once .git is gone", reverted(p, ""), "create shared/s, .git (not-saved)")
}

func TestGitCommandsTakeTheRestBack(t *testing.T) {
	for _, c := range []struct{ setup, turn string }{
		{"commit -qm first", "add -A, commit -qm second"},
		{"commit -qm first", "checkout -qb other, add -A, commit -qm second"},
		{"commit -qm first", "checkout -q --detach, branch -qD main"},
		{"commit -qm first, checkout -q --detach", "checkout -q main, add -A, commit -qm second"},
		{"commit -qm first, commit -q --allow-empty -m second", "reset -q --hard HEAD~"},
		{"rm -qr --cached .", "add -A, commit -qm first"},
	} {
		a := newAgent(t, "a=1")
		a.Git("init -q -b main", "add -A")
		a.Git(strings.Split(c.setup, ", ")...)
		a.Put("a=dirty", "untracked=1")
		before := a.Git("status --porcelain=v2 --branch")
		id := a.Prompt("go")
		call := a.Begin("")
		a.Put("b=1").Git(strings.Split(c.turn, ", ")...)
		a.End(call)
		a.With(func(project *restore.Project) {
			turn := Must(project.Turn(t.Context(), id, restore.TurnOptions{}))
			Equal(t, "the same for a restore", Must(project.Source(t.Context(), id, restore.SourceOptions{})).Git, turn.Git)
			Must(project.Revert(t.Context(), id, restore.Options{}))
			for _, args := range turn.Git.Commands {
				a.Run("git", args...)
			}
		})
		Equal(t, c.turn, a.Git("status --porcelain=v2 --branch"), before)
	}
}

func TestNoGitCommandTakesBackTheCommitOfAnother(t *testing.T) {
	commit := func(a *Agent) { a.Put("c=1").Git("add c", "commit -qm c") }
	for name, c := range map[string]struct {
		between     func(*Agent)
		hasCommands bool
	}{
		"mine": {commit, false},
		"another conversation's": {func(a *Agent) {
			b := a.Agent("two")
			b.Prompt("go")
			call := b.Begin("")
			commit(b)
			b.End(call)
		}, false},
		"the turn's, in a call that changes no file": {func(a *Agent) {
			call := a.Begin("")
			a.Git("commit -qam a")
			a.End(call)
		}, true},
	} {
		a := newAgent(t, "a=0")
		a.Commit()
		id := a.Prompt("go")
		a.Shell("a=1")
		c.between(a)
		a.Shell("a=2")
		a.Stop()
		a.With(func(project *restore.Project) {
			turn := Must(project.Turn(t.Context(), id, restore.TurnOptions{}))
			Equal(t, name, len(turn.Git.Commands) > 0, c.hasCommands)
		})
	}
}

func TestTheNearestListedFolderIsTheProject(t *testing.T) {
	outer := NewProject(New(t).Sub("outer"))
	inner := &Project{Tree: outer.Sub("inner"), Config: outer.Config}
	t.Setenv("CLAUDE_CONFIG_DIR", New(t).Path)
	for _, p := range []*Project{outer, inner} {
		p.With(func(project *restore.Project) {
			Must(project.InstallHook(t.Context(), restore.HookOptions{Program: "/bin/linkscan"}))
		})
	}
	Equal(t, "the turn there", inner.Agent("one").Prompt("go"), "1")
}

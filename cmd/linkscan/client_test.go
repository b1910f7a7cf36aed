//go:build client && linux

package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
)

func subagent(prompt string, more object) []object {
	input := object{"description": "helper", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": false}
	for key, value := range more {
		input[key] = value
	}
	return call("Agent", input)
}

func (l *lab) files() State { return l.State().Without(".git") }

func (c *client) expectTold(text string) {
	c.T.Helper()
	if !strings.Contains(c.said.String(), text) {
		c.T.Errorf("the user was not told %q:\n%s", text, &c.said)
	}
	Equal(c.T, "the model heard it", strings.Contains(c.heard.String(), text), false)
}

func TestRealClientEveryKindOfCall(t *testing.T) {
	l := newLab(t, "edited=before\n", "by-subagent=before\n", "src/a=1", "moved=1", "shared=before\n", "twin=>shared")
	before := l.files()
	c := l.start()
	c.turn(l.edit("edited", "before", "after"), l.edit("shared", "before", "after"),
		bash("rm -rf src; exit 1"), bash("mkdir d && cd d && mv ../moved here"),
		subagent(l.script(l.edit("by-subagent", "before", "after")), nil),
		call("Monitor", object{"command": "sleep 0.2; touch '" + l.Abs("watched") + "'", "description": "watch", "timeout_ms": 5000}),
		bash("sleep 2"))
	after := l.files()
	Equal(t, "what the client changed", after.Differing(before), []string{"by-subagent", "d", "d/here", "edited", "moved", "shared", "src", "src/a", "watched"})
	c.expectTold("shared is hard-linked")
	t.Log(linkscan(l.Tree, "list").stdout, linkscan(l.Tree, "show", "latest", "--stat").stdout)

	expect(t, linkscan(l.Tree, "restore", "claude"), 0, "Restored (2)\n  update  edited\n  update  shared\n")
	for _, back := range [][]string{{"restore", "latest"}, {"revert"}} {
		expect(t, linkscan(l.Tree, "undo"), 0, "Restore complete")
		l.files().Expect(t, "after undo", after)
		expect(t, linkscan(l.Tree, back...), 0, " complete")
		l.files().Expect(t, "after "+back[0], before)
		Equal(t, "the names of the file that the edit detached", l.Info("shared").Links, 2)
	}
}

func TestRealClientEditAndHandEdit(t *testing.T) {
	l := newLab(t, "a=one\ntwo\nthree\n")
	// The project's formatter runs beside our hook, and ends after it.
	l.Put(`.claude/settings.json={"hooks":{"PostToolUse":[{"matcher":"Edit","hooks":[{"type":"command","command":"sleep 0.5; sed -i s/1/ONE/ a"}]}]}}`)
	l.start().turn(l.edit("a", "one", "1"))
	Equal(t, "after the turn", l.Read("a"), "ONE\ntwo\nthree\n")
	l.Put("a=ONE\ntwo\nmine\n", "notes=mine")
	expect(t, linkscan(l.Tree, "revert"), 0, "Revert complete: 1 path changed")
	Equal(t, "files", []string{l.Read("a"), l.Read("notes")}, []string{"one\ntwo\nmine\n", "mine"})
}

func TestRealClientWorkTrees(t *testing.T) {
	l := newLab(t, "f=1", ".gitignore=.claude/")
	c := l.start()
	c.turn(subagent(l.script(bash("rm f; echo work >new")), object{"isolation": "worktree"}))
	ofSubagent := Open(t, platform.OS(), Must(filepath.Glob(l.Abs(".claude/worktrees/agent-*")))[0])
	expect(t, linkscan(ofSubagent, "revert"), 0, "create  f", "delete  new")

	c.turn(call("EnterWorktree", object{"name": "w"}), bash("echo precious >p"))
	c.turn(bash("rm p"))
	expect(t, linkscan(l.Sub(".claude/worktrees/w"), "revert"), 0, "create  p")

	c.turn(call("ExitWorktree", object{"action": "remove", "discard_changes": true}))
	Equal(t, "it is removed", l.Info(".claude/worktrees/w").Kind, platform.Unknown)
	removed := l.Put("f=mine").Sub(".claude/worktrees/w")
	expect(t, linkscan(removed, "restore", "latest"), 0, "this was a git work tree")
	Equal(t, "files", []string{removed.Read("p"), l.Read("f")}, []string{"precious\n", "mine"})
}

func TestRealClientGitClean(t *testing.T) {
	l := newLab(t, "a=1", ".gitignore=.env\nbuild/")
	l.Put(".env=KEY=1", "untracked=1", "build/config=before")
	c := l.start()
	c.turn(bash("git clean -fdx"))
	c.expectTold("deleted .env")
	expect(t, linkscan(l.Tree, "revert"), 0, "create  .env", "create  untracked", "build  not-saved")
	Equal(t, ".env", l.Read(".env"), "KEY=1")

	// The hook is still there for the next conversation.
	l.Put("build/config=before")
	l.start().turn(bash("rm a"), l.edit("build/config", "before", "after"), bash("sleep 0.5"))
	r := linkscan(l.Tree, "revert")
	expect(t, r, 0, "create  a", "own backups hold")
	l.Run("sh", "-c", regexp.MustCompile(`linkscan restore claude:.*`).FindString(r.stderr))
	Equal(t, "the file in an ignored folder", l.Read("build/config"), "before")
}

func TestRealClientInterrupt(t *testing.T) {
	l := newLab(t, "a=1", "b=1")
	c := l.start()
	c.begin(bash("rm a"), bash("echo 2 >b; touch ../running; sleep 60"))
	l.await("running")
	c.control(object{"subtype": "interrupt"})
	c.readUntil("result")
	time.Sleep(500 * time.Millisecond) // the transcript is written in the background
	l.Put("mine=1")
	linkscan(l.Tree, "revert")
	Equal(t, "files", []string{l.Read("a"), l.Read("b"), l.Read("mine")}, []string{"1", "1", "1"})
}

func TestRealClientTwoConversations(t *testing.T) {
	l := newLab(t, "a=0\n", "b=0\n")
	ours, theirs := l.start(), l.start()
	theirs.begin(bash("echo B >b; touch ../running; until [ -e ../done ]; do sleep 0.1; done"))
	l.await("running")
	ours.turn(l.edit("a", "0", "A"), bash("touch both"))
	l.top.Put("done=")
	theirs.readUntil("result")
	expect(t, linkscan(l.Tree, "revert", "--session", ours.session[:8]), 1, "update  a", "both  conflict")
	Equal(t, "files", l.Read("a")+l.Read("b"), "0\nB\n")
	expect(t, linkscan(l.Tree, "revert", "--session", theirs.session), 1, "Restored (1)\n  update  b")
}

func TestRealClientPartlySkippedRewind(t *testing.T) {
	l := newLab(t, "a=v0\n", "b=v0\n")
	c := l.start()
	var prompts []string
	for _, step := range [][2]string{{"v0", "v1"}, {"v1", "v2"}, {"v2", "v3"}} {
		prompts = append(prompts, c.turn(l.edit("a", step[0], step[1]), l.edit("b", step[0], step[1])))
		time.Sleep(300 * time.Millisecond) // the client's snapshot is taken in the background
	}
	l.top.Put("twin=>my project/b")
	c.control(object{"subtype": "rewind_files", "user_message_id": prompts[1]})
	Equal(t, "after the rewind", l.Read("a")+l.Read("b"), "v1\nv3\n")

	r := linkscan(l.Tree, "audit", "claude")
	t.Log(r.stdout, r.stderr)
	expect(t, r, 1, "0 paths to change", prompts[1][:8], "rewound to")
	Equal(t, "how often the skip is printed", strings.Count(r.stdout, "  b  hardlink"), 1)
	l.Run("sh", "-c", regexp.MustCompile(`linkscan check --fix.*`).FindString(r.stdout))
	c.control(object{"subtype": "rewind_files", "user_message_id": prompts[1]})
	Equal(t, "after the fix and another rewind", l.Read("a")+l.Read("b")+l.top.Read("twin"), "v1\nv1\nv3\n")
}

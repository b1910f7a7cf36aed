//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
)

// A screen is a shell in a tmux of its own.
type screen struct {
	*Tree
	socket string
}

func newScreen(tree *Tree) screen {
	dir := Must(os.MkdirTemp("/tmp", "tmux")) //nolint:usetesting // a socket's path must be short
	s := screen{tree, dir + "/socket"}
	tree.T.Cleanup(func() { Check(os.RemoveAll(dir)) })
	s.tmux("new-session", "-d", "-x", "110", "-y", "30", "sh", "-i") // two words need no login shell
	return s
}

func (s screen) tmux(args ...string) string {
	return s.Run("tmux", append([]string{"-u", "-f", "/dev/null", "-S", s.socket}, args...)...)
}

// press sends keys, and returns the screen once it shows a text.
func (s screen) press(awaited string, keys ...string) (shown string) {
	s.T.Helper()
	s.tmux(append([]string{"send-keys"}, keys...)...)
	return s.await(awaited)
}

// await returns the screen once it shows a text.
func (s screen) await(awaited string) (shown string) {
	s.T.Helper()
	for range 3000 {
		if shown = s.tmux("capture-pane", "-p"); strings.Contains(shown, awaited) {
			return shown
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.T.Fatalf("no %q on the screen:\n%s", awaited, shown)
	return shown
}

func TestRewindOnATerminal(t *testing.T) {
	tree := New(t)
	s := newScreen(tree)
	defer s.tmux("kill-server")
	s.press(`"linkscan save" takes one`, "linkscan rewind", "Enter")
	for _, version := range []string{"first", "second"} {
		tree.Put("f="+version).Run("linkscan", "save", "-m", version)
	}
	tree.Put("f=third")
	s.press("> 2 ", "clear; linkscan rewind", "Enter")
	s.press("Nothing was changed", "Escape")
	s.press("> 2 ", "clear; linkscan rewind", "Enter")
	s.press("> 1 ", "Down")
	s.press("2: go back", "Enter")
	s.press("Restore?", "2")
	Equal(t, "before the answer", tree.Read("f"), "third")
	s.press("To undo: linkscan undo 3", "y")
	Equal(t, "after it", tree.Read("f"), "first")
}

func TestRewindRedrawsAfterAResize(t *testing.T) {
	tree := New(t).Put("f=1")
	tree.Run("linkscan", "save", "-m", strings.Repeat("long ", 30)+"END")
	s := newScreen(tree)
	defer s.tmux("kill-server")
	s.press("1 of 1", "linkscan rewind", "Enter")
	s.tmux("resize-window", "-x", "220")
	s.await("long END")
}

func TestRewindEndsAtASignal(t *testing.T) {
	tree := New(t).Put("f=1")
	tree.Run("linkscan", "save")
	tree.Put("f=2")
	pidFile := New(t).Abs("pid")
	s := newScreen(tree)
	defer s.tmux("kill-server")
	start := "clear; sh -c 'echo $$ > " + pidFile + "; exec linkscan rewind'; echo status $?"
	terminate := func() {
		tree.Run("sh", "-c", "kill $(cat "+pidFile+")")
		s.await("status 130")
	}
	s.press("1 of 1", start, "Enter")
	terminate()
	s.press("1 of 1", start, "Enter")
	s.press("Restore?", "Enter", "2")
	terminate()
}

func TestRewindFiltersAndReverts(t *testing.T) {
	tree := New(t)
	for i, prompt := range []string{"로그인 화면을 고쳐 주세요", "결제 모듈 정리", "add a test"} {
		event := `{"hook_event_name":%q,"session_id":"3c6997a0-1","prompt":%q,"tool_name":"Bash"}`
		for _, name := range []string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"} {
			if name == "PostToolUse" {
				tree.Put(fmt.Sprint("file", i, "=text"))
			}
			hook := command(tree, "hook", "run")
			hook.Stdin = strings.NewReader(fmt.Sprintf(event, name, prompt))
			Equal(t, name, run(hook), result{})
		}
	}
	s := newScreen(tree)
	defer s.tmux("kill-server")
	if shown := s.press("1 of 3", "linkscan rewind", "Enter"); !strings.Contains(shown, "3c6997a0") || !strings.Contains(shown, "create  file2") {
		t.Errorf("the screen is:\n%s", shown)
	}
	s.press("create  file0", "file0")
	s.press("1 of 3", "Escape")
	s.press("Nothing matches", "결제x")
	s.press("create  file1", "BSpace")
	s.press("1: revert this turn", "Enter")
	s.press("Revert?", "1")
	s.press("To undo", "y")
	Equal(t, "what is left", tree.State().Differing(State{}), []string{"file0", "file2"})
}

func TestOnlyATerminalFoldsPackageFolders(t *testing.T) {
	tree := New(t).Put("node_modules/broken->nothing", "node_modules/package/")
	for i := range 300 {
		tree.Put(fmt.Sprint("node_modules/l", i, "->package"))
	}
	s := newScreen(tree)
	defer s.tmux("kill-server")
	if shown := s.press("1 broken", "linkscan", "Enter"); !strings.Contains(shown, "301 symlinks; --all") || !strings.Contains(shown, "(broken)") || strings.Contains(shown, "l99") {
		t.Errorf("the screen is:\n%s", shown)
	}
	s.press("node_modules/l99 ", "linkscan --all", "Enter")
	Equal(t, "lines in a pipe", strings.Count(linkscan(tree).stdout, "\n"), 301)
}

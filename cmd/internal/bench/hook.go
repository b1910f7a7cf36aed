//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// A conversation makes the events that Claude Code sends while its agent works in dir.
type conversation struct {
	*bench
	dir   string
	calls int
}

const hookCommand = "linkscan hook run"

type fields map[string]any

func (c *conversation) event(name string, e fields) string {
	e["hook_event_name"] = name
	e["session_id"] = "bench"
	e["cwd"] = c.dir
	e["transcript_path"] = ""
	return string(must(json.Marshal(e)))
}

func (c *conversation) prompt() string { return c.event("UserPromptSubmit", fields{"prompt": "go on"}) }
func (c *conversation) stop() string   { return c.event("Stop", fields{}) }

// call returns the events before and after a new call of a tool, and the one that ends its batch.
func (c *conversation) call(tool string, input fields) (before, after, batch string) {
	c.calls++
	id := fmt.Sprint("call", c.calls)
	before = c.event("PreToolUse", fields{"tool_name": tool, "tool_use_id": id, "tool_input": input})
	after = c.event("PostToolUse", fields{"tool_name": tool, "tool_use_id": id, "tool_input": input})
	batch = c.event("PostToolBatch", fields{"tool_calls": []fields{{"tool_use_id": id}}})
	return before, after, batch
}

func hookRunner(name string) *runner { return &runner{name: name, command: hookCommand, silent: true} }

// send runs the hook on an event, and adds its time to r.
func (c *conversation) send(r *runner, event string) {
	r.stdin = event
	c.run(c.dir, r)
}

// turn goes through a prompt and one shell command, which does work.
func (c *conversation) turn(work func()) {
	hook := hookRunner("")
	before, after, _ := c.call("Bash", fields{"command": "make"})
	c.send(hook, c.prompt())
	c.send(hook, before)
	work()
	c.send(hook, after)
	c.send(hook, c.stop())
	check(hook.err)
}

// The first file that makeSource makes.
const firstFile = "part0/module0/unit0/file0.c"

// addLine appends a line to a file.
func addLine(path string) {
	f := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
	must(fmt.Fprintln(f, time.Now().UnixNano()))
	check(f.Close())
}

// makeProject makes a repository with files for the hook to hold: ignored ones, and one behind a link.
func (b *bench) makeProject(name string, files int) string {
	dir := b.makeSource(b.folder(name), files, 8000)
	b.sh(dir, `echo '.env*' >> .gitignore
		for i in 1 2 3 4 5 6 7 8 9 10; do echo "KEY=$i" > .env.$i; done
		echo shared > ../dotfile
		ln -s ../dotfile dotfile
		`+commitAll)
	return dir
}

func (b *bench) hook() {
	dir := b.makeProject("tree", 2000)
	b.sh(dir, shadowNew+"; sleep 1; "+shadowSave+"; "+shadowSave)
	agent := &conversation{bench: b, dir: dir}
	change := func() {
		addLine(dir + "/" + firstFile)
		time.Sleep(30 * time.Millisecond) // for the clock to tick
	}
	agent.turn(change)

	prompt := hookRunner("a prompt")
	beforeShell := hookRunner("before a command")
	afterReading := hookRunner("after a command, no change")
	afterWriting := hookRunner("after a command, one change")
	beforeEdit := hookRunner("before an edit")
	afterEdit := hookRunner("after an edit")
	endOfBatch := hookRunner("the end of a batch, one change")
	stop := hookRunner("the end of a turn")
	promptAfterChange := hookRunner("a prompt, one change")
	idle := &runner{name: "shadow git, no change", command: shadowSave, goal: 2.5}
	busy := &runner{name: "shadow git, one change", command: shadowSave, goal: 2.5}
	for range 3 * b.runs {
		agent.send(prompt, agent.prompt())

		before, after, _ := agent.call("Bash", fields{"command": "ls"})
		agent.send(beforeShell, before)
		agent.send(afterReading, after)

		before, after, _ = agent.call("Bash", fields{"command": "make"})
		agent.send(beforeShell, before)
		change()
		agent.send(afterWriting, after)

		before, after, batch := agent.call("Edit", fields{"file_path": dir + "/" + firstFile})
		agent.send(beforeEdit, before)
		change()
		agent.send(afterEdit, after)
		agent.send(endOfBatch, batch)
		agent.send(stop, agent.stop())

		change()
		agent.send(promptAfterChange, agent.prompt())
		agent.send(stop, agent.stop())

		b.run(dir, busy)
		b.run(dir, idle)
	}
	for _, event := range []*runner{prompt, beforeShell, afterReading, beforeEdit, stop} {
		b.table.compare("hook: "+event.name, event, idle)
	}
	for _, event := range []*runner{promptAfterChange, afterWriting, afterEdit, endOfBatch} {
		b.table.compare("hook: "+event.name, event, busy)
	}
}

//go:build client && linux

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
)

type object = map[string]any

// A model stands in for the API. A prompt with [[name]] in it plays the tool calls of
// that name, one for each request.
type model struct {
	scripts map[string][]object
	mu      sync.Mutex
	heard   strings.Builder
}

func (m *model) next(messages []object, hasTools bool) object {
	name, played := "", 0
	for _, message := range messages {
		text := string(Must(json.Marshal(message["content"])))
		if message["role"] == "assistant" {
			played += strings.Count(text, `"type":"tool_use"`)
		} else if found := regexp.MustCompile(`\[\[(\w+)\]\]`).FindStringSubmatch(text); found != nil && !strings.Contains(text, "tool_result") {
			name, played = found[1], 0
		}
		m.mu.Lock()
		m.heard.WriteString(text)
		m.mu.Unlock()
	}
	if calls := m.scripts[name]; hasTools && played < len(calls) {
		return object{"type": "tool_use", "id": fmt.Sprint("toolu_", name, played), "name": calls[played]["tool"], "input": calls[played]["input"]}
	}
	return object{"type": "text", "text": "done"}
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model           string
		Messages, Tools []object
	}
	if r.URL.Path != "/v1/messages" || json.NewDecoder(r.Body).Decode(&request) != nil {
		http.NotFound(w, r)
		return
	}
	block := m.next(request.Messages, len(request.Tools) > 0)
	delta, stop := object{"type": "text_delta", "text": ""}, "end_turn"
	if block["type"] == "tool_use" {
		delta, stop = object{"type": "input_json_delta", "partial_json": string(Must(json.Marshal(block["input"])))}, "tool_use"
		block["input"] = object{}
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "message_start", "message": object{"id": fmt.Sprint("msg_", block["id"], len(request.Messages)), "type": "message", "role": "assistant", "model": request.Model, "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block}, {"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0}, {"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage}, {"type": "message_stop"},
	} {
		Must(fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], Must(json.Marshal(event))))
	}
}

func TestRealClient(t *testing.T) {
	if len(Must(net.Interfaces())) != 1 || os.Getenv("LINKSCAN_TEST_CLIENT") == "" {
		t.Fatal("run this through .ci/client, which cuts the network off")
	}
	top := New(t)
	project := top.Sub("my project", "edited=before\n", "by-subagent=before\n", "src/a=1", "moved=1", "shared=before\n", "twin=>shared").Commit()
	call := func(tool string, input object) object { return object{"tool": tool, "input": input} }
	edit := func(path string) []object {
		path = project.Abs(path)
		return []object{call("Read", object{"file_path": path}), call("Edit", object{"file_path": path, "old_string": "before", "new_string": "after"})}
	}
	m := &model{scripts: map[string][]object{
		"work": append(append(edit("edited"), edit("shared")...),
			call("Bash", object{"command": "rm -rf src"}), call("Bash", object{"command": "mkdir d && cd d && mv ../moved here"}),
			call("Agent", object{"description": "helper", "prompt": "run [[sub]]", "subagent_type": "general-purpose", "run_in_background": false}),
			call("Bash", object{"command": "sleep 2"})),
		"sub": edit("by-subagent"),
	}}
	server := httptest.NewServer(m)
	defer server.Close()

	// A program whose path has a space in it installs the hook.
	top.Put("my tools/", "tmp/").Run("cp", Must(exec.LookPath("linkscan")), "my tools/linkscan")
	project.Run(top.Abs("my tools/linkscan"), "hook", "install")
	before := project.State()
	client := exec.CommandContext(t.Context(), os.Getenv("LINKSCAN_TEST_CLIENT"), "-p", "run [[work]]", "--verbose", "--output-format", "stream-json",
		"--permission-mode", "acceptEdits", "--allowedTools", "Read,Edit,Bash,Agent,Task")
	client.Dir, client.Env = project.Path, []string{
		"PATH=/usr/bin:/bin", "SHELL=/bin/bash", "TMPDIR=" + top.Abs("tmp"), "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=" + server.URL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING=1",
	}
	for _, name := range []string{"HOME", "CLAUDE_CONFIG_DIR", "LINKSCAN_HOME"} {
		client.Env = append(client.Env, name+"="+os.Getenv(name))
	}
	session := run(client)
	after := project.State()
	Equal(t, "what the client changed", after.Differing(before), []string{"by-subagent", "d", "d/here", "edited", "moved", "shared", "src", "src/a"})
	expect(t, session, 0, "shared is hard-linked")
	Equal(t, "the model heard from the hook", strings.Contains(m.heard.String(), "hard-linked"), false)
	t.Log(linkscan(project, "list").stdout, linkscan(project, "list", "claude").stdout)

	expect(t, linkscan(project, "restore", "claude"), 0, "Restored (2)\n  update  edited\n  update  shared\n")
	expect(t, linkscan(project, "undo"), 0, "Restore complete")
	project.State().Expect(t, "after undo", after)
	expect(t, linkscan(project, "restore", "latest"), 0, "Restore complete")
	project.State().Expect(t, "after the restore", before)
	Equal(t, "the names of the file that the edit detached", project.Info("shared").Links, 2)
}

package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/linkscan/linkscan/internal/text"
)

// The hook events that linkscan listens to.
const (
	PromptEvent = "UserPromptSubmit"
	ToolEvent   = "PreToolUse"
)

// The tools that it listens to, as matchers.
const (
	ShellTools = "Bash|PowerShell"
	EditTools  = "Edit|MultiEdit|Write|NotebookEdit"
)

// Event is what the client tells a hook.
type Event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	Prompt  string `json:"prompt"`
	Tool    string `json:"tool_name"`
	Input   struct {
		Command  string `json:"command"`
		File     string `json:"file_path"`
		Notebook string `json:"notebook_path"`
	} `json:"tool_input"`
}

// Edited returns the absolute path of the file that an editing tool is about to write.
func (e *Event) Edited() string { return cmp.Or(e.Input.File, e.Input.Notebook) }

// ReadEvent reads one event.
func ReadEvent(in io.Reader) (*Event, error) {
	e := new(Event)
	// Another tool's input may use the same keys for other things.
	var otherType *json.UnmarshalTypeError
	if err := json.NewDecoder(text.NewReader(in)).Decode(e); err != nil && (!errors.As(err, &otherType) || e.Name == "") {
		return e, fmt.Errorf("the event on standard input is not a JSON object: %w", err)
	}
	return e, nil
}

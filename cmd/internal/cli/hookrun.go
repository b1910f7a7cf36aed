package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// The hook must never block the client, and nothing that it says may reach the model.
// So it always exits 0, and prints only a systemMessage, which the user alone sees.

type hookFlags struct {
	timeout           time.Duration
	listed, supervise bool
}

func (a *app) hookRunCommand() *cobra.Command {
	var f hookFlags
	c := &cobra.Command{
		Use:   "run",
		Short: "Handle one event from Claude Code",
		Long: `Read one hook event on standard input. At a prompt, and around each tool call that may
change files, take a checkpoint. Before an edit, warn if it will detach a hard link or
leave the project. LINKSCAN_DISABLE=1 turns it off.`,
		Example:     `  echo '{"hook_event_name":"UserPromptSubmit","prompt":"try"}' | linkscan hook run`,
		Annotations: map[string]string{leavesNothing: "yes"},
		RunE: func(*cobra.Command, []string) error {
			a.hookRun(f)
			return nil
		},
	}
	flags := c.Flags()
	flags.DurationVar(&f.timeout, "timeout", claude.Timeout*time.Second*2/3, "give up after this long, keeping what was stored")
	flags.BoolVar(&f.listed, "listed", false, `do nothing outside the projects in which "hook install" was run`)
	// A Go program that crashes exits 2, which blocks the client. On Unix, the hook's shell sees to that.
	flags.BoolVar(&f.supervise, "supervise", platform.OS().Syntax() == platform.Windows, "work in a second process, and exit 0 even if it crashes")
	return c
}

func (a *app) tellUser(messages ...string) {
	if len(messages) == 0 {
		return
	}
	lines := make([]string, len(messages))
	for i, message := range messages {
		lines[i] = "linkscan: " + output.Safe(message)
	}
	text, _ := json.Marshal(map[string]string{"systemMessage": strings.Join(lines, "\n")}) // strings always encode
	a.out.Line(string(text))
}

func (a *app) hookRun(f hookFlags) {
	if isHookDisabled() {
		return
	}
	if f.supervise {
		a.superviseHook(f)
		return
	}
	ctx, stop := context.WithTimeout(a.ctx, f.timeout)
	defer stop()
	hook := restore.Hook{Config: restore.Config{PruneDue: pruneLater}, Dir: os.Getenv("CLAUDE_PROJECT_DIR"), Listed: f.listed}
	answer := make(chan []string, 1)
	go func() { answer <- handleEvent(ctx, hook) }()
	// A hung disk or an input that never ends does not heed the context.
	select {
	case messages := <-answer:
		a.tellUser(messages...)
	case <-time.After(f.timeout + claude.Timeout*time.Second/5):
		a.tellUser("no checkpoint was taken: the hook got no answer from its input or the disk")
	}
}

func isHookDisabled() bool {
	value := os.Getenv("LINKSCAN_DISABLE")
	return value != "" && value != "0"
}

func (a *app) superviseHook(f hookFlags) {
	self, err := os.Executable()
	if err != nil {
		a.tellUser("no checkpoint was taken: " + err.Error())
		return
	}
	worker := exec.CommandContext(a.ctx, self, "hook", "run", "--supervise=false", fmt.Sprint("--listed=", f.listed), fmt.Sprint("--timeout=", f.timeout))
	worker.Stdin = os.Stdin
	worker.Stderr = os.Stderr
	answer, err := worker.Output()
	if err != nil {
		a.tellUser("no checkpoint was taken, because the hook crashed: " + err.Error())
		return
	}
	_, _ = a.out.Write(answer) // Flush reports any error
}

// handleEvent reads an event and handles it. It returns what to tell the user.
func handleEvent(ctx context.Context, hook restore.Hook) (messages []string) {
	event, err := restore.ReadHookEvent(os.Stdin)
	if err != nil {
		return []string{err.Error()}
	}
	// A conversation hears of each problem once.
	tellOnce := func(message string) {
		if message != "" && hook.IsNews(event.Session, message) {
			messages = append(messages, message)
		}
	}
	projects, err := hook.Handle(ctx, event)
	tellOnce(hookFailure(err))
	for _, watched := range projects {
		tellOnce(hookFailure(watched.Err))
		tellOnce(leftOutWarning(watched))
		messages = append(messages, keptNotices(watched, hook.Dir)...)
	}
	if event.Name == claude.ToolEvent && event.Edited() != "" && len(projects) > 0 {
		messages = append(messages, editWarnings(ctx, projects[0].Root, event.Edited(), hook.Dir)...)
	}
	return messages
}

func hookFailure(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, restore.ErrNotHeld):
		return err.Error()
	case errors.Is(err, restore.ErrTooBroad):
		return "no checkpoint was taken: " + err.Error() + "; start Claude Code in a project"
	case errors.Is(err, context.DeadlineExceeded):
		return `the checkpoint could not be finished in time: what was stored is kept, and the next one goes on from there; "linkscan save" finishes it now`
	}
	return "no checkpoint was taken: " + err.Error()
}

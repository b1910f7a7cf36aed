package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
)

// This file takes one of the client's events to each project that it concerns. hookroots.go finds
// those, and watchevent.go handles the event in one.

// HookEvent is what Claude Code tells a hook.
type HookEvent = claude.Event

// ReadHookEvent reads the JSON of one event.
func ReadHookEvent(in io.Reader) (*HookEvent, error) { return claude.ReadEvent(in) }

// Hook records the turns of Claude Code's conversations.
type Hook struct {
	Config
	// Dir is where the client was started. The default is the event's folder.
	Dir string
	// Listed confines the hook to the projects that [Project.InstallHook] has listed.
	Listed bool
}

// Handle takes the checkpoints that an event calls for, in each project that it concerns. For an
// event that starts something, the first is the one that the agent is working in.
func (h Hook) Handle(ctx context.Context, e *HookEvent) ([]report.Watched, error) {
	home, err := h.home()
	if err != nil {
		return nil, err
	}
	d := &dispatch{Hook: h, ctx: ctx, event: e, conversation: hookstate.Of(home, e.Session)}
	isProtected, err := d.findProject(home)
	if !isProtected {
		return nil, err
	}
	isCall := e.Command() != "" || e.Edited() != ""
	switch e.Name {
	case claude.PromptEvent:
		err = d.prompt()
		if hookstate.IsSweepDue(home) {
			_ = h.sweep(ctx, turns.LongestSilence) // it is no part of this event, and "prune" reports what fails
		}
	case claude.ToolEvent:
		if isCall {
			d.enter(d.rootsOfCall(), (*watcher).beginCall)
		}
	case claude.ToolDoneEvent, claude.ToolFailedEvent:
		if isCall {
			d.endCall()
		}
	case claude.BatchEvent:
		d.conversation.NoteBatch()
		d.revisit("", (*watcher).endBatch)
	case claude.StopEvent, claude.StopFailedEvent:
		d.revisit("", (*watcher).stop)
	case claude.SessionEndEvent:
		d.revisit("", (*watcher).endSession)
		err = d.conversation.End()
	}
	return d.watched, err
}

// IsNews reports whether a conversation has yet to be told something, and takes it as told.
func (h Hook) IsNews(session, message string) bool {
	home, err := h.home()
	if err != nil {
		home = os.DevNull // nothing can be made below it, so the temporary folder is used
	}
	return session == "" || hookstate.Of(home, session).IsNews(message)
}

// A dispatch handles one event.
type dispatch struct {
	Hook
	ctx          context.Context
	event        *HookEvent
	conversation hookstate.Conversation
	// start is where the client was started, project the one there, and repo its repository, if any.
	start   string
	project hookstate.Project
	repo    *git.Repo

	watched []report.Watched
	// found says that some project knew the event's call.
	found bool
}

func (d *dispatch) prompt() error {
	e := d.event
	root, _ := d.rootOf(e.Dir, d.project.Root)
	if claude.IsNotification(e.Prompt) {
		d.enter([]string{root}, (*watcher).notification)
		return nil
	}
	// Two hooks that hear of one prompt make the same key, and so one turn.
	key := fmt.Sprintf("%s/%x", cmp.Or(e.PromptID, rand.Text()), crc32.ChecksumIEEE([]byte(e.Prompt)))
	if err := d.conversation.SetPrompt(hookstate.Prompt{Key: key, Text: e.Prompt}); err != nil {
		return err
	}
	d.enter([]string{root}, (*watcher).prompt)
	d.revisit(root, (*watcher).promptElsewhere)
	return nil
}

func (d *dispatch) endCall() {
	// Other hooks, such as a formatter, may still be at work on an edited file.
	if d.event.Edited() != "" && d.conversation.SendsBatches() {
		return
	}
	d.revisit("", (*watcher).endCall)
	if !d.found {
		d.enter(d.rootsOfCall(), (*watcher).endUnseenCall)
	}
}

// enter handles the event in some projects, which the conversation is then in.
func (d *dispatch) enter(roots []string, handle func(*watcher) error) {
	for _, root := range roots {
		watched := d.visit(root, func(w *watcher) error {
			if err := d.conversation.Enter(root); err != nil {
				return err
			}
			return handle(w)
		})
		d.watched = append(d.watched, watched)
	}
}

// revisit handles the event in each project that the conversation is in, but for one.
func (d *dispatch) revisit(except string, handle func(*watcher) error) {
	for _, root := range slices.DeleteFunc(d.conversation.Roots(), func(root string) bool { return root == except }) {
		// A work tree that was removed stays as it was last seen, in case it is made again.
		if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
			d.conversation.Leave(root)
			continue
		}
		d.watched = append(d.watched, d.visit(root, handle))
	}
}

func (d *dispatch) visit(root string, handle func(*watcher) error) report.Watched {
	p, err := Open(root, d.Config)
	if err != nil {
		return report.Watched{Root: root, Err: err}
	}
	defer p.Close()
	return p.watch(d.ctx, d, handle)
}

// sweep erases the held copies that have expired, and ends the turns that have been silent for some
// time, in all projects.
func (c Config) sweep(ctx context.Context, silence time.Duration) error {
	home, err := c.home()
	if err != nil {
		return err
	}
	settings, err := config.User()
	if err != nil {
		return err
	}
	idle, err := held.Sweep(home, settings.Hold, silence)
	for _, root := range idle {
		if p, failed := Open(root, c); failed == nil { // the copies of a project that is gone expire in time
			err = errors.Join(err, p.settle(ctx), p.Close())
		}
	}
	return errors.Join(err, hookstate.Sweep(home))
}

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
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
)

// This file finds the projects that one of the client's events concerns. watchevent.go handles the
// event in each.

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

// findProject reports whether the client was started in a protected project.
func (d *dispatch) findProject(home string) (isProtected bool, err error) {
	d.start = cmp.Or(d.Dir, d.event.Dir, ".")
	dir, err := realFolder(platform.OS(), d.start)
	if err != nil && !d.Listed && len(d.conversation.Roots()) == 0 {
		return false, err
	}
	if err != nil {
		dir = realPath(d.start) // the agent may have deleted it
	}
	d.project, d.repo = hookProject(dir)
	if d.repo == nil { // the agent may have deleted the .git above where the client was started
		for _, root := range d.conversation.Roots() {
			if _, holdsStart := platform.Below(root, dir); holdsStart {
				d.project.Root = root
			}
		}
	}
	listed, err := hookstate.Projects(home)
	listed = slices.DeleteFunc(listed, func(p hookstate.Project) bool { return !p.Covers(d.project) })
	if len(listed) == 0 {
		return !d.Listed, err
	}
	if d.repo == nil { // the nearest is the one that a command would find
		d.project.Root = slices.MaxFunc(listed, func(a, b hookstate.Project) int { return len(a.Root) - len(b.Root) }).Root
	}
	return true, nil
}

// hookProject returns the project of a real folder: its whole git work tree, or else itself.
func hookProject(dir string) (hookstate.Project, *git.Repo) {
	repo := git.Find(dir)
	if repo == nil || isBroad(platform.OS(), repo.WorkTree) {
		return hookstate.Project{Root: dir}, nil
	}
	return hookstate.Project{Root: repo.WorkTree, Repository: realPath(repo.CommonDir)}, repo
}

// realPath resolves the links in as much of a path as is a folder.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a current folder, it leads nowhere
	rest := ""
	for {
		actual, err := realFolder(platform.OS(), path)
		parent := filepath.Dir(path)
		if err == nil || parent == path {
			return filepath.ToSlash(filepath.Join(cmp.Or(actual, path), rest))
		}
		rest = filepath.Join(filepath.Base(path), rest)
		path = parent
	}
}

// rootOf returns the root of the work tree that a path lies in, or otherwise if there is none. A
// repository that is nested in the project, or in a linked work tree, counts as part of that, and
// is returned as nested.
func (d *dispatch) rootOf(path, otherwise string) (root, nested string) {
	if path == "" || path == d.start {
		return d.project.Root, ""
	}
	found, repo := hookProject(realPath(path))
	_, inProject := platform.Below(d.project.Root, found.Root)
	switch {
	case repo == nil && inProject:
		return d.project.Root, ""
	case repo == nil:
		return otherwise, ""
	case repo.Linked() || found.Root == d.project.Root:
		return found.Root, ""
	}
	dir, name := platform.OS().Syntax().Split(found.Root)
	for name != "" {
		outer := git.At(dir)
		if dir == d.project.Root || outer != nil && outer.Linked() {
			return dir, found.Root
		}
		dir, name = platform.OS().Syntax().Split(dir)
	}
	return found.Root, ""
}

// rootsOf is rootOf with the nested repository too, if the checkpoints of the outer one leave it out.
func (d *dispatch) rootsOf(path, otherwise string) []string {
	root, nested := d.rootOf(path, otherwise)
	if nested != "" && d.ignores(root, nested) {
		return []string{root, nested}
	}
	return []string{root}
}

// ignores reports whether git ignores a folder of a work tree.
func (d *dispatch) ignores(workTree, dir string) bool {
	root, err := platform.OpenRoot(platform.OS(), workTree)
	if err != nil {
		return false // its checkpoint fails too, and says why
	}
	defer root.Close()
	rules := ignore.Options{CacheDir: d.conversation.GitCacheDir(), Lenient: true}.Live(root)
	defer rules.Close()
	path, _ := root.Rel(dir)
	isIgnored, _ := rules.Ignored(path, true)
	return isIgnored
}

// rootsOfCall returns the work trees that the event's call may change.
func (d *dispatch) rootsOfCall() []string {
	if edited := d.event.Edited(); edited != "" {
		working, _ := d.rootOf(d.event.Dir, d.project.Root)
		roots := d.rootsOf(filepath.Dir(edited), working)
		if _, isWithin := platform.Below(working, roots[0]); isWithin {
			return roots
		}
		return append([]string{working}, roots...) // the file may be one that the first has a link to
	}
	roots := d.rootsOf(d.event.Dir, d.project.Root)
	if d.repo == nil {
		return roots
	}
	for _, workTree := range workTrees(d.repo) {
		if workTree != roots[0] && mentions(d.event.Input.Command, realPath(d.event.Dir), workTree, roots[0]) {
			roots = append(roots, workTree)
		}
	}
	return roots
}

// workTrees returns the roots of a repository's work trees, if it has linked ones.
func workTrees(repo *git.Repo) []string {
	admin := filepath.Join(repo.CommonDir, "worktrees")
	entries, _ := os.ReadDir(admin) // most repositories have none
	var roots []string
	for _, entry := range entries {
		data, _ := git.ReadFile(filepath.Join(admin, entry.Name(), "gitdir"))
		pointer := strings.TrimRight(string(data), "\r\n")
		if !filepath.IsAbs(pointer) {
			pointer = filepath.Join(admin, entry.Name(), pointer)
		}
		if root := realPath(filepath.Dir(pointer)); git.At(root) != nil && filepath.Base(pointer) == ".git" {
			roots = append(roots, root)
		}
	}
	if len(roots) > 0 && filepath.Base(repo.CommonDir) == ".git" {
		roots = append(roots, realPath(filepath.Dir(repo.CommonDir)))
	}
	return roots
}

// mentions reports whether a command that runs in the folder here names another work tree than
// its own, as "cd ../other && rm x" does.
func mentions(command, here, workTree, own string) bool {
	const separators = " \t\n'\"`;&|()<>="
	command = " " + strings.ReplaceAll(filepath.ToSlash(command), own+"/", "./") + " "
	relative, err := filepath.Rel(here, workTree)
	spellings := []string{workTree}
	relative = filepath.ToSlash(relative)
	if err == nil {
		spellings = append(spellings, relative, "./"+relative)
	}
	for _, path := range spellings {
		parts := strings.Split(command, path)
		for i := 1; i < len(parts); i++ {
			before, after := parts[i-1], parts[i]
			startsWord := before != "" && strings.ContainsAny(before[len(before)-1:], separators)
			endsName := after != "" && strings.ContainsAny(after[:1], separators+"/")
			if startsWord && endsName {
				return true
			}
		}
	}
	return false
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

package restore

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
)

// The hook is in the user's own settings of Claude Code, where no git command or restore in a
// project reaches it. Unless it is for all projects, a list with the store says which it protects.

// HookOptions says which hook to install or uninstall.
type HookOptions struct {
	// Program is the absolute path of the linkscan command.
	Program string
	// Everywhere means all projects, not just this one.
	Everywhere bool
}

// hookOf returns the client's setting that runs a program for all projects.
func hookOf(program string) claude.Hook {
	// Windows may have no POSIX shell, and its own quote in other ways.
	if platform.OS().Syntax() == platform.Windows {
		return claude.NewHook(program, nil)
	}
	return claude.NewHook(program, func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" })
}

// InstallHook has Claude Code run the hook in this project and all work trees of its repository.
// It takes an earlier version's hook out of the project's own settings.
func (p *Project) InstallHook(ctx context.Context, o HookOptions) (*report.HookEdit, error) {
	if !o.Everywhere {
		if err := p.refuseBroad(); err != nil {
			return nil, err
		}
	}
	return p.editHook(ctx, o, true)
}

// UninstallHook takes back [Project.InstallHook]. The hook stays in the settings while other
// projects need it.
func (p *Project) UninstallHook(ctx context.Context, o HookOptions) (*report.HookEdit, error) {
	edit, err := p.editHook(ctx, o, false)
	if err != nil {
		return nil, err
	}
	// No event will come to end a turn that is still open.
	return edit, errors.Join(p.settle(ctx), p.config.sweep(ctx, 0))
}

func (p *Project) editHook(ctx context.Context, o HookOptions, install bool) (*report.HookEdit, error) {
	home, err := p.config.home()
	if err != nil {
		return nil, err
	}
	configDir, err := claude.ConfigDir()
	if err != nil {
		return nil, err
	}
	unlock, err := hookstate.Lock(ctx, home)
	defer unlock()
	if err != nil {
		return nil, err
	}
	listed, err := hookstate.Projects(home)
	if err != nil {
		return nil, err
	}
	hook := hookOf(o.Program)
	user, err := readSettings(home, filepath.Join(configDir, "settings.json"), hook)
	if err != nil {
		return nil, user.wrap(err)
	}
	edit := &report.HookEdit{Path: user.path, Everywhere: user.hook != nil && !user.hook.IsListed()}
	own, _ := hookProject(p.root.Path)
	own.Root = p.root.Path
	folderID := store.FolderID(own.Root)
	listChanged := false
	if o.Everywhere {
		edit.Everywhere = install
	} else {
		listed, listChanged = relist(listed, own, hookstate.ListedRoot(home, folderID), install)
	}
	edit.Listed = len(listed) > 0 && (install || user.hook != nil)
	othersNeedIt := !install && !o.Everywhere && (edit.Everywhere || edit.Listed)
	switch {
	case othersNeedIt: // the settings stay as they are
	case edit.Everywhere:
		edit.Changed, err = user.install(ctx, hook)
	case edit.Listed:
		edit.Changed, err = user.install(ctx, hook.Listed())
	default:
		edit.Changed, err = user.uninstall(ctx, hook)
	}
	if err != nil {
		return nil, err
	}
	edit.Resolved = user.resolved()
	if o.Everywhere {
		return edit, nil
	}
	edit.Changed = edit.Changed || listChanged
	edit.Covering = coveringRoot(listed, own)
	switch {
	case install:
		err = errors.Join(hookstate.SetProjects(home, listed), hookstate.SetListedRoot(home, folderID, own.Root))
	case listChanged:
		err = errors.Join(hookstate.SetProjects(home, listed), hookstate.SetListedRoot(home, folderID, ""))
	}
	if err != nil {
		return nil, err
	}
	return edit, p.removeOwnHook(ctx, home, hook, edit)
}

// relist adds a project to the list or takes it out, and reports whether that changes what is
// protected. The path that the project was moved from goes too, unless another folder is there now.
func relist(listed []hookstate.Project, own hookstate.Project, formerRoot string, install bool) (_ []hookstate.Project, changed bool) {
	wasListed := slices.ContainsFunc(listed, own.Is)
	count := len(listed)
	if formerRoot != "" && !exists(formerRoot) {
		listed = slices.DeleteFunc(listed, func(other hookstate.Project) bool { return other.Root == formerRoot })
	}
	if !install {
		listed = slices.DeleteFunc(listed, own.Is)
		return listed, len(listed) < count
	}
	if !slices.Contains(listed, own) {
		listed = append(listed, own)
	}
	return listed, !wasListed
}

// coveringRoot returns the root of another listed project that holds one, or "".
func coveringRoot(listed []hookstate.Project, own hookstate.Project) string {
	for _, other := range listed {
		if other.Covers(own) && !other.Is(own) {
			return other.Root
		}
	}
	return ""
}

// removeOwnHook takes the hook out of the project's settings, where the first release put it.
func (p *Project) removeOwnHook(ctx context.Context, home string, hook claude.Hook, edit *report.HookEdit) error {
	local, err := readSettings(home, p.root.Abs(".claude/settings.local.json"), hook)
	if err != nil || local.hook == nil {
		return nil //nolint:nilerr // the client runs no hook from a file that it cannot read
	}
	edit.Upgraded = local.path
	edit.Changed = true
	_, err = local.uninstall(ctx, hook)
	return err
}

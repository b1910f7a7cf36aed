package restore

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/disk"
	"github.com/linkscan/linkscan/restore/internal/held"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// Status says whether the hook protects the project, and names what it does not protect. program
// is the path of the linkscan command, in case that has another name.
func (p *Project) Status(ctx context.Context, program string) (*report.Status, error) {
	options, err := p.saveOptions(SaveOptions{})
	if err != nil {
		return nil, err
	}
	home, err := p.config.home()
	if err != nil {
		return nil, err
	}
	_ = p.settle(ctx) // a store that cannot be written can still be described
	s, err := p.openStore(ctx, store.Read)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	status := &report.Status{Root: p.root.Path, Store: cmp.Or(s.Dir(), home)}
	status.Hook, err = p.hookStatus(home, hookOf(program))
	if err != nil {
		return nil, err
	}
	state, err := turns.ReadState(s)
	if err != nil {
		return nil, err
	}
	status.Hook.LastRun = state.LastRun
	kept, err := p.copies().Kept(0)
	if err != nil {
		return nil, err
	}
	for i := range kept {
		status.Kept = append(status.Kept, keptFile(&kept[i], p.holdRules()))
	}
	options.StaysIgnored = state.StaysIgnored(nil)
	saved, err := s.Survey(ctx, p.root, options)
	if err != nil {
		return nil, err
	}
	return status, p.addCoverage(status, saved, options.LinkTargets)
}

func (p *Project) hookStatus(home string, own claude.Hook) (status report.HookStatus, err error) {
	configDir, err := claude.ConfigDir()
	if err != nil {
		return status, err
	}
	listed, err := hookstate.Projects(home)
	if err != nil {
		return status, err
	}
	project, _ := hookProject(p.root.Path)
	isListed := slices.ContainsFunc(listed, func(other hookstate.Project) bool { return other.Covers(project) })
	problem := func(install bool, format string, args ...any) {
		status.Problems = append(status.Problems, report.HookProblem{Detail: fmt.Sprintf(format, args...), Install: install})
	}
	var found *settingsFile
	for _, path := range claude.SettingsFiles(configDir, p.root.Path) {
		f, err := readSettings(home, path, own)
		if err != nil {
			problem(false, "%s cannot be read: %v", f.path, platform.Cause(err))
		} else if f.hook != nil && (isListed || !f.hook.IsListed()) {
			found = f
		}
	}
	if found == nil {
		return status, nil
	}
	status.Installed = true
	status.Settings = found.path
	if !found.isCurrent {
		problem(true, "it is from an earlier version, and does not hear when a turn ends")
	}
	if _, err := exec.LookPath(found.hook.Program()); err != nil {
		problem(true, "its program %s is not there", found.hook.Program())
	}
	if file := claude.DisabledBy(configDir, p.root.Path); file != "" {
		problem(false, `no hook runs while %s has "disableAllHooks": true`, file)
	}
	return status, nil
}

// addCoverage divides what a save would leave out into what is held, and what is not protected.
func (p *Project) addCoverage(status *report.Status, saved *report.Saved, savesLinkTargets bool) error {
	folder, err := disk.New(p.root)
	if err != nil {
		return err
	}
	live := folder.NewReader()
	defer live.Close()
	if savesLinkTargets {
		saved.Behind = nil
	}
	rules := p.holdRules()
	chosen, over := p.copies().Choose(live, saved)
	isHeld := map[string]bool{}
	whyNot := map[string]string{}
	unreadable := map[string]error{}
	for _, n := range chosen {
		if !rules.Enabled {
			whyNot[n.Name] = "holding is turned off"
		} else if err := held.CheckReadable(live, &n); err != nil {
			unreadable[n.Name] = platform.Cause(err)
		} else {
			isHeld[n.Name] = true
			status.Held = append(status.Held, n.Name)
		}
	}
	for _, path := range over {
		whyNot[path] = fmt.Sprintf("over the limits of held files: %v each, and %d within %v",
			new(config.Size(rules.MaxFileSize)), rules.MaxFiles, new(config.Size(rules.MaxSize)))
	}
	leftOut := slices.Clone(saved.LeftOut)
	for _, path := range saved.Behind {
		leftOut = append(leftOut, report.LeftOut{Path: path, Reason: tree.BehindLink})
	}
	for _, l := range leftOut {
		if err := unreadable[l.Path]; err != nil {
			l.Reason = tree.Unreadable
			l.Err = err
		}
		entry := report.Unprotected{Path: l.Path, Reason: l.Reason, IsDir: l.Kind == platform.Directory, Detail: whyNot[l.Path]}
		entry.CouldBeHeld = entry.Detail != ""
		if l.Err != nil {
			entry.Detail = l.Err.Error()
		}
		if !isHeld[l.Path] {
			status.Uncovered = append(status.Uncovered, entry)
		}
	}
	slices.Sort(status.Held)
	slices.SortFunc(status.Uncovered, func(a, b report.Unprotected) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

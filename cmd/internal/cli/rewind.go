package cli

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/cmd/internal/terminal"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

func (a *app) rewindCommand() *cobra.Command {
	var f planFlags
	c := &cobra.Command{
		Use:   "rewind",
		Short: "Pick a turn, then revert it or go back to before it",
		Long: `On a terminal: pick one of Claude Code's prompts, or a checkpoint from "linkscan save".
Typing filters by prompt or path. Then choose between reverting that turn and going back
to before it, see what would be changed and skipped, and confirm. Esc leaves.`,
		Example: "  linkscan rewind",
		Args:    takes(0, 0),
		RunE:    func(*cobra.Command, []string) error { return a.rewind(&f) },
	}
	f.addGuard(c)
	c.Flags().BoolVar(&f.options.KeepNew, "keep-new", false, "in going back, keep what is new since the checkpoint")
	return c
}

func (a *app) rewind(f *planFlags) error {
	if a.json || !a.out.Terminal || !terminal.IsInput(os.Stdin) {
		return hinted{errors.New("rewind needs a terminal"), `use "linkscan list", then "linkscan revert ID" or "linkscan restore ID"`}
	}
	points, err := a.rewindPoints()
	if err != nil {
		return err
	}
	p := &picker{app: a, all: points, shown: points}
	for {
		action, err := p.pick()
		if action == leave {
			a.say("Nothing was changed")
			return err
		}
		open := func() (*job, error) { return a.openRewind(p.selected(), action, *f) }
		shown, answer, err := a.offer(open, action)
		switch {
		case err != nil:
			return err
		case answer == "y":
			a.closeAll()
			return applyShown(open, shown)
		case answer != "b":
			a.say("Nothing was changed")
			return nil
		}
	}
}

func (a *app) rewindPoints() ([]*point, error) {
	project, err := a.openProject(restore.FindSaved)
	if err != nil {
		return nil, err
	}
	prompts, err := project.Prompts(a.ctx)
	switch {
	case len(prompts) == 0 && err == nil:
		err = fmt.Errorf("there are no checkpoints of %s", project.Root().Path)
		return nil, hinted{err, `"linkscan save" takes one, and "linkscan hook install" one at each prompt`}
	case len(prompts) == 0:
		return nil, err
	case err != nil:
		a.say("linkscan: ", output.Safe(err.Error()))
	}
	return asPoints(prompts), nil
}

func (a *app) openRewind(chosen *point, action rewindAction, f planFlags) (*job, error) {
	isCheckpoint := !strings.HasPrefix(chosen.ID, "claude:")
	f.options.KeepNew = f.options.KeepNew && isCheckpoint && action == goBack
	switch {
	case action == revertTurn:
		return a.openRevert(chosen.ID, &f, nil)
	case isCheckpoint:
		return a.openJob("checkpoint:"+chosen.ID, &f, nil)
	}
	return a.openJob(chosen.ID, &f, nil)
}

// offer shows the plan and waits for a key. No lock that a hook needs is held meanwhile.
func (a *app) offer(open func() (*job, error), action rewindAction) (shown *report.Report, answer terminal.Key, err error) {
	j, err := open()
	if err != nil {
		return nil, "", err
	}
	plan, err := j.plan()
	if err != nil {
		return nil, "", err
	}
	r := j.describe(plan.Report())
	a.status = Complete // looking changes nothing
	j.sayGitMove()
	a.out.Plan(r)
	j.saySummary(r)
	const otherKeys = "b: back to the list   Esc: leave"
	switch {
	case len(r.Changes) == 0:
		a.say("There is nothing to change.  ", otherKeys)
	case action == revertTurn:
		a.say(a.log.Paint(output.Bold, "Revert?"), "  y: yes   ", otherKeys)
	default:
		a.say(a.log.Paint(output.Bold, "Restore?"), "  y: yes   ", otherKeys)
	}
	answer, err = a.awaitAnswer()
	return r.Report, answer, err
}

func (a *app) awaitAnswer() (answer terminal.Key, err error) {
	keys, err := terminal.OpenKeyboard(os.Stdin)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, keys.Close()) }()
	for {
		key, err := awaitKey(a.ctx, keys, func() {})
		key = terminal.Key(strings.ToLower(string(key)))
		switch key {
		case "y", "n", "q", "b", terminal.Escape, terminal.Interrupt:
			return key, err
		}
	}
}

// applyShown goes ahead only if the plan is still the one that was confirmed.
func applyShown(open func() (*job, error), shown *report.Report) error {
	j, err := open()
	if err != nil {
		return err
	}
	plan, err := j.plan()
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(plan.Report().Changes, shown.Changes) {
		return hinted{errors.New("nothing was restored, because the tree changed while the plan was shown"), `run "linkscan rewind" again`}
	}
	return j.apply(plan)
}

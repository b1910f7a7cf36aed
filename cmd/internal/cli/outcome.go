package cli

import (
	"slices"
	"strings"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

// This file prints what an audit or a restore came to.

// describe adds to a report all that printing it needs, and sets the exit status.
func (j *job) describe(r *report.Report) *output.Plan {
	j.worsen(len(r.Skipped) > 0, Incomplete)
	j.worsen(len(r.Failed) > 0, Trouble)
	return &output.Plan{
		Report: r,
		Root:   j.root.Path,
		Source: j.source.Spec,
		Revert: j.source.Kind == restore.FromTurn,
		Git:    j.gitCommands(),
		Quiet:  j.flags.quiet,
		All:    j.flags.all,
		Hints:  j.newHinter().hints,
	}
}

func (j *job) print(plan *restore.Plan, r *output.Plan) error {
	fromClaude := j.claudeCommand(plan, r.Report)
	if j.json {
		return j.writeJSON(func(w *output.JSON) {
			output.PlanJSON(w, r)
			w.Optional("claude_hint", fromClaude)
		})
	}
	if j.flags.null {
		j.printSkipped(r)
	} else {
		j.out.Plan(r)
	}
	j.saySummary(r)
	if fromClaude != "" {
		j.say("Claude Code's own backups hold what this checkpoint lacks: ", fromClaude)
	}
	if len(r.Changes)+len(r.Skipped)+len(r.Failed) == 0 && !r.Revert {
		j.sayWhichDiffers(plan, r)
	}
	if r.Undo != "" {
		j.sayHowToUndo(r.Undo)
	}
	return nil
}

// printSkipped is the -0 form. What is not a skip is named on standard error.
func (j *job) printSkipped(r *output.Plan) {
	var paths []string
	for _, s := range r.Skipped {
		paths = append(paths, s.Path)
	}
	if r.Rewind != nil {
		for _, p := range slices.Concat(r.Rewind.Skipped, r.Rewind.Failed) {
			paths = append(paths, p.Real)
		}
	}
	slices.Sort(paths)
	spell := asTyped(j.root)
	for _, path := range slices.Compact(paths) {
		j.out.Null(spell(path))
	}
	j.log.FailuresAndNotes(r.Report)
}

func (j *job) saySummary(r *output.Plan) {
	// Paths are relative to the root, so the user has to know where that is.
	place := ""
	if current, _ := realFolder("."); current != j.root.Path {
		place = "; in " + output.Quote(j.root.Path)
	}
	relation := "; from "
	if r.Revert {
		relation = "; of "
	}
	j.say(j.log.Paint(output.Bold, output.PlanSummary(r)), relation, j.title, place)
	j.sayUncovered(r)
}

func (j *job) sayUncovered(r *output.Plan) {
	if len(r.Uncovered) > 0 {
		j.say(j.log.Uncovered(r))
	}
}

// sayWhichDiffers helps a user who restored the state that the tree has anyway.
func (j *job) sayWhichDiffers(plan *restore.Plan, r *output.Plan) {
	other := plan.NewestDiffering(j.ctx)
	if other == nil {
		return
	}
	matches := "The tree already matches."
	if len(r.Uncovered)+len(r.Notes) > 0 {
		matches = "What it covers already matches."
	}
	j.say(matches, " The newest that differs is ", checkpointTitle(other))
}

func (j *job) sayHowToUndo(id string) {
	if j.isOfAgent() {
		j.say(`Claude Code's conversation still believes in the undone edits. To take it back too, run /rewind there and choose "Restore conversation".`)
	}
	printer := j.out
	if j.flags.null {
		printer = j.log
	}
	printer.Line("To undo: ", printer.Paint(output.Bold, j.newHinter().command("undo", id)))
}

// isOfAgent reports whether the source is a point in an agent's conversation.
func (j *job) isOfAgent() bool {
	c := j.source.Checkpoint
	return c != nil && c.Kind != report.Manual && c.Kind != report.Undo
}

func checkpointTitle(c *report.Checkpoint) string {
	if c.Kind == report.Undo {
		return "undo point " + c.ID.String() + output.About(c)
	}
	return "checkpoint " + c.ID.String() + output.About(c)
}

// gitCommands returns the commands that take back what git has done since the source, in order.
func (j *job) gitCommands() (commands []string) {
	if j.source.Git == nil {
		return nil
	}
	for _, args := range j.source.Git.Commands {
		if j.dir != "" {
			args = append([]string{"-C", j.dir}, args...)
		}
		commands = append(commands, "git "+userShell().Command(args...))
	}
	return commands
}

// sayGitMove says, ahead of a restore, what it will not take back.
func (j *job) sayGitMove() {
	if j.source.Git == nil || j.json {
		return
	}
	j.say(j.log.Paint(output.Yellow, "Only files are restored:"), " ", output.Safe(j.source.Git.Detail))
	if commands := j.gitCommands(); len(commands) > 0 {
		j.say("To take git back too, run these afterwards, in this order. They change no file, and the reflog keeps the commits:\n  ", strings.Join(commands, "\n  "))
	}
}

// claudeCommand returns the restore of the files that a checkpoint lacks and Claude Code's backups
// hold, or "".
func (j *job) claudeCommand(plan *restore.Plan, r *report.Report) string {
	spec, paths := plan.InClaudeBackups(j.ctx, r)
	if len(paths) == 0 {
		return ""
	}
	h := j.newHinter()
	words := []string{"restore", "claude:" + shortID(strings.TrimPrefix(spec, "claude:"))}
	for _, path := range paths {
		words = append(words, h.operand(path))
	}
	return h.command(words...)
}

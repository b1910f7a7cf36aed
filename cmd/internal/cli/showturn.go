package cli

import (
	"strings"
	"time"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

// showTurn prints a turn's prompt, commands and forward diff.
func (a *app) showTurn(id, session string, stat bool) error {
	o, err := a.openTurn(id, session, nil)
	if err != nil {
		return err
	}
	diffs := &fileDiffs{countOnly: stat}
	summary, err := o.project.TurnChanges(a.ctx, o.source, diffs.add)
	if err != nil {
		return err
	}
	unread := new(report.Report)
	diffs.finish(unread)
	a.worsen(len(unread.Failed) > 0, Trouble)
	if a.json {
		return a.writeJSON(func(j *output.JSON) {
			turnJSON(j, o, summary)
			output.DiffJSON(j, diffs.files)
			output.List(j, "failed", unread.Failed, func(f *report.Failure) { j.Failure(f.Path, f.Err) })
		})
	}
	a.printTurn(o, summary)
	if stat {
		a.out.DiffStat(diffs.files)
	} else {
		a.out.Diff(diffs.files)
	}
	if err := a.out.Flush(); err != nil {
		return err
	}
	a.log.FailuresAndNotes(unread)
	if len(summary.Doubtful) > 0 {
		var names []string
		for _, path := range summary.Doubtful {
			names = append(names, output.Quote(path))
		}
		a.say("Perhaps not this turn's: ", strings.Join(names, ", "))
	}
	if len(summary.Unsaved) > 0 {
		a.say(a.log.Uncovered(&output.Plan{Report: &report.Report{Uncovered: summary.Unsaved}, All: true}))
	}
	return nil
}

// printTurn writes what comes before the diff. Every line of the turn's own is indented, so that
// none can pass for part of the patch.
func (a *app) printTurn(o *origin, summary *restore.TurnSummary) {
	c := o.source.Checkpoint
	facts := []string{output.Age(c.Time)}
	if c.Session != "" {
		facts = append(facts, "conversation "+output.Safe(c.Session))
	}
	if summary.End != 0 {
		facts = append(facts, "until checkpoint "+summary.End.String())
	}
	if unlessCurrent(o.root.Path) != "" {
		facts = append(facts, "in "+output.Quote(o.root.Path))
	}
	a.out.Line(a.out.Paint(output.Yellow, "Turn "+c.ID.String()), ": ", strings.Join(facts, ", "), "\n")
	for line := range strings.Lines(c.Message) {
		a.out.Line("  > ", output.SafeLine(line))
	}
	for _, command := range summary.Commands {
		a.out.Line("  ", a.out.Paint(output.Cyan, "$ "+output.OneLine(command)))
	}
	a.out.Line()
}

func turnJSON(j *output.JSON, o *origin, summary *restore.TurnSummary) {
	c := o.source.Checkpoint
	j.Path("root", o.root.Path)
	j.Text("id", c.ID.String())
	j.Text("time", c.Time.UTC().Format(time.RFC3339))
	j.Text("kind", string(c.Kind))
	j.Text("message", c.Message)
	j.Optional("session", c.Session)
	if summary.End != 0 {
		j.Text("end", summary.End.String())
	}
	j.Texts("commands", summary.Commands)
	j.Paths("doubtful", summary.Doubtful)
	output.List(j, "uncovered", summary.Unsaved, func(u *report.Uncovered) {
		j.Path("path", u.Path)
		j.Text("reason", u.Reason.String())
	})
}

package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan/policy"
)

// conclude prints a report, after the fix that led to it if there was one, and sets the
// exit status.
func (c *checkRun) conclude(r *policy.Report, fix *output.Fix) error {
	// Where the results are for a program, what was changed goes beside them.
	forPeople := c.out
	if c.flags.null || c.flags.format.value == "sarif" {
		forPeople = c.log
	}
	if fix != nil && !c.json {
		forPeople.Fix(fix)
	}
	shown := c.describe(r)
	err := c.print(shown, fix)
	c.worsen(len(r.Findings) > 0, Incomplete)
	c.problems(r.Errors)
	for _, path := range r.Ignored {
		c.say("note: ", output.Quote(path), " was not checked, since git ignores it; --no-ignore checks it")
	}
	for _, e := range r.Unused {
		c.say("note: the exemption ", output.Quote(e.Pattern), " matches no finding")
	}
	if !c.json && !c.flags.null {
		c.say(c.summary(r, fix))
	}
	if fix != nil && fix.UndoCommand != "" && !c.json {
		forPeople.Line("To undo: ", forPeople.Paint(output.Bold, fix.UndoCommand))
	}
	if c.flags.sarifFile != "" {
		err = cmp.Or(err, c.writeSARIF(shown))
	}
	return err
}

func (c *checkRun) summary(r *policy.Report, fix *output.Fix) string {
	summary := output.Count(len(r.Findings), "finding")
	if c.flags.since != "" {
		summary += " since " + output.Quote(c.flags.since)
	}
	summary += " in " + output.Count(r.Entries, "entry")
	if len(r.Errors) > 0 {
		summary += "; incomplete"
	}
	switch {
	case fix == nil:
		return summary
	case fix.Applied:
		return output.Number(len(fix.Made)) + " fixed, leaving " + summary
	}
	return output.Number(len(fix.Made)) + " would be fixed, leaving " + summary
}

// describe adds to a report what printing it needs.
func (c *checkRun) describe(r *policy.Report) *output.Check {
	shown := &output.Check{Report: r}
	if repo := git.Find(c.current.Path); repo != nil {
		shown.Top, _ = platform.Below(repo.WorkTree, c.current.Path)
	}
	spell := asTyped(c.current)
	shell := userShell()
	commands := map[policy.Rule]string{}
	for _, rule := range policy.AllRepairs() {
		commands[rule] = shell.Command(c.fixCommand(c.dir, rule)...)
	}
	shown.FixOne = func(f *policy.Finding) string {
		command := commands[f.Rule]
		path := spell(f.Path)
		if p, below := c.looseProjectOf(f.Path); p != nil {
			command = shell.Command(c.fixCommand(p.root.Path, f.Rule)...)
			path = below
		}
		return command + " " + shell.Quote(asOperand(path))
	}
	if len(c.projects) > 1 { // --fix takes one at a time
		return shown
	}
	shown.FixAll = func(rule policy.Rule) string {
		command := commands[rule]
		for _, arg := range c.args {
			command += " " + shell.Quote(asOperand(arg))
		}
		return command
	}
	return shown
}

// fixCommand returns the words of the command that repairs a rule's findings. dir is
// the folder for -C, or "".
func (c *checkRun) fixCommand(dir string, rule policy.Rule) []string {
	f := c.flags
	words := []string{"linkscan"}
	if dir != "" {
		words = append(words, "-C", dir)
	}
	words = append(words, "check", "--fix="+string(rule))
	if f.root != "" {
		words = append(words, "--root="+f.root)
	}
	if f.since != "" {
		words = append(words, "--since="+f.since)
	}
	if f.noIgnore {
		words = append(words, "--no-ignore")
	}
	for _, pattern := range f.allow {
		words = append(words, "--allow="+pattern)
	}
	return words
}

func (c *checkRun) print(shown *output.Check, fix *output.Fix) error {
	switch {
	case c.json:
		return c.writeJSON(func(j *output.JSON) {
			output.CheckJSON(j, shown)
			if fix != nil {
				output.FixJSON(j, fix)
			}
		})
	case c.flags.null:
		spell := asTyped(c.current)
		for _, f := range shown.Findings {
			c.out.Null(spell(f.Path))
		}
	case c.flags.format.value == "sarif":
		return output.SARIF(c.out, shown, programVersion())
	case c.flags.format.value == "github":
		c.out.Annotations(shown)
		return appendStepSummary(output.StepSummary(shown))
	default:
		c.out.Findings(shown)
	}
	return nil
}

func appendStepSummary(markdown string) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("the step summary: %w", err)
	}
	_, err = f.WriteString(markdown)
	return errors.Join(err, f.Close())
}

func (c *checkRun) writeSARIF(shown *output.Check) error {
	var log bytes.Buffer
	err := output.SARIF(&log, shown, programVersion())
	if err == nil {
		err = replaceReport(c.flags.sarifFile, log.Bytes())
	}
	if err != nil {
		return fmt.Errorf("--sarif-file %s: %w", c.flags.sarifFile, platform.Cause(err))
	}
	return nil
}

// replaceReport makes a new file at path. The checkout is not trusted, and may have put
// a link there, so nothing is written through what is in the way.
func replaceReport(path string, content []byte) error {
	dir, name := filepath.Split(path)
	d, _, err := platform.OS().Open(cmp.Or(dir, "."))
	if err != nil {
		return err
	}
	defer d.Close()
	info, err := d.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil && info.Kind != platform.Regular:
		err = platform.ErrNotRegular
	case err == nil:
		err = d.Remove(name)
	}
	if err != nil {
		return err
	}
	f, err := d.Create(name, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(content, 0)
	return errors.Join(err, f.Close())
}

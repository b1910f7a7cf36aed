package output

import (
	"time"

	"github.com/linkscan/linkscan/restore/report"
)

// Status is a project's status, as it is reported.
type Status struct {
	*report.Status
	// All keeps a terminal from folding long lists.
	All bool
	// Install and BringBack are commands, quoted already.
	Install   string
	BringBack func(report.KeptFile) string
	// Remedy says what would protect a path.
	Remedy func(report.Unprotected) string
}

// Status writes a project's status.
func (p *Printer) Status(s *Status) {
	p.Line(p.Paint(Dim, "Root   "), Quote(s.Root))
	p.Line(p.Paint(Dim, "Store  "), Quote(s.Store))
	p.hookStatus(s)

	p.section(len(s.Held), Green, "Held for the length of a turn")
	p.pathLines(s.Held, s.All)

	p.section(len(s.Kept), Cyan, "Held files that a turn changed or deleted")
	for _, f := range s.Kept {
		p.Line("  ", Quote(f.Path), "  ", p.Paint(Dim, "to bring it back:"), " ", s.BringBack(f))
	}

	p.section(len(s.Uncovered), Yellow, "Not protected")
	sameCause := func(a, b *report.Unprotected) bool { return a.Reason == b.Reason && a.Detail == b.Detail }
	for _, group := range GroupBy(s.Uncovered, sameCause) {
		first := group[0]
		var paths []string
		for _, u := range group {
			if u.IsDir {
				u.Path += "/"
			}
			paths = append(paths, u.Path)
		}
		p.pathLines(paths, s.All)
		cause := first.Reason.String()
		if first.Detail != "" {
			cause += ", " + Safe(first.Detail)
		}
		p.Line("      ", p.Paint(Yellow, cause), "; ", p.Paint(Dim, "remedy:"), " ", s.Remedy(first))
	}
}

func (p *Printer) hookStatus(s *Status) {
	ran := "it has not run here"
	if !s.Hook.LastRun.IsZero() {
		ran = "it last ran " + Age(s.Hook.LastRun)
	}
	if !s.Hook.Installed {
		p.Line(p.Paint(Dim, "Hook   "), p.Paint(Yellow, "not installed"), "; ", ran)
		p.hints([]Hint{{"to install it", s.Install}})
	} else {
		p.Line(p.Paint(Dim, "Hook   "), p.Paint(Green, "installed"), " in ", Quote(s.Hook.Settings), "; ", ran)
	}
	for _, problem := range s.Hook.Problems {
		p.Line("       ", p.Paint(Yellow, Safe(problem.Detail)))
		if problem.Install {
			p.hints([]Hint{{"to install it again", s.Install}})
		}
	}
}

// pathLines writes a path a line. A terminal gets a long list folded.
func (p *Printer) pathLines(paths []string, all bool) {
	const mostLines = 20
	most := len(paths)
	if p.Terminal && !all {
		most = min(most, mostLines)
	}
	runs := fold(paths, func(path string) string { return path }, most)
	for _, f := range runs {
		if len(f.items) == 1 {
			p.Line("  ", Quote(f.items[0]))
		} else {
			p.Line("  ", f.label())
		}
	}
	if len(runs) < len(paths) {
		p.Line("  ", p.Paint(Dim, "--all lists each path"))
	}
}

// StatusJSON adds the fields of a status.
func StatusJSON(j *JSON, s *Status) {
	j.Path("root", s.Root)
	j.Path("store", s.Store)
	j.Object("hook", func() {
		j.Bool("installed", s.Hook.Installed)
		lastRun := ""
		if !s.Hook.LastRun.IsZero() {
			lastRun = s.Hook.LastRun.UTC().Format(time.RFC3339)
		}
		j.Nullable("last_run", lastRun)
		j.Path("settings", s.Hook.Settings)
		var problems []string
		for _, problem := range s.Hook.Problems {
			problems = append(problems, problem.Detail)
		}
		j.Texts("problems", problems)
	})
	j.Paths("held", s.Held)
	List(j, "kept", s.Kept, func(f *report.KeptFile) {
		j.Path("path", f.Path)
		j.Text("turn", f.Turn.String())
		j.Text("hint", s.BringBack(*f))
	})
	List(j, "uncovered", s.Uncovered, func(u *report.Unprotected) {
		j.Path("path", u.Path)
		j.Text("reason", u.Reason.String())
		j.Optional("detail", u.Detail)
		j.Text("remedy", s.Remedy(*u))
	})
}

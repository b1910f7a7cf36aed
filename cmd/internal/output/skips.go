package output

import (
	"slices"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
)

// Undone writes the skips, under a title, and the failures and notes.
func (p *Printer) Undone(r *Plan, title string) {
	p.section(len(r.Skipped), Yellow, title)
	column := p.skipColumn(r.Skipped)
	for _, skips := range byCause(r.Skipped) {
		for i := range skips {
			p.skip(&skips[i], column, "")
		}
		p.hints(r.Hints(skips))
	}
	p.FailuresAndNotes(r.Report)
}

// byCause groups skips by their reason, with deletions apart. Groups are in order of their first path.
func byCause(skips []report.Skip) [][]report.Skip {
	return GroupBy(skips, func(a, b *report.Skip) bool { return reasonText(a) == reasonText(b) })
}

func reasonText(s *report.Skip) string {
	if s.Action == report.Delete {
		return string(s.Reason) + ", not deleted"
	}
	return string(s.Reason)
}

func (p *Printer) skipColumn(skips []report.Skip) (column int) {
	for i := range skips {
		column = p.widen(column, Quote(skips[i].Path))
	}
	return column
}

func (p *Printer) skip(s *report.Skip, column int, remark string) {
	path := Quote(s.Path)
	p.Line("  ", p.Paint(Bold, path), gap(path, column), "  ", p.Paint(Yellow, reasonText(s)), ": ", Safe(s.Explain(Quote)), remark)
}

func (p *Printer) hints(hints []Hint) {
	for _, h := range hints {
		p.Line("      ", p.Paint(Dim, h.Purpose+":"), " ", h.Command)
	}
}

// FailuresAndNotes writes those two lists of a report.
func (p *Printer) FailuresAndNotes(r *report.Report) {
	p.section(len(r.Failed), Red, "Failed")
	for _, f := range r.Failed {
		p.Line("  ", Quote(f.Path), "  ", Safe(f.Err.Error()))
	}
	p.section(len(r.Notes), Cyan, "Notes")
	for _, n := range r.Notes {
		p.Line("  ", Quote(n.Path), "  ", p.Paint(Cyan, string(n.Kind)), ": ", Safe(n.Detail))
	}
}

// withoutPredicted returns the plan without the skips that are printed as the client's.
func (r *Plan) withoutPredicted() *Plan {
	isPredicted := map[string]bool{}
	for _, predicted := range slices.Concat(r.Rewind.Skipped, r.Rewind.Failed) {
		isPredicted[predicted.Real] = true
	}
	rest := *r
	rest.Report = new(*r.Report)
	rest.Skipped = slices.DeleteFunc(slices.Clone(r.Skipped), func(s report.Skip) bool { return isPredicted[s.Path] })
	return &rest
}

// predicted writes each path with its next step. Those that linkscan skips too say so, and share
// the commands that settle them.
func (p *Printer) predicted(r *Plan, list []report.Predicted, title string) {
	p.section(len(list), Yellow, title)
	ownSkips := map[string]report.Skip{}
	for _, s := range r.Skipped {
		ownSkips[s.Path] = s
	}
	column := 0
	for i := range list {
		column = p.widen(column, Quote(list[i].Path))
	}
	var shared []report.Skip
	var hardlinked []string
	for i := range list {
		remark := ""
		own, isShared := ownSkips[list[i].Real]
		if isShared {
			shared = append(shared, own)
			remark = " (linkscan skips it too)"
		}
		p.skip(&list[i].Skip, column, remark)
		if next := r.Next(&list[i]); next.Command != "" && own.Remedies == 0 {
			p.hints([]Hint{next})
		}
		if canDetach(&list[i]) {
			hardlinked = append(hardlinked, list[i].Real)
		}
	}
	for _, skips := range byCause(shared) {
		p.hints(r.Hints(skips))
	}
	const mostOperands = 50
	for some := range slices.Chunk(hardlinked, mostOperands) {
		p.hints([]Hint{{"to detach what is hard-linked, so that /rewind restores it", r.Detach(some)}})
	}
}

// canDetach reports whether the client skips a path in the tree for being hard-linked.
func canDetach(p *report.Predicted) bool {
	return p.Reason == report.Hardlink && platform.OS().Syntax().Volume(p.Real) == ""
}

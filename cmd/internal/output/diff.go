package output

import "strings"

// Diff writes a unified diff. For a terminal, the content is made safe too.
func (p *Printer) Diff(files []FileDiff) {
	for _, f := range files {
		if p.Terminal || p.Color {
			p.paintDiff(f.Text)
		} else {
			_, _ = p.WriteString(f.Text) // Flush reports any error
		}
	}
}

func (p *Printer) paintDiff(text string) {
	showsEnds := hasMixedEnds(text)
	inHunk := false
	for line := range strings.Lines(text) {
		style := Plain
		switch {
		case line[0] == '@':
			inHunk = true
			style = Cyan
		case !inHunk || strings.HasPrefix(line, "diff "):
			inHunk = false
			style = Bold
		case line[0] == '+':
			style = Green
		case line[0] == '-':
			style = Red
		}
		shown := SafeLine(line)
		if showsEnds && strings.HasSuffix(line, "\r\n") {
			shown += Safe("\r")
		}
		p.Line(p.Paint(style, shown))
	}
}

// hasMixedEnds reports whether some lines of a diff's hunks end in CRLF, and others do not. The
// change may then be in nothing else.
func hasMixedEnds(text string) bool {
	_, hunks, _ := strings.Cut(text, "\n@@")
	var crlf, other bool
	for line := range strings.Lines(hunks) {
		if line[0] == '+' || line[0] == '-' {
			crlf = crlf || strings.HasSuffix(line, "\r\n")
			other = other || !strings.HasSuffix(line, "\r\n")
		}
	}
	return crlf && other
}

// SafeLine is [Safe] for a line of content, which keeps its tabs and loses its ending.
func SafeLine(line string) string {
	parts := strings.Split(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "\t")
	for i := range parts {
		parts[i] = Safe(parts[i])
	}
	return strings.Join(parts, "\t")
}

// DiffStat writes a line for each path, and the total.
func (p *Printer) DiffStat(files []FileDiff) {
	column := 0
	for _, f := range files {
		column = p.widen(column, quoteEntry(f.Path, f.IsDir))
	}
	for _, f := range files {
		size := p.lines(f.Lines)
		if f.Binary {
			size = "binary"
		}
		if f.Remark != "" {
			size += "  " + p.Paint(Cyan, "("+f.Remark+")")
		}
		path := quoteEntry(f.Path, f.IsDir)
		p.Line(f.Action.String(), "  ", path, gap(path, column), "  ", size)
	}
	p.DiffTotal(files)
}

// DiffTotal writes how many files and lines differ.
func (p *Printer) DiffTotal(files []FileDiff) {
	var total Lines
	for _, f := range files {
		total.add(f.Lines)
	}
	p.Line(Count(len(files), "file"), ", ", p.lines(total))
}

func (p *Printer) lines(l Lines) string {
	return p.Paint(Green, "+"+Number(l.Added)) + " " + p.Paint(Red, "-"+Number(l.Removed))
}

// DiffJSON adds the list of files.
func DiffJSON(j *JSON, files []FileDiff) {
	List(j, "files", files, func(f *FileDiff) {
		j.Path("path", f.Path)
		j.Text("action", f.Action.String())
		j.Texts("what", f.What.Names())
		j.Int("lines_added", int64(f.Added))
		j.Int("lines_removed", int64(f.Removed))
		j.Bool("binary", f.Binary)
		j.Path("diff", f.Text)
	})
}

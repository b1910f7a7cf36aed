package cli

import (
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/cmd/internal/terminal"
	"github.com/linkscan/linkscan/restore/report"
)

// A picker is the full-screen list of rewind.
type picker struct {
	*app
	all []*point
	// shown holds the points that match the filter.
	filter string
	shown  []*point
	// at is the selected one of them, and top the first on the screen.
	at, top int
	// asking says that a point is chosen, and that the user has yet to say what to do with it.
	asking bool
	// drawn is the size of the screen when it was last painted, and page how many points fitted.
	drawn screenSize
	page  int
}

type screenSize struct{ columns, rows int }

func currentScreenSize() screenSize {
	columns, rows := terminal.Size(os.Stdout)
	return screenSize{columns, rows}
}

// A rewindAction is what the user has chosen to do with a point.
type rewindAction int

const (
	undecided rewindAction = iota
	leave
	revertTurn
	goBack
)

// pick lets the user choose a point, and what to do with it.
func (p *picker) pick() (action rewindAction, err error) {
	const enterScreen, leaveScreen = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
	keys, err := terminal.OpenKeyboard(os.Stdin)
	if err != nil {
		return leave, err
	}
	_, _ = p.out.WriteString(enterScreen) // Flush reports any error
	defer func() {
		_, _ = p.out.WriteString(leaveScreen)
		err = errors.Join(err, p.out.Flush(), keys.Close())
	}()
	p.asking = false
	for action == undecided {
		p.draw()
		if err := p.out.Flush(); err != nil {
			return leave, err
		}
		key, err := awaitKey(p.ctx, keys, p.redrawIfResized)
		switch {
		case err != nil || key == terminal.Interrupt:
			return leave, err
		case p.asking:
			action = p.answer(key)
		default:
			action = p.browse(key)
		}
	}
	return action, nil
}

func (p *picker) selected() *point { return p.shown[p.at] }

// canRevert reports whether the selected point has a turn. Claude Code's own backups have none.
func (p *picker) canRevert() bool {
	return p.selected().Kind == report.Prompt || p.selected().Kind == report.Manual
}

func (p *picker) answer(key terminal.Key) rewindAction {
	switch {
	case key == "1" && p.canRevert():
		return revertTurn
	case key == "2":
		return goBack
	case key == terminal.Escape:
		p.asking = false
	}
	return undecided
}

func (p *picker) browse(key terminal.Key) rewindAction {
	switch key {
	case terminal.Escape:
		if p.filter == "" {
			return leave
		}
		p.setFilter("")
	case terminal.Enter:
		p.asking = len(p.shown) > 0
	case terminal.Backspace:
		_, size := utf8.DecodeLastRuneInString(p.filter)
		p.setFilter(p.filter[:len(p.filter)-size])
	case terminal.Up:
		p.at--
	case terminal.Down:
		p.at++
	case terminal.PageUp:
		p.at -= p.page
	case terminal.PageDown:
		p.at += p.page
	case terminal.Home:
		p.at = 0
	case terminal.End:
		p.at = len(p.shown)
	default:
		if key.IsText() {
			p.setFilter(p.filter + string(key))
		}
	}
	p.at = max(0, min(p.at, len(p.shown)-1))
	return undecided
}

// searchable gives a text the one form in which it is matched. In it, a Korean syllable that is still
// being typed is the start of the whole one.
func searchable(text string) string { return norm.NFKD.String(strings.ToLower(text)) }

// setFilter shows the points that have each word of a text in their prompt, id, conversation or paths.
func (p *picker) setFilter(filter string) {
	p.filter = filter
	p.at = 0
	p.top = 0
	words := strings.Fields(searchable(filter))
	if len(words) > 0 {
		p.loadFiles(p.all)
	}
	p.shown = slices.DeleteFunc(slices.Clone(p.all), func(point *point) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !point.has(word) })
	})
}

func (p *point) has(word string) bool {
	const shortestSessionID = 4
	isOwnID := p.Short == word || len(word) >= shortestSessionID && strings.HasPrefix(p.Session, word)
	return isOwnID || strings.Contains(searchable(p.Message), word) ||
		slices.ContainsFunc(p.files, func(f changedFile) bool { return strings.Contains(searchable(f.path), word) })
}

func (p *picker) redrawIfResized() {
	if currentScreenSize() != p.drawn {
		p.draw()
		_ = p.out.Flush() // the next Flush fails too
	}
}

// draw paints the screen.
func (p *picker) draw() {
	p.drawn = currentScreenSize()
	columns, rows := p.drawn.columns, p.drawn.rows
	const fixedLines = 7 // the filter, the heading, the prompt, two lines of keys, and two blank ones
	previewLines := max(0, min(8, (rows-fixedLines)/3))
	p.page = max(1, rows-fixedLines-previewLines)
	fit := func(style output.Style, text string) string { return p.out.Paint(style, output.Clip(text, columns-1)) }

	title := fit(output.Dim, "Type to filter by prompt or path")
	if p.filter != "" {
		title = fit(output.Bold, "Filter: "+output.Safe(p.filter))
	}
	screen := append([]string{title}, padded(p.listLines(columns, p.page), p.page+1)...)
	screen = append(screen, "")
	var preview []string
	if len(p.shown) > 0 {
		preview = append(preview, fit(output.Bold, output.OneLine(p.selected().Message)))
		for _, line := range p.fileLines(previewLines) {
			preview = append(preview, fit(output.Plain, line))
		}
	}
	screen = append(screen, padded(preview, previewLines+2)...)
	first, second := p.keyLines()
	style := output.Dim
	if p.asking {
		style = output.Bold
	}
	screen = append(screen, fit(style, first), fit(style, second))
	_, _ = p.out.WriteString("\x1b[H" + strings.Join(screen, "\x1b[K\r\n") + "\x1b[J")
}

func padded(lines []string, count int) []string {
	return append(lines, make([]string, max(0, count-len(lines)))...)
}

// listLines returns the heading, and a page of points that has the selected one.
func (p *picker) listLines(columns, page int) []string {
	if len(p.shown) == 0 {
		return []string{"  Nothing matches"}
	}
	p.top = min(max(p.top, p.at-page+1), p.at)
	visible := p.rows(p.shown[p.top:min(p.top+page, len(p.shown))])
	width := max(1, columns-3)
	heading, lines := p.out.HistoryLines(visible, width)
	_, plain := new(output.Printer).HistoryLines(visible, width)
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	lines[p.at-p.top] = p.out.Paint(output.Inverse, "> "+plain[p.at-p.top])
	return append([]string{"  " + heading}, lines...)
}

// fileLines previews the selected turn's files, in at most so many lines.
func (p *picker) fileLines(most int) (lines []string) {
	p.loadFiles(p.shown[p.at : p.at+1])
	files := p.selected().files
	for i, f := range files {
		if i == most-1 && len(files) > most {
			return append(lines, "  and "+output.Number(len(files)-i)+" more")
		}
		if i < most {
			lines = append(lines, "  "+f.action.String()+"  "+output.Quote(f.path))
		}
	}
	return lines
}

func (p *picker) keyLines() (first, second string) {
	const back = "2: go back to before it   Esc: list"
	switch {
	case p.asking && p.canRevert():
		return "1: revert this turn, and keep all else", back
	case p.asking:
		return "The hook did not record this turn", back
	}
	place := output.Number(min(p.at+1, len(p.shown))) + " of " + output.Number(len(p.shown))
	if p.filter != "" {
		return place, "↑ ↓   Enter: choose   Esc: clear"
	}
	return place, "↑ ↓   Enter: choose   Esc: leave"
}

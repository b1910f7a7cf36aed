package output

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// MaxTextSize is the largest content that is compared or escaped in memory.
const MaxTextSize = 16 << 20

// Lines counts added and removed lines.
type Lines struct{ Added, Removed int }

func (l *Lines) add(more Lines) {
	l.Added += more.Added
	l.Removed += more.Removed
}

// FileDiff is one path's part of a diff.
type FileDiff struct {
	Path   string
	Action report.Action
	What   tree.Fields
	IsDir  bool
	Lines
	// Binary also stands for content that is too large to compare.
	Binary bool
	// Remark says what a patch cannot: a folder, a device, or metadata other than a file's mode.
	Remark string
	// Text is in git's form, so that "git apply" takes it. The remark is a comment in it.
	Text string
}

// NewFileDiff compares the two sides of a path. It leaves out Text unless asked to render it.
func NewFileDiff(d *report.Difference, render bool) (FileDiff, error) {
	f := FileDiff{Path: d.Path, Action: d.Action(), What: d.What, Remark: remarkOn(d)}
	f.IsDir = d.New.Kind == platform.Directory || d.New.Kind == platform.Unknown && d.Old.Kind == platform.Directory
	if d.Secret {
		f.Remark = strings.TrimPrefix(f.Remark+", content not shown: no checkpoint holds it", ", ")
	}
	if f.Remark != "" && render {
		f.Text = "# " + gitQuote(d.Path) + ": " + f.Remark + "\n"
	}
	if d.Secret {
		return f, nil
	}
	was, is := patchable(d.Old), patchable(d.New)
	if was.Kind == is.Kind {
		return f, f.addPatch(was, is, render)
	}
	return f, errors.Join(f.addPatch(was, report.Version{}, render), f.addPatch(report.Version{}, is, render))
}

// patchable returns a side if it is a file or a link, and otherwise an empty one.
func patchable(v report.Version) report.Version {
	if v.Kind != platform.Regular && !v.Kind.IsLink() {
		return report.Version{}
	}
	return v
}

func remarkOn(d *report.Difference) string {
	if d.What.Any(tree.Kind) {
		var remarks []string
		if name := unpatchableName(d.Old.Kind); name != "" {
			remarks = append(remarks, "deleted "+name)
		}
		if name := unpatchableName(d.New.Kind); name != "" {
			remarks = append(remarks, "new "+name)
		}
		return strings.Join(remarks, ", ")
	}
	what := d.What
	if patchable(d.New).Kind != platform.Unknown {
		what &^= tree.Content | tree.Target
	}
	return describeFields(what, &report.AccessChange{OldMode: d.Old.Perm, NewMode: d.New.Perm, OldOwner: d.Old.Owner, NewOwner: d.New.Owner})
}

func unpatchableName(kind platform.Kind) string {
	switch {
	case kind == platform.Directory:
		return "folder" // not "empty": what it holds may be excluded or withheld
	case kind == platform.Special:
		return "FIFO, device or socket"
	case kind == platform.Unknown || kind == platform.Regular || kind.IsLink():
		return ""
	}
	return "reparse point"
}

// addPatch adds the patch between two sides of one kind, either of which may be empty.
func (f *FileDiff) addPatch(was, is report.Version, render bool) error {
	from := gitQuote("a/" + strings.TrimPrefix(f.Path, "/"))
	to := gitQuote("b/" + strings.TrimPrefix(f.Path, "/"))
	title := "diff --git " + from + " " + to + "\n"
	var header string
	switch {
	case was.Kind == platform.Unknown && is.Kind == platform.Unknown:
		return nil
	case was.Kind == platform.Unknown:
		header = "new file mode " + gitMode(is) + "\n"
		from = "/dev/null"
	case is.Kind == platform.Unknown:
		header = "deleted file mode " + gitMode(was) + "\n"
		to = "/dev/null"
	case gitMode(was) != gitMode(is):
		header = "old mode " + gitMode(was) + "\nnew mode " + gitMode(is) + "\n"
	}
	var body string
	var err error
	if f.What.Any(tree.Kind | tree.Content | tree.Target) {
		body, err = f.compare(was, is, from, to, render)
	}
	if render && header+body != "" {
		f.Text += title + header + body
	}
	return err
}

// compare counts the lines that differ, and returns a patch's body. from and to name its sides.
func (f *FileDiff) compare(was, is report.Version, from, to string, render bool) (string, error) {
	before, after, err := readBoth(was, is, MaxTextSize)
	isTooLarge := errors.Is(err, platform.ErrTooLarge)
	switch {
	case err != nil && !isTooLarge:
		return "", err
	case !isTooLarge && bytes.Equal(before, after):
		return "", nil
	case isTooLarge || isBinary(before) || isBinary(after):
		f.Binary = true
		return "Binary files " + from + " and " + to + " differ\n", nil
	}
	text, lines := hunks(before, after, render)
	f.add(lines)
	end := "\n"
	if strings.Contains(f.Path, " ") { // patch reads such a name only if a tab ends it
		end = "\t\n"
	}
	return "--- " + from + end + "+++ " + to + end + text, nil
}

// readBoth returns the content of two sides. One without any is empty.
func readBoth(was, is report.Version, limit int64) (before, after []byte, err error) {
	if was.Read != nil {
		before, err = was.Read(limit)
	}
	if is.Read != nil && err == nil {
		after, err = is.Read(limit)
	}
	return before, after, err
}

// isBinary is git's test.
func isBinary(content []byte) bool { return bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 }

// hunks compares two texts. It returns the changed lines with their context, if asked.
func hunks(before, after []byte, render bool) (text string, lines Lines) {
	old := string(before)
	edits := udiff.Lines(old, string(after))
	for _, e := range edits {
		lines.add(Lines{Added: countLines(e.New), Removed: countLines(old[e.Start:e.End])})
	}
	if render && len(edits) > 0 {
		text, _ = udiff.ToUnified("a", "b", old, edits, udiff.DefaultContextLines) // the edits come from these very texts
		text = strings.TrimPrefix(text, "--- a\n+++ b\n")
	}
	return text, lines
}

func countLines(text string) int {
	if text == "" || strings.HasSuffix(text, "\n") {
		return strings.Count(text, "\n")
	}
	return strings.Count(text, "\n") + 1
}

func gitMode(v report.Version) string {
	if v.Kind.IsLink() {
		return "120000"
	}
	return fmt.Sprintf("100%03o", v.Perm&0o777)
}

func gitQuote(path string) string {
	if harmless(path) && !strings.ContainsAny(path, `"\`) {
		return path
	}
	return `"` + escaped(path, `"\#`, func(text string) string { return eachByte(`\%03o`, text) }) + `"`
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/scan"
)

// This file words what the hook tells the user.

// A message names at most so many paths.
const mostInMessage = 20

// firstFew lists names, up to what a message can hold, and says which command lists all.
func firstFew(names []string, command string) string {
	if len(names) > mostInMessage {
		return strings.Join(names[:mostInMessage], ", ") + `, and more that "` + command + `" lists`
	}
	return strings.Join(names, ", ")
}

// commandIn returns a command about a root, for a user whose shell is where the client was started.
func commandIn(root, started string, words ...string) string {
	if dir, _ := realFolder(cmp.Or(started, ".")); dir != root {
		words = append([]string{"-C", root}, words...)
	}
	return "linkscan " + userShell().Command(words...)
}

func leftOutWarning(w report.Watched) string {
	var paths []string
	for _, l := range w.LeftOut {
		paths = append(paths, output.Quote(l.Path)+" ("+l.Reason.String()+")")
	}
	if len(paths) == 0 {
		return ""
	}
	return "checkpoints leave out: " + firstFew(paths, "linkscan status")
}

// keptNotices says which held files a turn has just changed, and how to bring them back.
func keptNotices(w report.Watched, started string) (notices []string) {
	// Files are told together if one command brings them back.
	sameCommand := func(a, b *report.KeptFile) bool {
		return a.Turn == b.Turn && a.BehindLink == b.BehindLink && a.Doubtful == b.Doubtful
	}
	for _, files := range output.GroupBy(w.Kept, sameCommand) {
		first := files[0]
		var names, operands []string
		for _, f := range files {
			names = append(names, describeKept(f))
			operands = append(operands, asOperand(f.Path))
		}
		command := commandIn(w.Root, started, bringBack(first, operands[:min(len(operands), mostInMessage)])...)
		notices = append(notices, fmt.Sprintf("the agent has %s, which no checkpoint holds. A copy is kept for %s. To bring it back: %s",
			firstFew(names, "linkscan status"), output.Count(int(first.For.Hours()/24), "day"), command))
	}
	return notices
}

func describeKept(f report.KeptFile) string {
	switch {
	case f.Deleted:
		return "deleted " + output.Quote(f.Path)
	case f.BehindLink:
		return "changed the file behind " + output.Quote(f.Path)
	}
	return "changed " + output.Quote(f.Path)
}

// bringBack returns the words of the command that brings back some files like one that was kept.
func bringBack(f report.KeptFile, operands []string) []string {
	words := []string{"revert", f.Turn.String()}
	if f.Doubtful {
		words[0] = "restore"
	}
	if f.BehindLink {
		words = append(words, "--links=through")
	}
	return append(words, operands...)
}

// editWarnings says what an edit will do to a link, if anything.
func editWarnings(ctx context.Context, rootPath, file, started string) (warnings []string) {
	root, err := platform.OpenRoot(platform.OS(), rootPath)
	if err != nil {
		return nil // the user has been told that no checkpoint was taken
	}
	defer root.Close()
	path := treePath(root, root.Path, file)
	dir, name := root.Syntax.Split(path)
	cursor := platform.NewCursor(root)
	defer cursor.Close()
	end := scan.ResolvePath(root, scan.NewDisk(root, cursor), dir)
	actual := platform.Join(end.Resolved, name)
	if end.Escapes && root.Syntax.Volume(path) == "" {
		warnings = append(warnings, fmt.Sprintf("%s is behind a linked folder: this edit writes %s, outside the project and its checkpoints",
			output.Quote(path), output.Quote(actual)))
	}
	info, err := cursor.Lstat(actual)
	if err != nil || info.Kind != platform.Regular || !info.Shared() {
		return warnings
	}
	warning := fmt.Sprintf("%s is hard-linked: this edit will detach it, and leave the old content in %s",
		output.Quote(path), otherNames(ctx, root, actual, int(info.Links)))
	if inTree, inside := root.Rel(actual); inside {
		warning += ". To give it a copy of its own, which /rewind can restore: " + commandIn(root.Path, started, "check", "--fix=hardlink", "--", inTree)
	}
	return append(warnings, warning)
}

func otherNames(ctx context.Context, root *platform.Root, actual string, count int) string {
	ctx, stop := context.WithTimeout(ctx, 2*time.Second)
	defer stop()
	r, err := scan.Names(ctx, actual, root.Path, scan.Options{})
	if err != nil {
		return "its " + output.Count(count-1, "other name") + `, which "linkscan names" lists`
	}
	var names []string
	for _, name := range r.Groups[0].Paths {
		if name != actual {
			path, _ := root.Rel(name)
			names = append(names, output.Quote(path))
		}
	}
	if unseen := r.Groups[0].Unseen(); unseen > 0 {
		names = append(names, output.Count(unseen, "name")+" outside the project")
	}
	return firstFew(names, "linkscan names")
}

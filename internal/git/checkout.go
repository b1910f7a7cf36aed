package git

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Checkout is some files of a tree, to be written outside the work tree.
type Checkout struct {
	// Tree is the tree's id. Attributes holds all its .gitattributes files.
	Tree              string
	Files, Attributes []Blob
	// Into is the folder to write in. Index is a free path, for an index of the checkout's own.
	Into, Index string
}

// CheckOut writes files as "git checkout" would, with the line endings and filters that
// their own tree asks for.
func (r *Repo) CheckOut(ctx context.Context, c Checkout) error {
	var attributeIDs []string
	for _, b := range c.Attributes {
		attributeIDs = append(attributeIDs, b.Object)
	}
	if err := r.fetchMissing(ctx, attributeIDs); err != nil {
		return err
	}
	var entries, paths strings.Builder
	for _, b := range slices.Concat(c.Attributes, c.Files) {
		fmt.Fprintf(&entries, "%o %s\t%s\x00", b.Mode, hexID(b.Object), b.Path)
	}
	for _, b := range c.Files {
		paths.WriteString(b.Path + "\x00")
	}
	_, err := run(r.onIndex(ctx, c.Index, entries.String(), "update-index", "--add", "--replace", "-z", "--index-info"))
	if err != nil {
		return err
	}
	// Left to itself, checkout-index prefers the .gitattributes that are on disk now.
	var options []string
	if OlderThan(2, 41) {
		options, err = r.inOtherWorkTree(ctx, c.Into)
	} else {
		options = []string{"--attr-source=" + hexID(c.Tree)}
	}
	if err != nil {
		return err
	}
	cmd := r.onIndex(ctx, c.Index, paths.String(), append(options, "checkout-index", "--prefix="+c.Into+"/", "-z", "--stdin")...)
	cmd.Env = append(cmd.Env, "LINKSCAN_WORK_TREE="+r.WorkTree)
	_, err = run(cmd)
	return err
}

// inOtherWorkTree returns the options that make git take a folder for the work tree. Filters
// still run in the real one, since their commands may be relative to it.
func (r *Repo) inOtherWorkTree(ctx context.Context, folder string) ([]string, error) {
	const goBack = `export GIT_WORK_TREE="$LINKSCAN_WORK_TREE"; cd "$GIT_WORK_TREE" || exit; `
	filters, err := r.Output(ctx, "config", "-z", "--get-regexp", `^filter\..*\.(smudge|process)$`)
	if err != nil && !failedWith(err, statusNoSuchKey) {
		return nil, err
	}
	options := []string{"--work-tree=" + folder}
	for setting := range strings.SplitSeq(filters, "\x00") {
		key, command, _ := strings.Cut(setting, "\n")
		if command != "" {
			command = goBack + command
		}
		if key != "" {
			options = append(options, "-c", key+"="+command)
		}
	}
	return options, os.MkdirAll(folder, 0o700)
}

// onIndex prepares git to work on the index at a path, without the features that would write
// to the repository or run its hooks.
func (r *Repo) onIndex(ctx context.Context, index, input string, args ...string) *exec.Cmd {
	settings := []string{
		"-c", "core.splitIndex=false",
		"-c", "core.fsmonitor=false",
		"-c", "core.sparseCheckout=false",
		"-c", "core.untrackedCache=false",
		"-c", "core.longpaths=true",
		"-c", "core.hooksPath=" + index,
	}
	cmd := r.command(ctx, append(settings, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+index)
	cmd.Stdin = strings.NewReader(input)
	return cmd
}

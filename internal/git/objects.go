package git

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The functions in this file start git, a fixed number of times each. Object ids
// are binary, as in the index.

// Blob is a file, symlink or submodule of a tree.
type Blob struct {
	Path, Object string
	Mode         Mode
}

// ErrNoRevision says that git knows no such revision.
var ErrNoRevision = errors.New("git knows no such revision")

// TreeOf returns the id of a revision's tree.
func (r *Repo) TreeOf(ctx context.Context, revision string) (string, error) {
	// It goes in on standard input, where nothing is an option. ":/text" takes no suffix.
	if revision == "" || strings.ContainsAny(revision, "\n\r\x00") {
		return "", ErrNoRevision
	}
	steps := []string{"^{tree}"}
	if strings.Contains(revision, ":") {
		steps = []string{"", "^{tree}"}
	}
	for _, suffix := range steps {
		out, err := r.feed(ctx, revision+suffix+"\n", "cat-file", "--batch-check=%(objectname)")
		if err != nil {
			return "", err
		}
		if revision = strings.TrimSpace(out); strings.Contains(revision, " ") {
			return "", ErrNoRevision
		}
	}
	id, err := hex.DecodeString(revision)
	return string(id), err
}

func (r *Repo) feed(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.Command(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	return Run(cmd)
}

func hexID(id string) string { return hex.EncodeToString([]byte(id)) }

func parseBlob(path, mode, id string) (Blob, error) {
	number, err := strconv.ParseUint(mode, 8, 32)
	object, failed := hex.DecodeString(id)
	return Blob{path, string(object), Mode(number)}, errors.Join(err, failed)
}

// List returns all that a tree holds.
func (r *Repo) List(ctx context.Context, tree string) (blobs []Blob, err error) {
	out, err := r.Output(ctx, "ls-tree", "-r", "-z", "--full-tree", hexID(tree))
	for out != "" && err == nil {
		var line string
		line, out, _ = strings.Cut(out, "\x00")
		fields, path, _ := strings.Cut(line, "\t")
		mode, _, _ := strings.Cut(fields, " ")
		var b Blob
		b, err = parseBlob(path, mode, fields[strings.LastIndexByte(fields, ' ')+1:])
		blobs = append(blobs, b)
	}
	return blobs, err
}

// Retyped returns, as they are in tree, the paths whose type is another in the index.
func (r *Repo) Retyped(ctx context.Context, tree string) (blobs []Blob, err error) {
	cmd := r.Command(ctx, "-c", "core.fsmonitor=false", "diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=T", hexID(tree))
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+r.indexFile())
	out, err := Run(cmd)
	for lines := strings.Split(out, "\x00"); len(lines) >= 2 && err == nil; lines = lines[2:] {
		if fields := strings.Fields(strings.TrimPrefix(lines[0], ":")); len(fields) == 5 {
			var b Blob
			b, err = parseBlob(lines[1], fields[0], fields[2])
			blobs = append(blobs, b)
		}
	}
	return blobs, err
}

// Contents returns the stored bytes of small objects. Missing ones are left out.
func (r *Repo) Contents(ctx context.Context, ids []string) (map[string]string, error) {
	return r.batch(ctx, ids, "--batch")
}

// Present returns the ids that the repository has, as keys.
func (r *Repo) Present(ctx context.Context, ids []string) (map[string]string, error) {
	return r.batch(ctx, ids, "--batch-check")
}

func (r *Repo) batch(ctx context.Context, ids []string, option string) (map[string]string, error) {
	found := make(map[string]string, len(ids))
	if len(ids) == 0 {
		return found, nil
	}
	var input strings.Builder
	for _, id := range ids {
		input.WriteString(hexID(id) + "\n")
	}
	out, err := r.feed(ctx, input.String(), "cat-file", "--buffer", option+"=%(objectsize)")
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		var line string
		line, out, _ = strings.Cut(out, "\n")
		size, err := strconv.Atoi(line)
		switch {
		case strings.HasSuffix(line, " missing"):
		case err != nil || option == "--batch" && size >= len(out):
			return nil, fmt.Errorf("git cat-file answered %q", line)
		case option == "--batch":
			found[id], out = out[:size], out[size+1:]
		default:
			found[id] = ""
		}
	}
	return found, nil
}

// CheckOut writes files as "git checkout" would, with line endings and filters,
// under their paths in the folder into. attributes holds the tree's .gitattributes
// files. It works from an index of its own, made at the path scratch.
func (r *Repo) CheckOut(ctx context.Context, files, attributes []Blob, into, scratch string) error {
	var entries, paths strings.Builder
	for _, b := range append(attributes[:len(attributes):len(attributes)], files...) {
		fmt.Fprintf(&entries, "%o %s\t%s\x00", b.Mode, hexID(b.Object), b.Path)
	}
	for _, b := range files {
		paths.WriteString(b.Path + "\x00")
	}
	run := func(input string, args ...string) error {
		quiet := []string{"-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "core.sparseCheckout=false",
			"-c", "core.untrackedCache=false", "-c", "core.longpaths=true", "-c", "core.hooksPath=" + scratch}
		cmd := r.Command(ctx, append(quiet, args...)...)
		cmd.Env, cmd.Stdin = append(cmd.Env, "GIT_INDEX_FILE="+scratch), strings.NewReader(input)
		_, err := Run(cmd)
		return err
	}
	if err := run(entries.String(), "update-index", "--add", "--replace", "-z", "--index-info"); err != nil {
		return err
	}
	return run(paths.String(), "checkout-index", "--prefix="+into+"/", "-z", "--stdin")
}

// FullIndex is Index with each folder outside a sparse checkout spelled out as its files.
func (r *Repo) FullIndex(ctx context.Context) (*Index, error) {
	x, err := r.Index()
	if err != nil || !slices.ContainsFunc(x.Entries, func(e Entry) bool { return e.Mode() == Tree }) {
		return x, err
	}
	out, err := r.Output(ctx, "-c", "core.fsmonitor=false", "ls-files", "-z", "--stage")
	full := &Index{Written: x.Written, Tree: x.Tree}
	for line := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		fields, path, _ := strings.Cut(line, "\t")
		if e := x.Find(path); e != nil {
			full.Entries = append(full.Entries, *e)
		} else if parts := strings.Fields(fields); len(parts) == 3 && err == nil {
			var b Blob
			b, err = parseBlob(path, parts[0], parts[1])
			full.Entries = append(full.Entries, sparseEntry(b))
		}
	}
	return full, err
}

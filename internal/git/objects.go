package git

// The functions in this file start git, a fixed number of times each. Object ids
// are binary, as in the index.

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Blob is a file, symlink or submodule of a tree.
type Blob struct {
	Path, Object string
	Mode         Mode
}

// ErrNoRevision says that git knows no such revision.
var ErrNoRevision = errors.New("git knows no such revision")

// TreeOf returns the id of a revision's tree.
func (r *Repo) TreeOf(ctx context.Context, revision string) (string, error) {
	if revision == "" || strings.ContainsAny(revision, "\n\r\x00") {
		return "", ErrNoRevision
	}
	// In ":/text" and "HEAD:path" a suffix would be part of the text.
	if strings.Contains(revision, ":") {
		id, err := r.objectName(ctx, revision)
		if err != nil {
			return "", err
		}
		revision = id
	}
	tree, err := r.objectName(ctx, revision+"^{tree}")
	if err != nil {
		return "", err
	}
	id, err := hex.DecodeString(tree)
	return string(id), err
}

// objectName returns a revision's id in hexadecimal. The revision goes in on standard
// input, where nothing is an option.
func (r *Repo) objectName(ctx context.Context, revision string) (string, error) {
	out, err := r.feed(ctx, revision+"\n", "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return "", err
	}
	id := strings.TrimSpace(out)
	if strings.Contains(id, " ") { // "REVISION missing"
		return "", ErrNoRevision
	}
	return id, nil
}

func hexID(id string) string { return hex.EncodeToString([]byte(id)) }

// hexLines returns ids in hexadecimal, one on each line.
func hexLines(ids []string) string {
	var lines strings.Builder
	for _, id := range ids {
		lines.WriteString(hexID(id) + "\n")
	}
	return lines.String()
}

func parseBlob(path, mode, id string) (Blob, error) {
	number, modeErr := strconv.ParseUint(mode, 8, 32)
	object, idErr := hex.DecodeString(id)
	return Blob{Path: path, Object: string(object), Mode: Mode(number)}, errors.Join(modeErr, idErr)
}

// List returns all that a tree holds.
func (r *Repo) List(ctx context.Context, tree string) ([]Blob, error) {
	out, err := r.Output(ctx, "ls-tree", "-r", "-z", "--full-tree", hexID(tree))
	if err != nil {
		return nil, err
	}
	blobs := make([]Blob, 0, strings.Count(out, "\x00"))
	for out != "" {
		// MODE SP TYPE SP ID TAB PATH
		var record string
		record, out, _ = strings.Cut(out, "\x00")
		mode, rest, _ := strings.Cut(record, " ")
		_, rest, _ = strings.Cut(rest, " ")
		id, path, _ := strings.Cut(rest, "\t")
		blob, err := parseBlob(path, mode, id)
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, blob)
	}
	return blobs, nil
}

// askOfIndex is Output for a command that must read the same index as [Repo.Index].
func (r *Repo) askOfIndex(ctx context.Context, args ...string) (string, error) {
	cmd := r.command(ctx, append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+r.indexFile())
	return run(cmd)
}

// Retyped returns, as they are in tree, the paths whose type is another in the index.
func (r *Repo) Retyped(ctx context.Context, tree string) ([]Blob, error) {
	out, err := r.askOfIndex(ctx, "diff-index", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=T", hexID(tree))
	if err != nil {
		return nil, err
	}
	var blobs []Blob
	for out != "" {
		// :OLD-MODE SP NEW-MODE SP OLD-ID SP NEW-ID SP STATUS NUL PATH NUL
		var header, path string
		header, out, _ = strings.Cut(out, "\x00")
		path, out, _ = strings.Cut(out, "\x00")
		fields := strings.Fields(strings.TrimPrefix(header, ":"))
		if len(fields) != 5 {
			return nil, fmt.Errorf("git diff-index answered %q", header)
		}
		blob, err := parseBlob(path, fields[0], fields[2])
		if err != nil {
			return nil, err
		}
		blobs = append(blobs, blob)
	}
	return blobs, nil
}

// Contents returns the stored bytes of small objects. Missing ones are left out.
func (r *Repo) Contents(ctx context.Context, ids []string) (map[string]string, error) {
	out, err := r.catFile(ctx, ids, "--batch")
	if err != nil {
		return nil, err
	}
	contents := make(map[string]string, len(ids))
	for _, id := range ids {
		// SIZE LF CONTENT LF
		var header string
		header, out, _ = strings.Cut(out, "\n")
		if strings.HasSuffix(header, " missing") {
			continue
		}
		size, err := strconv.Atoi(header)
		if err != nil || size >= len(out) {
			return nil, fmt.Errorf("git cat-file answered %q", header)
		}
		contents[id] = out[:size]
		out = out[size+len("\n"):]
	}
	return contents, nil
}

// Present returns which of some objects the repository has.
func (r *Repo) Present(ctx context.Context, ids []string) (map[string]bool, error) {
	out, err := r.catFile(ctx, ids, "--batch-check")
	if err != nil {
		return nil, err
	}
	present := make(map[string]bool, len(ids))
	for _, id := range ids {
		var size string
		size, out, _ = strings.Cut(out, "\n")
		_, err := strconv.Atoi(size)
		if err != nil && !strings.HasSuffix(size, " missing") {
			return nil, fmt.Errorf("git cat-file answered %q", size)
		}
		present[id] = err == nil
	}
	return present, nil
}

// catFile returns git's answers about objects. Each starts with a line that is the object's
// size, or "ID missing".
func (r *Repo) catFile(ctx context.Context, ids []string, batchOption string) (string, error) {
	if len(ids) == 0 {
		return "", nil
	}
	if err := r.fetchMissing(ctx, ids); err != nil {
		return "", err
	}
	return r.feed(ctx, hexLines(ids), "cat-file", "--buffer", batchOption+"=%(objectsize)")
}

// FullIndex is Index with each folder outside a sparse checkout spelled out as its files.
func (r *Repo) FullIndex(ctx context.Context) (*Index, error) {
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(index.Entries, func(e Entry) bool { return e.Mode() == Tree }) {
		return index, nil
	}
	out, err := r.askOfIndex(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	full := &Index{Written: index.Written, Tree: index.Tree}
	for out != "" {
		// MODE SP ID SP STAGE TAB PATH
		var record string
		record, out, _ = strings.Cut(out, "\x00")
		header, path, _ := strings.Cut(record, "\t")
		if e := index.Find(path); e != nil {
			full.add(*e)
			continue
		}
		mode, rest, _ := strings.Cut(header, " ")
		id, _, _ := strings.Cut(rest, " ")
		blob, err := parseBlob(path, mode, id)
		if err != nil {
			return nil, err
		}
		full.add(sparseEntry(blob))
	}
	return full, nil
}

// Package git reads what linkscan needs of a repository: where it is, its
// settings, its index and its HEAD. It reads the files itself, so that a hook
// starts no process and no repository's configuration gets to run one. It never
// writes.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/linkscan/linkscan/platform"
)

// Repo is one work tree of a repository.
type Repo struct {
	// WorkTree is absolute, with slashes.
	WorkTree string
	// GitDir holds this work tree's HEAD and index, and CommonDir what all work
	// trees share.
	GitDir, CommonDir string
	// Index reads the index on its first call.
	Index func() (*Index, error)
	// Config reads the settings on its first call.
	Config func() (Config, error)
}

// Linked reports whether the work tree was made by "git worktree add".
func (r *Repo) Linked() bool { return r.GitDir != r.CommonDir }

// At returns the repository whose work tree starts at the absolute path dir, or
// nil if there is none.
func At(dir string) *Repo {
	gitDir := filepath.Join(dir, ".git")
	if pointer, ok := strings.CutPrefix(readLine(gitDir), "gitdir: "); ok {
		gitDir = from(dir, pointer)
	}
	if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); errors.Is(err, fs.ErrNotExist) || notFolder(gitDir) {
		return nil
	}
	r := &Repo{WorkTree: dir, GitDir: gitDir, CommonDir: gitDir}
	if common := readLine(filepath.Join(gitDir, "commondir")); common != "" {
		r.CommonDir = from(gitDir, common)
	}
	r.Config = sync.OnceValues(func() (Config, error) { return ReadConfig(r) })
	r.Index = sync.OnceValues(r.readIndex)
	return r
}

// Find returns the repository whose work tree holds dir, or nil.
func Find(dir string) *Repo {
	for {
		if r := At(dir); r != nil {
			return r
		}
		parent := filepath.ToSlash(filepath.Dir(dir))
		if parent == dir || filepath.Base(dir) == ".git" {
			return nil
		}
		dir = parent
	}
}

// Orphaned returns an error if the nearest .git at or above dir is a file that points to
// no repository, as when a linked work tree's main one has been moved.
func Orphaned(dir string) error {
	for ; At(dir) == nil && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if pointer, ok := strings.CutPrefix(readLine(filepath.Join(dir, ".git")), "gitdir: "); ok {
			return fmt.Errorf("git's index cannot be read: %s points to %s, which is no repository", filepath.Join(dir, ".git"), pointer)
		}
	}
	return nil
}

// Head returns the branch and the commit. The branch is empty when HEAD is
// detached, and the commit before the first one.
func (r *Repo) Head(ctx context.Context) (branch, commit string) {
	head := readLine(filepath.Join(r.GitDir, "HEAD"))
	ref, symbolic := strings.CutPrefix(head, "ref: ")
	if !symbolic {
		return "", head
	}
	if ref == "refs/heads/.invalid" { // the references are in a reftable
		branch, _ = r.Output(ctx, "branch", "--show-current")
		commit, _ = r.Output(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
		return strings.TrimSpace(branch), strings.TrimSpace(commit)
	}
	if commit = readLine(filepath.Join(r.CommonDir, ref)); commit == "" {
		packed, _ := ReadFile(filepath.Join(r.CommonDir, "packed-refs"))
		if before, _, found := bytes.Cut(packed, []byte(" "+ref+"\n")); found {
			commit = string(before[bytes.LastIndexByte(before, '\n')+1:])
		}
	}
	return strings.TrimPrefix(ref, "refs/heads/"), commit
}

// Command prepares a git process in the work tree. It takes no optional lock,
// so it does not rewrite the index, and it never prompts.
func (r *Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.WorkTree
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE" || name == "GIT_COMMON_DIR"
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// Output runs git and returns what it prints. An error carries git's message.
func (r *Repo) Output(ctx context.Context, args ...string) (string, error) {
	return Run(r.Command(ctx, args...))
}

// Run is Output for a command that was adjusted.
func Run(cmd *exec.Cmd) (string, error) {
	var out, message strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &message
	err := cmd.Run()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = errors.New("git is not installed, or is not on the PATH")
	case err != nil && message.Len() > 0:
		err = fmt.Errorf("git: %s", strings.Join(strings.Fields(message.String()), " "))
	}
	return out.String(), err
}

// ReadFile reads one of git's own files. One that is absent or is not a regular
// file reads as empty.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && platform.IsFile(info) {
		return os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	return nil, nil
}

func readLine(path string) string {
	data, _ := ReadFile(path) // an unreadable pointer points nowhere
	return strings.TrimRight(string(data), "\r\n")
}

func notFolder(path string) bool {
	info, err := os.Stat(path)
	return err != nil || !info.IsDir()
}

// from reads path as relative to dir, unless it is absolute.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

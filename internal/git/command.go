package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrNoAnswer says that git's settings or repository could not be had, so that
// what git ignores is not known. The error that wraps it gives the cause.
var ErrNoAnswer = errors.New("git cannot say what it ignores")

var errNotInstalled = errors.New("git is not installed, or is not on the PATH")

// queryTimeout bounds a question about settings. Git waits for ever if one of its files is a FIFO.
const queryTimeout = 20 * time.Second

// redirections are the variables that would lead git to another repository, or
// "git config" to another file.
var redirections = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CONFIG"}

// command prepares a git process. It takes no optional lock, so it does not
// rewrite the index, and it never prompts.
func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirections, name)
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// command prepares a git process at the top of the work tree.
func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := command(ctx, args...)
	cmd.Dir = r.WorkTree
	cmd.Env = append(cmd.Env, "PWD="+r.logicalWorkTree())
	if r.named {
		cmd.Env = append(cmd.Env, "GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.WorkTree)
	}
	if r.named && r.Linked() {
		cmd.Env = append(cmd.Env, "GIT_COMMON_DIR="+r.CommonDir)
	}
	return cmd
}

// logicalWorkTree returns the work tree's path as the user's shell spells it, links
// and all. Git tries that spelling too against an includeIf "gitdir:" pattern.
func (r *Repo) logicalWorkTree() string {
	for dir := os.Getenv("PWD"); filepath.IsAbs(dir); dir = filepath.Dir(dir) {
		if dir == r.WorkTree || sameFile(dir, r.WorkTree) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return r.WorkTree
}

// Output runs git in the work tree and returns what it prints. An error carries git's message.
func (r *Repo) Output(ctx context.Context, args ...string) (string, error) {
	return run(r.command(ctx, args...))
}

// feed is Output with standard input.
func (r *Repo) feed(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.command(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	return run(cmd)
}

// A failure is a git process that ended with an error.
type failure struct {
	status int
	stderr string
}

// Exit statuses of git.
const (
	statusNoSuchKey = 1 // of "git config --get"
	statusFatal     = 128
)

func (f *failure) Error() string {
	if f.stderr == "" {
		return fmt.Sprintf("git ended with status %d", f.status)
	}
	return "git: " + strings.Join(strings.Fields(f.stderr), " ")
}

func failedWith(err error, status int) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.status == status
}

func run(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errNotInstalled
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &failure{status: exit.ExitCode(), stderr: stderr.String()}
	}
	return stdout.String(), err
}

// OlderThan reports whether git is installed, and is older than the given release.
func OlderThan(major, minor int) bool {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	out, err := run(command(ctx, "version"))
	if err != nil {
		return false
	}
	installed := make([]int, 2)
	_, err = fmt.Sscanf(out, "git version %d.%d", &installed[0], &installed[1])
	return err == nil && slices.Compare(installed, []int{major, minor}) < 0
}

//go:build unix

package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
)

// A result is one run of the command.
type result struct {
	stdout, stderr string
	code           int
}

func command(tree *Tree, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(tree.T.Context(), "linkscan", args...)
	cmd.Dir = tree.Path
	return cmd
}

func run(cmd *exec.Cmd) result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code := exitCode(cmd.Run())
	return result{stdout.String(), stderr.String(), code}
}

func linkscan(tree *Tree, args ...string) result { return run(command(tree, args...)) }

// planned is the JSON of an audit or a restore.
type planned struct {
	Undo             *string
	Changes, Skipped []struct{ Path, Action, Reason, Hint string }
	Failed           []struct{ Path, Error string }
}

func decode[T any](r result) (value T) {
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		panic(err.Error() + "\n" + r.stdout + r.stderr)
	}
	return value
}

func expect(t *testing.T, r result, code int, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if r.code != code || !strings.Contains(r.stdout+r.stderr, text) {
			t.Errorf("want exit %d and %q, got exit %d:\n%s%s", code, text, r.code, r.stdout, r.stderr)
		}
	}
}

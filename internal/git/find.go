package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// At returns the repository whose .git entry is in the folder at the absolute
// path dir, or nil if there is none.
func At(dir string) *Repo {
	repo, _ := at(dir) // to git, a folder whose .git leads nowhere is a plain folder
	return repo
}

// at is At with an error for a .git file that points to no repository.
func at(dir string) (*Repo, error) {
	entry := filepath.Join(dir, ".git")
	info, err := os.Stat(entry)
	if err != nil {
		return nil, nil //nolint:nilerr // git cannot see it either
	}
	if info.IsDir() {
		return open(dir, entry), nil
	}
	pointer, isPointer := strings.CutPrefix(readLine(entry), "gitdir: ")
	if !isPointer {
		return nil, nil
	}
	if repo := open(dir, resolve(dir, pointer)); repo != nil {
		return repo, nil
	}
	return nil, fmt.Errorf("%w: %s points to %s, which is no repository", ErrNoAnswer, entry, pointer)
}

// open returns nil unless gitDir is a folder with a HEAD. It asks less than git
// does, so that a damaged repository is still known for one.
func open(workTree, gitDir string) *Repo {
	info, err := os.Stat(gitDir)
	if err != nil || !info.IsDir() {
		return nil
	}
	_, err = os.Lstat(filepath.Join(gitDir, "HEAD"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return newRepo(workTree, gitDir)
}

// Find returns the innermost repository whose work tree holds the absolute path
// dir, or nil. That includes the one which GIT_DIR and GIT_WORK_TREE name.
func Find(dir string) *Repo {
	repo, _ := Locate(dir)
	return repo
}

// FindProject is Find, but passes over a work tree that is the home folder or a filesystem's
// root. Such a repository holds some dotfiles, and the folders in it are projects of their own.
func FindProject(dir string) *Repo {
	repo := Find(dir)
	if repo == nil {
		return nil
	}
	home, _ := os.UserHomeDir() // without one, no folder is the same
	isTop := filepath.ToSlash(filepath.Dir(repo.WorkTree)) == repo.WorkTree
	if isTop || sameFile(repo.WorkTree, home) {
		return nil
	}
	return repo
}

// Locate is Find for callers to whom a lost repository matters. Beside the result of
// Find it returns [ErrNoAnswer] if, on the way there, a .git file or GIT_DIR points
// to no repository, as when a linked work tree's main one has been moved.
func Locate(dir string) (*Repo, error) {
	return fromEnvironment().locate(dir)
}

// A location is a work tree and its repository. The zero location is none.
type location struct{ workTree, gitDir string }

// locate walks up from dir until it meets a .git entry or this location.
func (l location) locate(dir string) (*Repo, error) {
	var lost error
	for {
		repo, err := l.at(dir)
		if lost == nil {
			lost = err
		}
		parent := filepath.ToSlash(filepath.Dir(dir))
		if repo != nil || parent == dir || filepath.Base(dir) == ".git" {
			return repo, lost
		}
		dir = parent
	}
}

func (l location) at(dir string) (*Repo, error) {
	if l.workTree == "" || !sameFile(dir, l.workTree) {
		return at(dir)
	}
	gitDir := l.gitDir
	if pointer, isPointer := strings.CutPrefix(readLine(gitDir), "gitdir: "); isPointer {
		gitDir = resolve(filepath.Dir(gitDir), pointer)
	}
	repo := open(dir, gitDir)
	if repo == nil {
		return nil, fmt.Errorf("%w: GIT_DIR is %s, which is no repository", ErrNoAnswer, l.gitDir)
	}
	repo.named = true
	if common := os.Getenv("GIT_COMMON_DIR"); common != "" {
		repo.CommonDir = absolute(common)
	}
	return repo, nil
}

// fromEnvironment returns the location that GIT_DIR and GIT_WORK_TREE name.
func fromEnvironment() location {
	gitDir := os.Getenv("GIT_DIR")
	workTree := os.Getenv("GIT_WORK_TREE")
	if gitDir == "" && workTree == "" {
		return location{}
	}
	if gitDir != "" && workTree != "" {
		return location{workTree: absolute(workTree), gitDir: absolute(gitDir)}
	}
	here := absolute(".")
	around, _ := location{}.locate(filepath.ToSlash(here))
	switch {
	case gitDir == "" && around == nil:
		return location{}
	case gitDir == "":
		return location{workTree: absolute(workTree), gitDir: around.GitDir}
	case around != nil && sameFile(around.GitDir, gitDir):
		// Git sets GIT_DIR alone for its hooks, which may since have gone to a subfolder.
		return location{}
	}
	// The work tree is core.worktree if that is set, and otherwise the current folder.
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	top, err := run(exec.CommandContext(ctx, "git", "rev-parse", "--show-toplevel"))
	switch {
	case errors.Is(err, errNotInstalled):
		return location{workTree: here, gitDir: absolute(gitDir)}
	case err != nil: // a bare repository, or none
		return location{}
	}
	return location{workTree: strings.TrimSuffix(top, "\n"), gitDir: absolute(gitDir)}
}

// absolute resolves a path against the current folder as the kernel does, so that
// ".." is right where that folder was reached through a link.
func absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	here, _ := os.Getwd() // without one, the path stays relative and leads nowhere
	if actual, err := filepath.EvalSymlinks(here); err == nil {
		here = actual
	}
	return filepath.Join(here, path)
}

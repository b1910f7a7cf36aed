package restore

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
)

// This file finds the projects that one of the client's events concerns.

// findProject reports whether the client was started in a protected project.
func (d *dispatch) findProject(home string) (isProtected bool, err error) {
	d.start = cmp.Or(d.Dir, d.event.Dir, ".")
	dir, err := realFolder(platform.OS(), d.start)
	if err != nil && !d.Listed && len(d.conversation.Roots()) == 0 {
		return false, err
	}
	if err != nil {
		dir = realPath(d.start) // the agent may have deleted it
	}
	d.project, d.repo = hookProject(dir)
	if d.repo == nil { // the agent may have deleted the .git above where the client was started
		for _, root := range d.conversation.Roots() {
			if _, holdsStart := platform.Below(root, dir); holdsStart {
				d.project.Root = root
			}
		}
	}
	listed, err := hookstate.Projects(home)
	listed = slices.DeleteFunc(listed, func(p hookstate.Project) bool { return !p.Covers(d.project) })
	if len(listed) == 0 {
		return !d.Listed, err
	}
	if d.repo == nil { // the nearest is the one that a command would find
		d.project.Root = slices.MaxFunc(listed, func(a, b hookstate.Project) int { return len(a.Root) - len(b.Root) }).Root
	}
	return true, nil
}

// hookProject returns the project of a real folder: its whole git work tree, or else itself.
func hookProject(dir string) (hookstate.Project, *git.Repo) {
	repo := git.FindProject(dir)
	if repo == nil {
		return hookstate.Project{Root: dir}, nil
	}
	return hookstate.Project{Root: repo.WorkTree, Repository: realPath(repo.CommonDir)}, repo
}

// realPath resolves the links in as much of a path as is a folder.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a current folder, it leads nowhere
	rest := ""
	for {
		actual, err := realFolder(platform.OS(), path)
		parent := filepath.Dir(path)
		if err == nil || parent == path {
			return filepath.ToSlash(filepath.Join(cmp.Or(actual, path), rest))
		}
		rest = filepath.Join(filepath.Base(path), rest)
		path = parent
	}
}

// rootOf returns the root of the work tree that a path lies in, or otherwise if there is none. A
// repository that is nested in the project, or in a linked work tree, counts as part of that, and
// is returned as nested.
func (d *dispatch) rootOf(path, otherwise string) (root, nested string) {
	if path == "" || path == d.start {
		return d.project.Root, ""
	}
	found, repo := hookProject(realPath(path))
	_, inProject := platform.Below(d.project.Root, found.Root)
	switch {
	case repo == nil && inProject:
		return d.project.Root, ""
	case repo == nil:
		return otherwise, ""
	case repo.Linked() || found.Root == d.project.Root:
		return found.Root, ""
	}
	dir, name := platform.OS().Syntax().Split(found.Root)
	for name != "" {
		outer := git.At(dir)
		if dir == d.project.Root || outer != nil && outer.Linked() {
			return dir, found.Root
		}
		dir, name = platform.OS().Syntax().Split(dir)
	}
	return found.Root, ""
}

// rootsOf is rootOf with the nested repository too, if the checkpoints of the outer one leave it out.
func (d *dispatch) rootsOf(path, otherwise string) []string {
	root, nested := d.rootOf(path, otherwise)
	if nested != "" && d.ignores(root, nested) {
		return []string{root, nested}
	}
	return []string{root}
}

// ignores reports whether git ignores a folder of a work tree.
func (d *dispatch) ignores(workTree, dir string) bool {
	root, err := platform.OpenRoot(platform.OS(), workTree)
	if err != nil {
		return false // its checkpoint fails too, and says why
	}
	defer root.Close()
	rules := ignore.Options{CacheDir: d.conversation.GitCacheDir(), Lenient: true}.Live(root)
	defer rules.Close()
	path, _ := root.Rel(dir)
	isIgnored, _ := rules.Ignored(path, true)
	return isIgnored
}

// rootsOfCall returns the work trees that the event's call may change.
func (d *dispatch) rootsOfCall() []string {
	if edited := d.event.Edited(); edited != "" {
		working, _ := d.rootOf(d.event.Dir, d.project.Root)
		roots := d.rootsOf(filepath.Dir(edited), working)
		if _, isWithin := platform.Below(working, roots[0]); isWithin {
			return roots
		}
		return append([]string{working}, roots...) // the file may be one that the first has a link to
	}
	roots := d.rootsOf(d.event.Dir, d.project.Root)
	if d.repo == nil {
		return roots
	}
	for _, workTree := range workTrees(d.repo) {
		if workTree != roots[0] && mentions(d.event.Input.Command, realPath(d.event.Dir), workTree, roots[0]) {
			roots = append(roots, workTree)
		}
	}
	return roots
}

// workTrees returns the roots of a repository's work trees, if it has linked ones.
func workTrees(repo *git.Repo) []string {
	admin := filepath.Join(repo.CommonDir, "worktrees")
	entries, _ := os.ReadDir(admin) // most repositories have none
	var roots []string
	for _, entry := range entries {
		data, _ := git.ReadFile(filepath.Join(admin, entry.Name(), "gitdir"))
		pointer := strings.TrimRight(string(data), "\r\n")
		if !filepath.IsAbs(pointer) {
			pointer = filepath.Join(admin, entry.Name(), pointer)
		}
		if root := realPath(filepath.Dir(pointer)); git.At(root) != nil && filepath.Base(pointer) == ".git" {
			roots = append(roots, root)
		}
	}
	if len(roots) > 0 && filepath.Base(repo.CommonDir) == ".git" {
		roots = append(roots, realPath(filepath.Dir(repo.CommonDir)))
	}
	return roots
}

// mentions reports whether a command that runs in the folder here names another work tree than
// its own, as "cd ../other && rm x" does.
func mentions(command, here, workTree, own string) bool {
	const separators = " \t\n'\"`;&|()<>="
	command = " " + strings.ReplaceAll(filepath.ToSlash(command), own+"/", "./") + " "
	relative, err := filepath.Rel(here, workTree)
	spellings := []string{workTree}
	relative = filepath.ToSlash(relative)
	if err == nil {
		spellings = append(spellings, relative, "./"+relative)
	}
	for _, path := range spellings {
		parts := strings.Split(command, path)
		for i := 1; i < len(parts); i++ {
			before, after := parts[i-1], parts[i]
			startsWord := before != "" && strings.ContainsAny(before[len(before)-1:], separators)
			endsName := after != "" && strings.ContainsAny(after[:1], separators+"/")
			if startsWord && endsName {
				return true
			}
		}
	}
	return false
}

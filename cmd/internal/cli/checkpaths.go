package cli

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// This file sorts the PATHs of a check by project. One that is outside the current
// project, or in another work tree, is judged as part of the project that it belongs to.

// A checkedProject is a root, and the paths to check in it.
type checkedProject struct {
	root  *platform.Root
	paths []string
	// loose says that it is a project only because a PATH named its folder. A PATH
	// further down would make another.
	loose bool
}

func (c *checkRun) findProjects() error {
	args := c.args
	if c.flags.root != "" {
		var err error
		c.image, err = realFolder(c.flags.root)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			args = []string{c.image}
		}
	}
	if len(args) == 0 {
		c.projects = []*checkedProject{{root: c.current}}
		return nil
	}
	paths, err := treePaths(c.current, args)
	if err != nil {
		return err
	}
	tops := map[string]string{}
	for i, path := range paths {
		abs := c.current.Abs(path)
		dir := abs
		if info, err := os.Lstat(abs); err != nil || !info.IsDir() {
			dir, _ = c.current.Syntax.Split(abs)
		}
		if tops[dir] == "" {
			tops[dir] = c.topOf(dir)
		}
		p, err := c.projectAt(tops[dir])
		if err != nil {
			return err
		}
		path = treePath(p.root, c.current.Path, abs)
		if p.root.Syntax.Volume(path) != "" {
			return fmt.Errorf("%s: %w", args[i], fs.ErrNotExist)
		}
		p.paths = append(p.paths, path)
	}
	return nil
}

// projectAt returns the project with a root, which it adds if need be.
func (c *checkRun) projectAt(top string) (*checkedProject, error) {
	if i := slices.IndexFunc(c.projects, func(p *checkedProject) bool { return p.root.Path == top }); i >= 0 {
		return c.projects[i], nil
	}
	root, err := c.openRoot(top)
	if err != nil {
		return nil, err
	}
	p := &checkedProject{root: root}
	p.loose = top != c.current.Path && c.image == "" && git.FindProject(top) == nil
	c.projects = append(c.projects, p)
	return p, nil
}

// looseProjectOf returns the loose project that a finding's path lies in, if any, and the
// path below its root.
func (c *checkRun) looseProjectOf(shown string) (*checkedProject, string) {
	for _, p := range c.projects {
		if !p.loose {
			continue
		}
		if path, inside := p.root.Rel(treePath(c.current, c.current.Path, shown)); inside {
			return p, path
		}
	}
	return nil, ""
}

// isElsewhere reports whether a command needs -C to reach a project from the user's shell.
func (c *checkRun) isElsewhere(p *checkedProject) bool {
	return c.dir != "" || p.root.Path != c.current.Path
}

// topOf returns the root of the project that a folder belongs to.
func (c *checkRun) topOf(dir string) string {
	if _, inside := c.current.Rel(dir); !inside {
		return c.topOutside(dir)
	}
	repo := git.Find(dir)
	if repo == nil {
		return c.current.Path
	}
	if nested, below := c.current.Rel(repo.WorkTree); below && nested != "" && !behindLink(repo.WorkTree) {
		return repo.WorkTree
	}
	return c.current.Path
}

// topOutside is topOf for a folder outside the current project.
func (c *checkRun) topOutside(dir string) string {
	if actual, err := realFolder(dir); err == nil {
		dir = actual
	}
	if repo := git.FindProject(dir); repo != nil {
		return repo.WorkTree
	}
	if _, inImage := platform.Below(c.image, dir); c.image != "" && inImage {
		return c.image
	}
	return dir
}

func behindLink(dir string) bool {
	actual, err := realFolder(dir)
	return err != nil || actual != dir
}

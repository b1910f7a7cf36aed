package cli

import (
	"path/filepath"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// This file reads the globs of --exclude.

// withTypedPaths adds to gitignore patterns, which start at the root, what each means as a path that
// was typed in the current folder. An exclusion that missed would let a restore delete. The order is
// kept, since a later pattern overrules an earlier one.
func withTypedPaths(root *platform.Root, patterns []string) (all []string) {
	current, err := realFolder(".")
	if err != nil {
		return patterns
	}
	for _, pattern := range patterns {
		all = append(all, pattern)
		glob, negates := strings.CutPrefix(pattern, "!")
		typed := typedPattern(root, current, glob)
		switch {
		case typed == "":
		case negates && strings.HasSuffix(glob, "/"):
			all = append(all, "!"+typed+"/")
		case negates:
			all = append(all, "!"+typed)
		default:
			all = append(all, typed)
		}
	}
	return all
}

// typedPattern returns the pattern for a glob that was typed as a path in the folder current, or ""
// if the glob is a bare name or leads out of the tree.
func typedPattern(root *platform.Root, current, glob string) string {
	name := strings.TrimSuffix(filepath.ToSlash(glob), "/")
	isBareName := !strings.Contains(name, "/") && name != "." && name != ".."
	path := treePath(root, current, glob)
	if isBareName || path == "" || root.Syntax.Volume(path) != "" {
		return ""
	}
	// The names of the current folder and of those above it are no patterns.
	dir, _ := root.Rel(current)
	ownNames := strings.Split(dir, "/")
	names := strings.Split(path, "/")
	literal := strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`, " ", `\ `, "\n", "?")
	for i := range min(len(names), len(ownNames)) {
		if names[i] != ownNames[i] {
			break
		}
		names[i] = literal.Replace(names[i])
	}
	return "/" + strings.Join(names, "/")
}

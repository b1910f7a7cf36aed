package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// This file translates between the paths that a user types and those of a tree.

var errEmptyPath = errors.New("a PATH is empty")

// realFolder returns a folder's absolute path, without links.
func realFolder(path string) (string, error) {
	actual, err := platform.RealFolder(platform.OS(), path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, platform.Cause(err))
	}
	return actual, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// treePaths turns PATH arguments into paths relative to the root, or absolute ones if
// they are outside it. No link below the root is followed, whatever they end in.
func treePaths(root *platform.Root, args []string) (paths []string, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	current, err := realFolder(".")
	if err != nil {
		return nil, err
	}
	for _, arg := range args {
		if arg == "" {
			return nil, errEmptyPath
		}
		paths = append(paths, treePath(root, current, arg))
	}
	return paths, nil
}

// treePath is treePaths for one argument that was typed in the folder current.
func treePath(root *platform.Root, current, arg string) string {
	volume, rest := root.Syntax.ParseTarget(arg)
	switch volume {
	case "":
		volume = root.Syntax.Volume(current)
		rest = current[len(volume):] + "/" + rest
	case "/":
		volume = root.Syntax.Volume(current)
	}
	abs := volume + filepath.ToSlash(filepath.Clean("/" + strings.TrimLeft(rest, "/")))[1:]
	if path, inside := root.Rel(abs); inside {
		return path
	}
	return throughOutsideLinks(root, current, abs)
}

// throughOutsideLinks returns the path below the root that an absolute one reaches by another spelling,
// or through a link such as macOS's /tmp. If it reaches none, it is returned as it is.
func throughOutsideLinks(root *platform.Root, current, abs string) string {
	for end := len(root.Syntax.Volume(abs)); end <= len(abs); end++ {
		if end < len(abs) && abs[end] != '/' {
			continue
		}
		actual, err := realFolder(abs[:end])
		if err != nil {
			break
		}
		folder, inside := root.Rel(actual)
		rest := strings.TrimPrefix(abs[end:], "/")
		// A link that ends the path means itself, unless it is the way to the root or the current folder.
		meansTheLink := rest == "" && folder != "" && actual != current
		if inside && !meansTheLink {
			return platform.Join(folder, rest)
		}
	}
	return abs
}

// fromHere spells an absolute path as the user would type it in the folder current.
func fromHere(current, abs string) string {
	path, err := filepath.Rel(current, abs)
	if err != nil {
		return abs
	}
	path = filepath.ToSlash(path)
	if strings.HasPrefix(path, "../") && len(path) > len(abs) {
		return abs
	}
	return path
}

// asTyped returns a function that spells a tree's path so that it is right in the current folder.
func asTyped(root *platform.Root) func(path string) string {
	current, _ := realFolder(".") // without it, paths are absolute
	return func(path string) string {
		if current == root.Path || root.Syntax.Volume(path) != "" {
			return path
		}
		return fromHere(current, root.Abs(path))
	}
}

// asOperand keeps a path from being read as an option.
func asOperand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// Package ignore decides which paths git ignores, and matches every other list
// of globs in the same syntax.
//
// Patterns is one file of rules. A Scope is all the rules in force in one
// folder, together with the repository whose tracked files are exempt. Both
// are immutable once loaded, so parallel workers share them without a lock.
// A Lookup finds the scope of any path.
//
// Rules are matched one name at a time, so the cost of an entry depends neither
// on its depth nor on how many rules spell out a name.
package ignore

import (
	"slices"
	"strings"
	"sync"
)

// Patterns is a list of rules in gitignore syntax. A nil list matches nothing.
type Patterns struct {
	// start compiles the rules on first use: a checkpoint of an unchanged tree asks nothing.
	start func() position
}

// New returns the list of the given lines, or nil if there are none.
func New(lines []string) *Patterns {
	if len(lines) == 0 {
		return nil
	}
	var text strings.Builder
	for _, line := range lines {
		// In a shell's completion, "./build" is how one names the build folder here.
		if strings.HasPrefix(line, "./") || strings.HasPrefix(line, "!./") {
			line = strings.Replace(line, "./", "/", 1)
		}
		// Only a file has comments. "#*#" is how an editor names what it saves.
		if strings.HasPrefix(line, "#") {
			line = `\` + line
		}
		text.WriteString(line + "\n")
	}
	return parse(text.String(), false)
}

func parse(text string, foldCase bool) *Patterns {
	return &Patterns{start: sync.OnceValue(func() position { return compile(text, foldCase) })}
}

// Match reports whether the rules select path itself. A walk that stops at
// selected folders needs no more.
func (p *Patterns) Match(path string, isDir bool) bool {
	if p == nil {
		return false
	}
	at := p.start()
	slash := strings.LastIndexByte(path, '/')
	if slash >= 0 {
		at = at.descend(path[:slash])
	}
	return at.decide(entryName{stored: path[slash+1:]}, isDir).selects()
}

// Covers reports whether the rules select path or a folder above it.
func (p *Patterns) Covers(path string, isDir bool) bool {
	if p == nil {
		return false
	}
	at := p.start()
	for {
		first, rest, isAbove := strings.Cut(path, "/")
		name := entryName{stored: first}
		if at.decide(name, isAbove || isDir).selects() {
			return true
		}
		if !isAbove {
			return false
		}
		at = at.enter(name)
		path = rest
	}
}

// Reaches reports whether a rule that spells out its folders, such as
// "build/keep.txt" or "out/*/notes", could select something below dir.
func (p *Patterns) Reaches(dir string) bool {
	if p == nil {
		return false
	}
	return slices.ContainsFunc(p.start().descend(dir), func(n *node) bool { return n.spelledOut })
}

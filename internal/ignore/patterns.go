// Package ignore decides which paths git ignores, and matches every other list
// of globs in the same syntax.
//
// Patterns is one file of rules. A Scope is all the rules in force in one
// folder, together with the repository whose tracked files are exempt. Both
// are immutable once loaded, so parallel workers share them without a lock.
package ignore

import (
	"strings"
	"sync"

	"github.com/linkscan/linkscan/internal/glob"
)

// Patterns is a list of rules in gitignore syntax. A nil list matches nothing.
type Patterns struct {
	fold bool
	// rules compiles on first use: a checkpoint of an unchanged tree asks nothing.
	rules func() []rule
}

type rule struct {
	// A text must start with literal and end with suffix before rest is tried.
	literal, rest, suffix string
	negated, dirOnly      bool
	anchored              bool // matched against the path, not the name
}

// New returns the list of the given lines, or nil if there are none.
func New(lines []string) *Patterns {
	if len(lines) == 0 {
		return nil
	}
	var text strings.Builder
	for _, line := range lines {
		// In a shell's completion, "./build" is how one names the build folder here.
		if strings.HasPrefix(line, "./") {
			line = line[1:]
		}
		text.WriteString(line + "\n")
	}
	return parse(text.String(), false)
}

func parse(text string, fold bool) *Patterns {
	return &Patterns{fold: fold, rules: sync.OnceValue(func() (rules []rule) {
		for line := range strings.Lines(text) {
			if r, ok := compile(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), fold); ok {
				rules = append(rules, r)
			}
		}
		return rules
	})}
}

func compile(line string, fold bool) (r rule, ok bool) {
	if line = trimSpaces(line); line == "" || line[0] == '#' {
		return r, false
	}
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	r.literal = line
	if wild := strings.IndexAny(line, `*?[\`); wild >= 0 {
		r.literal, r.rest = line[:wild], line[wild:]
		r.suffix = line[strings.LastIndexAny(line, `*?[]\/`)+1:]
	}
	if fold {
		r.literal, r.suffix = glob.Lower(r.literal), glob.Lower(r.suffix)
	}
	return r, line != ""
}

// trimSpaces drops final spaces, but not one that a backslash quotes.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return line[:len(trimmed)+1]
	}
	return trimmed
}

// decide finds the last rule that matches path itself.
func (p *Patterns) decide(path string, isDir bool) (matched, decided bool) {
	if p == nil {
		return false, false
	}
	if p.fold {
		path = glob.Lower(path)
	}
	name := path[strings.LastIndexByte(path, '/')+1:]
	rules := p.rules()
	for i := len(rules) - 1; i >= 0; i-- {
		r, text := &rules[i], name
		if r.anchored {
			text = path
		}
		if r.dirOnly && !isDir || !strings.HasPrefix(text, r.literal) || !strings.HasSuffix(text, r.suffix) {
			continue
		}
		if glob.Match(r.rest, text[len(r.literal):], p.fold) {
			return !r.negated, true
		}
	}
	return false, false
}

// Match reports whether the rules select path itself. A walk that stops at
// selected folders needs no more.
func (p *Patterns) Match(path string, isDir bool) bool {
	matched, _ := p.decide(path, isDir)
	return matched
}

// Covers reports whether the rules select path or a folder above it.
func (p *Patterns) Covers(path string, isDir bool) bool {
	if p == nil {
		return false
	}
	for i := range len(path) {
		if path[i] == '/' && p.Match(path[:i], true) {
			return true
		}
	}
	return p.Match(path, isDir)
}

// Reaches reports whether a rule that spells out its folders, such as
// "build/keep.txt" or "out/*/notes", could select something below dir.
func (p *Patterns) Reaches(dir string) bool {
	if p == nil {
		return false
	}
	for _, r := range p.rules() {
		pattern := r.literal + r.rest
		for i := range len(pattern) {
			if r.anchored && !r.negated && pattern[i] == '/' && glob.Match(pattern[:i], dir, p.fold) {
				return true
			}
		}
		if r.anchored && !r.negated && strings.HasSuffix(pattern, "**") && glob.Match(pattern, dir, p.fold) {
			return true
		}
	}
	return false
}

// Package policy judges a project's links by rules, for a CI gate.
//
// It is pure policy over package scan. Its aim is that one commit gets one verdict
// on every system: a symlink that git checked out as text, or left out of a sparse
// checkout, is judged by its recorded target, and letter case counts whether or not
// the disk ignores it.
package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Rule is one thing to look for.
type Rule string

// The rules.
const (
	Broken        Rule = "broken"
	Loop          Rule = "loop"
	Escaping      Rule = "escaping"
	Absolute      Rule = "absolute"
	Hardlink      Rule = "hardlink"
	Junction      Rule = "junction"
	Flattened     Rule = "flattened"
	Case          Rule = "case"
	IgnoredTarget Rule = "ignored-target"
	Symlink       Rule = "symlink"
)

// DefaultRules returns all rules but Symlink.
func DefaultRules() []Rule {
	return []Rule{Broken, Loop, Escaping, Absolute, Hardlink, Junction, Flattened, Case, IgnoredTarget}
}

// AllRules returns every rule.
func AllRules() []Rule { return append(DefaultRules(), Symlink) }

// ParseRule reads a rule's name, in any letter case.
func ParseRule(name string) (Rule, error) {
	if rule := Rule(strings.ToLower(strings.TrimSpace(name))); slices.Contains(AllRules(), rule) {
		return rule, nil
	}
	var names []string
	for _, rule := range AllRules() {
		names = append(names, string(rule))
	}
	return "", fmt.Errorf("%q is not a rule; the rules are %s", name, strings.Join(names, ", "))
}

// Help explains a rule.
type Help struct{ Finds, Why, Fix string }

// Help returns what the rule finds, why that matters, and how to fix it.
func (r Rule) Help() Help {
	return map[Rule]Help{
		Broken: {"Links that do not resolve",
			"Whatever opens it fails", "Point it at a path that exists, or remove it"},
		Loop: {"Links that never end",
			"Whatever opens it fails, and some tools recurse for ever", "Point one of the links at a real file"},
		Escaping: {"Links that end outside the project, or pass above it on the way",
			"It breaks in another checkout, and a write or recursive delete can reach through it",
			"Point it inside the project, or copy its target in"},
		Absolute: {"Links with an absolute target",
			"It only works where the project and its target are at these very paths", "Make the target relative"},
		Hardlink: {"Files with several names",
			"A write through one name changes them all, while git and editors silently split them",
			"Replace it with a copy, or with a symlink"},
		Junction: {"Junctions, volume mounts and other link-like reparse points",
			"Git cannot record it, and a recursive delete can empty its target",
			"Remove the link itself with \"cmd /c rmdir\", or have git ignore it"},
		Flattened: {"Git symlinks that are checked out, or staged, as plain text files",
			"Programs read the target's name in place of its content",
			"Set core.symlinks=true (on Windows, with Developer Mode on) and check the path out again from HEAD"},
		Case: {"Targets that resolve only where letter case or Unicode form is ignored",
			"It works on a typical Mac or Windows disk, and is broken on Linux", "Spell the target exactly as the files are named"},
		IgnoredTarget: {"Tracked links whose target is ignored by git",
			"It is broken in a fresh clone", "Commit the target, or have the build make the link"},
		Symlink: {"Any symlink",
			"This project forbids them, as not every checkout can make one", "Replace it with a copy"},
	}[r]
}

// Finding is one rule broken by one path.
type Finding struct {
	// Path is relative to the root.
	Path string
	Rule Rule
	// What says what is wrong with this path.
	What string
}

// Message says what is wrong, why that matters, and how to fix it.
func (f Finding) Message() string {
	help := f.Rule.Help()
	return f.What + ". " + help.Why + ". " + help.Fix + "."
}

// Exemption lets some paths break some rules.
type Exemption struct {
	// Pattern is in gitignore syntax, relative to the root. With "!" it takes back
	// what earlier ones exempt.
	Pattern string
	// Rules is empty for all rules.
	Rules []Rule
}

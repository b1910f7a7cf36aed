// Package glob matches paths against git's wildcard patterns, byte by byte as
// git does. The time of a match is polynomial in any pattern.
package glob

import "strings"

// Match reports whether the whole of path fits pattern. "*", "?" and brackets
// stop at a slash; "**" between slashes or ends crosses them.
func Match(pattern, path string, foldCase bool) bool {
	return match(pattern, path, foldCase) == fits
}

// An outcome tells the stars to the left whether trying further can help.
type outcome uint8

const (
	fits outcome = iota
	misses
	missesInName // no single star can help
	hopeless     // no star can help
)

func match(p, s string, fold bool) outcome {
	for atName := true; p != ""; s = s[1:] {
		if p[0] == '*' {
			return star(p, s, atName, fold)
		}
		if s == "" {
			return hopeless
		}
		atName = startsWithSlash(p)
		width, ok := single(p, s[0], fold)
		if width == 0 {
			return hopeless
		}
		if !ok {
			return misses
		}
		p = p[width:]
	}
	if s == "" {
		return fits
	}
	return misses
}

func startsWithSlash(p string) bool { return p[0] == '/' || strings.HasPrefix(p, `\/`) }

func star(p, s string, atName, fold bool) outcome {
	rest := strings.TrimLeft(p, "*")
	deep := len(p)-len(rest) > 1 && atName && (rest == "" || startsWithSlash(rest))
	if deep && strings.HasPrefix(rest, "/") {
		// "**/" also stands for no folder at all.
		if o := match(rest[1:], s, fold); o == fits || o == hopeless {
			return o
		}
	}
	for i := 0; ; i++ {
		if o := match(rest, s[i:], fold); o != misses && (!deep || o != missesInName) {
			return o
		}
		if i == len(s) {
			return hopeless
		}
		if !deep && s[i] == '/' {
			return missesInName
		}
	}
}

// single matches c against the element that starts p, and returns the element's
// width, which is zero if it is malformed.
func single(p string, c byte, fold bool) (width int, ok bool) {
	switch p[0] {
	case '?':
		return 1, c != '/'
	case '[':
		width, ok = bracket(p, c, fold)
		return width, ok && c != '/'
	case '\\':
		if len(p) == 1 {
			return 0, false
		}
		return 2, p[1] == c || fold && p[1] == lower(c)
	}
	return 1, p[0] == c || fold && lower(p[0]) == lower(c)
}

func bracket(p string, c byte, fold bool) (width int, ok bool) {
	if fold {
		c = lower(c)
	}
	i := 1
	negated := i < len(p) && (p[i] == '!' || p[i] == '^')
	if negated {
		i++
	}
	var previous byte // the start of a possible range
	for first := i; i < len(p); i++ {
		switch b := p[i]; {
		case b == ']' && i > first:
			return i + 1, ok != negated
		case b == '\\' && i+1 < len(p):
			i++
			previous, ok = p[i], ok || p[i] == c
		case b == '-' && previous != 0 && i+1 < len(p) && p[i+1] != ']':
			if i++; p[i] == '\\' && i+1 < len(p) {
				i++
			}
			ok = ok || within(c, previous, p[i]) || fold && within(c, 'a', 'z') && within(c-'a'+'A', previous, p[i])
			previous = 0
		default:
			previous = b
			name, isClass := className(p[i:])
			if !isClass {
				ok = ok || b == c
				continue
			}
			member, known := inClass(c, name, fold)
			if ok = ok || member; !known {
				return 0, false
			}
			previous, i = 0, i+len("[:")+len(name)+len(":")
		}
	}
	return 0, false
}

func className(p string) (string, bool) {
	inner, opened := strings.CutPrefix(p, "[:")
	inner, _, closed := strings.Cut(inner, "]")
	name, colon := strings.CutSuffix(inner, ":")
	return name, opened && closed && colon
}

// inClass looks c up in a POSIX class, which is given as pairs of first and last byte.
func inClass(c byte, name string, fold bool) (member, known bool) {
	if fold && name == "upper" {
		name = "alpha"
	}
	ranges, known := map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09",
		"graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r",
		"upper": "AZ", "xdigit": "09AFaf",
	}[name]
	for ; ranges != "" && !member; ranges = ranges[2:] {
		member = within(c, ranges[0], ranges[1])
	}
	return member, known
}

func within(c, first, last byte) bool { return first <= c && c <= last }

func lower(c byte) byte {
	if within(c, 'A', 'Z') {
		return c + 'a' - 'A'
	}
	return c
}

// Lower folds ASCII letters only, as git does under core.ignoreCase.
func Lower(s string) string {
	for i := range len(s) {
		if within(s[i], 'A', 'Z') {
			folded := []byte(s)
			for ; i < len(s); i++ {
				folded[i] = lower(s[i])
			}
			return string(folded)
		}
	}
	return s
}

package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/linkscan/linkscan/internal/glob"
)

// Config holds the last value of each setting, under a key whose section and
// name are in lower case.
type Config map[string]string

// Bool reads a setting as git does, or gives fallback if it is not set.
func (c Config) Bool(key string, fallback bool) bool {
	value, set := c[key]
	switch strings.ToLower(value) {
	case "false", "no", "off", "0", "":
		return !set && fallback
	}
	return true
}

// ExcludesFile returns the path of the user's global ignore file.
func (c Config) ExcludesFile() string {
	if path, set := c["core.excludesfile"]; set {
		return expandHome(path)
	}
	return userFile("ignore")
}

// ReadConfig reads the system's, the user's and, unless r is nil, the
// repository's settings.
func ReadConfig(r *Repo) (Config, error) {
	var files []string
	if os.Getenv("GIT_CONFIG_NOSYSTEM") == "" {
		files = append(files, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), systemConfig()))
	}
	if global, set := os.LookupEnv("GIT_CONFIG_GLOBAL"); set {
		files = append(files, global)
	} else {
		files = append(files, userFile("config"), expandHome("~/.gitconfig"))
	}
	if r != nil {
		files = append(files, filepath.Join(r.CommonDir, "config"), filepath.Join(r.GitDir, "config.worktree"))
	}
	c := Config{}
	for _, file := range files {
		if err := c.include(r, file, 0); err != nil {
			return nil, err
		}
	}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	for i := range count {
		c[strings.ToLower(os.Getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)))] = os.Getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
	}
	return c, nil
}

func systemConfig() string {
	if programs := os.Getenv("ProgramFiles"); programs != "" {
		return filepath.Join(programs, "Git", "etc", "gitconfig")
	}
	return "/etc/gitconfig"
}

func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expandHome("~/.config")), "git", name)
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.ToSlash(cmp.Or(os.Getenv("HOME"), os.Getenv("USERPROFILE"))) + "/" + rest
	}
	return path
}

func (c Config) include(r *Repo, file string, depth int) error {
	const deepest = 10 // git's own limit
	if depth > deepest {
		return fmt.Errorf("%s: includes nest more than %d deep", file, deepest)
	}
	data, err := ReadFile(file)
	// Git passes over a user's settings that it may not read, as under sudo.
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, s := range parseConfig(string(data)) {
		c[s.key] = s.value
		condition, conditional := strings.CutPrefix(s.key, "includeif.")
		condition, isPath := strings.CutSuffix(condition, ".path")
		if s.key == "include.path" || conditional && isPath && r != nil && r.meets(condition, file) {
			if err := c.include(r, from(filepath.Dir(file), expandHome(s.value)), depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// meets evaluates an includeIf condition that stands in file.
func (r *Repo) meets(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if kind == "onbranch" {
		branch, ok := strings.CutPrefix(readLine(filepath.Join(r.GitDir, "HEAD")), "ref: refs/heads/")
		return ok && glob.Match(pattern, branch, false)
	}
	if pattern = expandHome(pattern); strings.HasPrefix(pattern, "./") {
		pattern = filepath.ToSlash(filepath.Dir(file)) + pattern[1:]
	} else if !filepath.IsAbs(pattern) {
		pattern = "**/" + pattern
	}
	return (kind == "gitdir" || kind == "gitdir/i") && glob.Match(pattern, filepath.ToSlash(r.GitDir), kind == "gitdir/i")
}

type setting struct{ key, value string }

// parseConfig reads git's configuration syntax, and stops at what it cannot read.
func parseConfig(text string) (settings []setting) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n"
	section := ""
	for text = strings.TrimLeft(text, " \t\n"); text != ""; text = strings.TrimLeft(text, " \t\n") {
		var value string
		switch end := strings.IndexAny(text, "= \t\n#;]"); {
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case end <= 0:
			return settings
		case text[0] == '[':
			section = strings.ToLower(text[1:end])
			if value, text = parseValue(text[end:], ']'); value != "" {
				section += "." + value
			}
		default:
			key := section + "." + strings.ToLower(text[:end])
			value, text = "true", strings.TrimLeft(text[end:], " \t")
			if text[0] == '=' {
				value, text = parseValue(text[1:], '\n')
			}
			settings = append(settings, setting{key, value})
		}
	}
	return settings
}

// parseValue reads a possibly quoted value up to and including stop.
func parseValue(text string, stop byte) (value, rest string) {
	var b []byte
	quoted, kept := false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' || !quoted && c == stop:
			return string(b[:kept]), text[i+1:]
		case !quoted && (c == '#' || c == ';'):
			return string(b[:kept]), text[i:]
		case !quoted && (c == ' ' || c == '\t'):
			if len(b) > 0 {
				b = append(b, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			if at := strings.IndexByte("ntb", text[i]); at >= 0 {
				b = append(b, "\n\t\b"[at])
			} else if text[i] != '\n' {
				b = append(b, text[i])
			}
		default:
			b = append(b, c)
		}
		kept = len(b)
	}
	return string(b[:kept]), ""
}

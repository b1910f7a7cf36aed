package config

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
)

// ProjectFile is the name of a project's settings, at its root.
const ProjectFile = ".linkscan.toml"

// projectFile is the layout of a project's settings.
type projectFile struct {
	Check struct {
		Deny  []string     `toml:"deny"`
		Only  []string     `toml:"only"`
		Allow []allowEntry `toml:"allow"`
	} `toml:"check"`
	Save patterns `toml:"save"`
}

type allowEntry struct {
	Path  string   `toml:"path"`
	Rules []string `toml:"rules"`
	Why   string   `toml:"why"`
}

// patterns is the part of [save] that both files have.
type patterns struct {
	Include []string `toml:"include"`
	Exclude []string `toml:"exclude"`
}

// LoadCheck reads the [check] table of the project at root. The user's settings have no say in it.
func LoadCheck(root *platform.Root) (Check, error) {
	var s Settings
	err := s.addProject(root)
	return s.Check, err
}

// addProject adds the settings of the project at root, if it has any.
func (s *Settings) addProject(root *platform.Root) error {
	data, err := platform.ReadFile(root, ProjectFile, maxFileSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, platform.ErrNotRegular):
		return fmt.Errorf("%s: it must be a regular file, not a link", ProjectFile)
	case err != nil:
		return fmt.Errorf("%s: %w", ProjectFile, platform.Cause(err))
	}
	var file projectFile
	lines, err := decode(data, &file)
	if err != nil {
		return fmt.Errorf("%s: %w", ProjectFile, err)
	}
	s.Check.Only = lines.words("check.only", file.Check.Only)
	s.Check.Deny = lines.words("check.deny", file.Check.Deny)
	for _, entry := range file.Check.Allow {
		s.Check.Allow = append(s.Check.Allow, Allow{
			Path:  entry.Path,
			Rules: lines.words("check.allow.rules", entry.Rules),
			Line:  lines.next("check.allow"),
		})
	}
	// The last pattern that matches wins, and a project's "!" must not take back the user's.
	s.Save.Include = slices.Concat(file.Save.Include, s.Save.Include)
	s.Save.Exclude = slices.Concat(file.Save.Exclude, s.Save.Exclude)
	return nil
}

func (f *projectFile) explainUnknown(key string) string {
	table, _, _ := strings.Cut(key, ".")
	usersTable := table == "retention" || table == "hold"
	usersKey := key == "save.max-file-size" || key == "save.link-targets"
	if usersTable || usersKey {
		return key + " cannot be set by a project; it belongs in your own linkscan/config.toml"
	}
	return key + " is not a setting; [check] has deny, only and allow (each with path, rules and why), " +
		"and [save] has include and exclude"
}

package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Config holds the last value of each of git's settings in core.*, extensions.*
// and remote.*.promisor. A key's section and name are in lower case.
type Config map[string]string

const excludesFileKey = "core.excludesfile"

// Bool reads a setting as git does, or gives fallback if it is not set.
func (c Config) Bool(key string, fallback bool) bool {
	value, set := c[key]
	if !set {
		return fallback
	}
	return isTrue(value)
}

func isTrue(value string) bool {
	switch strings.ToLower(value) {
	case "false", "no", "off", "0", "":
		return false
	}
	return true
}

// ExcludesFile returns the path of the user's global ignore file, or "" for none.
// A relative path starts at the top of the work tree.
func (c Config) ExcludesFile() string { return c[excludesFileKey] }

// DefaultConfig returns what git goes by when nothing is set.
func DefaultConfig() Config {
	return Config{excludesFileKey: guessUserFolders().ignoreFile()}
}

// UserConfig returns the settings that git has outside any repository. Where the user
// has never set git up, or it is not installed, they are the defaults. cacheDir is as
// in [Repo]. The error is [ErrNoAnswer].
func UserConfig(cacheDir string) (Config, error) {
	// On a Mac without the developer tools, starting git opens a dialog.
	if !userHasSettings() {
		return DefaultConfig(), nil
	}
	config, err := loadConfig(nil, cacheDir)
	if err != nil && !failedWith(err, statusFatal) && !errors.Is(err, context.DeadlineExceeded) {
		return DefaultConfig(), nil // what could not be run, or failed in another way, is not git
	}
	return config, err
}

func userHasSettings() bool {
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "GIT_CONFIG_") && !strings.HasPrefix(variable, "GIT_CONFIG_NOSYSTEM=") {
			return true
		}
	}
	return exists("/etc/gitconfig") || slices.ContainsFunc(guessUserFolders().configFiles(), exists)
}

// loadConfig returns the settings of a repository, or with nil those outside any.
func loadConfig(repo *Repo, cacheDir string) (Config, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	q := &query{ctx: ctx, repo: repo}
	ask := q.ask
	if cacheDir != "" {
		ask = func() (Config, error) { return q.askCached(cacheDir) }
	}
	config, err := ask()
	switch {
	case err == nil:
		return config, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w: git did not read its settings in %v: %w", ErrNoAnswer, queryTimeout, ctx.Err())
	}
	return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
}

// A query asks git for its settings.
type query struct {
	ctx  context.Context
	repo *Repo // nil outside any

	// What ask has learnt.
	settings []setting
	folders  userFolders
	// volatile says that the answer depends on more than files and the environment.
	volatile bool
}

// A setting is one line of "git config --list --show-origin".
type setting struct {
	// file is where it stands, or "" if it comes from the environment.
	file       string
	key, value string
}

func (q *query) ask() (Config, error) {
	var err error
	q.settings, err = q.list()
	if err != nil {
		return nil, err
	}
	q.folders = newUserFolders(q.home())
	config := Config{}
	if runtime.GOOS == "windows" && !strings.Contains(os.Getenv("MSYS"), "winsymlinks:nativestrict") {
		config["core.symlinks"] = "false" // the default of Git for Windows
	}
	for _, s := range q.settings {
		if isWanted(s.key) {
			config[s.key] = s.value
		}
	}
	config[excludesFileKey], err = q.excludesFile(config)
	return config, err
}

// isWanted leaves out what may hold a credential, which must not reach the cache.
func isWanted(key string) bool {
	section, name, _ := strings.Cut(key, ".")
	switch section {
	case "core":
		return name != "sshcommand" && name != "askpass" && name != "gitproxy"
	case "extensions":
		return true
	case "remote":
		return strings.HasSuffix(name, ".promisor")
	}
	return false
}

var listArgs = []string{"config", "--list", "--show-origin", "-z"}

// list returns all settings, in the order in which git reads them.
func (q *query) list() ([]setting, error) {
	out, err := run(q.command(listArgs...))
	if err != nil {
		return nil, err
	}
	settings := q.parseList(out)
	if q.repo == nil {
		return settings, nil
	}
	// "git config" leaves out the settings of a repository that it refuses, and says nothing.
	own := filepath.Join(q.repo.CommonDir, "config")
	if slices.ContainsFunc(filesOf(settings), func(file string) bool { return sameFile(file, own) }) {
		return settings, nil
	}
	q.volatile = true
	gitDir, err := run(q.command("rev-parse", "--absolute-git-dir"))
	if err == nil && sameFile(strings.TrimSuffix(gitDir, "\n"), q.repo.GitDir) {
		return settings, nil // it has none of its own
	}
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return nil, err
	}
	// It is too damaged for git to know it, and may be mended. Git can still read its file.
	cmd := q.outsideCommand(append([]string{"-c", "include.path=" + own}, listArgs...)...)
	cmd.Dir = q.repo.WorkTree
	out, err = run(cmd)
	return q.parseList(out), err
}

func (q *query) command(args ...string) *exec.Cmd {
	if q.repo == nil {
		return q.outsideCommand(args...)
	}
	cmd := q.repo.command(q.ctx, args...)
	cmd.Env = append(cmd.Env, "LC_ALL=C")
	return cmd
}

// outsideCommand prepares a git process that finds no repository.
func (q *query) outsideCommand(args ...string) *exec.Cmd {
	cmd := command(q.ctx, args...)
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_DIR="+filepath.Join(os.DevNull, "none"))
	return cmd
}

// parseList reads records of the form "ORIGIN NUL KEY LF VALUE NUL".
func (q *query) parseList(out string) []setting {
	var settings []setting
	for out != "" {
		var origin, record string
		origin, out, _ = strings.Cut(out, "\x00")
		record, out, _ = strings.Cut(out, "\x00")
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		s := setting{key: key, value: value}
		if file, isFile := strings.CutPrefix(origin, "file:"); isFile {
			s.file = q.fromTop(file)
		}
		settings = append(settings, s)
	}
	return settings
}

// fromTop makes a path that is relative to where git ran usable here. It does not
// clean it, since ".." may follow a link.
func (q *query) fromTop(path string) string {
	if q.repo == nil || filepath.IsAbs(path) {
		return path
	}
	return q.repo.WorkTree + "/" + path
}

// filesOf returns the files that settings stand in.
func filesOf(settings []setting) []string {
	var files []string
	for _, s := range settings {
		if s.file != "" {
			files = append(files, s.file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// home returns the folder that git takes "~" for, or "" if it has none.
func (q *query) home() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	// Git for Windows chooses between several variables.
	home, _ := q.expand("~")
	return home
}

func (q *query) excludesFile(config Config) (string, error) {
	value, set := config[excludesFileKey]
	if !set {
		return q.folders.ignoreFile(), nil
	}
	if path, ok := q.folders.expand(value); ok {
		return path, nil
	}
	q.volatile = true
	path, err := q.expand(value)
	if failedWith(err, statusNoSuchKey) { // an optional file that is absent
		return q.folders.ignoreFile(), nil
	}
	return path, err
}

// expand has git expand a path, such as "~user/x", "%(prefix)/x" or ":(optional)x".
func (q *query) expand(value string) (string, error) {
	const key = "linkscan.path"
	out, err := run(q.command("-c", key+"="+value, "config", "-z", "--path", "--get", key))
	return strings.TrimSuffix(out, "\x00"), err
}

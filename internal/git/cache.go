package git

// Starting git takes a millisecond on Linux and tens of them elsewhere, which a hook
// would pay before every prompt and for every nested repository. So git's answer is
// kept with a digest of all that it depends on, and is used while that digest holds:
//
//   - the git program, the user, and the variables that git heeds;
//   - where the repository is, and who owns it;
//   - the content or absence of each file that git read or would have read;
//   - for conditional includes, where those files and the home folder really are.
//
// An answer that depends on anything else, such as the current branch, is not kept.
//
// The digest must be the same before and after git runs, or a file may have changed
// in between. The files are known only from an answer, so the first run records just
// their list, and the second the answer.

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A dependency is a path, after a letter that says what matters about it.
type dependency string

const (
	onContent  = "c"
	onLocation = "l"
)

// A cacheEntry is what is kept for one repository.
type cacheEntry struct {
	dependencies []dependency
	config       Config
	// checksum is the digest of the state of the dependencies and of config itself, so
	// a file that is damaged or half written is merely out of date.
	checksum string
}

// askCached is ask with a cache in the folder dir.
func (q *query) askCached(dir string) (Config, error) {
	path := filepath.Join(dir, q.cacheName())
	kept := readCacheEntry(path)
	before := q.state(kept.dependencies)
	if kept.checksum == checksum(before, kept.config) {
		return kept.config, nil
	}
	config, err := q.ask()
	if err != nil {
		return nil, err
	}
	dependencies, complete := q.dependencies()
	if !complete {
		return config, nil
	}
	entry := cacheEntry{dependencies: dependencies}
	if q.state(dependencies) == before {
		entry.config = config
		entry.checksum = checksum(before, config)
	}
	_ = entry.write(path) // without a cache, git is asked each time
	return config, nil
}

func (q *query) cacheName() string {
	if q.repo == nil {
		return "user"
	}
	sum := sha256.Sum256([]byte(q.repo.GitDir))
	return hex.EncodeToString(sum[:12])
}

// dependencies lists the paths that the answer depends on, and reports whether they
// are all that it depends on.
func (q *query) dependencies() (list []dependency, complete bool) {
	if q.volatile {
		return nil, false
	}
	files := filesOf(q.settings)
	var locations []string
	for _, s := range q.settings {
		condition, isInclude := includeCondition(s.key)
		if !isInclude {
			continue
		}
		included, ok := q.folders.expand(s.value)
		if !ok || !isStable(condition) {
			return nil, false
		}
		if !filepath.IsAbs(included) {
			folder, _ := filepath.Split(s.file)
			included = folder + included
		}
		files = append(files, included)
		if condition != "" {
			// A pattern that starts with "~/" or "./" is made from their real paths.
			locations = append(locations, q.folders.home, s.file)
		}
	}
	system, known := q.systemFile()
	if !known {
		return nil, false
	}
	files = append(files, system)
	for _, file := range q.folders.configFiles() {
		files = append(files, q.fromTop(file))
	}
	if choices := q.folders.candidates("ignore"); len(choices) > 1 {
		files = append(files, choices...)
	}
	if q.repo != nil {
		files = append(files, filepath.Join(q.repo.GitDir, "config.worktree"))
	}
	if q.repo != nil && len(locations) > 0 {
		locations = append(locations, q.repo.GitDir)
	}
	for _, file := range files {
		list = append(list, dependency(onContent+file))
	}
	for _, path := range locations {
		list = append(list, dependency(onLocation+path))
	}
	slices.Sort(list)
	return slices.Compact(list), true
}

// includeCondition returns the condition of a key that includes a file, or "" if it has none.
func includeCondition(key string) (condition string, isInclude bool) {
	if key == "include.path" {
		return "", true
	}
	rest, conditional := strings.CutPrefix(key, "includeif.")
	condition, isPath := strings.CutSuffix(rest, ".path")
	return condition, conditional && isPath
}

// isStable reports whether a condition depends only on what the digest covers.
func isStable(condition string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	switch kind {
	case "", "hasconfig":
		return true
	case "gitdir", "gitdir/i", "worktree", "worktree/i":
		namesAUser := strings.HasPrefix(pattern, "~") && !strings.HasPrefix(pattern, "~/")
		return !namesAUser
	}
	return false
}

// systemFile returns the path of the system's settings, which is built into git.
// Git gives it as the origin of a setting, or else in the error that it is absent.
// The path of an empty file is therefore not known.
func (q *query) systemFile() (path string, known bool) {
	if isTrue(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
		return "", true
	}
	out, err := run(q.command("config", "--system", "--no-includes", "--list", "--show-origin", "-z"))
	if f, ok := errors.AsType[*failure](err); ok {
		_, quoted, _ := strings.Cut(f.stderr, "unable to read config file '")
		path, _, known = strings.Cut(quoted, "': ")
		return q.fromTop(path), known
	}
	files := filesOf(q.parseList(out))
	if len(files) != 1 {
		return "", false
	}
	return files[0], true
}

// settingVariables lists the variables, besides GIT_*, that can change git's answer.
var settingVariables = []string{
	"HOME", "XDG_CONFIG_HOME", "SUDO_UID",
	"DEVELOPER_DIR", // macOS
	"HOMEDRIVE", "HOMEPATH", "USERPROFILE", "APPDATA", "PROGRAMDATA", "MSYS",
}

// state returns a digest of all that git's answer depends on.
func (q *query) state(dependencies []dependency) [sha256.Size]byte {
	d := digest{sha256.New()}
	for _, name := range settingVariables {
		d.add(os.LookupEnv(name))
	}
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "GIT_") })
	slices.Sort(own)
	for _, variable := range own {
		d.add(variable)
	}
	d.add(os.Geteuid())
	program, _ := exec.LookPath("git") // "" if there is none
	d.add(program)
	if info, err := os.Stat(program); err == nil {
		d.add(info.Size(), info.ModTime().UnixNano())
	}
	if r := q.repo; r != nil {
		d.add(r.WorkTree, r.logicalWorkTree(), r.GitDir, r.CommonDir, r.named)
		d.add(ownerOf(r.WorkTree), ownerOf(filepath.Join(r.WorkTree, ".git")), ownerOf(r.GitDir))
	}
	for _, dep := range dependencies {
		d.add(dep)
		if path, ok := strings.CutPrefix(string(dep), onLocation); ok {
			d.add(filepath.EvalSymlinks(path))
		}
		if path, ok := strings.CutPrefix(string(dep), onContent); ok {
			d.addFile(path)
		}
	}
	return [sha256.Size]byte(d.Sum(nil))
}

type digest struct{ hash.Hash }

func (d digest) add(values ...any) {
	for _, value := range values {
		_, _ = fmt.Fprint(d, value, "\x00") // a hash does not fail
	}
}

func (d digest) addFile(path string) {
	info, err := os.Stat(path)
	if err != nil {
		d.add(err)
		return
	}
	content, err := ReadFile(path)
	d.add(info.Mode().Type(), err, len(content), string(content))
}

func checksum(state [sha256.Size]byte, config Config) string {
	d := digest{sha256.New()}
	d.add(string(state[:]))
	for _, key := range slices.Sorted(maps.Keys(config)) {
		d.add(key, config[key])
	}
	return hex.EncodeToString(d.Sum(nil))
}

// An entry's file has fields that are parted by NULs: the checksum, each dependency,
// and then each setting as "=KEY LF VALUE".
func (e *cacheEntry) write(path string) error {
	fields := []string{e.checksum}
	for _, dep := range e.dependencies {
		fields = append(fields, string(dep))
	}
	for key, value := range e.config {
		fields = append(fields, "="+key+"\n"+value)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(strings.Join(fields, "\x00")), 0o600)
}

func readCacheEntry(path string) cacheEntry {
	data, _ := ReadFile(path) // no checksum matches an empty entry
	fields := strings.Split(string(data), "\x00")
	entry := cacheEntry{checksum: fields[0], config: Config{}}
	for _, field := range fields[1:] {
		if record, isSetting := strings.CutPrefix(field, "="); isSetting {
			key, value, _ := strings.Cut(record, "\n")
			entry.config[key] = value
		} else {
			entry.dependencies = append(entry.dependencies, dependency(field))
		}
	}
	return entry
}

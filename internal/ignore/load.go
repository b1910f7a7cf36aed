package ignore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/text"
	"github.com/linkscan/linkscan/platform"
)

// Names that Load looks for.
const (
	RulesFile = ".gitignore"
	GitEntry  = ".git"
)

// maxRules is the size past which git itself passes over an ignore file.
const maxRules = 100 << 20

// Options says how git's settings are had. With the zero value git is asked once for
// each repository, and where it cannot answer the error is [git.ErrNoAnswer].
type Options struct {
	// CacheDir is a folder to keep git's answers in between runs.
	CacheDir string
	// Lenient goes on with git's defaults where it cannot answer. Less may then be
	// ignored, so it is only for callers that neither copy nor delete.
	Lenient bool
}

// Start returns the loaded scope of a tree's root, with the rules of the
// repository around it. A repository that ignores the whole root, as one of
// dotfiles in the home folder may, has no say in it.
func (o Options) Start(root *platform.Root) (*Scope, error) {
	repo, err := git.Locate(root.Path)
	if err != nil && !o.Lenient {
		return nil, err
	}
	if repo == nil {
		return o.startAlone(root)
	}
	s, err := o.startIn(repo, root)
	if err != nil || !s.buried {
		return s, err
	}
	tracked, err := s.Tracks("", true)
	if err != nil || tracked {
		return s, err
	}
	return o.startAlone(root)
}

// startIn goes down from the top of a repository to a root in it.
func (o Options) startIn(repo *git.Repo, root *platform.Root) (*Scope, error) {
	s := &Scope{options: o}
	if err := s.enterRepo(repo); err != nil {
		return nil, err
	}
	below, _ := platform.Below(repo.WorkTree, root.Path)
	for below != "" {
		if err := s.addRulesAbove(filepath.Join(s.top, s.Path(RulesFile))); err != nil {
			return nil, err
		}
		var name string
		name, below, _ = strings.Cut(below, "/")
		s.record(stepEnter, name)
	}
	return s, s.Load(root.Dir, true, false)
}

// startAlone starts at a root that no repository has a say in.
func (o Options) startAlone(root *platform.Root) (*Scope, error) {
	config, err := o.tolerate(git.UserConfig(o.CacheDir))
	if err != nil {
		return nil, err
	}
	if root.Traits().FoldsUnicode {
		config["core.precomposeunicode"] = "true" // as "git init" would set it
	}
	s := &Scope{options: o, top: root.Path}
	if err := s.reset(config); err != nil {
		return nil, err
	}
	return s, s.Load(root.Dir, true, false)
}

func (o Options) tolerate(config git.Config, err error) (git.Config, error) {
	if err != nil && o.Lenient {
		return git.DefaultConfig(), nil
	}
	return config, err
}

// enterRepo starts afresh at the top of a work tree.
func (s *Scope) enterRepo(repo *git.Repo) error {
	repo.CacheDir = s.options.CacheDir
	config, err := s.options.tolerate(repo.Config())
	if err != nil {
		return err
	}
	s.Repo = repo
	s.top = repo.WorkTree
	if err := s.reset(config); err != nil {
		return err
	}
	if err := s.addFile(filepath.Join(repo.CommonDir, "info", "exclude")); err != nil {
		return err
	}
	// A repository that lies in its work tree under another name is no more content than .git is.
	own, inside := platform.Below(repo.WorkTree, filepath.ToSlash(repo.GitDir))
	if inside && own != "" && own != GitEntry {
		s.record(stepRules, "/"+literalPattern(own)+"/\n")
	}
	return nil
}

// reset drops all rules, and takes up git's settings and the user's global ignore file.
func (s *Scope) reset(config git.Config) error {
	flags := ""
	if config.Bool("core.ignorecase", false) {
		flags += flagFoldCase
	}
	if config.Bool("core.precomposeunicode", false) {
		flags += flagPrecompose
	}
	s.record(stepReset, flags)

	global := config.ExcludesFile()
	if !filepath.IsAbs(global) {
		global = filepath.Join(s.top, global)
	}
	data, err := git.ReadFile(global)
	if err != nil {
		return nil //nolint:nilerr // git too goes on without a global file that it may not read
	}
	if err := s.add(data); err != nil {
		return fmt.Errorf("%s: %w", global, err)
	}
	return nil
}

// Load reads the folder's own rules. A caller that has listed the folder says
// whether it holds RulesFile and GitEntry; another passes true.
func (s *Scope) Load(d platform.Dir, hasRules, hasGit bool) error {
	if hasGit {
		if err := s.loadRepo(d); err != nil {
			return err
		}
	}
	if !hasRules || s.buried {
		return nil
	}
	if err := s.loadRules(d); err != nil {
		return fmt.Errorf("its %s cannot be read: %w", RulesFile, platform.Cause(err))
	}
	return nil
}

// LoadListed is Load for a folder with these entries.
func (s *Scope) LoadListed(d platform.Dir, entries []platform.Entry) error {
	var hasRules, hasGit bool
	for i := range entries {
		name := entries[i].Name
		if name[0] == '.' {
			hasRules = hasRules || strings.EqualFold(name, RulesFile)
			hasGit = hasGit || name == GitEntry
		}
	}
	return s.Load(d, hasRules, hasGit)
}

// loadRepo starts afresh if the folder is the top of a nested repository.
func (s *Scope) loadRepo(d platform.Dir) error {
	// Looking by handle first spares most folders a path.
	if _, err := d.Lstat(GitEntry); platform.Gone(err) {
		return nil
	}
	repo := git.At(platform.Join(s.top, s.Path("")))
	if repo == nil {
		return nil
	}
	return s.enterRepo(repo)
}

func (s *Scope) loadRules(d platform.Dir) error {
	f, _, err := d.Open(RulesFile)
	if errors.Is(err, platform.ErrOffline) {
		// Nothing in the folder can be judged without it. Git's own read fetches it too.
		if err := d.Download(RulesFile); err != nil {
			return err
		}
		f, _, err = d.Open(RulesFile)
	}
	if platform.Gone(err) {
		return nil // like git, take no rules from behind a link
	}
	if err != nil {
		return err
	}
	defer f.Close()
	return s.ReadRules(f)
}

// ReadRules adds the content of a file of rules that stands in this folder.
func (s *Scope) ReadRules(content io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(content, maxRules+1))
	if err != nil {
		return err
	}
	return s.add(data)
}

// addRulesAbove adds the rules of a folder above the root. Like git, it takes none from behind a link.
func (s *Scope) addRulesAbove(path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil
	}
	return s.addFile(path)
}

func (s *Scope) addFile(path string) error {
	data, err := git.ReadFile(path)
	if err != nil {
		return err
	}
	return s.add(data)
}

func (s *Scope) add(data []byte) error {
	if len(data) > maxRules {
		return errors.New("more than 100 MiB of ignore rules")
	}
	data, err := text.Decode(data)
	if err != nil || len(data) == 0 {
		return err
	}
	// To git a NUL ends a rule, and in a replay it ends a step.
	rules := strings.ReplaceAll(string(data), "\x00", "\n#")
	s.record(stepRules, asInstalledGitReads(rules))
	return nil
}

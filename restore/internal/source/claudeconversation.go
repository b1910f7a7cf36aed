package source

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// This file finds the conversations of a tree, and maps the paths in them to this machine's.

// A conversation is a transcript as it applies to one tree.
type conversation struct {
	transcript *claude.Transcript
	history    claude.History
	root       *platform.Root
	config     string
	// backupFolder holds the content of the backups.
	backupFolder string
	// syntax is that of the system that the client ran on.
	syntax platform.Syntax
	// recorded is the folder that the client was started in, and start is that folder here.
	recorded, start string
}

// ErrNoConversation says that Claude Code has not been used in a tree.
var ErrNoConversation = errors.New("there is no Claude Code conversation")

func readConversation(ctx context.Context, root *platform.Root, config string, s *claude.Session) (*conversation, error) {
	t, err := s.Read(ctx)
	if err != nil {
		return nil, err
	}
	c := &conversation{
		transcript:   t,
		history:      t.History(),
		root:         root,
		config:       config,
		backupFolder: s.Backups(config),
		start:        root.Path,
	}
	c.syntax, c.recorded = startOf(t.Dir)
	if inTree(root, c.recorded) {
		c.start = respell(root, c.recorded)
	}
	return c, nil
}

// chooseSessions returns the conversation that was asked for, or else those of the tree, newest first.
func chooseSessions(ctx context.Context, root *platform.Root, o ClaudeOptions) ([]claude.Session, error) {
	all, err := claude.Sessions(ctx, o.Config)
	if err != nil {
		return nil, err
	}
	if o.Session != "" {
		return sessionsWithID(all, o)
	}
	own := sessionsOfTree(all, root)
	if len(own) == 0 {
		return nil, noConversation(all, root, o.Config)
	}
	return own, nil
}

// sessionsWithID returns the transcripts of the one conversation whose id starts with o.Session.
func sessionsWithID(all []claude.Session, o ClaudeOptions) ([]claude.Session, error) {
	matches := slices.DeleteFunc(all, func(s claude.Session) bool { return !strings.HasPrefix(s.ID, o.Session) })
	if len(matches) == 0 {
		return nil, fmt.Errorf("no conversation in %s has an id that starts with %q", o.Config, o.Session)
	}
	for _, s := range matches {
		if s.ID != matches[0].ID {
			return nil, fmt.Errorf("%s starts more than one conversation's id: %s and %s", o.Session, matches[0].ID, s.ID)
		}
	}
	return matches, nil
}

// sessionsOfTree returns the conversations that were started in a tree. One that cannot be read
// counts if it is kept beside them, since it may hold the last prompt.
func sessionsOfTree(all []claude.Session, root *platform.Root) []claude.Session {
	startedHere := map[string]bool{}
	holdsOurs := map[string]bool{}
	for _, s := range all {
		if _, judged := startedHere[s.Dir]; !judged {
			_, dir := startOf(s.Dir)
			startedHere[s.Dir] = s.Dir != "" && inTree(root, dir)
		}
		if startedHere[s.Dir] {
			holdsOurs[filepath.Dir(s.Path)] = true
		}
	}
	var own []claude.Session
	for _, s := range all {
		mayBeOurs := s.Err != nil && holdsOurs[filepath.Dir(s.Path)]
		if startedHere[s.Dir] || mayBeOurs {
			own = append(own, s)
		}
	}
	return own
}

// noConversation returns [ErrNoConversation], with a folder above or below the root that has one.
func noConversation(all []claude.Session, root *platform.Root, config string) error {
	var above, below string
	var unread error
	for _, s := range all {
		_, dir := startOf(s.Dir)
		_, holdsRoot := platform.Below(dir, root.Path)
		_, inRoot := root.Rel(dir)
		switch {
		case s.Err != nil && unread == nil:
			unread = fmt.Errorf("%s cannot be read: %w", s.Path, platform.Cause(s.Err))
		case s.Dir == "":
		case holdsRoot && len(dir) > len(above):
			above = dir
		case inRoot && below == "":
			below = dir
		}
	}
	switch {
	case above != "":
		return fmt.Errorf("%w for %s; there is for %s, so run linkscan there", ErrNoConversation, root.Path, above)
	case below != "":
		return fmt.Errorf("%w for %s; there is for %s, which -C reaches", ErrNoConversation, root.Path, below)
	}
	return errors.Join(fmt.Errorf("%w for %s in %s", ErrNoConversation, root.Path, config), unread)
}

// startOf reads a recorded working folder: the system that it was on, and its clean form.
func startOf(dir string) (platform.Syntax, string) {
	syntax := platform.POSIX
	if dir != "" && dir[0] != '/' {
		syntax = platform.Windows
	}
	return syntax, absolute(syntax, "", dir)
}

// absolute cleans a path of the client's, taking a relative one to be in dir.
func absolute(syntax platform.Syntax, dir, text string) string {
	volume, rest := syntax.ParseTarget(text)
	if volume == "" {
		volume = syntax.Volume(dir)
		rest = dir[len(volume):] + "/" + rest
	}
	return volume + path.Clean("/" + rest)[1:]
}

// respell gives the root in an absolute path its own letter case, where the
// system ignores case.
func respell(root *platform.Root, abs string) string {
	if n := len(root.Path); root.Syntax == platform.Windows && len(abs) >= n && strings.EqualFold(abs[:n], root.Path) {
		return root.Path + abs[n:]
	}
	return abs
}

// inTree reports whether a folder is the root, or is in it and in no other work tree.
func inTree(root *platform.Root, dir string) bool {
	dir = respell(root, dir)
	rest, inside := root.Rel(dir)
	if !inside || rest == "" {
		return inside
	}
	repo := git.Find(dir)
	own := git.Find(root.Path)
	return repo != nil && own != nil && repo.WorkTree == own.WorkTree
}

// here returns the absolute path on this machine of a key or folder in the transcript.
func (c *conversation) here(text string) string {
	abs := absolute(c.syntax, c.recorded, text)
	if rest, inside := platform.Below(c.recorded, abs); inside {
		return platform.Join(c.start, rest)
	}
	return respell(c.root, abs)
}

package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/internal/turns"
	"github.com/linkscan/linkscan/restore/report"
)

// A restore changes only working files. This file says what else git has done since a checkpoint.

// A head is git's branch, which is empty if it is detached, and its commit, which is empty
// before the first.
type head struct{ branch, commit string }

func headOf(c *report.Checkpoint) head { return head{c.Branch, c.Commit} }

func (h head) String() string {
	return strings.TrimSpace(h.branch + " " + cmp.Or(h.commit[:min(len(h.commit), 7)], "(no commit)"))
}

// isMissingFrom reports whether a repository is sure to lack the head's commit.
func (h head) isMissingFrom(ctx context.Context, repo *git.Repo) bool {
	if h.commit == "" {
		return false
	}
	_, err := repo.TreeOf(ctx, h.commit)
	return errors.Is(err, git.ErrNoRevision)
}

// commandsFrom returns the git commands that lead from another head to this one. Unlike "git
// switch", they work whatever state the files are in, and change none.
func (h head) commandsFrom(now head) [][]string {
	var commands [][]string
	switch h.branch {
	case now.branch:
	case "":
		commands = append(commands, []string{"update-ref", "--no-deref", "HEAD", h.commit})
	default:
		commands = append(commands, []string{"symbolic-ref", "HEAD", "refs/heads/" + h.branch})
	}
	if h.commit == "" {
		return append(commands, []string{"update-ref", "-d", "HEAD"}, []string{"read-tree", "--empty"})
	}
	return append(commands, []string{"reset", "-q", h.commit, "--"})
}

// noteGitMove gives a stored source its [Source.Git] and, if git's head has moved or the repository
// is lost, a note. The note says what has happened, and the other what the restore leaves.
func (p *Project) noteGitMove(ctx context.Context, from *Source) {
	was := headOf(from.Checkpoint)
	if was == (head{}) {
		return
	}
	note := func(kind report.NoteKind, format string, args ...any) {
		from.opened.Notes = append(from.opened.Notes, report.Note{Path: ignore.GitEntry, Kind: kind, Detail: fmt.Sprintf(format, args...)})
	}
	if p.hasLostRepository(from) {
		note(report.NotSaved, "the repository was not saved, and is gone; it was at %s", was)
		return
	}
	repo := git.Find(p.root.Path)
	if (repo == nil || repo.WorkTree != p.root.Path) && wasWorkTree(from.store, from.record) {
		from.Git = &report.GitMove{Detail: fmt.Sprintf("this was a git work tree at %s, and is none now", was)}
		return
	}
	if repo == nil {
		return
	}
	var now head
	now.branch, now.commit = repo.Head(ctx)
	moved := now
	if from.turn != nil && !from.turn.UntilNow {
		moved = was
		if from.turn.End != nil {
			moved = headOf(&from.turn.End.Checkpoint)
		}
	}
	switch {
	case moved == was || now == was:
		if from.hasStaged() {
			from.Git = &report.GitMove{Detail: `the agent ran git commands, and the staging area is not taken back; "git status" shows it`}
		}
	case was.isMissingFrom(ctx, repo):
		note(report.NotSaved, "git was at %s, a commit that the repository no longer has, and is at %s", was, now)
	default:
		note(report.HeadMoved, "git was at %s and is at %s", was, now)
		from.Git = &report.GitMove{Detail: "commits, the branch and the staging area are not taken back"}
		mayDropOthersWork := moved != now || from.turn != nil && from.turn.OthersMovedHead
		if !mayDropOthersWork {
			from.Git.Commands = was.commandsFrom(now)
		}
	}
}

// hasLostRepository reports whether the root's .git folder is gone: since a checkpoint, or by the end
// of a turn. A linked work tree has only a .git file, and loses no history with it.
func (p *Project) hasLostRepository(from *Source) bool {
	if git.At(p.root.Path) != nil || !turns.HasRepository(from.store.Tree(from.record), "") {
		return false
	}
	if from.turn == nil || from.turn.UntilNow {
		return true
	}
	return from.turn.End != nil && !wasWorkTree(from.store, from.turn.End)
}

// hasStaged reports whether the agent has run a git command that changes the index: in the
// source's turn, or since its checkpoint.
func (s *Source) hasStaged() bool {
	var commands []string
	if s.turn != nil {
		commands = s.turn.Commands
	} else {
		for _, call := range turns.CallsSince(s.store, s.record.ID) {
			commands = append(commands, call.Command)
		}
	}
	commands = slices.DeleteFunc(slices.Clone(commands), func(command string) bool { return !strings.Contains(command, "git") })
	if len(commands) == 0 {
		return false
	}
	stages := regexp.MustCompile(`\bgit\b[^;&|\n]* (add|reset|rm|mv|stash|restore|checkout|apply|merge)\b`)
	return slices.ContainsFunc(commands, stages.MatchString)
}

// wasWorkTree reports whether a checkpoint's root was the top of a git work tree.
func wasWorkTree(s *store.Store, r *store.Record) bool { return turns.IsWorkTree(s.Tree(r)) }

package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/internal/claude"
	"github.com/linkscan/linkscan/platform"
)

// ClaudeOptions says where Claude Code's history is. The zero value finds it.
type ClaudeOptions struct {
	// Config is the client's configuration folder.
	Config string
	// Session is the id of one conversation, or its start. That conversation may be
	// of a project that has moved since; it is then read as if started at the root.
	Session string
}

// Prompt is one of Claude Code's prompts, with the files as they were before it.
type Prompt struct {
	UUID, Session string
	Time          time.Time
	Text          string
	// Client is the version of Claude Code.
	Client string
	// Rewound says that the prompt was chosen because the files were rewound to it.
	Rewound bool

	*conversation
	// place is that of its snapshot in the history, or -1.
	place int
	// forks holds the same prompt in the conversations that share it.
	forks []*Prompt
}

// ClaudePrompts lists the prompts that a tree can be restored to, newest first and
// across conversations. Beside those that it could read, it may return an error.
func ClaudePrompts(ctx context.Context, root *platform.Root, o ClaudeOptions) (prompts []*Prompt, err error) {
	seen := map[string]bool{} // a fork repeats the prompts before it
	err = eachConversation(ctx, root, o, func(found []*Prompt) (since time.Time) {
		for _, p := range slices.Backward(found) {
			if p.place >= 0 && !seen[p.UUID] {
				prompts = append(prompts, p)
				seen[p.UUID] = true
			}
		}
		return since
	})
	slices.SortStableFunc(prompts, func(a, b *Prompt) int { return b.Time.Compare(a.Time) })
	return prompts, err
}

// FindPrompt returns the prompt whose UUID starts with prefix. With no prefix, that
// is the last prompt of all, or the one that its conversation's files were rewound to.
func FindPrompt(ctx context.Context, root *platform.Root, prefix string, o ClaudeOptions) (*Prompt, error) {
	found, err := findPrompt(ctx, root, prefix, o)
	if err != nil || prefix != "" {
		return found, err
	}
	id, err := rewoundTo(found)
	switch {
	case err != nil:
		return nil, err
	case id == found.UUID:
		return found, nil
	}
	found, err = findPrompt(ctx, root, id, o)
	if err == nil {
		found.Rewound = true
	}
	return found, err
}

// A promptSearch collects the prompts whose UUID starts with prefix or, with no prefix, the last one.
type promptSearch struct {
	prefix  string
	matches []*Prompt
}

// add takes one conversation's prompts, and returns the time before which none is of interest.
func (s *promptSearch) add(prompts []*Prompt) (since time.Time) {
	for _, p := range prompts {
		// A slash command that the client handled by itself has no snapshot, and changed no file.
		isOwnCommand := p.place < 0 && strings.HasPrefix(p.Text, "<command-")
		if isOwnCommand || !strings.HasPrefix(p.UUID, strings.ToLower(s.prefix)) {
			continue
		}
		first := cmp.Or(s.matches...)
		switch {
		case first != nil && first.UUID == p.UUID:
			first.forks = append(first.forks, p)
		case s.prefix != "":
			s.matches = append(s.matches, p)
		case first == nil || p.conversation == first.conversation || p.Time.After(first.Time):
			s.matches = []*Prompt{p}
		}
	}
	// A transcript that was last written before a prompt holds neither it nor a later one.
	if len(s.matches) > 0 && (s.prefix == "" || s.prefix == s.matches[0].UUID) {
		return s.matches[0].Time
	}
	return time.Time{}
}

func findPrompt(ctx context.Context, root *platform.Root, prefix string, o ClaudeOptions) (*Prompt, error) {
	search := promptSearch{prefix: prefix}
	err := eachConversation(ctx, root, o, search.add)
	matches := search.matches
	switch {
	case err != nil && (len(matches) == 0 || prefix == ""):
		return nil, err
	case len(matches) == 0:
		return nil, fmt.Errorf("no prompt of Claude Code in %s has an id that starts with %q", root.Path, prefix)
	case len(matches) > 1:
		return nil, fmt.Errorf("%s starts more than one prompt's id: %s and %s", prefix, matches[0].UUID, matches[1].UUID)
	case matches[0].place < 0:
		return nil, fmt.Errorf("there is no file history for the prompt %s: Claude Code %s ran with checkpointing off, as it is under -p, "+
			"or keeps it in a form that this linkscan does not know", matches[0].UUID, matches[0].Client)
	}
	return matches[0], nil
}

// eachConversation gives the prompts of the tree's conversations, newest
// conversation first. each returns the time before which they are of no interest.
func eachConversation(ctx context.Context, root *platform.Root, o ClaudeOptions, each func([]*Prompt) time.Time) (err error) {
	if o.Config == "" {
		o.Config, err = claude.ConfigDir()
		if err != nil {
			return err
		}
	}
	sessions, err := chooseSessions(ctx, root, o)
	if err != nil {
		return err
	}
	var since time.Time
	for _, s := range sessions {
		if s.Modified.Before(since) {
			break
		}
		c, failed := readConversation(ctx, root, o.Config, &s)
		if failed != nil {
			err = errors.Join(err, failed)
			continue
		}
		since = each(c.prompts(s.ID))
	}
	return err
}

// prompts returns a conversation's prompts, oldest first.
func (c *conversation) prompts(session string) []*Prompt {
	places := make(map[string]int, len(c.history))
	for i, snapshot := range c.history {
		places[snapshot.Prompt] = i
	}
	prompts := make([]*Prompt, len(c.transcript.Prompts))
	for i, p := range c.transcript.Prompts {
		place, hasSnapshot := places[p.UUID]
		if !hasSnapshot {
			place = -1
		}
		prompts[i] = &Prompt{
			UUID:         p.UUID,
			Session:      session,
			Time:         p.Time,
			Text:         p.Text,
			Client:       c.transcript.Version,
			conversation: c,
			place:        place,
		}
	}
	return prompts
}

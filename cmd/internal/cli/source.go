package cli

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/linkscan/linkscan/cmd/internal/output"
	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

const sourcesHelp = `SOURCE is one of:
  12, latest           a checkpoint; see "linkscan list"
  a folder             its contents
  an archive           a tar, compressed or not, or a zip; - is standard input
  git:REV              a revision, as git checkout would write it
  claude, claude:UUID  Claude Code's backups, as before that prompt`

// stdinSpec is the SOURCE that means standard input.
const stdinSpec = "-"

type sourceFlags struct {
	strip    uint16
	encoding string
	members  uint32
	expanded config.Size
	session  string
}

func (f *sourceFlags) add(c *cobra.Command) {
	flags := c.Flags()
	f.expanded = restore.DefaultMaxExpandedSize
	flags.Uint16Var(&f.strip, "strip-components", 0, "drop `N` leading names from an archive's members")
	flags.StringVar(&f.encoding, "name-encoding", "", "the `CODEPAGE` of zip names that are not UTF-8, such as cp949")
	flags.Uint32Var(&f.members, "max-members", restore.DefaultMaxMembers, "refuse an archive with more than `N` members")
	flags.Var(&f.expanded, "max-expanded-size", "refuse an archive that expands to more")
	flags.StringVar(&f.session, "session", "", "use the Claude Code conversation with this `ID`")
}

func (f *sourceFlags) options() restore.SourceOptions {
	return restore.SourceOptions{
		StripComponents: int(f.strip),
		NameEncoding:    f.encoding,
		MaxMembers:      int(f.members),
		MaxExpandedSize: int64(f.expanded),
		Session:         f.session,
	}
}

// An origin is an opened SOURCE, and the project that it restores.
type origin struct {
	source  *restore.Source
	project *restore.Project
	root    *platform.Root
	// spec is the SOURCE as a hint gives it, and title says it in words.
	spec, title string
	// pinned says that spec means this only with -C and the root.
	pinned bool
}

// openSource reads a SOURCE argument, and finds the project that goes with it.
func (a *app) openSource(spec string, f *sourceFlags) (*origin, error) {
	kind, err := restore.KindOf(spec)
	if err != nil {
		return nil, err
	}
	project, err := a.openProject(finderFor(kind))
	if err != nil {
		return nil, err
	}
	return a.openSourceOf(project, spec, f.options())
}

// finderFor returns where the root is for a kind of source.
func finderFor(kind restore.SourceKind) finder {
	switch kind {
	case restore.FromPath:
		return here
	case restore.FromCheckpoint:
		return restore.FindSaved
	}
	return restore.Find
}

func (a *app) openSourceOf(project *restore.Project, spec string, o restore.SourceOptions) (*origin, error) {
	if spec == "" {
		return nil, errors.New("a SOURCE is empty")
	}
	source, err := withProgress(a, "reading the source", func(*atomic.Int64) (*restore.Source, error) {
		return project.Source(a.ctx, spec, o)
	})
	if err != nil {
		return nil, withSourceHint(err, spec, project.Root())
	}
	return newOrigin(project, source), nil
}

func withSourceHint(err error, spec string, root *platform.Root) error {
	kind, ambiguity := restore.KindOf(spec)
	switch {
	case ambiguity != nil || errors.Is(err, restore.ErrWrongOption):
	case errors.Is(err, restore.ErrNoCheckpoint):
		return hinted{err, `"linkscan list" shows them, and "linkscan save" takes one` + storesBelow(root)}
	case kind == restore.FromClaude:
		return hinted{err, `"linkscan list claude" shows the prompts that have file history`}
	case kind == restore.FromPath && spec != stdinSpec && !exists(spec):
		return hinted{err, "a SOURCE is a checkpoint, a folder, an archive, git:REV or claude"}
	}
	return err
}

func newOrigin(project *restore.Project, source *restore.Source) *origin {
	o := &origin{source: source, project: project, root: project.Root(), spec: source.Spec, title: output.Quote(source.Spec)}
	switch {
	case source.Kind == restore.FromCheckpoint || source.Kind == restore.FromTurn:
		o.title = checkpointTitle(source.Checkpoint)
		if source.Kind == restore.FromTurn {
			o.title = "turn " + o.spec + output.About(source.Checkpoint)
		}
		if exists(o.spec) {
			o.spec = "checkpoint:" + o.spec
		}
	case source.Kind == restore.FromClaude:
		id := shortID(strings.TrimPrefix(source.Spec, "claude:"))
		o.spec = "claude:" + id
		o.title = "Claude Code's backups from before the prompt " + output.Safe(id) + output.About(source.Checkpoint)
		if source.Rewound {
			o.title += ", which the files were rewound to"
		}
	case source.Kind != restore.FromPath:
	case source.Spec == stdinSpec:
		o.title = "standard input"
	case isPipe(source.Spec): // the same path would not give the archive again
		o.spec = stdinSpec
	default:
		o.spec = asOperand(source.Spec)
	}
	return o
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}

func shortID(uuid string) string { return uuid[:min(len(uuid), 8)] }

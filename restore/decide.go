package restore

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
)

// The decisions in this file look only at their arguments.

const longestTarget = 4095

// guard returns why a step that needs a change must be skipped, or nil. Whether a
// folder in the way gets emptied is settled later.
func (p *Plan) guard(s *step) *Skip {
	switch {
	case s.want.State == Lost:
		return unavailable(s.want.Err)
	case s.want.Kind == platform.Special && s.want.State == Present:
		return &Skip{Reason: NotRegular, Detail: "the source has a FIFO, device or socket here, and these are not restored"}
	case s.want.Kind > platform.Junction && s.want.State == Present:
		return &Skip{Reason: Reparse, Detail: "the source has a reparse point here of a kind that is not restored"}
	case s.want.Link != nil && len(s.want.Link.Target) > longestTarget:
		return unsafe(errors.New("the link's target is longer than a filesystem allows"))
	case s.want.Offline:
		return &Skip{Reason: Offline}
	case !p.admits(s.path):
		return &Skip{Reason: OutsideRoot, Remedies: ByAllowingOutside}
	case s.before == nil:
		return nil
	}
	return p.guardPresent(s)
}

// guardPresent judges what is in a step's way.
func (p *Plan) guardPresent(s *step) *Skip {
	switch before := s.before; {
	case before.Mount || before.Kind == platform.VolumeMount:
		return &Skip{Reason: Mount}
	case s.mounted && s.want.State == Absent && s.want.Left == nil:
		return &Skip{Reason: Mount, Detail: "deleting it would cross a mount point"}
	case s.link != nil:
		return p.guardLink(s)
	case before.Kind == platform.Special:
		return &Skip{Reason: NotRegular, Detail: "it is a FIFO, device or socket"}
	case platform.UnknownTag(before.Tag):
		return &Skip{Reason: Reparse, Detail: "it has the reparse tag " + platform.FormatTag(before.Tag) + ", which is not known"}
	case before.Kind == platform.Directory:
		return nil
	case before.Offline:
		return &Skip{Reason: Offline}
	case before.Links != 1 && !s.inPlace && p.options.Links != ReplaceLinks && !s.leftShared():
		return hardlinked(s)
	case before.Size > p.options.MaxFileSize:
		return &Skip{Reason: TooLarge, Size: before.Size, Remedies: ByRaisingLimit}
	}
	return nil
}

func (p *Plan) guardLink(s *step) *Skip {
	skip := linkSkip(s.link)
	// What undo could not make again is never replaced.
	if s.link.Kind <= platform.Junction && s.link.Follow == "" {
		if p.options.Links == ReplaceLinks || s.leftLink(p.root.Syntax) {
			return nil
		}
		skip.Remedies = ByReplacing
	}
	if s.wantsFile() && s.link.Kind == platform.Symlink {
		skip.Remedies |= ByWritingThrough
	}
	return skip
}

func linkSkip(link *platform.Link) *Skip {
	reason := map[platform.Kind]Reason{
		platform.Symlink: Symlink, platform.Junction: Junction, platform.VolumeMount: Mount, platform.OtherReparse: Reparse,
	}[link.Kind]
	return &Skip{Reason: reason, Target: link.Target}
}

func hardlinked(s *step) *Skip {
	skip := &Skip{Reason: Hardlink, Count: int(s.before.Links), Remedies: ByReplacing}
	if s.wantsFile() {
		skip.Remedies |= ByWritingThrough
	}
	if skip.Count == 0 {
		skip.Detail = "this volume does not say how many names it has"
	}
	return skip
}

// leftLink reports whether the link in the way is the one that the undone restore made.
func (s *step) leftLink(syntax platform.Syntax) bool {
	return s.want.Left != nil && sameLink(syntax, s.want.Left.Link, s.link)
}

// leftShared reports whether the undone restore made the path a hard link. For a
// new group that is confirmed later, by counting its names.
func (s *step) leftShared() bool {
	left := s.want.Left
	return left != nil && s.before.Shared() && (left.Grouped || left.Joined == s.before.ID)
}

// admits reports whether path is in the tree, or in a folder that was allowed.
func (p *Plan) admits(path string) bool {
	return p.root.Syntax.Volume(path) == "" || p.about.Admitted ||
		slices.ContainsFunc(p.options.AllowOutside, func(dir string) bool {
			_, below := platform.Below(dir, path)
			return below
		})
}

func sameLink(syntax platform.Syntax, a, b *platform.Link) bool {
	if a == nil || b == nil || a.Kind != b.Kind {
		return false
	}
	// Windows stores backslashes, whichever slash a link was made with.
	return a.Target == b.Target ||
		syntax == platform.Windows && strings.ReplaceAll(a.Target, `\`, "/") == strings.ReplaceAll(b.Target, `\`, "/")
}

// permFor returns the mode that want gets in place of present, an entry of its
// kind or nil, and whether that is exact or is to be narrowed by the umask.
func permFor(want *Item, present *platform.Info) (perm platform.Perm, exact bool) {
	const ownerExec, exec, read = 0o100, 0o111, 0o444
	switch {
	case want.Mode == ExactMode:
		perm = want.Perm
	case present == nil:
		return want.Perm & 0o777, false
	case want.Mode == NoMode || want.Perm&ownerExec == present.Perm&ownerExec:
		perm = present.Perm
	case want.Perm&ownerExec != 0:
		perm = present.Perm | present.Perm&read>>2 | ownerExec
	default:
		perm = present.Perm &^ exec
	}
	if want.Kind != platform.Directory {
		var had platform.Perm
		if present != nil {
			had = present.Perm
		}
		perm &^= platform.SetID &^ had
	}
	return perm, true
}

func samePerm(want *Item, present *platform.Info, mask platform.Perm) bool {
	if want.Kind == platform.Directory && mask != platform.AllPerm {
		return true // where a file can only be read-only, a folder cannot even be that
	}
	perm, _ := permFor(want, present)
	return (perm^present.Perm)&mask == 0
}

// isGit reports whether any filesystem takes name for ".git".
func isGit(name string) bool {
	if len(name) < len(ignore.GitEntry) || name[0] != '.' && name[0] < 0x80 {
		return false
	}
	return platform.Traits{FoldsCase: true, FoldsUnicode: true}.Key(name) == ignore.GitEntry
}

// collisions returns, for each name that is one with another on this volume, all
// those names.
func collisions(items []Item, traits *platform.Traits) map[string][]string {
	var colliding map[string][]string
	var byKey map[string][]string
	if traits.Folds() {
		byKey = make(map[string][]string, len(items))
	}
	for i := range items {
		// An absence beside a name that folds alike is a change of case, and so no clash.
		if byKey != nil && items[i].State != Absent {
			key := traits.Key(items[i].Name)
			byKey[key] = append(byKey[key], items[i].Name)
		}
	}
	for _, names := range byKey {
		for _, name := range names {
			if len(names) > 1 {
				if colliding == nil {
					colliding = map[string][]string{}
				}
				colliding[name] = names
			}
		}
	}
	for i := range items {
		if byKey != nil && items[i].State == Absent && byKey[traits.Key(items[i].Name)] != nil {
			items[i].State = Untouched
		}
	}
	return colliding
}

func unsafe(why error) *Skip { return &Skip{Reason: UnsafePath, Detail: why.Error()} }

func neverSaved() *Skip {
	return &Skip{Action: Update, Reason: BackupMissing, Detail: "the source does not hold it"}
}

// unavailable is the skip for an error from the source.
func unavailable(err error) *Skip {
	skip := &Skip{Reason: BackupUnreadable, Detail: platform.Cause(err).Error()}
	switch {
	case errors.Is(err, ErrMissing) || errors.Is(err, fs.ErrNotExist):
		skip.Reason = BackupMissing
	case errors.Is(err, platform.ErrOffline):
		skip.Reason = Offline
	}
	return skip
}

// ErrChanged says that a path is no longer as the plan saw it.
var ErrChanged = errors.New("it changed while the restore was running")

// sourceError marks an error as the source's, where the tree's are possible too.
type sourceError struct{ error }

// stop records why a step cannot go on, if err says so.
func (s *step) stop(err error) {
	var fromSource sourceError
	switch {
	case err == nil:
	case errors.As(err, &fromSource):
		s.skip = unavailable(fromSource.error)
	case errors.Is(err, platform.ErrMounted):
		s.skip = &Skip{Reason: Mount}
	case errors.Is(err, platform.ErrOffline):
		s.skip = &Skip{Reason: Offline}
	case errors.Is(err, ErrChanged) || platform.Gone(err) || errors.Is(err, fs.ErrExist) || errors.Is(err, platform.ErrNotEmpty):
		s.skip, s.quiet = &Skip{Reason: Changed, Remedies: ByRetrying}, s.want.isFolder() || s.wasFolder()
	default:
		s.err = err
	}
}

// still reports whether now is the entry that the plan saw. It leaves out Ctime,
// which a rename moves, and allows for names that the plan itself removes or adds.
func (s *step) still(now *platform.Info) bool {
	before := s.before
	if before.Kind != now.Kind || before.ID != now.ID || now.Mount != before.Mount {
		return false
	}
	return before.Kind == platform.Directory ||
		before.Size == now.Size && before.Mtime == now.Mtime && before.Perm == now.Perm && now.Links <= before.Links+s.gains
}

package restore_test

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A verdict judges one restore of the model test by the disk before and after it.
type verdict struct {
	*model
	from          *recorded
	options       restore.Options
	done          *report.Report
	before, after map[string]Entry
}

func isAtOrBelow(dir, path string) bool {
	_, below := platform.Below(dir, path)
	return below
}

func allPaths(trees ...map[string]Entry) []string {
	paths := map[string]Entry{}
	for _, entries := range trees {
		maps.Copy(paths, entries)
	}
	return slices.Sorted(maps.Keys(paths))
}

func hasNameIn(path string, names ...string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return slices.Contains(names, name) })
}

func (v *verdict) judge(inUse string) {
	v.reportIsWhatChanged()
	v.whatDiffersIsNamed()
	v.onlyWhatWasAskedChanged()
	v.skipsHaveCause()
	v.groupsAreWhole(inUse)
	if v.options.Links == restore.SkipLinks {
		v.linksSurvive()
	}
	if inUse != "" && v.wasChanged(inUse) {
		v.T.Errorf("%q was changed while it was open for writing", inUse)
	}
}

func (v *verdict) wasChanged(path string) bool {
	before, after := v.before[path], v.after[path]
	return before.Full() != after.Full() || before.Kind != platform.Directory && before.ID != after.ID
}

// reportIsWhatChanged checks that each listed change happened, and that no other did.
func (v *verdict) reportIsWhatChanged() {
	listed := map[string]report.Change{}
	for _, c := range v.done.Changes {
		listed[c.Path] = c
		_, was := v.before[c.Path]
		_, is := v.after[c.Path]
		swapsWithFolder := was && is && (v.before[c.Path].Kind == platform.Directory) != (v.after[c.Path].Kind == platform.Directory)
		wasRetimed := c.What == tree.Time && v.before[c.Path].Mtime != v.after[c.Path].Mtime
		if !v.wasChanged(c.Path) && !wasRetimed || c.Action != report.ActionOf(was, is) && !swapsWithFolder {
			v.T.Errorf("%q is listed as %s, which did not happen", c.Path, c.Action)
		}
	}
	for _, path := range allPaths(v.before, v.after) {
		before, after := v.before[path], v.after[path]
		c, isListed := listed[path]
		isFolderOfChanges := before.Kind != after.Kind && slices.ContainsFunc(v.done.Changes, func(c report.Change) bool {
			return strings.HasPrefix(c.Path, path+"/")
		})
		switch {
		case v.wasChanged(path) && !isListed && !isFolderOfChanges:
			v.T.Errorf("%q changed without being listed:\n%.300q\n%.300q", path, before.Full(), after.Full())
		case before.Kind != after.Kind:
		case before.Perm != after.Perm && !c.What.Any(tree.Mode), before.Owner != after.Owner && !c.What.Any(tree.Owner):
			v.T.Errorf("%q went from %o %v to %o %v, and only %q is listed", path, before.Perm, before.Owner, after.Perm, after.Owner, c.What.Names())
		}
	}
}

// matches compares two entries in all that the source recorded.
func (v *verdict) matches(have, want Entry) bool {
	switch {
	case have.Kind != want.Kind || have.Content != want.Content:
		return false
	case v.from.kind == claudeSource:
		return true
	case v.options.Exact && v.from.kind < gitSource && time.Duration(have.Mtime-want.Mtime).Abs() > max(v.Traits().TimeGrain, time.Millisecond):
		return false
	case v.from.kind == gitSource:
		return have.Kind != platform.Regular || have.Perm&0o100 == want.Perm&0o100
	case v.from.kind == tarSource && !platform.Identity().Root:
		return have.Kind.IsLink() || have.Perm == want.Perm || have.Perm == want.Perm&^platform.Identity().Umask
	case v.from.kind == tarSource:
		// A tar cannot say that an entry has no attributes.
		return have.Plain() == want.Plain() && have.Owner == want.Owner &&
			!slices.ContainsFunc(want.Xattrs, func(x platform.Xattr) bool { return !slices.Contains(have.Xattrs, x) })
	}
	return have.Full() == want.Full()
}

// named returns every path that the report says was left as it is, or lacks something.
func (v *verdict) named() (paths []string) {
	for _, s := range v.done.Skipped {
		paths = append(paths, s.Path)
	}
	for _, f := range v.done.Failed {
		paths = append(paths, f.Path)
	}
	for _, u := range v.done.Uncovered {
		paths = append(paths, u.Path)
	}
	for _, n := range v.done.Notes {
		if n.Kind == report.Metadata {
			paths = append(paths, n.Path)
		}
	}
	return paths
}

func (v *verdict) isSelected(path string) bool {
	return len(v.options.Paths) == 0 || isAtOrBelow(v.options.Paths[0], path)
}

func (v *verdict) deletes() bool {
	return v.options.Delete || v.from.kind == checkpointSource && !v.options.KeepNew
}

// has reports whether the source holds a path. Git has no empty folders, and Claude Code's
// backups only imply theirs.
func (r *recorded) has(path string) bool {
	want, has := r.entries[path]
	if r.kind < gitSource || has && want.Kind != platform.Directory {
		return has
	}
	for other, e := range r.entries {
		if e.Kind != platform.Directory && isAtOrBelow(path, other) {
			return true
		}
	}
	return false
}

// whatDiffersIsNamed checks the promise of no false success.
func (v *verdict) whatDiffersIsNamed() {
	named := v.named()
	for _, path := range allPaths(v.from.entries, v.after) {
		have, want := v.after[path], v.from.entries[path]
		switch {
		case !v.from.has(path):
			want = Entry{}
		case want.Kind == platform.Unknown:
			want.Kind = platform.Directory
		}
		isExtra := want.Kind == platform.Unknown
		if !v.isSelected(path) || v.matches(have, want) || isExtra && !v.deletes() {
			continue
		}
		// A folder that could not come or go is named by what is in it.
		isFolderOfNamed := have.Kind != want.Kind
		isNamed := slices.ContainsFunc(named, func(other string) bool {
			return isAtOrBelow(other, path) || isFolderOfNamed && isAtOrBelow(path, other)
		})
		// Ignored paths are not saved, and one that is gone again needs no mention.
		wasIgnored := v.from.kind == checkpointSource && have.Kind == platform.Unknown && hasNameIn(path, v.everIgnored...)
		if !isNamed && !wasIgnored {
			v.T.Errorf("%q differs from the source, and is not named:\n%.300q\n%.300q", path, have.Full(), want.Full())
		}
	}
}

// onlyWhatWasAskedChanged checks that each change was one towards the source.
func (v *verdict) onlyWhatWasAskedChanged() {
	for _, path := range allPaths(v.before, v.after) {
		if !v.wasChanged(path) {
			continue
		}
		before, after := v.before[path], v.after[path]
		leadsToSelection := len(v.options.Paths) > 0 && isAtOrBelow(path, v.options.Paths[0]) && before.Kind != platform.Directory
		isIgnored := !v.hasGit && hasNameIn(path, v.ignored)
		switch {
		case !v.isSelected(path) && !leadsToSelection || hasNameIn(path, v.options.Exclude...):
			v.T.Errorf("%q was changed, but not selected", path)
		case after.Kind != platform.Unknown && !v.from.has(path):
			v.T.Errorf("%q was written, but the source lacks it", path)
		case after.Kind == platform.Unknown && (v.from.has(path) || !v.deletes() || isIgnored):
			v.T.Errorf("%q was deleted", path)
		}
	}
}

// skipsHaveCause checks that nothing was left undone without a true reason.
func (v *verdict) skipsHaveCause() {
	for _, s := range v.done.Skipped {
		have := v.before[s.Path]
		hasCause := map[report.Reason]bool{
			report.Symlink:       have.Kind == platform.Symlink,
			report.Hardlink:      have.Shared(),
			report.ParentLink:    v.before[s.Link].Kind.IsLink(),
			report.ParentChanged: v.before[cmp.Or(s.Link, s.Path)].Kind == platform.Regular,
			report.NotRegular:    have.Kind == platform.Directory,
			report.LinkTarget:    v.after[s.Link].Kind.IsLink(),
			report.InUse:         strings.HasPrefix(v.log[len(v.log)-3], "opened"),
			report.BackupMissing: hasNameIn(s.Path, v.everIgnored...),
		}[s.Reason]
		if !hasCause || v.wasChanged(s.Path) {
			v.T.Errorf("%s, but it is %.100q and was %.100q", s, v.after[s.Path].Full(), have.Full())
		}
	}
	for _, f := range v.done.Failed {
		if platform.Identity().Root || !errors.Is(f.Err, fs.ErrPermission) {
			v.T.Errorf("%q failed: %v", f.Path, f.Err)
		}
	}
	for _, u := range v.done.Uncovered {
		isIgnored := u.Reason == tree.Ignored && hasNameIn(u.Path, v.everIgnored...)
		isExcluded := u.Reason == tree.Excluded && hasNameIn(u.Path, v.options.Exclude...)
		if !isIgnored && !isExcluded {
			v.T.Errorf("%q is not covered, as %s", u.Path, u.Reason)
		}
	}
}

// groupsAreWhole checks that names which the source records as one file are one. Only those
// that are noted may stay apart from a file that is being written.
func (v *verdict) groupsAreWhole(inUse string) {
	named := v.named()
	busy := func(path string) bool { return inUse != "" && v.after[path].ID == v.after[inUse].ID }
	isNoted := func(path string) bool {
		return slices.ContainsFunc(v.done.Notes, func(n report.Note) bool { return n.Path == path && n.Kind == report.HardlinkSplit })
	}
	first := map[platform.FileID]string{}
	for _, path := range allPaths(v.from.entries) {
		want := v.from.entries[path]
		isNamed := slices.ContainsFunc(named, func(other string) bool { return isAtOrBelow(other, path) })
		if v.from.kind >= gitSource || want.Kind != platform.Regular || !want.Shared() || isNamed || !v.isSelected(path) || v.after[path].Kind != want.Kind {
			continue
		}
		other, isSecond := first[want.ID]
		switch {
		case !isSecond:
			first[want.ID] = path
		case v.after[other].ID == v.after[path].ID:
		case (busy(other) || isNoted(other)) && (busy(path) || isNoted(path)) && inUse != "":
		default:
			v.T.Errorf("%q and %q are one file in the source, and two here", other, path)
		}
	}
}

// linksSurvive checks the promise never to remove, detach or write through a link.
func (v *verdict) linksSurvive() {
	for path, before := range v.before {
		after := v.after[path]
		switch {
		case before.Kind.IsLink() && before.Plain() != after.Plain():
			v.T.Errorf("the link %q was changed", path)
		case before.Kind == platform.Regular && before.Shared() && v.wasChanged(path):
			v.T.Errorf("the hard link %q was changed", path)
		}
	}
}

// Package scan finds the symlinks, hard-link groups, junctions and reparse
// points in a tree.
//
// A scan sees hidden and ignored entries, never descends through a link, reads
// no file's content and changes nothing. What it cannot read is named in
// [Result.Errors], and the scan goes on. Entries that vanish meanwhile are no
// error. It is not a snapshot: a tree that changes is seen partly before and
// partly after.
package scan

import (
	"context"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
)

// Kinds is a set of the things that a scan looks for.
type Kinds uint8

// The kinds, which add up. No kind at all means every link and group, but not
// the ordinary entries that Reparse adds.
const (
	Symlinks Kinds = 1 << iota
	Hardlinks
	// Junctions includes Windows volume mounts.
	Junctions
	// Reparse is every entry with a reparse tag, cloud and compressed files included.
	Reparse
)

// Options narrows a scan. The zero value scans everything.
type Options struct {
	Kinds Kinds
	// Broken keeps only links that are broken or loop. Like Escaping and PointsTo, it
	// names in [Result.Errors] each link that it cannot judge.
	Broken bool
	// Escaping keeps only links that end outside, and groups with unseen names.
	Escaping bool
	// PointsTo, if set, keeps only what moving that path would affect: links that end
	// at or below it or pass through it, and groups with a name there. It is in the
	// system's own form, and need not exist. If it is a link, it stands for the link
	// itself, unless it ends in a slash.
	PointsTo string
	// Root, if set, is a folder that stands for "/" when links are followed, as in an
	// image or a sysroot. The scanned paths must lie in it, and no link escapes.
	Root string
	// Exclude holds patterns in gitignore syntax, relative to each scanned path.
	Exclude []string
	// GitIgnore passes over what git ignores, and over .git.
	GitIgnore bool
	// OneRepository, with GitIgnore, stays out of submodules and nested repositories.
	OneRepository bool
	// OneFileSystem stays out of folders on other volumes.
	OneFileSystem bool
	// MaxDepth, if set, is how many levels to go below each path.
	MaxDepth *int
	// Unresolved saves the work of following links, leaving their Resolution
	// empty. Broken, Escaping and PointsTo override it.
	Unresolved bool
	// Usage fills in [Result.Usage], if hard links are looked for.
	Usage bool
	// System stands in for the operating system.
	System platform.System
	// Progress, if set, counts the entries seen so far.
	Progress *atomic.Int64
}

// Link is a symlink, junction or reparse point.
type Link struct {
	Path string
	platform.Link
	Resolution
}

// Group is the names, other than folders, that share one file.
type Group struct {
	// Paths holds the names that were found, in order.
	Paths []string
	ID    platform.FileID
	Size  int64
	// Count is the number of names that the file has.
	Count int
}

// Unseen returns how many of the file's names were not found.
func (g *Group) Unseen() int { return max(0, g.Count-len(g.Paths)) }

// Error is a path that could not be read.
type Error struct {
	Path string
	Err  error
}

func (e Error) Error() string { return e.Path + ": " + e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// Result is what a scan found. Each list is in bytewise order of path, groups
// by their first.
type Result struct {
	Links  []Link
	Groups []Group
	Errors []Error
	// Entries counts all that was looked at.
	Entries int64
	// Usage covers all that was looked at, whatever the filters kept.
	Usage Usage
}

// Scan lists the links at and below each of paths, which are in the system's own
// form; none means the current folder, or [Options.Root]. A path that is a link is
// reported itself, unless it ends in a slash. Results are spelled as the path joined
// to the rest, with slashes. Overlapping paths list a name once.
//
// The error is that of ctx, or says that Root or PointsTo cannot be used.
func Scan(ctx context.Context, paths []string, o Options) (*Result, error) {
	s := newScanner(o)
	if err := s.locateOptions(); err != nil {
		return nil, err
	}
	starts := s.locateAll(paths)
	if len(starts) > 1 {
		s.seen = map[string]bool{}
	}
	for _, st := range starts {
		if err := s.scanFrom(ctx, st); err != nil {
			return nil, err
		}
	}
	return s.finish(ctx)
}

// Tree is [Scan] below an open root, which is the boundary for escaping links.
// paths are relative to the root, as the results are; none means all of it.
func Tree(ctx context.Context, root *platform.Root, paths []string, o Options) (*Result, error) {
	o.System = root.System
	s := newScanner(o)
	if err := s.locateOptions(); err != nil {
		return nil, err
	}
	if len(paths) > 1 {
		s.seen = map[string]bool{}
	}
	if err := s.scan(ctx, root, "", paths); err != nil {
		return nil, err
	}
	return s.finish(ctx)
}

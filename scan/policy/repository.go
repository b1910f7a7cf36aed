package policy

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// This file finds the symlinks that git holds and the disk does not.

// longestTarget bounds the text files that may be flattened symlinks.
const longestTarget = 4096

// A form is how a link is present in the work tree.
type form uint8

const (
	onDisk form = iota
	// The link is a text file that holds its target: just on disk, in the index too, or
	// since the revision that the check starts from.
	checkedOutAsText
	stagedAsText
	textSinceRevision
	// leftOut is outside a sparse checkout.
	leftOut
	// The link is gone although git holds it. A displaced one has a folder in its place.
	deleted
	displaced
)

func (f form) isGone() bool { return f == deleted || f == displaced }

func (f form) isText() bool {
	return f == checkedOutAsText || f == stagedAsText || f == textSinceRevision
}

// A standIn is a link that is judged in place of what is on disk.
type standIn struct {
	link platform.Link
	form form
}

// A repository is what git holds below the root.
type repository struct {
	// repo is nil outside a work tree.
	repo    *git.Repo
	index   *git.Index
	tracked *tracked
	// standIns is by path below the root.
	standIns map[string]standIn
}

// loadRepository returns what it could load, even beside an error.
func loadRepository(ctx context.Context, root *platform.Root) (*repository, error) {
	r := &repository{index: new(git.Index), standIns: map[string]standIn{}}
	r.tracked = trackedInIndex(r.index, "")
	repo, err := git.Locate(root.Path)
	if repo == nil || err != nil {
		return r, err
	}
	index, err := repo.FullIndex(ctx)
	if err != nil {
		return r, err
	}
	top, _ := platform.Below(repo.WorkTree, root.Path)
	r.repo = repo
	r.index = index
	r.tracked = trackedInIndex(index, top)

	cursor := platform.NewCursor(root)
	defer cursor.Close()
	staged, stagedErr := r.stagedOverSymlinks(ctx, cursor)
	err = r.addStandIns(ctx, append(r.symlinksNotOnDisk(cursor), staged...))
	return r, errors.Join(stagedErr, err)
}

// A candidate is a symlink of git's that may need a stand-in.
type candidate struct {
	// path is below the root, and object holds the symlink's target.
	path, object string
	form         form
	// text is the object of the file that has taken the symlink's place in the index.
	text string
}

func (r *repository) symlinksNotOnDisk(cursor *platform.Cursor) []candidate {
	var candidates []candidate
	for i := range r.index.Entries {
		e := &r.index.Entries[i]
		// An entry that is not settled has no one target.
		if e.Mode() != git.Symlink || !e.Settled() {
			continue
		}
		path, inside := platform.Below(r.tracked.top, e.Path)
		if !inside {
			continue
		}
		c := candidate{path: path, object: e.Object()}
		info, err := cursor.Lstat(path)
		switch {
		case err == nil && info.Kind == platform.Regular:
			c.form = checkedOutAsText
		case err != nil && e.Sparse():
			c.form = leftOut
		case platform.Gone(err):
			c.form = deleted
		case err == nil && info.Kind == platform.Directory:
			c.form = displaced
		default:
			continue
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// stagedOverSymlinks returns the symlinks of HEAD that are small files in the index.
func (r *repository) stagedOverSymlinks(ctx context.Context, cursor *platform.Cursor) ([]candidate, error) {
	if _, commit := r.repo.Head(ctx); commit == "" {
		return nil, nil
	}
	if r.index.Written == 0 {
		return nil, errors.New("git's index is missing, although there are commits")
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, nil //nolint:nilerr // without git, nothing has been staged
	}
	head, err := r.repo.TreeOf(ctx, "HEAD")
	if err != nil || head == r.index.Tree {
		return nil, err
	}
	retyped, err := r.repo.Retyped(ctx, head)
	var candidates []candidate
	for _, b := range retyped {
		path, inside := platform.Below(r.tracked.top, b.Path)
		e := r.index.Find(b.Path)
		if !inside || b.Mode != git.Symlink || e == nil {
			continue
		}
		smallFile := e.Mode() != git.Submodule && e.Stat().Size <= longestTarget
		info, _ := cursor.Lstat(path) // what is not there is no link either
		if smallFile && !info.Kind.IsLink() {
			candidates = append(candidates, candidate{path: path, object: b.Object, form: stagedAsText, text: e.Object()})
		}
	}
	return candidates, err
}

// addStandIns reads the candidates' targets.
func (r *repository) addStandIns(ctx context.Context, candidates []candidate) error {
	var ids []string
	for _, c := range candidates {
		ids = append(ids, c.object)
		if c.text != "" {
			ids = append(ids, c.text)
		}
	}
	contents, err := r.repo.Contents(ctx, ids)
	if err != nil {
		return err
	}
	var lost []error
	for _, c := range candidates {
		target, found := contents[c.object]
		switch {
		case !found:
			lost = append(lost, fmt.Errorf("git has lost the target of the symlink %s", c.path))
		// A link that was replaced by a file with other content was replaced on purpose.
		case c.text == "" || holdsTarget(contents[c.text], target):
			r.standIns[c.path] = standIn{symlinkTo(target), c.form}
		}
	}
	return errors.Join(lost...)
}

func symlinkTo(target string) platform.Link {
	return platform.Link{Kind: platform.Symlink, Target: target}
}

// holdsTarget reports whether a file's content is a link's target and no more. An editor
// may have added a line ending or a byte order mark.
func holdsTarget(content, target string) bool {
	return content == target || strings.TrimSpace(strings.TrimPrefix(content, "\ufeff")) == target
}

// fileHoldsTarget is holdsTarget for the file at a path. One that cannot be read does not.
func fileHoldsTarget(cursor *platform.Cursor, path, target string) bool {
	d, name, err := cursor.Parent(path)
	if err != nil {
		return false
	}
	content, err := platform.ReadFile(d, name, longestTarget)
	return err == nil && holdsTarget(string(content), target)
}

package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/platform"
)

// tracked is what git holds below the root, where the disk may say otherwise.
type tracked struct {
	index *git.Index
	// top is the root's path in the repository.
	top string
	// standIns holds git's symlinks that are not symlinks on this disk.
	standIns map[string]standIn
}

type standIn struct {
	link platform.Link
	// how says that it is "checked out" or "staged" as text. It is empty for one
	// outside a sparse checkout.
	how string
}

// A holding is how git holds a path.
type holding uint8

const (
	untracked holding = iota
	// opaque is a submodule, or something in one.
	opaque
	sparseFile
	sparseFolder
	present
)

// find goes by the exact spelling.
func (t *tracked) find(path string) holding {
	path = platform.Join(t.top, path)
	if e := t.index.Find(path); e != nil && e.Mode() != git.Submodule {
		if e.Sparse() {
			return sparseFile
		}
		return present
	}
	for dir := path; dir != ""; dir, _ = platform.POSIX.Split(dir) {
		if e := t.index.Find(dir); e != nil && e.Mode() == git.Submodule {
			return opaque
		}
	}
	if first := t.index.From(path + "/"); first == nil || !strings.HasPrefix(first.Path, path+"/") {
		return untracked
	} else if first.Sparse() {
		return sparseFolder
	}
	return present
}

// names returns the names that git holds in a folder.
func (t *tracked) names(folder string) (names []string) {
	prefix := strings.TrimPrefix(platform.Join(t.top, folder)+"/", "/")
	for e := t.index.From(prefix); e != nil && strings.HasPrefix(e.Path, prefix); {
		name, _, isFolder := strings.Cut(e.Path[len(prefix):], "/")
		if name != "" {
			names = append(names, name)
		}
		e = t.index.From(prefix + name + map[bool]string{true: "0", false: "\x00"}[isFolder]) // "0" follows "/"
	}
	return names
}

// loadTracked returns what it could load, even beside an error.
func loadTracked(ctx context.Context, root *platform.Root) (*tracked, error) {
	t := &tracked{index: new(git.Index), standIns: map[string]standIn{}}
	repo := git.Find(root.Path)
	if err := git.Orphaned(root.Path); repo == nil || err != nil {
		return t, err
	}
	index, err := repo.FullIndex(ctx)
	if err != nil {
		return t, err
	}
	t.index = index
	t.top, _ = platform.Below(repo.WorkTree, root.Path)
	suspects, err := t.suspects(ctx, root, repo)
	var ids []string
	for _, s := range suspects {
		ids = append(ids, s.Object, cmp.Or(s.staged, s.Object))
	}
	contents, failed := repo.Contents(ctx, ids)
	for _, s := range suspects {
		target, found := contents[s.Object]
		if !found && failed == nil {
			err = errors.Join(err, fmt.Errorf("git has lost the target of the symlink %s", s.Path))
		}
		// A link that was replaced by a file with other content was replaced on purpose.
		if path, inside := platform.Below(t.top, s.Path); inside && found && (s.staged == "" || strings.TrimSpace(contents[s.staged]) == target) {
			t.standIns[path] = standIn{platform.Link{Kind: platform.Symlink, Target: target}, s.how}
		}
	}
	return t, errors.Join(err, failed)
}

type suspect struct {
	git.Blob
	how string
	// staged is the object of the text that has taken the symlink's place in the index.
	staged string
}

func (t *tracked) suspects(ctx context.Context, root *platform.Root, repo *git.Repo) (suspects []suspect, err error) {
	cursor := platform.NewCursor(root)
	defer cursor.Close()
	for i := range t.index.Entries {
		e := &t.index.Entries[i]
		if e.Mode() != git.Symlink {
			continue
		}
		path, inside := platform.Below(t.top, e.Path)
		if !inside {
			continue
		}
		blob := git.Blob{Path: e.Path, Object: e.Object()}
		if info, err := cursor.Lstat(path); err == nil && info.Kind == platform.Regular {
			suspects = append(suspects, suspect{Blob: blob, how: "checked out"})
		} else if err != nil && e.Sparse() {
			suspects = append(suspects, suspect{Blob: blob})
		}
	}
	// Without git, or before the first commit, nothing has been staged over a symlink.
	if _, commit := repo.Head(ctx); commit == "" {
		return suspects, nil
	} else if t.index.Written == 0 {
		return suspects, errors.New("git's index is missing, although there are commits")
	} else if _, err := exec.LookPath("git"); err != nil {
		return suspects, nil //nolint:nilerr // see above
	}
	head, err := repo.TreeOf(ctx, "HEAD")
	if err != nil || head == t.index.Tree {
		return suspects, err
	}
	retyped, err := repo.Retyped(ctx, head)
	for _, b := range retyped {
		const longestTarget = 4096
		if e := t.index.Find(b.Path); b.Mode == git.Symlink && e != nil && e.Mode() != git.Submodule && e.Stat().Size <= longestTarget {
			suspects = append(suspects, suspect{b, "staged", e.Object()})
		}
	}
	return suspects, err
}

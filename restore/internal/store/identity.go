package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/linkscan/linkscan/internal/git"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// A folderID tells a folder from every other, wherever on its volume it is moved. It is
// empty where the volume cannot tell. The inode alone would not do: a new folder often
// gets that of one just deleted.
type folderID string

func identify(dir platform.Dir) folderID {
	info, err := dir.Stat()
	if err != nil || !info.ID.Known() {
		return ""
	}
	generation, err := dir.Generation()
	if err != nil || generation == 0 {
		return ""
	}
	return folderID(hashName(fmt.Sprint(info.ID.High, info.ID.Low, generation)))
}

// FolderID returns a name for the folder at a path, which stays the same wherever on its volume the
// folder is moved. It is "" where the volume cannot tell.
func FolderID(path string) string { return string(identifyPath(path)) }

func identifyPath(path string) folderID { return identifyOn(platform.OS(), path) }

func identifyOn(system platform.System, path string) folderID {
	root, err := platform.OpenRoot(system, path)
	if err != nil {
		return ""
	}
	defer root.Close()
	return identify(root.Dir)
}

// findMoved returns the store of the folder at root, if that had one under another path.
func (h *home) findMoved(root string) place {
	folder := identifyPath(root)
	if folder == "" {
		return place{}
	}
	address, _ := h.at(h.path(foldersDir)).read(string(folder)) // most folders have none
	p := h.placeAt(string(address))
	if !p.exists() {
		return place{}
	}
	was := readOwner(p.history)
	// A bind mount or a snapshot shows the same folder in two places, and has moved nothing.
	if was.root != root && identifyPath(was.root) == folder {
		return place{}
	}
	if was.root != root && was.folder != folder {
		p.formerFolder = folder
	}
	p.searched = true
	return p
}

// branchOff gives a project that has moved a copy of the checkpoints and held files that it had then.
func (h *home) branchOff(ctx context.Context, from place, root string) (place, error) {
	lock, err := h.locker.lock(ctx, h.at(from.pool).path(useLockFile), shared)
	if err != nil {
		return place{}, err
	}
	defer lock.Close()
	records, err := h.formerLog(from)
	if err != nil {
		return place{}, err
	}
	p := newPlace(from.pool, from.address()+string(from.formerFolder)) // the same for every attempt
	records.disk = h.at(p.history)
	if err := records.disk.create(); err != nil {
		return place{}, err
	}
	if err := records.rewrite(records.read); err != nil {
		return place{}, err
	}
	if err := copyHeld(h.held(from), h.held(p), records.lastID()); err != nil {
		return place{}, err
	}
	if err := h.createHistory(p, owner{root, from.formerFolder}); err != nil {
		return place{}, err
	}
	if err := h.pointFolder(from.formerFolder, p); err != nil {
		return place{}, err
	}
	return p, h.point(root, p)
}

// formerLog returns the records that a place with a former folder had when that was moved away.
func (h *home) formerLog(p place) (*log, error) {
	records, err := openLog(h.at(p.history))
	if err != nil {
		return nil, err
	}
	return records, records.endWith(p.formerFolder)
}

// noteFolder remembers which folder the project is in, so that it is found once it has moved.
func (s *Store) noteFolder(folder folderID) error {
	was := readOwner(s.place.history)
	now := owner{s.root, folder}
	if was == now {
		return nil
	}
	// The way from the earlier folder stays, since that may only have been moved.
	if folder != "" {
		if err := s.home.pointFolder(folder, s.place); err != nil {
			return err
		}
	}
	return s.history.replace(ownerFile, now.encode())
}

// pointFolder makes a folder lead to a place.
func (h *home) pointFolder(folder folderID, p place) error {
	folders := h.at(h.path(foldersDir))
	if err := folders.create(); err != nil {
		return err
	}
	return folders.appendAt(string(folder), 0, []byte(p.address()), flushInOrder)
}

// unpointFolder removes the way from a folder to a place.
func (h *home) unpointFolder(folder folderID, p place) error {
	folders := h.at(h.path(foldersDir))
	address, _ := folders.read(string(folder)) // a way that cannot be read leads nowhere
	if string(address) != p.address() {
		return nil
	}
	return folders.remove(string(folder))
}

// ErrOtherProject says that a checkpoint is of another project that once had the same path.
var ErrOtherProject = errors.New("it was saved from another project at this path")

// CheckProject returns [ErrOtherProject] if the folder at root has come to hold a different
// project since a checkpoint was saved. A folder that was deleted and made again is the
// same project if it is empty, if its repository has a commit that the old one was at, or
// if most of its files are the checkpoint's.
func (s *Store) CheckProject(ctx context.Context, root *platform.Root, r *Record) error {
	folder := identify(root.Dir)
	if folder != "" && folder == r.folder {
		return nil
	}
	repo := git.At(root.Path)
	if folder == "" || r.folder == "" {
		// It may well be the same folder, so only another repository speaks against it.
		if repo == nil || r.Commit == "" {
			return nil
		}
	}
	all, err := s.List()
	if err != nil {
		return err
	}
	sameFolder := slices.DeleteFunc(all, func(other *Record) bool { return other.folder != r.folder })
	if repo != nil && hasACommit(ctx, repo, r, sameFolder) {
		return nil
	}
	whole := r
	if i := slices.IndexFunc(sameFolder, (*Record).isWhole); !r.isWhole() && i >= 0 {
		whole = sameFolder[i]
	}
	if s.resembles(ctx, root, whole) {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return fmt.Errorf("checkpoint %s: %w", r.ID, ErrOtherProject)
}

// hasACommit reports whether a repository holds a commit that some checkpoints were saved
// at. The newest may never have been pushed, so the oldest is tried too.
func hasACommit(ctx context.Context, repo *git.Repo, r *Record, newestFirst []*Record) bool {
	commits := []string{r.Commit}
	for _, other := range newestFirst {
		// Where folders cannot be told apart, a later checkpoint may be the other project's.
		if other.Commit != "" && (r.folder != "" || other.ID < r.ID) {
			commits = append(commits, other.Commit)
		}
	}
	commits = slices.Compact(commits)
	const mostTried = 20
	if len(commits) > mostTried {
		commits = append(commits[:mostTried-1], commits[len(commits)-1])
	}
	_, head := repo.Head(ctx)
	for _, commit := range commits {
		if commit == "" {
			continue
		}
		if commit == head {
			return true
		}
		if _, err := repo.Output(ctx, "cat-file", "-e", "--end-of-options", commit); err == nil {
			return true
		}
	}
	return false
}

// resembles reports whether the folder has no files that a checkpoint would cover, or more
// than half of those nearest the top have the content that it saved.
func (s *Store) resembles(ctx context.Context, root *platform.Root, r *Record) bool {
	saved := s.Tree(r)
	if !r.isWhole() {
		saved, _ = new(tree.Builder).Finish(nil)
	}
	cursor := platform.NewCursor(root)
	defer cursor.Close()
	const sampleSize = 200
	var files, same int
	for queue := []string{""}; len(queue) > 0 && files < sampleSize && ctx.Err() == nil; queue = queue[1:] {
		for _, entry := range entriesAt(cursor, queue[0]) {
			path := platform.Join(queue[0], entry.Name)
			info, err := cursor.Lstat(path)
			isDir := info.Kind == platform.Directory
			switch {
			case err != nil || entry.Name == ignore.GitEntry || saved.Covers(path, isDir).Gap != tree.NoGap:
			case isDir:
				queue = append(queue, path)
			case info.Kind == platform.Regular && files < sampleSize:
				files++
				node, _ := tree.Find(saved, root.Syntax, platform.Traits{}, path) // nil if it is not there
				if node.IsFile() && node.Size == info.Size && hasContent(cursor, path, node.Digest) {
					same++
				}
			}
		}
	}
	return ctx.Err() == nil && (files == 0 || 2*same > files)
}

// entriesAt lists as much of a folder as it can.
func entriesAt(cursor *platform.Cursor, path string) []platform.Entry {
	dir, err := cursor.Dir(path)
	if err != nil {
		return nil
	}
	entries, _ := platform.ReadDir(dir, nil)
	slices.SortFunc(entries, byName)
	return entries
}

func hasContent(cursor *platform.Cursor, path string, digest tree.Digest) bool {
	file, _, err := cursor.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return hashesTo(file, digest)
}

func hashesTo(content io.Reader, digest tree.Digest) bool {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return err == nil && tree.Digest(hash.Sum(nil)) == digest
}

package hookstate

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/linkscan/linkscan/platform"
)

// Project is one that the hook was installed for.
type Project struct {
	// Root and Repository are real, absolute paths. Repository is the git folder that all its
	// work trees share, or empty.
	Root, Repository string
}

// Is reports whether two projects are one, or work trees of one repository.
func (p Project) Is(other Project) bool {
	return p.Root == other.Root || p.Repository != "" && p.Repository == other.Repository
}

// Covers reports whether another project is this one, or lies in it.
func (p Project) Covers(other Project) bool {
	_, liesIn := platform.Below(p.Root, other.Root)
	return liesIn || p.Is(other)
}

// The list holds each project's two paths, each followed by a NUL.
func listPath(home string) string { return filepath.Join(home, "hooks", "projects") }

// Projects returns the list of protected projects.
func Projects(home string) ([]Project, error) {
	data, err := os.ReadFile(listPath(home))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var projects []Project
	for paths := strings.Split(string(data), "\x00"); len(paths) > 2; paths = paths[2:] {
		projects = append(projects, Project{Root: paths[0], Repository: paths[1]})
	}
	return projects, err
}

// SetProjects replaces the list.
func SetProjects(home string, projects []Project) error {
	var text strings.Builder
	for _, p := range projects {
		text.WriteString(p.Root + "\x00" + p.Repository + "\x00")
	}
	return replace(listPath(home), []byte(text.String()))
}

// Lock keeps other installs and uninstalls waiting until unlock is called. It goes without a lock
// that cannot be made, so that a damaged home does not keep the hook in the settings.
func Lock(ctx context.Context, home string) (unlock func(), err error) {
	path := listPath(home) + ".lock"
	lock := flock.New(path, flock.SetPermissions(0o600))
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_, _ = lock.TryLockContext(ctx, 5*time.Millisecond)
	}
	unlock = func() { _ = lock.Close() } // the lock ends with the process at the latest
	return unlock, context.Cause(ctx)
}

func folderPath(home, folderID string) string {
	return filepath.Join(home, "hooks", "folder-"+folderID)
}

// ListedRoot returns the path that a folder had when it was last listed, or "".
func ListedRoot(home, folderID string) string {
	root, _ := os.ReadFile(folderPath(home, folderID)) // most folders were never listed
	return string(root)
}

// SetListedRoot remembers a folder's path, or forgets it if root is "". A folder without an ID
// is not remembered.
func SetListedRoot(home, folderID, root string) error {
	if folderID == "" || root == "" {
		return os.RemoveAll(folderPath(home, folderID))
	}
	return replace(folderPath(home, folderID), []byte(root))
}

// A Receipt lets an uninstall give back the very bytes of a settings file, where taking our
// entries out cannot tell an empty list or a missing file from one that the install made.
type Receipt struct {
	Installed []byte
	// Original is nil if there was no file, and MadeFolder says that its folder was missing too.
	Original   []byte
	MadeFolder bool
}

func receiptPath(home, settings string) string {
	return filepath.Join(home, "hooks", "installed-"+hashName(settings))
}

// ReadReceipt returns the receipt for a settings file, or the zero one.
func ReadReceipt(home, settings string) (r Receipt) {
	data, _ := os.ReadFile(receiptPath(home, settings)) // without one, our entries are simply taken out
	if json.Unmarshal(data, &r) != nil {
		return Receipt{}
	}
	return r
}

// WriteReceipt stores the receipt for a settings file. Nil removes it.
func WriteReceipt(home, settings string, r *Receipt) error {
	if r == nil {
		return os.RemoveAll(receiptPath(home, settings))
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return replace(receiptPath(home, settings), data)
}

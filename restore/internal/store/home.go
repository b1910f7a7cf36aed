package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/linkscan/linkscan/internal/git"
)

// The home folder holds:
//
//	stores/POOL/                    a pool
//	stores/POOL/history-ID/owner    a history, and the project that it belongs to
//	projects/HASH/project           the way from a root's path to its history
//	folders/HASH                    the way from a root's folder, wherever that is now
//	held/HASH/                      the held files of a history's turns
//
// The owner file has the last word. The two ways only make the search for it cheap.
const (
	storesDir     = "stores"
	projectsDir   = "projects"
	foldersDir    = "folders"
	historyPrefix = "history-"
	projectFile   = "project"
	ownerFile     = "owner"

	// format is the version of the store that this package writes.
	format     = 2
	formatLine = "linkscan store "
)

// DefaultHome returns the folder that holds all stores: $LINKSCAN_HOME, or linkscan in the
// user's state folder.
func DefaultHome() (string, error) {
	if home := os.Getenv("LINKSCAN_HOME"); home != "" {
		if !filepath.IsAbs(home) {
			return "", fmt.Errorf("LINKSCAN_HOME is %s; it must be an absolute path, or each folder would have another store", home)
		}
		return filepath.Clean(home), nil
	}
	state, err := userStateDir()
	if err != nil {
		return "", fmt.Errorf("no place for the store; set LINKSCAN_HOME: %w", err)
	}
	return filepath.Join(state, "linkscan"), nil
}

func userStateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return state, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // LocalAppData, which does not roam
	case "darwin":
		return os.UserConfigDir()
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, ".local", "state"), err
}

// home is the folder of all stores.
type home struct {
	disk
	locker *locker
}

func newHome(o Options) *home {
	return &home{disk{o.Home, o.BeforeChange}, &locker{waiting: o.Waiting}}
}

// at returns the disk of a folder in the home.
func (h *home) at(dir string) disk { return disk{dir, h.before} }

func hashName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func (h *home) project(root string) disk {
	return h.at(filepath.Join(h.path(projectsDir), hashName(root)))
}

// A place is where a project's store is.
type place struct {
	// pool and history are absolute paths. In format 1 they are the same folder.
	pool, history string
	// searched says that the project's file did not lead here.
	searched bool
	// formerFolder, if set, says that the history is another folder's by now. The project is
	// in this one, which was moved away before that, and has the checkpoints up to its last.
	formerFolder folderID
}

func (p place) exists() bool    { return p.pool != "" }
func (p place) isFormat1() bool { return p.exists() && p.pool == p.history }

// ready reports whether the store can be written to as it is.
func (p place) ready() bool { return p.exists() && !p.isFormat1() && !p.searched }

// address returns the text that [home.placeAt] takes.
func (p place) address() string { return filepath.Base(p.pool) + "/" + filepath.Base(p.history) }

// placeAt returns the place of a history, if there is one at this address.
func (h *home) placeAt(address string) place {
	pool, history, _ := strings.Cut(address, "/")
	isName := func(name string) bool { return filepath.IsLocal(name) && name == filepath.Base(name) }
	if !isName(pool) || !isName(history) || !strings.HasPrefix(history, historyPrefix) {
		return place{}
	}
	p := place{pool: filepath.Join(h.path(storesDir), pool)}
	p.history = filepath.Join(p.pool, history)
	if _, err := os.Stat(p.history); errors.Is(err, fs.ErrNotExist) {
		return place{}
	}
	return p
}

// An owner is the project that a history belongs to.
type owner struct {
	root   string
	folder folderID
}

func (o owner) encode() []byte { return sealed([]byte(string(o.folder) + "\n" + o.root)) }

// readOwner returns the zero owner if the file is missing or damaged.
func readOwner(history string) owner {
	data, _ := os.ReadFile(filepath.Join(history, ownerFile))
	folder, root, _ := strings.Cut(string(unsealed(data)), "\n")
	return owner{root, folderID(folder)}
}

var (
	errProjectDamaged = errors.New("its project file is damaged")
	errLaterFormat    = errors.New("upgrade linkscan")
)

// parseProject returns the format of a project file, and what follows its first line.
func parseProject(data []byte) (version int, rest string, err error) {
	line, rest, _ := strings.Cut(string(data), "\n")
	number, isOurs := strings.CutPrefix(line, formatLine)
	version, err = strconv.Atoi(number)
	switch {
	case !isOurs || err != nil || version < 1:
		return 0, "", errProjectDamaged
	case version > format:
		return 0, "", fmt.Errorf("it has format %d, and this linkscan reads up to %d; %w", version, format, errLaterFormat)
	}
	return version, rest, nil
}

// follow returns the place that the project file in a folder leads to, and its root.
func (h *home) follow(project disk) (p place, root string, err error) {
	data, err := project.read(projectFile)
	if err != nil {
		return place{}, "", err
	}
	version, rest, err := parseProject(data)
	switch {
	case err != nil:
		return place{}, "", err
	case version == 1:
		return place{pool: project.dir, history: project.dir}, rest, nil
	}
	address, root, _ := strings.Cut(rest, "\n")
	p = h.placeAt(address)
	if !p.exists() {
		return place{}, "", errProjectDamaged
	}
	return p, root, nil
}

// find returns the place of a project's store, or the zero place. It changes nothing.
func (h *home) find(root string) (place, error) {
	project := h.project(root)
	p, _, err := h.follow(project)
	isMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case isMissing && !project.exists():
		return h.findMoved(root), nil
	case isMissing || errors.Is(err, errProjectDamaged):
		p, err = h.search(root)
		if err != nil || p.exists() {
			return p, err
		}
		return h.findMoved(root), nil
	case err != nil || p.isFormat1():
		return p, err
	}
	if now := readOwner(p.history).root; now != "" && now != root {
		return h.findMoved(root), nil // the project that was here took its history along
	}
	return p, nil
}

// search finds a store without its project file, by looking at every history.
func (h *home) search(root string) (place, error) {
	all, err := h.histories()
	for _, p := range all {
		if readOwner(p.history).root == root {
			p.searched = true
			return p, nil
		}
	}
	project := h.project(root)
	if project.holds(logFile) {
		return place{pool: project.dir, history: project.dir}, nil
	}
	return place{}, err
}

// histories returns the place of every history of format 2.
func (h *home) histories() ([]place, error) {
	stores := h.at(h.path(storesDir))
	pools, err := stores.names()
	var all []place
	for _, pool := range pools {
		places, _ := historiesOf(stores.path(pool)) // a stray file has none
		all = append(all, places...)
	}
	return all, err
}

func historiesOf(pool string) ([]place, error) {
	names, err := disk{dir: pool}.names()
	var places []place
	for _, name := range names {
		if strings.HasPrefix(name, historyPrefix) {
			places = append(places, place{pool: pool, history: filepath.Join(pool, name)})
		}
	}
	return places, err
}

// prepare makes a project's store ready to be written to.
func (h *home) prepare(ctx context.Context, root string) (place, error) {
	if err := h.create(); err != nil {
		return place{}, err
	}
	lock, err := h.locker.lock(ctx, h.path(homeLockFile), exclusive)
	if err != nil {
		return place{}, err
	}
	defer lock.Close()
	p, err := h.find(root)
	if err == nil && !p.exists() {
		p, err = h.search(root) // its project file may be gone, or never have been written
	}
	switch {
	case err != nil || p.ready():
		return p, err
	case p.isFormat1():
		return h.migrate(ctx, root)
	case p.formerFolder != "":
		return h.branchOff(ctx, p, root)
	case p.exists():
		p.searched = false
		return p, h.adopt(ctx, p, root)
	}
	p = newPlace(h.poolFor(root), rand.Text())
	if err := h.createHistory(p, owner{root: root}); err != nil {
		return place{}, err
	}
	return p, h.point(root, p)
}

func newPlace(pool, seed string) place {
	return place{pool: pool, history: filepath.Join(pool, historyPrefix+hashName(seed))}
}

// poolFor returns the pool for a new project: that of its repository's main work tree.
func (h *home) poolFor(root string) string {
	main := root
	if repo := git.At(root); repo != nil && repo.Linked() {
		common, err := filepath.EvalSymlinks(repo.CommonDir)
		if err == nil {
			main = strings.TrimSuffix(filepath.ToSlash(common), "/.git")
		}
	}
	if p, err := h.find(main); err == nil && p.exists() && !p.isFormat1() {
		return p.pool
	}
	return filepath.Join(h.path(storesDir), hashName(main))
}

func (h *home) createHistory(p place, o owner) error {
	history := h.at(p.history)
	if err := history.create(); err != nil {
		return err
	}
	// Readers create nothing, and so need the lock's file to be there.
	if _, err := isLocked(h.at(p.pool).path(useLockFile)); err != nil {
		return err
	}
	return history.replace(ownerFile, o.encode())
}

// point makes a root's project file lead to a place.
func (h *home) point(root string, p place) error {
	project := h.project(root)
	if err := project.create(); err != nil {
		return err
	}
	return project.replace(projectFile, fmt.Appendf(nil, "%s%d\n%s\n%s", formatLine, format, p.address(), root))
}

// adopt makes a history that of the project at root, which may have moved there.
func (h *home) adopt(ctx context.Context, p place, root string) error {
	history := h.at(p.history)
	lock, err := h.locker.lock(ctx, history.path(writeLockFile), exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	was := readOwner(p.history)
	if was.root == root {
		return h.point(root, p)
	}
	h.clearFormat1(was.root)
	if err := history.replace(ownerFile, owner{root, was.folder}.encode()); err != nil {
		return err
	}
	if err := h.point(root, p); err != nil {
		return err
	}
	if old, _, err := h.follow(h.project(was.root)); err != nil || old != p {
		return nil //nolint:nilerr // nothing there leads to this history
	}
	return h.project(was.root).destroy()
}

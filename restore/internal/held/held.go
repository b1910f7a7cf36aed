// Package held protects, for the length of a turn, files that no checkpoint holds: small
// ignored ones such as .env, and those behind symlinks that leave the tree. They are often
// secrets, so their copies stay out of the store's packs, which cannot forget.
//
// A turn has up to two sets of copies, each a list and a file of content:
//
//   - The open set has a copy of every held file, and is erased when the turn ends. It is
//     encrypted with a key that lies in the system's temporary space. So if the turn never
//     ends and linkscan never runs again, the copies are useless once that is cleared.
//   - The kept set has the files that the turn changed or deleted, as they were before. It
//     is erased after some days.
//
// The caller holds the project's write lock for every change but [Sweep].
package held

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/store"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// A turn's files are named by its id and one of these.
const (
	openList    = ".open"
	openContent = ".sealed"
	keptList    = ".kept"
	keptContent = ".content"
	unfinished  = ".new"
)

// Copies is the held files of one project.
type Copies struct {
	history store.Name
	dir     string
	root    string
	rules   config.Hold
}

// Of returns the copies, in the store's home folder, of the project at root. They go by the name of
// its history, since a turn's id means nothing in another, and the project may be moved.
func Of(home string, history store.Name, root string, rules config.Hold) *Copies {
	return &Copies{history: history, dir: history.HeldDir(home), root: root, rules: rules}
}

func (c *Copies) path(turn report.CheckpointID, ending string) string {
	return filepath.Join(c.dir, turn.String()+ending)
}

// turnsWith lists the turns that have a file with an ending, oldest first.
func (c *Copies) turnsWith(ending string) ([]report.CheckpointID, error) {
	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	var turns []report.CheckpointID
	for _, entry := range entries {
		name, matches := strings.CutSuffix(entry.Name(), ending)
		id, err := strconv.ParseUint(name, 10, 64)
		if matches && err == nil && c.history.Includes(report.CheckpointID(id)) {
			turns = append(turns, report.CheckpointID(id))
		}
	}
	slices.Sort(turns)
	return turns, nil
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func readList(path string, list any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, list); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// writeList replaces a list all at once.
func writeList(path string, list any, flush bool) error {
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	if _, err := write(path+unfinished, os.O_TRUNC, data, flush); err != nil {
		return err
	}
	return platform.RetryInUse(func() error { return os.Rename(path+unfinished, path) })
}

// write adds data to a file that only the user can read, and returns where it starts.
func write(path string, flag int, data []byte, flush bool) (offset int64, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err == nil {
		offset = info.Size()
		_, err = file.Write(data)
	}
	if err == nil && flush {
		err = file.Sync()
	}
	return offset, errors.Join(err, file.Close())
}

// A span is where one copy lies in a file of content.
type span struct{ Offset, Length int64 }

func (s span) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if s.Length < 0 || s.Length > info.Size() {
		return nil, errors.New("its held copy is cut short")
	}
	data := make([]byte, s.Length)
	_, err = file.ReadAt(data, s.Offset)
	return data, err
}

// Node is a [tree.Node] whose name is its whole path. One without a kind is absent.
type Node struct{ tree.Node }

// MarshalJSON packs the node, since a name need not be valid UTF-8.
func (n Node) MarshalJSON() ([]byte, error) { return json.Marshal(tree.Pack(nil, &n.Node)) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (n *Node) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	_, err := tree.Unpack(string(packed), &n.Node)
	return err
}

// file returns the node that has the content: for a link, the one behind it.
func (n *Node) file() *tree.Node {
	if n.IsLink() {
		return n.Behind
	}
	return &n.Node
}

// isBareLink reports whether the node is a link with no file of its own behind it.
func (n *Node) isBareLink() bool { return n.IsLink() && n.Behind == nil }

// size returns that of the content to hold.
func (n *Node) size() int64 {
	if n.isBareLink() {
		return 0
	}
	return n.file().Size
}

// Drop erases all of one turn's copies.
func (c *Copies) Drop(turn report.CheckpointID) error {
	return errors.Join(c.End(turn), c.eraseKept(turn))
}

// Forget erases all of a project's copies, and their keys. Those in a shared history stay for the
// other folder.
func (c *Copies) Forget() error {
	if c.history.IsShared() {
		return nil
	}
	open, err := c.OpenTurns()
	for _, turn := range open {
		err = errors.Join(err, c.End(turn))
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// Sweep erases the copies of every project that are older than rules allow. It returns the
// roots of the projects that have had an open set untouched for longer than idle.
func Sweep(home string, rules config.Hold, idle time.Duration) (roots []string, err error) {
	projects, err := os.ReadDir(filepath.Join(home, store.HeldDir))
	err = ignoreAbsence(err)
	for _, project := range projects {
		c := &Copies{dir: filepath.Join(home, store.HeldDir, project.Name()), rules: rules}
		root, failed := c.sweep(idle)
		if root != "" {
			roots = append(roots, root)
		}
		err = errors.Join(err, failed)
	}
	return roots, err
}

func (c *Copies) sweep(idle time.Duration) (idleRoot string, err error) {
	entries, err := os.ReadDir(c.dir)
	err = ignoreAbsence(err)
	for _, entry := range entries {
		info, failed := entry.Info()
		if failed != nil {
			continue // its turn has just ended
		}
		path := filepath.Join(c.dir, entry.Name())
		age := time.Since(info.ModTime())
		var set openSet
		if filepath.Ext(path) == openList && age >= idle && readList(path, &set) == nil {
			idleRoot = string(set.Root)
		}
		isKept := filepath.Ext(path) == keptList || filepath.Ext(path) == keptContent
		// An open set that nothing could end in all this time goes too.
		const longestTurn = 24 * time.Hour
		if age > c.rules.Keep && (isKept || age > longestTurn) {
			err = errors.Join(err, set.eraseKey(), ignoreAbsence(os.Remove(path)))
		}
	}
	return idleRoot, err
}

package held

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/report"
	"github.com/linkscan/linkscan/restore/tree"
)

// An openSet lists the copies of a turn that has not ended.
type openSet struct {
	Root []byte
	// KeyFile is the path of the key.
	KeyFile string
	Files   []openFile
}

// An openFile is a held path as it was last seen, and its sealed content.
type openFile struct {
	Node Node
	Span span
}

// Choose returns the paths to hold of those that a save saw, and those that the limits leave
// out. Hidden names come first, since .env is one, and then the smallest.
func (c *Copies) Choose(live tree.Reader, saved *report.Saved) (chosen []Node, over []string) {
	paths := slices.Clone(saved.Behind)
	for _, l := range saved.LeftOut {
		if l.Reason == tree.Ignored && (l.Kind == platform.Regular || l.Kind == platform.Symlink) {
			paths = append(paths, l.Path)
		}
	}
	var nodes []Node
	for _, path := range paths {
		n, err := describe(live, path)
		if err == nil && n.file().IsFile() && !n.file().Offline {
			nodes = append(nodes, c.withoutInside(n))
		}
	}
	hiddenFirst := func(n Node) int {
		if strings.HasPrefix(path.Base(n.Name), ".") {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(nodes, func(a, b Node) int {
		return cmp.Or(hiddenFirst(a)-hiddenFirst(b), cmp.Compare(a.size(), b.size()))
	})
	room := c.rules.MaxSize
	for _, n := range nodes {
		size := n.size()
		if size > c.rules.MaxFileSize || size > room || len(chosen) == c.rules.MaxFiles {
			over = append(over, n.Name)
			continue
		}
		chosen = append(chosen, n)
		room -= size
	}
	return chosen, over
}

// describe returns what is at a path now, without its content.
func describe(live tree.Reader, path string) (Node, error) {
	dir, name := platform.POSIX.Split(path)
	n := tree.Node{Name: name}
	err := live.Fill(dir, &n, tree.Kind|tree.Target)
	if err == nil && n.IsLink() {
		err = live.Fill(dir, &n, tree.Behind)
	}
	if platform.Gone(err) {
		return Node{tree.Node{Name: path}}, nil
	}
	n.Name = path
	return Node{n}, err
}

// withoutInside makes a link bare if it leads to a file in the tree, which is looked after under its
// own name.
func (c *Copies) withoutInside(n Node) Node {
	if n.Behind == nil {
		return n
	}
	if _, isInside := platform.Below(c.root, n.Behind.Name); isInside {
		n.Behind = nil
	}
	return n
}

// capture reads the file that n describes, and gives n its digest and attributes.
func capture(live tree.Reader, n *Node, limit int64) ([]byte, error) {
	if n.isBareLink() {
		return nil, nil
	}
	file := n.file()
	if !file.IsFile() || file.Offline {
		return nil, platform.ErrNotRegular
	}
	dir, name := platform.OS().Syntax().Split(file.Name)
	named := tree.Node{Name: name}
	if err := live.Fill(dir, &named, tree.Kind|tree.Xattr); err != nil {
		return nil, err
	}
	opened, err := live.Open(file.Name, file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	content, err := platform.ReadAtMost(opened, limit)
	if err != nil {
		return nil, err
	}
	named.Name = file.Name
	named.Size = int64(len(content))
	named.Digest = sha256.Sum256(content)
	// A second change within the volume's clock tick would not move the times.
	const coarsestTick = 2 * time.Second
	if time.Since(time.Unix(0, named.Ctime)) < coarsestTick {
		named.Ctime = 0
	}
	*file = named
	return content, nil
}

// CheckReadable says why a path that was chosen cannot be copied, if it cannot.
func CheckReadable(live tree.Reader, n *Node) error {
	if n.isBareLink() {
		return nil
	}
	return live.Check(n.file().Name, n.file())
}

// OpenTurns lists the turns that have an open set.
func (c *Copies) OpenTurns() ([]report.CheckpointID, error) { return c.turnsWith(openList) }

// IsOpen reports whether a turn has an open set.
func (c *Copies) IsOpen(turn report.CheckpointID) bool {
	_, err := os.Lstat(c.path(turn, openList))
	return err == nil
}

// Paths returns the paths in all open sets.
func (c *Copies) Paths() (paths []string) {
	open, _ := c.OpenTurns() // Check reports what cannot be read
	for _, turn := range open {
		var set openSet
		_ = readList(c.path(turn, openList), &set)
		for _, f := range set.Files {
			paths = append(paths, f.Node.Name)
		}
	}
	return paths
}

// Hold gives a turn its open set, if there is anything to hold. It returns the paths that
// could not be read.
func (c *Copies) Hold(turn report.CheckpointID, live tree.Reader, saved *report.Saved) (unread []string, err error) {
	if !c.rules.Enabled {
		return nil, nil
	}
	chosen, _ := c.Choose(live, saved)
	if len(chosen) == 0 {
		return nil, nil
	}
	set := &openSet{Root: []byte(c.root)}
	sealer, err := set.newKey()
	if err != nil {
		return nil, err
	}
	var sealed []byte
	for _, n := range chosen {
		content, err := capture(live, &n, c.rules.MaxFileSize)
		if err != nil {
			unread = append(unread, n.Name)
			continue
		}
		start := len(sealed)
		sealed = sealer.Seal(sealed, nil, content, nil)
		set.Files = append(set.Files, openFile{n, span{int64(start), int64(len(sealed) - start)}})
	}
	err = os.MkdirAll(c.dir, 0o700)
	if err == nil {
		_, err = write(c.path(turn, openContent), os.O_TRUNC, sealed, false)
	}
	if err == nil {
		err = writeList(c.path(turn, openList), set, false)
	}
	if err != nil {
		return nil, errors.Join(err, set.eraseKey())
	}
	return unread, nil
}

// End erases a turn's open set.
func (c *Copies) End(turn report.CheckpointID) error {
	var set openSet
	if errors.Is(readList(c.path(turn, openList), &set), fs.ErrNotExist) {
		return nil
	}
	return errors.Join(set.eraseKey(), ignoreAbsence(os.Remove(c.path(turn, openContent))), os.Remove(c.path(turn, openList)))
}

const keyPrefix = "linkscan-key-"

// newKey makes the set's key where the system erases it: at logout if it can, or else with
// its other temporary files.
func (s *openSet) newKey() (cipher.AEAD, error) {
	file, err := os.CreateTemp(os.Getenv("XDG_RUNTIME_DIR"), keyPrefix)
	if err != nil {
		file, err = os.CreateTemp("", keyPrefix)
	}
	if err != nil {
		return nil, err
	}
	s.KeyFile = file.Name()
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	_, err = file.Write(key)
	err = errors.Join(err, file.Close())
	if err != nil {
		return nil, errors.Join(err, s.eraseKey())
	}
	return newSealer(key)
}

func (s *openSet) sealer() (cipher.AEAD, error) {
	key, err := os.ReadFile(s.KeyFile)
	if err != nil {
		return nil, err
	}
	return newSealer(key)
}

func newSealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (s *openSet) eraseKey() error {
	if !strings.Contains(s.KeyFile, keyPrefix) {
		return nil
	}
	return ignoreAbsence(os.Remove(s.KeyFile))
}

package plan

import (
	"encoding/hex"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// Companion is a SQLite database that stays while its log changes, or the reverse. An undo may take
// that change back only while the companion still has the content that it has now.
type Companion struct {
	At string
	// Row is that of the file which changes.
	Row int
}

// Node reads the companion, and returns what an undo point records of it. That is a gap, so its
// content is neither saved nor restored. The digest is in Detail, since a store keeps the content of
// every node that has a Digest.
func (c Companion) Node(cursor *platform.Cursor) (tree.Node, error) {
	digest, err := digestAt(cursor, c.At)
	return tree.Node{Gap: tree.Private, Detail: hex.EncodeToString(digest[:])}, err
}

// hasContentOf reports whether the file at a path is as an undo point recorded it, be that as a
// companion or as a saved file.
func hasContentOf(cursor *platform.Cursor, path string, recorded *tree.Node) bool {
	digest, err := digestAt(cursor, path)
	return err == nil && (recorded.Digest == digest || recorded.Detail == hex.EncodeToString(digest[:]))
}

func digestAt(cursor *platform.Cursor, path string) (tree.Digest, error) {
	f, _, err := cursor.Open(path)
	if err != nil {
		return tree.Digest{}, err
	}
	defer f.Close()
	return tree.DigestOf(f, nil)
}

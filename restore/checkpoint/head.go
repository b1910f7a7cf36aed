package checkpoint

import (
	"encoding/binary"
	"os"

	"github.com/linkscan/linkscan/restore"
)

const headFile = "head"

// The head names the tree that serves as the stat cache.
type head struct {
	top restore.Digest
	// partial marks what an interrupted save had reached. It is no checkpoint.
	partial bool
}

// readHead returns the zero head unless the cache can be trusted. A store that has
// shrunk since, other than by a prune, has lost some of what the cache vouches for.
func (s *Store) readHead() head {
	data, _ := os.ReadFile(s.path(headFile)) // without a cache, a save reads everything
	const sizesAt = digestSize + 1
	le := binary.LittleEndian
	if len(data) != sizesAt+20 || checksum(data[:sizesAt+16]) != le.Uint32(data[sizesAt+16:]) ||
		le.Uint64(data[sizesAt:]) > uint64(s.objects.packBytes()) || le.Uint64(data[sizesAt+8:]) > uint64(s.objects.count()) {
		return head{}
	}
	return head{restore.Digest(data), data[digestSize] != 0}
}

func (s *Store) writeHead(h head) error {
	le := binary.LittleEndian
	data := append(h.top[:], bit(h.partial, 1))
	data = le.AppendUint64(le.AppendUint64(data, uint64(s.objects.packBytes())), uint64(s.objects.count()))
	return s.overwrite(headFile, le.AppendUint32(data, checksum(data)))
}

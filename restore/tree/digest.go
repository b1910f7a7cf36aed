package tree

import (
	"crypto/sha256"
	"io"
)

// DigestOf reads content to its end, and returns its digest. buf may be nil. After an error the
// digest is not known.
func DigestOf(content io.Reader, buf []byte) (Digest, error) {
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, content, buf); err != nil {
		return Digest{}, err
	}
	return Digest(sum.Sum(nil)), nil
}

package tree_test

import (
	"crypto/sha256"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/linkscan/linkscan/restore/tree"
)

func TestOnlyWholeContentHasADigest(t *testing.T) {
	digest, err := tree.DigestOf(strings.NewReader("text"), nil)
	if err != nil || digest != sha256.Sum256([]byte("text")) {
		t.Errorf("whole content: got %x, %v", digest, err)
	}
	cutShort := io.MultiReader(strings.NewReader("text"), iotest.ErrReader(io.ErrUnexpectedEOF))
	digest, err = tree.DigestOf(cutShort, nil)
	if err == nil || digest.Known() {
		t.Errorf("content that is cut short: got %x, %v", digest, err)
	}
}

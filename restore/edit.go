package restore

import (
	"errors"
	"io"

	"github.com/linkscan/linkscan/platform"
)

// Edit is what happened to one file or link between two points of a history.
type Edit struct {
	Action Action
	// Content reads both sides; one without a file is nil. It fails with
	// [ErrTooLarge] if a side is over limit. It is nil where content is not kept.
	Content func(limit int64) (before, after []byte, err error)
}

// ActionOf returns what happened to a path, from whether it was and is there.
func ActionOf(was, is bool) Action {
	switch {
	case !is:
		return Delete
	case !was:
		return Create
	}
	return Update
}

// ErrTooLarge says that a file is over the limit that it was to be read with.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile reads a regular file of at most limit bytes, without following a link.
func ReadFile(d platform.Dir, name string, limit int64) ([]byte, error) {
	f, _, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAtMost(f, limit)
}

func readAtMost(content io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

package restore

import (
	"context"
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

// EditsSince calls each for every file and link that has changed in the tree since
// source, which must not be a [Streamer], was recorded. An edit is valid during the call.
func EditsSince(ctx context.Context, root *platform.Root, source Source, each func(Edit)) error {
	p, err := NewPlan(ctx, root, source, Options{Delete: true})
	if err != nil {
		return err
	}
	j := p.newJudge(platform.NewCursor(root))
	defer j.cursor.Close()
	defer j.reader.Close()
	for _, s := range p.steps {
		was, is := s.want.State != Absent && !s.want.isFolder(), s.before != nil && !s.wasFolder()
		if s.dropped || !was && !is {
			continue
		}
		each(Edit{ActionOf(was, is), func(limit int64) (before, after []byte, err error) {
			if s.wantsFile() {
				before, err = readOpened(limit)(j.reader.Open(s.path, s.want))
			}
			if s.wasFile() && err == nil && p.admits(s.path) {
				f, _, failed := j.cursor.Open(s.path)
				after, err = readOpened(limit)(f, failed)
			}
			return before, after, err
		}})
	}
	return nil
}

// ErrTooLarge says that a file is over the limit that it was to be read with.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile reads a regular file of at most limit bytes, without following a link.
func ReadFile(d platform.Dir, name string, limit int64) ([]byte, error) {
	f, _, err := d.Open(name)
	return readOpened(limit)(f, err)
}

// readOpened returns a function that reads and closes what an open call returned.
func readOpened(limit int64) func(io.ReadCloser, error) ([]byte, error) {
	return func(content io.ReadCloser, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return readAtMost(content, limit)
	}
}

func readAtMost(content io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

package archive

import (
	"errors"
	"io"
)

// A stagingWriter stages members for one goroutine. It gathers those that follow each other
// into one write, which costs the system half as much as a write for each.
type stagingWriter struct {
	to *staging
	// pending is yet to be written, and belongs at start.
	pending []byte
	start   location
}

func newStagingWriter(to *staging) *stagingWriter {
	return &stagingWriter{to: to, pending: make([]byte, 0, blockSize)}
}

// add stages size bytes of content, which can be opened after the next flush. It reads on to
// the end of the content, where a reader may check it.
func (w *stagingWriter) add(content io.Reader, size int64) (location, error) {
	at, err := w.to.reserve(size)
	if err != nil {
		return 0, err
	}
	if at != w.end() {
		if err := w.flush(); err != nil {
			return 0, err
		}
		w.start = at
	}
	left := size
	for {
		if len(w.pending) == cap(w.pending) {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
		n, err := content.Read(w.pending[len(w.pending):cap(w.pending)])
		if int64(n) > left {
			return 0, errors.New("a member is longer than its header says")
		}
		w.pending = w.pending[:len(w.pending)+n]
		left -= int64(n)
		switch {
		case errors.Is(err, io.EOF) && left > 0:
			return 0, io.ErrUnexpectedEOF
		case errors.Is(err, io.EOF):
			return at, nil
		case err != nil:
			return 0, err
		}
	}
}

func (w *stagingWriter) end() location {
	return locate(w.start.area(), w.start.offset()+int64(len(w.pending)))
}

func (w *stagingWriter) flush() error {
	err := w.to.write(w.pending, w.start.area(), w.start.offset())
	w.start = w.end()
	w.pending = w.pending[:0]
	return err
}

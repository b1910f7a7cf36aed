package restore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"math"
	"runtime"
	"sync"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// blockSize is how much content is handled at a time. It fits a core's cache.
const blockSize = 128 << 10

// buffers is one goroutine's room for content.
type buffers struct{ room []byte }

func (b *buffers) blocks() (first, second []byte) {
	if b.room == nil {
		b.room = make([]byte, 2*blockSize)
	}
	return b.room[:blockSize], b.room[blockSize:]
}

// fill reads until block is full or the content ends. Unlike io.ReadFull, it does
// not mistake content that was cut short for content that ended.
func fill(content io.Reader, block []byte) (n int, ended bool, err error) {
	for n < len(block) && err == nil {
		var more int
		more, err = content.Read(block[n:])
		n += more
	}
	if err == io.EOF { //nolint:errorlint // a Reader must return this very value
		return n, true, nil
	}
	return n, false, err
}

// sameContent compares the tree's file with the item's digest, or else with the
// content that open gives.
func (j *judge) sameContent(s *step, open func() (io.ReadCloser, error)) (bool, error) {
	if s.before.Offline || s.want.Offline {
		return false, platform.ErrOffline
	}
	f, info, err := j.cursor.Open(s.at())
	if err != nil {
		return false, err
	}
	defer f.Close()
	if !s.still(&info) {
		return false, ErrChanged
	}
	j.compared += 4 + int(info.Size>>11)
	ours, theirs := j.blocks()
	if s.want.Digest != (Digest{}) {
		sum := sha256.New()
		_, err := io.CopyBuffer(sum, io.LimitReader(f, info.Size), ours)
		return Digest(sum.Sum(theirs[:0])) == s.want.Digest, err
	}
	content, err := open()
	if err != nil {
		return false, sourceError{err}
	}
	defer content.Close()
	// With the size known, no read is spent on finding the end.
	bounded := io.LimitedReader{R: content, N: math.MaxInt64}
	if s.want.Size >= 0 {
		bounded.N = s.want.Size
	}
	for at := int64(0); ; {
		n, ended, err := fill(&bounded, theirs)
		if err != nil {
			return false, sourceError{err}
		}
		if at+int64(n) > info.Size {
			return false, nil
		}
		if _, err := f.ReadAt(ours[:n], at); errors.Is(err, io.EOF) {
			return false, ErrChanged
		} else if err != nil || !bytes.Equal(ours[:n], theirs[:n]) {
			return false, err
		}
		if at += int64(n); ended {
			return at == info.Size, nil
		}
	}
}

// A contentFunc receives a step's content, or why there is none.
type contentFunc func(s *step, content io.Reader, err error)

// contents gives the wanted content of each step to one of several workers. It
// calls start once for each worker, never concurrently.
func (p *Plan) contents(ctx context.Context, steps []*step, start func(*platform.Cursor) contentFunc) error {
	if streamer, ok := p.source.(Streamer); ok && len(steps) > 0 {
		return p.stream(ctx, streamer, steps, start)
	}
	var readers []Reader
	defer func() {
		for _, r := range readers {
			r.Close()
		}
	}()
	return walk.Each(ctx, p.root, len(steps), func(cursor *platform.Cursor) func(int) {
		reader, receive := p.source.NewReader(), start(cursor)
		readers = append(readers, reader)
		return func(i int) {
			content, err := reader.Open(steps[i].path, steps[i].want)
			if receive(steps[i], content, err); err == nil {
				_ = content.Close() // it was only read
			}
		}
	})
}

// A parcel is the content of some small files that follow each other in a stream.
// They are likely in one folder, where workers would only wait for each other.
type parcel struct {
	steps []*step
	ends  []int
	data  []byte
}

// stream takes content in the source's order. Small files are passed to other
// workers in parcels; the streaming goroutine handles large ones itself.
func (p *Plan) stream(ctx context.Context, streamer Streamer, steps []*step, start func(*platform.Cursor) contentFunc) error {
	const parcelSize, parcelFiles = 2 << 20, 256
	affordable, _ := platform.Budget()
	helpers := max(1, min(runtime.GOMAXPROCS(0), affordable-1, 8))
	full, empty := make(chan *parcel), make(chan *parcel, helpers+1)
	var running sync.WaitGroup
	for range helpers {
		cursor := platform.NewCursor(p.root)
		receive := start(cursor)
		empty <- new(parcel)
		running.Go(func() {
			defer cursor.Close()
			for next := range full {
				from := 0
				for i, s := range next.steps {
					if ctx.Err() == nil {
						receive(s, bytes.NewReader(next.data[from:next.ends[i]]), nil)
					}
					from = next.ends[i]
				}
				empty <- &parcel{next.steps[:0], next.ends[:0], next.data[:0]}
			}
		})
	}
	cursor := platform.NewCursor(p.root)
	defer cursor.Close()
	receive, next := start(cursor), new(parcel)
	want := make([]Entry, len(steps))
	for i, s := range steps {
		want[i] = Entry{s.path, s.want}
	}
	err := streamer.Stream(ctx, want, func(i int, content io.Reader, err error) {
		if err != nil {
			receive(steps[i], nil, err)
			return
		}
		if next.data == nil {
			next.data = make([]byte, 0, 2*parcelSize)
		}
		room := next.data[len(next.data):cap(next.data)]
		switch n, ended, err := fill(content, room); {
		case err != nil:
			receive(steps[i], nil, err)
		case !ended:
			receive(steps[i], io.MultiReader(bytes.NewReader(room), content), nil)
		default:
			next.data = next.data[:len(next.data)+n]
			next.steps, next.ends = append(next.steps, steps[i]), append(next.ends, len(next.data))
			if len(next.data) >= parcelSize || len(next.steps) == parcelFiles {
				full <- next
				next = <-empty
			}
		}
	})
	full <- next
	close(full)
	running.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

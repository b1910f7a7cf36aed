package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

type decompressor func(io.Reader) (io.ReadCloser, error)

func gunzip(r io.Reader) (io.ReadCloser, error) {
	return gzip.NewReader(bufio.NewReaderSize(r, 256<<10))
}

func unzstd(r io.Reader) (io.ReadCloser, error) {
	d, err := zstd.NewReader(bufio.NewReaderSize(r, 256<<10))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

// tarInput is the bytes of a tar file. It knows its position, and passes over
// content cheaply: by offset in a plain file, and otherwise in blocks that another
// goroutine decompresses ahead.
type tarInput struct {
	ctx      context.Context
	position int64
	// ended says that a read found nothing left, which before the end marker it does not.
	ended bool
	// ahead holds the bytes from position on that have been fetched.
	ahead []byte
	err   error

	file io.ReaderAt
	room []byte

	full, empty chan []byte
	// failure is set before full is closed.
	failure error
	stop    context.CancelFunc
}

func openTarInput(ctx context.Context, file io.ReaderAt, size int64, decompress decompressor) (*tarInput, error) {
	if decompress == nil {
		return &tarInput{ctx: ctx, file: file, room: make([]byte, 2*tarBlock)}, nil
	}
	content, err := decompress(io.NewSectionReader(file, 0, size))
	if err != nil {
		return nil, err
	}
	const blocks, blockSize = 8, 256 << 10
	in := &tarInput{full: make(chan []byte, blocks), empty: make(chan []byte, blocks)}
	in.ctx, in.stop = context.WithCancel(ctx)
	for range blocks {
		in.empty <- make([]byte, blockSize)
	}
	go in.decompress(content)
	return in, nil
}

func (in *tarInput) decompress(content io.ReadCloser) {
	defer close(in.full)
	defer content.Close()
	for in.failure == nil {
		select {
		case <-in.ctx.Done():
			in.failure = context.Cause(in.ctx)
		case block := <-in.empty:
			n := 0
			for n < len(block) && in.failure == nil {
				more, err := content.Read(block[n:])
				n, in.failure = n+more, err
			}
			in.full <- block[:n]
		}
	}
}

// fetch makes ahead hold something, or sets err.
func (in *tarInput) fetch() {
	for len(in.ahead) == 0 && in.err == nil {
		if in.file != nil {
			n, err := in.file.ReadAt(in.room, in.position)
			if in.ahead, in.err = in.room[:n], context.Cause(in.ctx); n == 0 {
				in.err = err
			}
			continue
		}
		if in.room != nil {
			in.empty <- in.room[:cap(in.room)]
		}
		block, more := <-in.full
		if in.room, in.ahead = block, block; !more {
			in.err = in.failure
		}
	}
}

func (in *tarInput) Read(p []byte) (int, error) {
	if in.file != nil && len(in.ahead) == 0 && len(p) > len(in.room) {
		in.room = make([]byte, len(p))
	}
	if in.fetch(); len(in.ahead) == 0 && len(p) > 0 {
		in.ended = true
		return 0, in.err
	}
	n := copy(p, in.ahead)
	in.ahead, in.position = in.ahead[n:], in.position+int64(n)
	return n, nil
}

// Seek only goes forward from the present position, as archive/tar does.
func (in *tarInput) Seek(offset int64, _ int) (int64, error) {
	for offset > 0 {
		if in.file == nil {
			in.fetch()
		}
		n := min(offset, int64(len(in.ahead)))
		if in.ahead = in.ahead[n:]; n == 0 { // the next read fetches, or finds the end
			n = offset
		}
		in.position, offset = in.position+n, offset-n
	}
	return in.position, nil
}

// finish reads on past the end marker, to where the checksum of compressed data is. It
// stops at anything but padding, and reports that.
func (in *tarInput) finish() (more bool, err error) {
	const longestPadding = 1 << 30
	block := make([]byte, 64<<10)
	for end := in.position + longestPadding; err == nil && !more; {
		var n int
		n, err = in.Read(block)
		more = len(bytes.TrimLeft(block[:n], "\x00")) > 0 || in.position > end
	}
	// Like tar, accept padding after the compressed data.
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, gzip.ErrHeader) {
		return more, nil
	}
	return more, damaged(err)
}

func (in *tarInput) Close() {
	if in.stop != nil {
		in.stop()
		for range in.full { //nolint:revive // waits for the goroutine to end
		}
	}
}

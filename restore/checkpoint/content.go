package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/linkscan/linkscan/restore"
)

const (
	// Content is stored in pieces, so memory does not grow with a file, and a
	// large file that is appended to shares its earlier pieces.
	pieceSize = 1 << 20
	// maxObject allows the list of pieces of an 8 TiB file.
	maxObject = 256<<20 + 5

	digestSize = len(restore.Digest{})
)

// The forms of an object's body.
const (
	formRaw = iota
	formZstd
	formPieces
)

var errDamaged = errors.New("its saved content is damaged")

func checksum(parts ...[]byte) (sum uint32) {
	table := crc32.MakeTable(crc32.Castagnoli) // made once, by the first call
	for _, part := range parts {
		sum = crc32.Update(sum, table, part)
	}
	return sum
}

// A codec reads and writes objects, on one goroutine.
type codec struct {
	*objects
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// Room for an index bucket, an object as stored, and a piece of content.
	bucket, stored, piece []byte
	key                   restore.Digest
}

// load returns an object's form and body, having checked its CRC. The body is in *buf.
func (c *codec) load(d restore.Digest, buf *[]byte) (form byte, body []byte, err error) {
	c.key = d // a field, so that d stays off the heap
	at, err := c.find(&c.key, &c.bucket)
	if err != nil {
		return 0, nil, err
	}
	object, err := c.read(at, buf)
	if err != nil {
		return 0, nil, err
	}
	return parseObject(&c.key, object)
}

func parseObject(d *restore.Digest, object []byte) (form byte, body []byte, err error) {
	end := len(object) - crc32.Size
	if end < 1 || checksum(d[:], object[:end]) != binary.LittleEndian.Uint32(object[end:]) ||
		object[0] > formPieces || object[0] == formPieces && (end-1)%digestSize != 0 {
		return 0, nil, errDamaged
	}
	return object[0], object[1:end], nil
}

// pieces returns the digests in the body of a list.
func pieces(body []byte) (digests []restore.Digest) {
	for d := range slices.Chunk(body, digestSize) {
		digests = append(digests, restore.Digest(d))
	}
	return digests
}

// check reads all of some content as stored, and checks the CRCs.
func (c *codec) check(d restore.Digest) error {
	form, body, err := c.load(d, &c.stored)
	if err != nil || form != formPieces {
		return err
	}
	for _, piece := range pieces(body) {
		if _, _, err := c.load(piece, &c.stored); err != nil {
			return err
		}
	}
	return nil
}

// expand returns the content of a raw or compressed body, valid until the next call.
func (c *codec) expand(form byte, body []byte) (data []byte, err error) {
	switch form {
	case formRaw:
		return body, nil
	case formPieces:
		return nil, errDamaged
	}
	if c.decoder == nil {
		if c.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(pieceSize)); err != nil {
			return nil, err
		}
	}
	if c.piece, err = c.decoder.DecodeAll(body, c.piece[:0]); err != nil {
		return nil, errDamaged
	}
	return c.piece, nil
}

// A contentReader streams stored content. It is valid until its codec's next call.
type contentReader struct {
	codec *codec
	data  []byte
	rest  []restore.Digest
}

func (c *codec) open(d restore.Digest) (*contentReader, error) {
	form, body, err := c.load(d, &c.stored)
	if err != nil {
		return nil, err
	}
	return c.openBody(form, body)
}

func (c *codec) openBody(form byte, body []byte) (r *contentReader, err error) {
	if r = (&contentReader{codec: c}); form == formPieces {
		r.rest = pieces(body)
	} else {
		r.data, err = c.expand(form, body)
	}
	return r, err
}

// next makes r.data hold something, or returns why it cannot.
func (r *contentReader) next() error {
	for len(r.data) == 0 {
		if len(r.rest) == 0 {
			return io.EOF
		}
		form, body, err := r.codec.load(r.rest[0], &r.codec.stored)
		if err == nil {
			r.data, err = r.codec.expand(form, body)
		}
		if r.rest = r.rest[1:]; err != nil {
			return err
		}
	}
	return nil
}

func (r *contentReader) Read(p []byte) (int, error) {
	if err := r.next(); err != nil {
		return 0, err
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

func (r *contentReader) WriteTo(w io.Writer) (written int64, err error) {
	for err = r.next(); err == nil; err = r.next() {
		n, err := w.Write(r.data)
		if written, r.data = written+int64(n), nil; err != nil {
			return written, err
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return written, err
}

func (r *contentReader) Close() error { return nil }

// whole returns some content, in *room if that suits, and otherwise in new memory.
func (c *codec) whole(d restore.Digest, room *[]byte) ([]byte, error) {
	form, body, err := c.load(d, room)
	if err != nil || form == formRaw {
		return body, err
	}
	r, err := c.openBody(form, body)
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, min(len(r.rest)*pieceSize, maxObject)))
	_, err = r.WriteTo(data)
	return data.Bytes(), err
}

// has reports whether an object is stored and intact. One that is only listed must
// not be relied on: an undo point would lose the file.
func (c *codec) has(d restore.Digest) bool {
	if c.key = d; c.isAdded(&c.key) {
		return true
	}
	_, _, err := c.load(d, &c.stored)
	return err == nil
}

func (c *codec) store(d restore.Digest, form byte, body []byte) (err error) {
	const leastCompressed = 128
	object := append(c.stored[:0], form)
	if form == formZstd && len(body) >= leastCompressed {
		if c.encoder == nil {
			c.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
				zstd.WithEncoderCRC(false), zstd.WithWindowSize(pieceSize), zstd.WithLowerEncoderMem(true))
			if err != nil {
				return err
			}
		}
		object = c.encoder.EncodeAll(body, object)
	}
	if form != formZstd || len(object) == 1 || len(object) > len(body) {
		if object = append(object[:1], body...); form == formZstd {
			object[0] = formRaw
		}
	}
	c.key = d
	c.stored = binary.LittleEndian.AppendUint32(object, checksum(c.key[:], object))
	return c.add(&c.key, c.stored)
}

// putPiece stores at most a piece of content.
func (c *codec) putPiece(data []byte, form byte) (restore.Digest, error) {
	d := restore.Digest(sha256.Sum256(data))
	if c.has(d) {
		return d, nil
	}
	return d, c.store(d, form, data)
}

// A readError is an error in reading content, as opposed to storing it.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// put stores the first size bytes of content.
func (c *codec) put(ctx context.Context, content io.ReaderAt, size int64) (restore.Digest, error) {
	var list []byte
	sum := sha256.New()
	for at := int64(0); ctx.Err() == nil; at += pieceSize {
		data := sized(&c.piece, int(min(size-at, pieceSize)))
		if n, err := content.ReadAt(data, at); n < len(data) {
			return restore.Digest{}, readError{err}
		}
		d, err := c.putPiece(data, formZstd)
		if err != nil || size <= pieceSize {
			return d, err
		}
		sum.Write(data)
		if list = append(list, d[:]...); at+pieceSize >= size {
			if d = restore.Digest(sum.Sum(nil)); c.has(d) {
				return d, nil
			}
			return d, c.store(d, formPieces, list)
		}
	}
	return restore.Digest{}, context.Cause(ctx)
}

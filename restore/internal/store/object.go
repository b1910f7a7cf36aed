package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/linkscan/linkscan/restore/tree"
)

const (
	// Content is stored in pieces, so that memory does not grow with a file, and a large
	// file that is appended to shares its earlier pieces.
	pieceSize = 1 << 20
	// largestObject allows the list of pieces of an 8 TiB file.
	largestObject = 256<<20 + 5
)

// A form says what an object's body is.
type form byte

const (
	formRaw form = iota
	formZstd
	formPieces
	formSnappy
)

// An object is stored as its form, its body, and a checksum of its digest and those two.
type object struct {
	form form
	body []byte
	at   location
}

var errDamaged = errors.New("its saved content is damaged")

// isLoss reports whether an error says that content is gone, and not that it is out of
// reach just now.
func isLoss(err error) bool { return errors.Is(err, tree.ErrMissing) || errors.Is(err, errDamaged) }

func parseObject(digest *tree.Digest, data []byte) (object, error) {
	end := len(data) - crc32.Size
	if end < 1 || checksum(digest[:], data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return object{}, errDamaged
	}
	o := object{form: form(data[0]), body: data[1:end]}
	if o.form > formSnappy || o.form == formPieces && len(o.body)%digestSize != 0 {
		return object{}, errDamaged
	}
	return o, nil
}

// pieces returns the digests that the object lists, if it is a list.
func (o *object) pieces() (digests []tree.Digest) {
	if o.form != formPieces {
		return nil
	}
	for digest := range slices.Chunk(o.body, digestSize) {
		digests = append(digests, tree.Digest(digest))
	}
	return digests
}

// readObject returns the object at a location if it is intact. Its body is in *buf.
func (p *pool) readObject(digest *tree.Digest, at location, buf *[]byte) (object, error) {
	data, err := p.readAt(at, buf)
	if err != nil {
		return object{}, err
	}
	o, err := parseObject(digest, data)
	o.at = at
	return o, err
}

// labelledForm returns the form of the object at a location, without reading its body. It fails
// with [errDamaged] unless the object's label comes before it.
func (p *pool) labelledForm(digest *tree.Digest, at location, buf *[]byte) (form, error) {
	if int(at.offset) < labelSize {
		return 0, errDamaged
	}
	data, err := p.readAt(location{at.pack, at.offset - uint32(labelSize), uint32(labelSize) + 1}, buf)
	if err != nil {
		return 0, err
	}
	var label [labelSize]byte
	if !bytes.HasPrefix(data, appendLabel(label[:0], digest, int(at.length))) {
		return 0, errDamaged
	}
	return form(data[labelSize]), nil
}

// A codec reads and writes a pool's objects, on one goroutine. What a method returns is
// valid until the next call.
type codec struct {
	pool    *pool
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// These are buffers for a bucket of the index, an object as stored, and a piece of content.
	bucket, stored, piece []byte
	// digest is that of the object in hand. As a local it would be moved to the heap.
	digest tree.Digest
}

// loadListed returns an object if the lists lead to an intact copy.
func (c *codec) loadListed(digest tree.Digest) (object, error) {
	c.digest = digest
	at, err := c.pool.find(&c.digest, &c.bucket)
	if err != nil {
		return object{}, err
	}
	return c.pool.readObject(&c.digest, at, &c.stored)
}

// load returns an object that ought to be there, from wherever it can be found.
func (c *codec) load(digest tree.Digest) (object, error) {
	o, err := c.loadListed(digest)
	if !isLoss(err) || !digest.Known() {
		return o, err
	}
	at, found := c.pool.salvaged(&c.digest)
	if !found {
		return object{}, err
	}
	return c.pool.readObject(&c.digest, at, &c.stored)
}

// check reads all of some content as it is stored, and checks the checksums.
func (c *codec) check(digest tree.Digest) error {
	o, err := c.load(digest)
	if err != nil {
		return err
	}
	for _, piece := range o.pieces() {
		if _, err := c.load(piece); err != nil {
			return err
		}
	}
	return nil
}

// A contentReader streams stored content.
type contentReader struct {
	codec *codec
	data  []byte
	rest  []tree.Digest
}

func (c *codec) open(digest tree.Digest) (*contentReader, error) {
	o, err := c.load(digest)
	if err != nil {
		return nil, err
	}
	if o.form == formPieces {
		return &contentReader{codec: c, rest: o.pieces()}, nil
	}
	data, err := c.expand(o)
	return &contentReader{codec: c, data: data}, err
}

// fill makes r.data hold something, or returns why it cannot.
func (r *contentReader) fill() error {
	for len(r.data) == 0 {
		if len(r.rest) == 0 {
			return io.EOF
		}
		o, err := r.codec.load(r.rest[0])
		if err != nil {
			return err
		}
		r.data, err = r.codec.expand(o)
		if err != nil {
			return err
		}
		r.rest = r.rest[1:]
	}
	return nil
}

func (r *contentReader) Read(p []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

func (r *contentReader) WriteTo(w io.Writer) (written int64, err error) {
	for {
		if err := r.fill(); errors.Is(err, io.EOF) {
			return written, nil
		} else if err != nil {
			return written, err
		}
		n, err := w.Write(r.data)
		written += int64(n)
		r.data = nil
		if err != nil {
			return written, err
		}
	}
}

func (r *contentReader) Close() error { return nil }

// text returns all of some content, in memory of its own.
func (c *codec) text(digest tree.Digest) (string, error) {
	r, err := c.open(digest)
	if err != nil {
		return "", err
	}
	if len(r.rest) == 0 {
		return string(r.data), nil
	}
	var text strings.Builder
	text.Grow(r.sizeAtMost())
	_, err = r.WriteTo(&text)
	return text.String(), err
}

// appendContent appends all of some content to b.
func (c *codec) appendContent(b []byte, digest tree.Digest) ([]byte, error) {
	r, err := c.open(digest)
	if err != nil {
		return b, err
	}
	if len(r.rest) == 0 {
		return append(b, r.data...), nil
	}
	buffer := bytes.NewBuffer(b)
	buffer.Grow(r.sizeAtMost())
	_, err = r.WriteTo(buffer)
	return buffer.Bytes(), err
}

// sizeAtMost is how much room to make for the pieces that are left.
func (r *contentReader) sizeAtMost() int {
	return min(len(r.rest), largestObject/pieceSize) * pieceSize
}

// has reports whether an object is stored and intact. One that is only listed must not be
// relied on: an undo point would lose the file.
func (c *codec) has(digest tree.Digest) bool {
	c.digest = digest
	if c.pool.isAdded(&c.digest) {
		return true
	}
	_, err := c.loadListed(digest)
	return err == nil
}

// store adds an object to the pool's batch.
func (c *codec) store(digest tree.Digest, f form, body []byte) error {
	if err := c.encode(f, body); err != nil {
		return err
	}
	c.digest = digest
	c.stored = binary.LittleEndian.AppendUint32(c.stored, checksum(c.digest[:], c.stored))
	return c.pool.add(&c.digest, c.stored)
}

// putPiece stores at most a piece of content.
func (c *codec) putPiece(data []byte, f form) (tree.Digest, error) {
	digest := tree.Digest(sha256.Sum256(data))
	if c.has(digest) {
		return digest, nil
	}
	return digest, c.store(digest, f, data)
}

// put stores the next size bytes of content. An error in reading them is a [ReadError].
func (c *codec) put(ctx context.Context, content io.Reader, size int64) (tree.Digest, error) {
	var list []byte
	hash := sha256.New()
	for done := int64(0); ; done += pieceSize {
		if err := context.Cause(ctx); err != nil {
			return tree.Digest{}, err
		}
		data := sized(&c.piece, int(min(size-done, pieceSize)))
		if _, err := io.ReadFull(content, data); err != nil {
			return tree.Digest{}, ReadError{err}
		}
		piece, err := c.putPiece(data, formFor(len(data)))
		if err != nil || size <= pieceSize {
			return piece, err
		}
		hash.Write(data)
		list = append(list, piece[:]...)
		if done+pieceSize >= size {
			break
		}
	}
	digest := tree.Digest(hash.Sum(nil))
	if c.has(digest) {
		return digest, nil
	}
	return digest, c.store(digest, formPieces, list)
}

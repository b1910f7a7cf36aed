package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	tarBlock = 512
	// longestLauncher is how far into a stream a zip may start.
	longestLauncher = 1 << 20
)

// A format is what some magic bytes announce. It has a decompressor or a refusal.
type format struct {
	magic      string
	decompress decompressor
	refusal    string
}

func formats() []format {
	pipe := func(name, command string) string {
		return fmt.Sprintf("%s is not read; pipe it in instead, as in: %s FILE | linkscan restore -", name, command)
	}
	unpack := func(name string) string {
		return name + " is not read; unpack it into a folder, and restore from that"
	}
	const encrypted = "it is encrypted; decrypt it first, or through a pipe into: linkscan restore -"
	return []format{
		{magic: "\x1f\x8b", decompress: gunzip},
		{magic: "\x28\xb5\x2f\xfd", decompress: unzstd},
		{magic: "\x50\x2a\x4d\x18", decompress: unzstd}, // pzstd starts with a frame to skip
		{magic: "BZh", decompress: bunzip2},
		{magic: "\xfd7zXZ\x00", decompress: unxz},
		{magic: "\x04\x22\x4d\x18", refusal: pipe("lz4", "lz4 -dc")},
		{magic: "\x02\x21\x4c\x18", refusal: pipe("lz4", "lz4 -dc")},
		{magic: "LZIP", refusal: pipe("lzip", "lzip -dc")},
		{magic: "\x89LZO", refusal: pipe("lzop", "lzop -dc")},
		{magic: "LRZI", refusal: pipe("lrzip", "lrzcat")},
		{magic: "\x5d\x00\x00", refusal: pipe("lzma", "xz -dc")},
		{magic: "\x1f\x9d", refusal: pipe("compress (.Z)", "gzip -dc")},
		{magic: "7z\xbc\xaf", refusal: unpack("7z")},
		{magic: "Rar!", refusal: unpack("rar")},
		{magic: "MSCF", refusal: unpack("cab")},
		{magic: "xar!", refusal: unpack("xar")},
		{magic: "!<arch>\n", refusal: unpack("ar or deb")},
		{magic: "\xed\xab\xee\xdb", refusal: unpack("rpm")},
		{magic: "07070", refusal: unpack("cpio")},
		{magic: "hsqs", refusal: unpack("squashfs")},
		{magic: "age-encryption", refusal: encrypted},
		{magic: "-----BEGIN", refusal: encrypted},
		{magic: "Salted__", refusal: encrypted},
		{magic: "\x8c\x0d\x04", refusal: encrypted},
	}
}

// formatOf returns the format that some bytes start with, or the zero one.
func formatOf(start []byte) format {
	all := formats()
	i := slices.IndexFunc(all, func(f format) bool { return bytes.HasPrefix(start, []byte(f.magic)) })
	if i < 0 {
		return format{}
	}
	return all[i]
}

// startsTar reports whether a block is the first of a tar. That is asked before any magic,
// because a tar starts with a member's name, which could be anything.
func startsTar(block []byte) bool {
	const magicAt = 257
	if len(block) > magicAt && bytes.HasPrefix(block[magicAt:], []byte("ustar")) {
		return true
	}
	if len(block) < tarBlock {
		return false
	}
	// The oldest format has no magic, only a checksum.
	_, err := tar.NewReader(bytes.NewReader(block)).Next()
	return !errors.Is(err, tar.ErrHeader)
}

// read finds the archive's format, and reads its members.
func (l *loader) read(ctx context.Context, r io.Reader) error {
	if l.file != nil {
		r = io.NewSectionReader(l.file, 0, l.file.size)
	} else {
		pipe := readAhead(ctx, io.NopCloser(r))
		defer pipe.abandon()
		r = pipe
	}
	in := bufio.NewReaderSize(r, blockSize)
	start, err := in.Peek(tarBlock)
	if err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	format := formatOf(start)
	switch {
	case len(start) == 0:
		return errEmpty
	case startsTar(start) && l.file != nil:
		cursor := l.file.cursor(ctx)
		return l.readTar(ctx, &tarInput{r: cursor, file: cursor})
	case startsTar(start):
		return l.readTar(ctx, &tarInput{r: in})
	case format.decompress != nil:
		return l.readCompressed(ctx, in, format.decompress)
	case format.refusal != "":
		return errors.New(format.refusal)
	case l.file != nil:
		return l.readZip(ctx, io.NewSectionReader(l.file, 0, l.file.size))
	}
	return l.readZipStream(ctx, in)
}

// readCompressed reads a tar that another goroutine decompresses meanwhile.
func (l *loader) readCompressed(ctx context.Context, in *bufio.Reader, decompress decompressor) error {
	decoder, err := decompress(in)
	if err != nil {
		return explain(err)
	}
	expanded := readAhead(ctx, decoder)
	defer expanded.abandon()
	content := bufio.NewReaderSize(expanded, tarBlock)
	start, err := content.Peek(tarBlock)
	if err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	if startsTar(start) {
		return l.readTar(ctx, &tarInput{r: content})
	}
	const expandFirst = "; expand it first, or through a pipe into: linkscan restore -"
	switch inner := formatOf(start); {
	case inner.refusal != "":
		return errors.New("it is compressed, and what is inside: " + inner.refusal)
	case inner.decompress != nil:
		return errors.New("it is compressed twice" + expandFirst)
	case bytes.HasPrefix(start, []byte(zipMember)):
		return errors.New("it is a zip that is compressed again" + expandFirst)
	}
	// Damage can garble the start, and show only at the end of the first block.
	const longestBlock = 8 << 20
	if _, err := content.Discard(longestBlock); err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	return errNotArchive
}

// readZipStream stages a stream whole, since a zip lists its members at its end.
func (l *loader) readZipStream(ctx context.Context, stream io.Reader) error {
	in := bufio.NewReaderSize(stream, longestLauncher)
	start, err := in.Peek(longestLauncher)
	if err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	if !bytes.HasPrefix(start, []byte("PK")) && !bytes.Contains(start, []byte(zipMember)) {
		return errNotArchive
	}
	copied := newStaging(l.Staging)
	defer copied.close() //nolint:errcheck // it was only read, and has no name
	whole, err := copied.addStream(io.LimitReader(in, l.MaxSize))
	if err != nil {
		return explain(err)
	}
	if whole.Size() == l.MaxSize {
		return l.tooLarge()
	}
	return l.readZip(ctx, whole)
}

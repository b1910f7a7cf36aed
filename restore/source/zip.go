package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// codePage returns the encoding that Windows uses for zip names in some country.
func codePage(name string) (encoding.Encoding, error) {
	page := map[string]encoding.Encoding{
		"cp437": charmap.CodePage437, "cp850": charmap.CodePage850, "cp852": charmap.CodePage852, "cp866": charmap.CodePage866,
		"cp932": japanese.ShiftJIS, "cp936": simplifiedchinese.GBK, "cp949": korean.EUCKR, "cp950": traditionalchinese.Big5,
		"cp1252": charmap.Windows1252,
	}[strings.ToLower(name)]
	if page == nil && name != "" {
		return nil, fmt.Errorf("the encoding %q is not one of cp437, cp850, cp852, cp866, cp932, cp936, cp949, cp950, cp1252", name)
	}
	return page, nil
}

func (a *archive) readZip(ctx context.Context) error {
	page, err := codePage(a.NameEncoding)
	if err != nil {
		return err
	}
	z, err := zip.NewReader(a.file, a.size)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("the archive is truncated or corrupt: its list of members cannot be read")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(err)
	}
	for _, f := range z.File {
		if f.Flags&1 != 0 {
			return fmt.Errorf("%s in it is encrypted; decrypt the archive first", f.Name)
		}
		if err := a.admit(int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	items, err := zipItems(ctx, z.File)
	if err != nil {
		return err
	}
	for i, f := range z.File {
		if name, ok := zipName(f, page); ok {
			if strings.HasSuffix(name, "/") && items[i].Kind == platform.Regular {
				items[i].Kind, items[i].Perm = platform.Directory, items[i].Perm|0o111
			}
			a.place(name, &items[i])
		} else {
			a.tree.Refuse(f.Name, errors.New("its name is in a legacy encoding; say which, as in --name-encoding=cp949"))
			a.noDelete = errors.New("some of the zip's names are in an encoding that is not known")
		}
	}
	a.open = func(file *restore.Item) (io.ReadCloser, error) { return z.File[file.Ref].Open() }
	return nil
}

func madeOnUnix(f *zip.File) bool {
	const unix, macOS = 3, 19
	return f.CreatorVersion>>8 == unix || f.CreatorVersion>>8 == macOS
}

// zipName returns a member's name with slashes, if its encoding can be told.
func zipName(f *zip.File, page encoding.Encoding) (name string, ok bool) {
	const isUTF8 = 0x800
	name, ok = f.Name, utf8.ValidString(f.Name)
	if unicode, found := unicodePath(f); found && f.Flags&isUTF8 == 0 {
		name, ok = unicode, true
	} else if page != nil && f.Flags&isUTF8 == 0 {
		decoded, err := page.NewDecoder().String(name)
		name, ok = decoded, err == nil && !strings.ContainsRune(decoded, utf8.RuneError)
	}
	if !madeOnUnix(f) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name, ok
}

// unicodePath reads Info-ZIP's extra field: a version, the CRC of the name that it
// stands for, and that name in UTF-8.
func unicodePath(f *zip.File) (string, bool) {
	le := binary.LittleEndian
	for extra := f.Extra; len(extra) >= 4 && int(le.Uint16(extra[2:])) <= len(extra)-4; {
		id, data := le.Uint16(extra), extra[4:4+int(le.Uint16(extra[2:]))]
		if id == 0x7075 && len(data) > 5 && data[0] == 1 && le.Uint32(data[1:]) == crc32.ChecksumIEEE([]byte(f.Name)) {
			return string(data[5:]), utf8.Valid(data[5:])
		}
		extra = extra[4+len(data):]
	}
	return "", false
}

// zipItems reads every member, which checks its CRC.
func zipItems(ctx context.Context, files []*zip.File) ([]restore.Item, error) {
	items := make([]restore.Item, len(files))
	blocks := sync.Pool{New: func() any { return new([64 << 10]byte) }}
	return items, walk.Parallel(ctx, len(files), func(i int) error {
		block := blocks.Get().(*[64 << 10]byte)
		defer blocks.Put(block)
		err := zipItem(files[i], &items[i], block[:])
		if items[i].Ref = uint64(i); errors.Is(err, zip.ErrAlgorithm) {
			return fmt.Errorf("%s in it uses compression method %d, and only store and deflate are read", files[i].Name, files[i].Method)
		} else if err != nil {
			return fmt.Errorf("%w (at %s)", damaged(err), files[i].Name)
		}
		return nil
	})
}

func zipItem(f *zip.File, it *restore.Item, block []byte) error {
	mode := f.Mode()
	it.Size, it.Mtime, it.Kind = int64(f.UncompressedSize64), f.Modified.UnixNano(), platform.Regular
	if mode.IsDir() {
		it.Kind = platform.Directory
	} else if mode&fs.ModeType&^fs.ModeSymlink != 0 && f.Name != "-" { // "-" is what zip read from a pipe
		it.Kind = platform.Special
	}
	if it.Perm = platform.Perm(f.ExternalAttrs>>16) & 0o777; !madeOnUnix(f) || it.Perm == 0 {
		it.Perm, it.Mode = defaultPerm(it.Kind), restore.NoMode
	}
	content, err := f.Open()
	if err != nil {
		return err
	}
	if mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, int64(len(block))))
		*it = symlinkItem(it, string(target))
		return cmp.Or(err, content.Close())
	}
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, content, block)
	sum.Sum(it.Digest[:0])
	return cmp.Or(err, content.Close())
}

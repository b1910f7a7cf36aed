package archive

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// codePage returns the encoding that Windows uses for zip names in some country.
func codePage(name string) (encoding.Encoding, error) {
	pages := map[string]encoding.Encoding{
		"cp437": charmap.CodePage437, "cp850": charmap.CodePage850, "cp852": charmap.CodePage852,
		"cp866": charmap.CodePage866, "cp932": japanese.ShiftJIS, "cp936": simplifiedchinese.GBK,
		"cp949": korean.EUCKR, "cp950": traditionalchinese.Big5, "cp1252": charmap.Windows1252,
	}
	page, known := pages[strings.ToLower(name)]
	if !known && name != "" {
		return nil, fmt.Errorf("the encoding %q is not one of cp437, cp850, cp852, cp866, cp932, cp936, cp949, cp950, cp1252", name)
	}
	return page, nil
}

// zipName returns a member's name with slashes, if its encoding can be told.
func zipName(f *zip.File, page encoding.Encoding) (name string, ok bool) {
	name, ok = decodeZipName(f, page)
	if !madeOnUnix(f) {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name, ok
}

func decodeZipName(f *zip.File, page encoding.Encoding) (name string, ok bool) {
	if f.Flags&zipUTF8 == 0 {
		if name, found := unicodePath(f); found {
			return name, true
		}
		// On Unix, zip stores a name's bytes as they are, and often does not mark UTF-8. From
		// Windows, a name in a code page can pass for UTF-8 by chance.
		isUTF8 := madeOnUnix(f) && utf8.ValidString(f.Name)
		if page != nil && !isUTF8 {
			name, err := page.NewDecoder().String(f.Name)
			return name, err == nil && !strings.ContainsRune(name, utf8.RuneError)
		}
	}
	return f.Name, utf8.ValidString(f.Name)
}

// unicodePath reads Info-ZIP's extra field: a version, the CRC of the name that it stands
// for, and that name in UTF-8.
func unicodePath(f *zip.File) (string, bool) {
	const id = 0x7075
	data := extraField(f.Extra, id)
	if len(data) <= 5 || data[0] != 1 {
		return "", false
	}
	isCurrent := binary.LittleEndian.Uint32(data[1:]) == crc32.ChecksumIEEE([]byte(f.Name))
	return string(data[5:]), isCurrent && utf8.Valid(data[5:])
}

// extraField returns the data of one of a member's extra fields, or nil. Each field is an
// id, a length and the data.
func extraField(extra []byte, id uint16) []byte {
	for len(extra) >= 4 {
		end := 4 + int(binary.LittleEndian.Uint16(extra[2:]))
		if end > len(extra) {
			break
		}
		if binary.LittleEndian.Uint16(extra) == id {
			return extra[4:end]
		}
		extra = extra[end:]
	}
	return nil
}

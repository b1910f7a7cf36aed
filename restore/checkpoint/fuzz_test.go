package checkpoint

import (
	"bytes"
	"os"
	"reflect"
	"testing"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

func FuzzListing(f *testing.F) {
	link := &platform.Link{Kind: platform.Symlink, Target: "x"}
	file := restore.Item{Info: platform.Info{Kind: platform.Regular, Ctime: 1, ID: platform.FileID{Volume: 1}}, Digest: restore.Digest{1}}
	f.Add(appendItem(appendItem(appendHeader(nil, "rules", 1), "a", &file), "b",
		&restore.Item{Info: platform.Info{Kind: platform.Symlink}, Link: link, Behind: &file, Left: &restore.Left{Link: link}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := parseListing(data, nil, true)
		if err != nil {
			return
		}
		encoded := appendHeader(nil, first.rules, first.indexStamp)
		for i := range first.items {
			if first.items[i].Behind != nil {
				first.items[i].Behind.Name = ""
			}
			encoded = appendItem(encoded, first.items[i].Name, &first.items[i])
		}
		if second, err := parseListing(encoded, nil, true); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// FuzzStoreFiles reads the same bytes as an index, a log and an object.
func FuzzStoreFiles(f *testing.F) {
	for _, name := range []string{"index-1", "log", "pack-1"} {
		data, err := os.ReadFile("../../testdata/store-1/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if x, err := readIndex(bytes.NewReader(data), int64(len(data))); err == nil {
			for e := range x.merged(nil) {
				_, _, _ = x.find(&e.digest, new([]byte))
			}
		}
		h := history{unread: int64(len(data)), end: int64(len(data))}
		for h.unread > 0 {
			before := h.unread
			if err := h.readMore(bytes.NewReader(data)); err != nil || h.unread >= before {
				t.Fatalf("reading the log made no progress: %v", err)
			}
		}
		if len(h.newest)+h.damaged > bytes.Count(data, []byte("\n")) {
			t.Error("more records than lines")
		}
		_, _, _ = parseObject(new(restore.Digest), data)
		if content, _ := new(codec).expand(formZstd, data); len(content) > pieceSize {
			t.Errorf("a piece of %d bytes", len(content))
		}
	})
}

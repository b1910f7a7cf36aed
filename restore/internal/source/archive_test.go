package source_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore/internal/source"
)

// An opener opens an archive's bytes.
type opener func(data string, o source.ArchiveOptions) (*source.Source, error)

func fromFile(t *testing.T) opener {
	return func(data string, o source.ArchiveOptions) (*source.Source, error) {
		top := New(t)
		top.Write("archive", data)
		src, err := source.OpenArchive(t.Context(), top.Abs("archive"), o)
		if err == nil {
			t.Cleanup(func() { Check(src.Close()) })
		}
		return src, err
	}
}

func fromStream(t *testing.T) opener {
	return func(data string, o source.ArchiveOptions) (*source.Source, error) {
		src, err := source.ReadArchive(t.Context(), strings.NewReader(data), "stream", o)
		if err == nil {
			t.Cleanup(func() { Check(src.Close()) })
		}
		return src, err
	}
}

func bothWays(t *testing.T, test func(t *testing.T, open opener)) {
	t.Run("file", func(t *testing.T) { test(t, fromFile(t)) })
	t.Run("stream", func(t *testing.T) { test(t, fromStream(t)) })
}

func expectError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestEachMemberGetsItsPlace(t *testing.T) {
	bothWays(t, func(t *testing.T, open opener) {
		for name, c := range map[string]struct {
			data, want string
			o          source.ArchiveOptions
		}{
			"kinds":           {data: TarOf("./", "./a=1", "d/", "l->a", "device|", "empty="), want: "a=1, d/, device|, empty=, l->a"},
			"compressed":      {data: Gzipped(TarOf("a=1", "b=2")), want: "a=1, b=2"},
			"repeated":        {data: TarOf("a=old", "first=>a", "a=new", "second=>./a"), want: "a=new, first=old, second=new"},
			"stray hard link": {data: TarOf("a=>../f", "b=>nowhere", "d/", "e=>d"), want: "a (unsafe-path), b (unsafe-path), d/, e (unsafe-path)"},
			"unsafe names": {
				data: TarOf("../f=1", "/abs=1", "a/../b=1", "C:/drive=1", "link->..", "link/f=1"),
				want: "abs (private), drive (private), link->.., ../f refused, /abs refused, a/../b refused, C:/drive refused, link/f refused",
			},
			"stripped": {
				data: TarOf("top/", "top/a=1", "top/d/b=>top/a", "loose=1", "../x/y=1", "/abs/c=2", "/abs/e=>/abs/c"),
				o:    source.ArchiveOptions{StripComponents: 1},
				want: "a=1, c=2, d/b=1, e=2, ../x/y refused",
			},
			"a name like magic": {data: TarOf("BZh91AY=1"), want: "BZh91AY=1"},
			"zip from Windows":  {data: ZipOf(0, `d\f`, `empty\`, "\xc7\xd1"), want: "d/f=content, empty/, \xc7\xd1 refused"},
			"zip in cp949":      {data: ZipOf(0, "\xc7\xd1"), o: source.ArchiveOptions{NameEncoding: "CP949"}, want: "한=content"},
			"zip from Dropbox":  {data: ZipOf(0, "/", "a"), want: "a=content"},
			"zip from Finder":   {data: ZipOf(0, "d/a", "__MACOSX/", "__MACOSX/._d", "__MACOSX/d/", "__MACOSX/d/._a"), want: "d/a=content"},
			"zip and launcher":  {data: "#!/bin/sh\n" + ZipOf(0, "a"), want: "a=content"},
		} {
			Equal(t, name, describe(Must(open(c.data, c.o))), c.want)
		}
	})
}

func TestAFileThatIsStrippedAwayIsNamed(t *testing.T) {
	data := TarOf("._top=1", "README=1", "current->top", "top/", "top/a=1")
	src := Must(fromFile(t)(data, source.ArchiveOptions{StripComponents: 1}))
	const note = " not-saved: it is not restored, since --strip-components leaves nothing of its name"
	Equal(t, "notes", notes(src), "README"+note+"\ncurrent"+note)
}

func TestHardLinksAreNamesOfOneFile(t *testing.T) {
	src := Must(fromFile(t)(TarOf("a=1", "alone=1", "b=>a", "c=>b"), source.ArchiveOptions{}))
	for _, name := range []string{"a", "b", "c"} {
		Equal(t, name+"'s file", find(src, name).ID, find(src, "a").ID)
		Equal(t, name+"'s count", find(src, name).Links, 3)
	}
	Equal(t, "another is shared", find(src, "alone").IsShared(), false)
}

func flip(data string, at int) string { return data[:at] + string([]byte{data[at] ^ 1}) + data[at+1:] }

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	whole := TarOf("a=1", "b="+strings.Repeat("text ", 1000))
	packed := Gzipped(whole)
	zipped := ZipOf(0, "a", "b")
	words := strings.Repeat("words", 200)
	bothWays(t, func(t *testing.T, open opener) {
		for _, c := range []struct{ name, data, want string }{
			{"nothing", "", "empty"},
			{"a short text", "words", "nor a tar"},
			{"a text", words, "nor a tar"},
			{"a compressed text", Gzipped(words), "nor a tar"},
			{"a tar compressed twice", Gzipped(packed), "compressed twice"},
			{"a compressed zip", Gzipped(zipped), "a zip that is compressed"},
			{"a tar cut in its first header", whole[:300], "truncated"},
			{"a tar cut in content", whole[:3000], "truncated"},
			{"a tar cut in a header", whole[:1100], "truncated"},
			{"a tar cut in padding", whole[:600], "truncated"},
			{"a bad first header", flip(whole, 6), "corrupt"},
			{"a bad header", flip(whole, 1030), "corrupt"},
			{"a cut gzip", packed[:len(packed)-4], "truncated"},
			{"a bad gzip checksum", flip(packed, len(packed)-6), "corrupt"},
			{"a cut zip", zipped[:len(zipped)-10], "truncated"},
			{"a bad zip member", flip(zipped, strings.Index(zipped, "content")), "corrupt"},
			{"an encrypted zip", ZipOf(1, "a"), "encrypted"},
			{"a disk image", strings.Repeat("\x00", 32<<10) + "\x01CD001", "disk image"},
			{"7z", "7z\xbc\xaf\x27\x1c", "7z is not read"},
		} {
			_, err := open(c.data, source.ArchiveOptions{})
			expectError(t, c.name, err, c.want)
		}
		_, err := open(packed, source.ArchiveOptions{MaxMembers: 1})
		Equal(t, "too many", errors.Is(err, source.ErrTooManyMembers), true)
		_, err = open(packed, source.ArchiveOptions{MaxSize: 100})
		Equal(t, "too large", errors.Is(err, source.ErrTooLarge), true)
		expectError(t, "a small limit", err, "over 100 bytes")
	})
}

func TestStagingLeavesNothingBehind(t *testing.T) {
	top := New(t)
	big := strings.Repeat("text", 2<<20) + strings.Repeat("\x00", 1<<20)
	src := Must(fromStream(t)(TarOf("a=1", "big="+big), source.ArchiveOptions{Staging: top.Abs("home/staging")}))
	Equal(t, "the content is right", describe(src) == "a=1, big="+big, true)
	Check(src.Close())
	top.State().Expect(t, "afterwards", State{})
}

func TestStagingNeedsNoHome(t *testing.T) {
	top := New(t).Put("home=no folder")
	big := strings.Repeat("text", 2<<20)
	src := Must(fromStream(t)(TarOf("big="+big), source.ArchiveOptions{Staging: top.Abs("home/staging")}))
	Equal(t, "the content is right", describe(src) == "big="+big, true)
}

package source_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/source"
)

func openArchive(top *Tree, name string, o source.ArchiveOptions) (restore.Source, error) {
	src, err := source.OpenArchive(top.T.Context(), top.Abs(name), o)
	if err == nil {
		top.T.Cleanup(func() { Check(src.Close()) })
	}
	return src, err
}

// extract restores an archive's bytes into a tree.
func extract(tree *Tree, data string, o source.ArchiveOptions) string {
	tree.T.Helper()
	holder := New(tree.T)
	holder.Write("ARCHIVE.BIN", data)
	return Outcome(Restore(tree, Must(openArchive(holder, "ARCHIVE.BIN", o)), restore.Options{}, nil))
}

// tarOf makes a tar of members in the notation of Tree.Put, with "a|" for a device.
func tarOf(members ...string) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		h, content := &tar.Header{Name: m, Typeflag: tar.TypeDir, Mode: 0o755}, ""
		if name, target, ok := strings.Cut(m, "->"); ok {
			h = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		} else if name, target, ok := strings.Cut(m, "=>"); ok {
			h = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
		} else if name, text, ok := strings.Cut(m, "="); ok {
			h, content = &tar.Header{Name: name, Size: int64(len(text)), Mode: 0o644}, text
		} else if name, ok := strings.CutSuffix(m, "|"); ok {
			h = &tar.Header{Name: name, Typeflag: tar.TypeChar}
		}
		Check(w.WriteHeader(h))
		Must(w.Write([]byte(content)))
	}
	Check(w.Close())
	return b.String()
}

func gzipped(data string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	Must(w.Write([]byte(data)))
	Check(w.Close())
	return b.String()
}

// zipOf makes a zip as Windows does: without modes, or a word on the names' encoding.
func zipOf(flags uint16, names ...string) string {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range names {
		if f := Must(w.CreateHeader(&zip.FileHeader{Name: name, NonUTF8: true, Flags: flags})); !strings.HasSuffix(name, `\`) {
			Must(f.Write([]byte("content")))
		}
	}
	Check(w.Close())
	return b.String()
}

func TestArchivesAgreeWithTarAndUnzip(t *testing.T) {
	if !strings.Contains(New(t).Run("tar", "--version"), "GNU") || platform.OS().Syntax() == platform.Windows {
		t.Skip("needs GNU tar on Unix")
	}
	for name, commands := range map[string][2]string{
		"gnu":  {"tar -cSf ../archive .", "tar -xpf ../archive"},
		"pax":  {"tar -czSf ../archive --format=pax -- *", "tar -xpf ../archive"},
		"zstd": {"tar -cf - . | zstd -q > ../archive", "zstd -dc ../archive | tar -xpf -"},
		"zip":  {"zip -qry ../archive.zip . && mv ../archive.zip ../archive", "unzip -q ../archive"},
	} {
		t.Run(name, func(t *testing.T) {
			New(t).Run(map[string]string{"gnu": "tar", "pax": "gzip", "zstd": "zstd", "zip": "zip"}[name], "--version")
			for seed := range Rounds(6, 200) {
				top := New(t)
				original, theirs, ours := top.Sub("original", strings.Repeat("long name/", 30)+"f=1"), top.Sub("theirs"), top.Sub("ours")
				shuffler := NewShuffler(original, seed)
				if name == "zip" { // unzip drops control characters, and recodes by locale
					shuffler.Names = shuffler.Names[:4]
				}
				if shuffler.Shuffle(original, 40); seed%2 == 0 {
					original.Run("sh", "-c", "printf start > sparse && truncate -s 1M sparse && printf middle >> sparse && truncate -s 2M sparse")
				}
				original.Run("sh", "-c", commands[0])
				theirs.Run("sh", "-c", commands[1])
				src := Must(openArchive(top, "archive", source.ArchiveOptions{}))
				Restore(ours, src, restore.Options{}, nil)
				ours.State().Expect(t, fmt.Sprint("seed ", seed), theirs.State())
				const counts = "find . -type f -printf '%n %p\\0' | sort -z"
				Equal(t, "link counts", ours.Run("sh", "-c", counts), theirs.Run("sh", "-c", counts))
				Equal(t, "their tree", Outcome(Restore(theirs, src, restore.Options{Delete: true}, nil)), "nothing")
			}
		})
	}
}

func TestUnsafeMembersAreNamed(t *testing.T) {
	top := New(t)
	Need(t, top.CanLink(), "no symlinks")
	outside := top.Sub("out", "f=outside")
	untouched := outside.Exact()
	data := tarOf("./ok=old", "../out/f=evil", "/abs=evil", "a/../b=evil", "link->../out", "link/f=evil", "late/f=evil", "late->../out",
		"hard=>../out/f", "stray=>nowhere", "device|", "ok=new", "twin=>./ok", ".git/config=evil")
	for _, data := range []string{data, gzipped(data)} {
		tree := top.Sub("tree", "!")
		Equal(t, "outcome", extract(tree, data, source.ArchiveOptions{}), "create late, create link, create ok, create twin, ../out/f unsafe-path, /abs unsafe-path, "+
			"a/../b unsafe-path, device not-regular, hard unsafe-path, late/f unsafe-path, link/f unsafe-path, stray unsafe-path, .git (not-saved)")
		Equal(t, "the repeated member", []any{tree.Read("twin"), tree.Info("ok").Links}, []any{"new", uint32(2)})
		outside.Exact().Expect(t, "outside", untouched)
	}
}

func TestAnAbsoluteMemberProtectsItsCounterpart(t *testing.T) {
	top := New(t)
	top.Write("archive", tarOf("a=1", "/etc/b=2"))
	src := Must(openArchive(top, "archive", source.ArchiveOptions{}))
	Equal(t, "outcome", Outcome(Restore(top.Sub("tree", "a=x", "etc/b=x", "new="), src, restore.Options{Delete: true}, nil)), "update a, delete new, /etc/b unsafe-path")
}

func TestALinkTargetThatNoFilesystemHolds(t *testing.T) {
	Equal(t, "outcome", extract(New(t), tarOf("a=1", "l->"+strings.Repeat("x/", 3000)), source.ArchiveOptions{}), "create a, l unsafe-path")
}

func TestPlanningDoesNotExpandATarAgain(t *testing.T) {
	top := New(t)
	top.Write("archive", gzipped(tarOf("./.gitignore=.env", "a=1")))
	src := Must(openArchive(top, "archive", source.ArchiveOptions{}))
	Check(os.Truncate(top.Abs("archive"), 0))
	plan := Must(restore.NewPlan(t.Context(), top.Sub("tree", "a=2", ".env=secret", "new=").Root, src, restore.Options{Delete: true}))
	Equal(t, "the audit", Outcome(plan.Report()), "create .gitignore, update a, delete new")
}

func TestStripComponents(t *testing.T) {
	data := tarOf("top/", "top/a=1", "top/d/b=>top/a", "loose=1", "../x/y=1")
	Equal(t, "outcome", extract(New(t), data, source.ArchiveOptions{StripComponents: 1}), "create a, create d/b, ../x/y unsafe-path")
}

func TestZipsMadeOnWindows(t *testing.T) {
	tree, data := New(t).Put("d/script=x", "d/script:755"), zipOf(0, `d\script`, `empty\`, "\xc7\xd1\xb1\xdb")
	mode := tree.Info("d/script").Perm
	Equal(t, "outcome", extract(tree, data, source.ArchiveOptions{}), "update d/script, create empty, \xc7\xd1\xb1\xdb unsafe-path")
	Equal(t, "the present mode", tree.Info("d/script").Perm, mode)
	Equal(t, "with its encoding", extract(tree, data, source.ArchiveOptions{NameEncoding: "CP949"}), "create 한글")
}

func TestBadArchivesAreRefusedWithTheCause(t *testing.T) {
	whole, top := tarOf("a=1", "b="+strings.Repeat("text ", 1000)), New(t)
	flip := func(data string, at int) string { return data[:at] + string([]byte{data[at] ^ 1}) + data[at+1:] }
	packed, zipped := gzipped(whole), zipOf(0, "a", "b")
	for _, c := range [][2]string{
		{"", "empty"}, {"words", "not a folder, nor a tar"}, {strings.Repeat("words", 200), "not a folder, nor a tar"}, {gzipped(strings.Repeat("words", 200)), "nor a tar"},
		{whole[:3000], "truncated"}, {whole[:1100], "truncated"}, {whole[:600], "truncated"}, {flip(whole, 1030), "corrupt"}, {packed[:len(packed)-4], "truncated"}, {flip(packed, len(packed)-6), "corrupt"},
		{zipped[:len(zipped)-10], "truncated"}, {flip(zipped, strings.Index(zipped, "content")), "corrupt"}, {zipOf(1, "a"), "encrypted"}, {"\xfd7zXZ\x00", "xz"},
	} {
		top.Write("archive", c[0])
		if _, err := openArchive(top, "archive", source.ArchiveOptions{}); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.20q (%d bytes): got %v, want %q", c[0], len(c[0]), err, c[1])
		}
	}
	top.Write("archive", packed)
	_, members := openArchive(top, "archive", source.ArchiveOptions{MaxMembers: 1})
	_, size := openArchive(top, "archive", source.ArchiveOptions{MaxSize: 100})
	Equal(t, "limits", []bool{errors.Is(members, source.ErrTooManyMembers), errors.Is(size, source.ErrTooLarge)}, []bool{true, true})
}

func TestATarWithADoubtfulEndDeletesNothing(t *testing.T) {
	cut, joined := tarOf("a=1")[:1024], tarOf("a=1")+tarOf("b=2")
	for _, data := range []string{cut, gzipped(cut), joined, gzipped(joined)} {
		top := New(t)
		top.Write("archive", data)
		_, err := restore.NewPlan(t.Context(), top.Sub("tree", "a=2").Root, Must(openArchive(top, "archive", source.ArchiveOptions{})), restore.Options{Delete: true})
		if err == nil || !strings.Contains(err.Error(), "end marker") {
			t.Errorf("got %v", err)
		}
		Equal(t, "without deleting", extract(top.Sub("tree"), data, source.ArchiveOptions{}), "update a, . (not-saved)")
	}
}

func FuzzArchive(f *testing.F) {
	for _, data := range []string{tarOf("a=1", "d/", "l->a", "h=>a"), gzipped(tarOf("a=1", "h=>a")), zipOf(0, "a", `d\b`)} {
		f.Add([]byte(data))
	}
	top := Open(f, platform.OS(), f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		top.Write("archive", string(data))
		src, err := source.OpenArchive(t.Context(), top.Abs("archive"), source.ArchiveOptions{MaxSize: 1 << 20, MaxMembers: 100})
		if err != nil {
			return
		}
		defer src.Close()
		Equal(t, "failures", Restore(Memory(t, memfs.MacOS()), src, restore.Options{}, nil).Failed, nil)
	})
}

func TestAnArchiveThatIsRewrittenMeanwhileChangesNothing(t *testing.T) {
	for _, pack := range []func(string) string{gzipped, strings.Clone} {
		top := New(t)
		top.Write("archive", pack(tarOf("a=checked")))
		tree := top.Sub("tree", "a=present content")
		plan := Must(restore.NewPlan(t.Context(), tree.Root, Must(openArchive(top, "archive", source.ArchiveOptions{})), restore.Options{}))
		Check(os.WriteFile(top.Abs("archive"), []byte(pack(tarOf("a=another", "b="))), 0o600))
		r, _ := plan.Apply(t.Context(), restore.ApplyOptions{})
		Equal(t, "outcome", []any{r.Changes, tree.Read("a")}, []any{[]restore.Change{}, "present content"})
	}
}

//go:build unix

package scan_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/scan"
)

func TestScanAgreesWithFindAndTheKernel(t *testing.T) {
	for seed := range Rounds(40, 2000) {
		tree := New(t).Sub("top/tree")
		shuffler := NewShuffler(tree, seed)
		shuffler.Names = slices.Delete(shuffler.Names, 2, 4)
		r := scanTree(shuffler.Shuffle(tree, 60), scan.Options{})
		var paths []string
		for _, g := range r.Groups {
			paths = append(paths, g.Paths...)
		}
		for _, l := range r.Links {
			paths = append(paths, l.Path)
			agreeWithKernel(tree, l)
		}
		want := Lines(strings.ReplaceAll("\x00"+tree.Run("find", strings.Fields(". ( -type l -o -type f -links +1 ) -print0")...), "\x00./", "\x00"))
		Equal(t, fmt.Sprint("seed ", seed), slices.Sorted(slices.Values(paths)), slices.Sorted(slices.Values(want)))
	}
}

func agreeWithKernel(tree *Tree, l scan.Link) {
	tree.T.Helper()
	want := scan.Broken
	switch _, err := os.Stat(tree.Abs(l.Path)); {
	case err == nil:
		want = scan.OK
		actual := Must(filepath.EvalSymlinks(tree.Abs(l.Path)))
		_, inside := tree.Rel(actual)
		Equal(tree.T, l.Path+" ends", []any{l.Resolved, l.Escapes}, []any{actual, !inside})
	case errors.Is(err, syscall.ELOOP):
		want = scan.Loop
	case errors.Is(err, syscall.EACCES):
		want = scan.Denied
	}
	Equal(tree.T, l.Path+" to "+l.Target, l.State, want)
}

func TestAwkwardTargetsAgreeWithTheKernel(t *testing.T) {
	tree := New(t).Put("f=", "d/e/g=", "c0->f", "deep->d/e", "locked/x=", "pass/x=")
	for i := range 45 {
		tree.Put(fmt.Sprintf("c%d->c%d", i+1, i))
	}
	for i, target := range []string{"f/.", "f/..", "d/", "d//e/./g", "deep/..", "deep/../e/g", "missing/../f", "/", "/..", "locked/x", "locked/..", "pass/x", strings.Repeat("n", 300)} {
		tree.Put(fmt.Sprint("l", i, "->", target))
	}
	tree.Put("locked:000", "pass:100")
	r := Must(scan.Tree(t.Context(), tree.Root, nil, scan.Options{}))
	for _, l := range r.Links {
		agreeWithKernel(tree, l)
	}
	Equal(t, "links", len(r.Links), 60)
}

func TestAFilterNamesWhatItCannotJudge(t *testing.T) {
	tree := New(t).Put("d/f=", "l->d/f", "dead->nowhere", "d:000")
	if os.Geteuid() == 0 {
		t.Skip("root may enter every folder")
	}
	r := Must(scan.Tree(t.Context(), tree.Root, []string{"dead", "l"}, scan.Options{Broken: true}))
	Equal(t, "found", found(r), []string{"dead"})
	Equal(t, "errors", fmt.Sprint(r.Errors), "[l: the link to d/f cannot be followed: permission denied]")
}

func TestALinkToADescriptorIsNotBroken(t *testing.T) {
	reader, writer, err := os.Pipe()
	Check(err)
	defer reader.Close()
	defer writer.Close()
	tree := New(t).Put("out->/dev/stdout", fmt.Sprint("pipe->/dev/fd/", writer.Fd()), "closed-here->/dev/fd/987", "no-device->/dev/no-such")
	tree.Put("descriptors->/dev/fd", "by-folder->descriptors/987")
	if _, err := os.Lstat("/proc/self/fd"); err == nil {
		tree.Put(fmt.Sprint("by-number->/proc/", os.Getpid(), "/fd/", writer.Fd()), "namespace->/proc/self/ns/mnt", "mounts->/proc/self/mounts")
		tree.Put("doubled->/proc/self//fd/987", "about->/proc/self/fdinfo/987", "me->/proc/self", "by-link->me/fd/987")
	}
	Equal(t, "broken", found(scanTree(tree, scan.Options{Broken: true})), []string{"no-device"})
}

func TestUsageAgreesWithDu(t *testing.T) {
	top := New(t).Put("stored=" + strings.Repeat("x", 50000))
	tree := top.Sub("tree", "own=1", "d/e/pair="+strings.Repeat("y", 9000), "pair=>d/e/pair", "shared=>"+top.Abs("stored"), "l->own", "sparse=")
	Check(os.Truncate(tree.Abs("sparse"), 1<<20))
	usage := scanTree(tree, scan.Options{Usage: true}).Usage
	inKiB := func(n int64) string { return fmt.Sprint((n + 1023) / 1024) }
	Equal(t, "the total", inKiB(usage.Total), strings.Fields(top.Run("du", "-sk", "tree"))[0])
	// du counts a file under the first operand that has it.
	Equal(t, "what would be freed", inKiB(usage.Freed()), strings.Fields(top.Run("du", "-sk", "stored", "tree"))[2])
}

func TestNamesGivesTheWholePathOfWhatItCannotRead(t *testing.T) {
	if !AsUser(t) {
		return
	}
	tree := New(t).Put("a=", "locked/b=>a", "locked:000")
	r := Must(scan.Names(t.Context(), tree.Abs("a"), tree.Path, scan.Options{}))
	Equal(t, "errors", fmt.Sprint(r.Errors), "["+tree.Abs("locked")+": permission denied]")
}

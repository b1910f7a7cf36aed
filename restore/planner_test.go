package restore_test

import (
	"io"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/tree"
)

// These tests are about what the planner settles over several paths.

func TestPlansOverSeveralPaths(t *testing.T) {
	const database = "=SQLite format 3\x00"
	excluding := func(patterns ...string) restore.Options { return restore.Options{Delete: true, Exclude: patterns} }
	for name, c := range map[string]struct {
		backup, tree []string
		options      restore.Options
		want         string
	}{
		"a pattern for folders": {
			backup: []string{"k=", "a/f=1", "d/a=1"}, tree: []string{"k=", "b/f=1", "d/b=1"},
			options: excluding("a/", "b/"), want: "create d/a, delete d/b",
		},
		"all below a skipped link's target": {
			backup: []string{"k="}, tree: []string{"k=", "real/sub/f=1", "l->real"},
			options: deleting, want: "l symlink, real/sub/f link-target",
		},
		"the way of a broken link": {
			backup: []string{"k="}, tree: []string{"k=", "real/f=1", "l->real/gone"},
			options: deleting, want: "delete real/f, l symlink",
		},
		"a named path that the source has": {
			backup: []string{"d/a=1"}, tree: []string{"d/b=1"},
			options: only(deleting, "d"), want: "create d/a, delete d/b",
		},
		"a database behind a link": {
			backup: []string{"l" + database + "old"}, tree: []string{"d/db" + database + "new", "d/db-wal=log", "l->d/db"},
			options: only(through, "l"), want: "l in-use",
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := New(t)
			Equal(t, "outcome", Outcome(restoreFolder(top.Sub("tree", c.tree...), top.Sub("backup", c.backup...), c.options)), c.want)
		})
	}
}

func TestAnotherRestoresTemporaryFileIsNeitherWrittenNorDeleted(t *testing.T) {
	const temporary = ".linkscan-AAAAAAAAAAAAAAAA1.tmp"
	top := New(t)
	p := NewProject(top.Sub("tree", "k=", "d/", temporary+"=1"))
	Equal(t, "outcome", applyTo(p, top.Sub("backup", "k=", "d/"+temporary+"=1"), deleting), "d/"+temporary+" (not-saved)")
}

func TestWhatDoesNotCountAsAFileInCommon(t *testing.T) {
	for name, c := range map[string]struct{ backup, tree, paths []string }{
		"a file in .git":             {backup: []string{".git/HEAD=1"}, tree: []string{".git/HEAD=1"}},
		"a file for a folder":        {backup: []string{"a=1"}, tree: []string{"a/"}},
		"a folder for a file":        {backup: []string{"a/"}, tree: []string{"a=1"}},
		"a path that only tree has":  {backup: []string{"other=1"}, paths: []string{"mine"}},
		"one of two paths in common": {backup: []string{"other=1"}, paths: []string{"mine", "other"}},
	} {
		t.Run(name, func(t *testing.T) {
			top := New(t)
			p := NewProject(top.Sub("tree", c.tree...).Put("mine=1"))
			_, err := p.Plan(top.Sub("backup", c.backup...).Path, only(deleting, c.paths...))
			expectError(t, err, "no file in common")
		})
	}
}

func TestBehindALinkedFolderOnlyDeleteDeletes(t *testing.T) {
	top := New(t)
	outside := top.Sub("out", "f=2", "theirs=1")
	p := NewProject(top.Sub("tree", "d/f=1"))
	saved := p.Save()
	p.Put("d->../out")
	Equal(t, "by default", Outcome(p.Restore(saved, only(through, "d"))), "update d/f")
	Equal(t, "their file", outside.Read("theirs"), "1")
	throughDeleting := restore.Options{Links: restore.ThroughLinks, Delete: true}
	Equal(t, "on request", Outcome(p.Restore(saved, only(throughDeleting, "d"))), "delete d/theirs")
}

func TestASourceInTheTreeIsKnownUnderAnySpelling(t *testing.T) {
	top := Memory(t, memfs.MacOS())
	p := NewProject(top.Sub("tree", "backup/k=", "backup/BACKUP/k=overwritten", "k="))
	before := p.Exact()
	Equal(t, "outcome", Outcome(p.Restore(p.Abs("backup"), deleting)), "BACKUP unsafe-path")
	p.Exact().Expect(t, "tree", before)
}

func TestAnArchiveThatDoesNotFitIsRefusedUnlessItIsSparse(t *testing.T) {
	for _, isSparse := range []bool{false, true} {
		var builder tree.Builder
		builder.Add("f", tree.Node{Info: platform.Info{Kind: platform.Regular, Size: 1 << 40}, Has: tree.Size, Archived: true, Sparse: isSparse})
		files, _ := builder.Finish(nil)
		files.Content = func(*tree.Node) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("")), nil }
		NewProject(Memory(t, memfs.MacOS())).With(func(project *restore.Project) {
			_, err := project.Plan(t.Context(), project.TreeSource("files", files), plain)
			Equal(t, "it is planned", err == nil, isSparse)
		})
	}
}

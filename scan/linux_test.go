//go:build linux

package scan_test

import (
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/scan"
)

func TestEqualInodesOnTwoSubvolumesAreTwoGroups(t *testing.T) {
	tree := Volume(t, Image(t, "mkfs.btrfs -q", 128<<20))
	tree.Run("btrfs", "subvolume", "create", "one")
	tree.Put("one/a=", "one/b=>one/a").Run("btrfs", "subvolume", "snapshot", "one", "two")
	Equal(t, "the inode numbers", tree.Info("one/a").ID.Low, tree.Info("two/a").ID.Low)
	Equal(t, "found", found(scanTree(tree, scan.Options{})), []string{"one/a=one/b+0", "two/a=two/b+0"})
}

func TestEntriesOfUnknownType(t *testing.T) {
	tree := Volume(t, Image(t, "mkfs.ext4 -q -O ^filetype", 16<<20)).Put("d/l->x", "d/a=", "b=>d/a")
	Equal(t, "the listing's type", Must(platform.ReadDir(tree, nil))[0].Kind, platform.Unknown)
	Equal(t, "all", found(scanTree(tree, scan.Options{})), []string{"d/l", "b=d/a+0"})
	Equal(t, "symlinks", found(scanTree(tree, scan.Options{Kinds: scan.Symlinks})), []string{"d/l"})
}

func TestOneFileSystem(t *testing.T) {
	tree := New(t).Put("here->x", "mounted/")
	tree.Mount("mounted", "-t", "tmpfs", "none")
	tree.Put("mounted/there->x")
	Equal(t, "all", found(scanTree(tree, scan.Options{})), []string{"here", "mounted/there"})
	Equal(t, "one", found(scanTree(tree, scan.Options{OneFileSystem: true})), []string{"here"})
}

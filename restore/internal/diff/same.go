package diff

import (
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// stamps reports whether want was recorded from the very entry have, which has not changed
// since. traits is nil if have is not on disk.
func stamps(want, have *tree.Node, traits *platform.Traits) bool {
	return want != nil && have != nil && (traits == nil || traits.FileTimes) && want.Stamps(&have.Info)
}

// surelyMatches reports whether a stamp settles all there is to know about a file or link.
func surelyMatches(have, want *tree.Node, traits *platform.Traits) bool {
	if !stamps(want, have, traits) || want.Kind == platform.Directory || want.Behind != nil {
		return false
	}
	// Git stamps a file's content whatever its mode.
	return !want.Has.Any(tree.ExecBit) || isExecutable(want.Perm) == isExecutable(have.Perm)
}

// differences compares two nodes by kind, target and what is known of their content.
func differences(have, want *tree.Node) tree.Fields {
	switch {
	case !have.Exists() || !want.Exists() || have.Kind != want.Kind:
		return tree.Kind
	case have.Kind == platform.Special && want.Special != 0 && have.Special != want.Special:
		return tree.Kind
	case have.Kind == platform.Special && want.Special != 0 && have.Device != want.Device:
		return tree.Content
	case have.IsLink() && !SameLink(have.Link, want.Link):
		return tree.Target
	case have.IsFile() && (isOpaque(have) || isOpaque(want)) && !digestsKnown(have, want):
		return tree.Content
	case have.IsFile() && sizesKnown(have, want) && have.Size != want.Size:
		return tree.Content
	case have.IsFile() && digestsKnown(have, want) && have.Digest != want.Digest:
		return tree.Content
	}
	return 0
}

// isOpaque reports whether a tree knows only that a file was there, as the second one of an undo
// point does.
func isOpaque(file *tree.Node) bool { return file.Has == 0 && file.Perm == 0 }

// Between returns the fields in which two recorded nodes differ, hard links aside. Either may be
// nil. Content counts only as far as sizes and digests tell.
func Between(a, b *tree.Node) tree.Fields {
	if !a.Exists() && !b.Exists() {
		return 0
	}
	fields := differences(a, b)
	if fields.Any(tree.Kind) {
		return fields
	}
	if a.IsLink() && !sameRecordBehind(a.Behind, b.Behind) {
		fields |= tree.Behind
	}
	return fields | recordedDifferences(a, b)
}

func sizesKnown(a, b *tree.Node) bool   { return a.Has.Any(tree.Size) && b.Has.Any(tree.Size) }
func digestsKnown(a, b *tree.Node) bool { return a.Digest.Known() && b.Digest.Known() }

// needsContent reports whether only reading can tell if two files are the same.
func needsContent(a, b *tree.Node) bool {
	if !a.IsFile() || !b.IsFile() || digestsKnown(a, b) || isOpaque(a) || isOpaque(b) {
		return false
	}
	return !sizesKnown(a, b) || a.Size == b.Size && a.Size > 0
}

// SameLink reports whether two links lead to the same place in the same way.
func SameLink(a, b *platform.Link) bool {
	if a == nil || b == nil || a.Kind != b.Kind {
		return false
	}
	aIsNative := a.Tag == platform.TagSymlink || a.Tag == platform.TagMountPoint
	bIsNative := b.Tag == platform.TagSymlink || b.Tag == platform.TagMountPoint
	switch {
	case aIsNative && bIsNative && a.Kind == platform.Symlink && a.IsDir != b.IsDir:
		return false // on Windows, a link that was made for a file does not open a folder
	case aIsNative && bIsNative: // where a link that holds a slash leads nowhere
		return a.Target == b.Target
	case aIsNative && strings.Contains(a.Target, "/"), bIsNative && strings.Contains(b.Target, "/"):
		return false
	case aIsNative || bIsNative: // Windows stores backslashes, whichever slash a link was made with
		return strings.ReplaceAll(a.Target, `\`, "/") == strings.ReplaceAll(b.Target, `\`, "/")
	}
	return a.Target == b.Target
}

// identical reports whether two trees are sure to have recorded the same at a path.
func identical(a, b *tree.Node) bool {
	switch {
	case a.Exists() != b.Exists():
		return false
	case !a.Exists():
		asksForSomething := isAbsence(b) || b != nil && b.Gap > tree.Private // a deletion, or a skip
		return hasGap(a) == hasGap(b) && !asksForSomething
	case differences(a, b) != 0 || !sameMeta(a, b):
		return false
	case a.IsLink():
		return sameRecordBehind(a.Behind, b.Behind)
	case a.IsShared() != b.IsShared() || a.IsShared() && a.ID != b.ID:
		return false
	}
	return a.Digest.Known() && a.Digest == b.Digest
}

func sameRecordBehind(a, b *tree.Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case digestsKnown(a, b):
		return a.Digest == b.Digest
	}
	return a.Size == b.Size && a.Mtime == b.Mtime && a.Ctime == b.Ctime
}

// sameMeta reports whether two nodes record the same metadata, times aside.
func sameMeta(a, b *tree.Node) bool {
	const compared = tree.Mode | tree.ExecBit | tree.Owner | tree.ACL | tree.Xattr
	return a.Has&compared == b.Has&compared && a.Perm == b.Perm && a.Owner == b.Owner && slices.Equal(a.Xattrs, b.Xattrs)
}

// divergence returns the fields in which have is known to differ from base, without reading it.
func divergence(have, base *tree.Node) tree.Fields {
	switch {
	case !have.Exists() && !base.Exists():
		return 0
	case !have.Exists() || !base.Exists():
		return tree.Kind
	case base.Stamps(&have.Info):
		return 0
	}
	fields := differences(have, base)
	if base.IsFile() && base.Ctime != 0 && !base.Digest.Known() {
		fields |= tree.Content // the stamp was all that told of it
	}
	if !fields.Any(tree.Kind) {
		fields |= recordedDifferences(have, base)
	}
	return fields
}

// needsBaseContent reports whether Have must be hashed to tell if it has diverged.
func needsBaseContent(c *Change) bool {
	return c.Base.IsFile() && c.Base.Digest.Known() && needsContent(c.Have, c.Base) && !c.Base.Stamps(&c.Have.Info)
}

// recordedDifferences compares the metadata that both of two nodes record.
func recordedDifferences(a, b *tree.Node) tree.Fields {
	var fields tree.Fields
	both := a.Has & b.Has
	knowsExec := a.Has.Any(tree.Mode|tree.ExecBit) && b.Has.Any(tree.Mode|tree.ExecBit) && a.IsFile()
	execDiffers := knowsExec && isExecutable(a.Perm) != isExecutable(b.Perm)
	modeDiffers := both.Any(tree.Mode) && !a.IsLink() && a.Perm != b.Perm
	if modeDiffers || execDiffers {
		fields |= tree.Mode
	}
	if both.Any(tree.Owner) && a.Owner != b.Owner {
		fields |= tree.Owner
	}
	return fields | (xattrDifferences(a.Xattrs, b.Xattrs, b.Perm) & both)
}

// xattrDifferences compares two lists of attributes. An ACL repeats the mode, so both are
// compared as if the mode were perm.
func xattrDifferences(a, b []platform.Xattr, perm platform.Perm) tree.Fields {
	if len(a)+len(b) == 0 {
		return 0
	}
	a = platform.XattrsWithMode(a, perm)
	b = platform.XattrsWithMode(b, perm)
	var fields tree.Fields
	for _, attribute := range slices.Concat(a, b) {
		if !slices.Contains(a, attribute) || !slices.Contains(b, attribute) {
			fields |= fieldOf(attribute.Name)
		}
	}
	return fields
}

// fieldOf returns the field that an attribute belongs to.
func fieldOf(name string) tree.Fields {
	if platform.IsACL(name) {
		return tree.ACL
	}
	return tree.Xattr
}

func isExecutable(perm platform.Perm) bool { return perm&0o100 != 0 }

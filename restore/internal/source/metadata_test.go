package source_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/tree"
)

// headersOf makes a tar of members without content.
func headersOf(headers ...tar.Header) string {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		Check(w.WriteHeader(&h))
	}
	Check(w.Close())
	return b.String()
}

func openHeaders(t *testing.T, headers ...tar.Header) *source.Source {
	return Must(fromStream(t)(headersOf(headers...), source.ArchiveOptions{}))
}

func withRecord(key, value string) tar.Header {
	return tar.Header{Name: "f", Mode: 0o660, PAXRecords: map[string]string{key: value}}
}

func accessACL(text string) []platform.Xattr {
	value := Must(platform.ParseACLText(text, func(bool, string) (uint32, bool) { return 0, false }))
	return []platform.Xattr{{Name: platform.AccessACL, Value: value}}
}

func notes(src *source.Source) string {
	var lines []string
	for _, note := range src.Notes {
		lines = append(lines, note.Path+" "+string(note.Kind)+": "+note.Detail)
	}
	return strings.Join(lines, "\n")
}

func TestOneMembersAttributesCountForAll(t *testing.T) {
	for key, want := range map[string]tree.Fields{
		"comment":             0,
		"SCHILY.acl.access":   tree.ACL,
		"SCHILY.xattr.user.a": tree.Xattr,
	} {
		src := openHeaders(t, tar.Header{Name: "d/before"}, withRecord(key, "user::rw-,group::rw-,other::---"))
		Equal(t, key, find(src, "d/before").Has&(tree.ACL|tree.Xattr), want)
		Equal(t, key+" for an implied folder", find(src, "d").Has, 0)
	}
}

func TestATarsAttributes(t *testing.T) {
	const acl = "user::rw-,user:77:rw-,group::r--,mask::rw-,other::---"
	for name, c := range map[string]struct {
		member tar.Header
		want   []platform.Xattr
		mode   platform.Perm
		note   string
	}{
		"escaped":      {member: withRecord("SCHILY.xattr.user.a%3D%25", "\x00"), want: []platform.Xattr{{Name: "user.a=%", Value: "\x00"}}, mode: 0o660},
		"in base64":    {member: withRecord("LIBARCHIVE.xattr.user.a%20b", "YQ"), want: []platform.Xattr{{Name: "user.a b", Value: "a"}}, mode: 0o660},
		"a label":      {member: withRecord("SCHILY.xattr.security.selinux", "x"), mode: 0o660},
		"an ACL":       {member: withRecord("SCHILY.acl.access", acl), want: accessACL(acl), mode: 0o660},
		"just a mode":  {member: withRecord("SCHILY.acl.access", "user::rw-\ngroup::r--\nother::---\n"), mode: 0o640},
		"a stranger":   {member: withRecord("SCHILY.acl.access", acl+",user:no-such-user:r--"), want: accessACL(acl), mode: 0o660, note: "no-such-user"},
		"a broken ACL": {member: withRecord("SCHILY.acl.access", "nonsense"), mode: 0o600, note: "f metadata: its ACL is not restored"},
		"an NFSv4 ACL": {member: withRecord("SCHILY.acl.ace", "owner@:r::allow"), mode: 0o660, note: "NFSv4"},
	} {
		src := openHeaders(t, c.member)
		Equal(t, name, find(src, "f").Xattrs, c.want)
		Equal(t, name+": mode", find(src, "f").Perm, c.mode)
		if got := notes(src); !strings.Contains(got, c.note) || c.note == "" && got != "" {
			t.Errorf("%s: the notes are %q, want %q", name, got, c.note)
		}
	}
}

func TestAnACLThatCannotBeReadIsNotTakenForNone(t *testing.T) {
	member := withRecord("SCHILY.acl.ace", "owner@:r::allow")
	member.PAXRecords["SCHILY.xattr.user.a"] = "1"
	Equal(t, "recorded", find(openHeaders(t, member), "f").Has&(tree.ACL|tree.Xattr), tree.Xattr)
}

func TestASolarisACLBelongsToTheNextMember(t *testing.T) {
	const acl = "user::rw-,user:no-such-user:rw-:77,group::r--,mask:rw-,other:---"
	record := "1000005\x00" + acl + "\x00"
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	Check(w.WriteHeader(&tar.Header{Name: "f", Typeflag: 'A', Size: int64(len(record))}))
	Must(io.WriteString(w, record))
	Check(w.Flush())
	src := Must(fromStream(t)(b.String()+TarOf("f=", "g="), source.ArchiveOptions{}))
	Equal(t, "tree", describe(src), "f=, g=")
	Equal(t, "its ACL", find(src, "f").Xattrs, accessACL(acl))
	Equal(t, "the one after", find(src, "g").Xattrs, nil)
}

func TestAttributesAgreeWithTheKernel(t *testing.T) {
	for _, command := range []string{"tar --acls --xattrs", "bsdtar --format=pax"} {
		t.Run(command, func(t *testing.T) {
			top := New(t)
			needGNUTar(top)
			project := top.Sub("project", "d/f=1", "d/f:640")
			project.Run("setfacl", "-m", "u:77:rw,g:root:-", "d/f")
			project.Run("setfacl", "-m", "d:u:78:r", "d")
			project.Run("setfattr", "-n", "user.a=b %c", "-v", "0x00ff", "d/f")
			words := strings.Fields(command + " -cf ../archive d")
			project.Run(words[0], words[1:]...)
			src := Must(fromFile(t)(top.Read("archive"), source.ArchiveOptions{}))
			cursor := platform.NewCursor(project.Root)
			defer cursor.Close()
			for _, path := range []string{"d", "d/f"} {
				dir, name, err := cursor.Parent(path)
				Check(err)
				Equal(t, path, find(src, path).Xattrs, Must(dir.EntryXattrs(name)))
				Equal(t, path+"'s mode", find(src, path).Perm, project.Info(path).Perm)
			}
		})
	}
}

func TestOwnersWithAnotherNumberHereAreNoted(t *testing.T) {
	Need(t, platform.Identity().Root, "only root restores owners")
	Equal(t, "agreeing or unknown", notes(openHeaders(t, tar.Header{Name: "f", Uname: "root", Gname: "no-such-group", Gid: 5})), "")
	src := openHeaders(t, tar.Header{Name: "f", Uname: "root", Uid: 7})
	Equal(t, "disagreeing", notes(src), ". metadata: owners are restored by number, but user root is 7 in the tar and 0 here")
}

func TestTimesAndDevices(t *testing.T) {
	src := openHeaders(t,
		tar.Header{Name: "epoch", ModTime: time.Unix(0, 0)},
		tar.Header{Name: "far", ModTime: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)},
		tar.Header{Name: "null", Typeflag: tar.TypeChar, Devmajor: 1, Devminor: 3})
	Equal(t, "zero is a time", find(src, "epoch").Has.Any(tree.Time), true)
	Equal(t, "the latest year", time.Unix(0, find(src, "far").Mtime).Year(), 2262)
	Equal(t, "kind", find(src, "null").Special, platform.CharDevice)
	Equal(t, "device", find(src, "null").Device, platform.Device{Major: 1, Minor: 3})
}

// zipOwnerField records user 1000 and group 7.
const zipOwnerField = "ux\x09\x00\x01\x04\xe8\x03\x00\x00\x02\x07\x00"

func TestAZipsOwnerAndTime(t *testing.T) {
	const newYear2000 = 20<<9 | 1<<5 | 1
	header := zip.FileHeader{Extra: []byte(zipOwnerField), ModifiedDate: newYear2000} //nolint:staticcheck // the form under test
	n := find(Must(fromFile(t)(rawZip(header, "a", "a"), source.ArchiveOptions{})), "f")
	Equal(t, "recorded", n.Has, tree.Owner|tree.Size|tree.Time)
	Equal(t, "owner", n.Owner, platform.Owner{User: 1000, Group: 7})
	Equal(t, "local time", n.Mtime, time.Date(2000, 1, 1, 0, 0, 0, 0, time.Local).UnixNano())
}

// A zip's creator version has the system in its high byte.
const madeOnUnix = 3 << 8

func TestAZipMemberThatNobodyMayReadKeepsThatMode(t *testing.T) {
	const regularFile = 0o100000
	open := func(mode uint32) *tree.Node {
		data := rawZip(zip.FileHeader{CreatorVersion: madeOnUnix, ExternalAttrs: mode << 16}, "1", "1")
		return find(Must(fromStream(t)(data, source.ArchiveOptions{})), "f")
	}
	Equal(t, "its mode", open(regularFile).Perm, 0)
	Equal(t, "it is recorded", open(regularFile).Has.Any(tree.Mode), true)
	Equal(t, "a member without a mode has one", open(0).Has.Any(tree.Mode), false)
}

func TestACodePageLeavesTheUTF8NamesOfAUnixZipAlone(t *testing.T) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range []string{"caf\xe9", "thé"} {
		Must(w.CreateHeader(&zip.FileHeader{Name: name, NonUTF8: true, CreatorVersion: madeOnUnix}))
	}
	Check(w.Close())
	src := Must(fromStream(t)(b.String(), source.ArchiveOptions{NameEncoding: "cp1252"}))
	Equal(t, "names", describe(src), "café=, thé=")
}

func TestAGlobalHeaderThatIsNotAppliedIsNoted(t *testing.T) {
	notesWith := func(records map[string]string) string {
		return notes(openHeaders(t, tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: records}, tar.Header{Name: "f"}))
	}
	Equal(t, "from git archive", notesWith(map[string]string{"comment": "0123abc"}), "")
	Equal(t, "an owner", notesWith(map[string]string{"uid": "5", "gid": "5"}), ". metadata: the tar's global header sets gid, uid for its members, which is not applied")
}

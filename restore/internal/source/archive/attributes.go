package archive

import (
	"archive/tar"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// The pax records that hold attributes. GNU tar and star write the SCHILY forms, and bsdtar
// writes both.
const (
	paxXattr       = "SCHILY.xattr."
	paxXattrBase64 = "LIBARCHIVE.xattr."
	paxAccessACL   = "SCHILY.acl.access"
	paxDefaultACL  = "SCHILY.acl.default"
	paxNFS4ACL     = "SCHILY.acl.ace"
)

// unknownACL marks, until the tree is built, a member with an ACL that cannot be read. It is
// not taken to have had none.
const unknownACL tree.Fields = 1 << 15

// readAttributes gives a member its extended attributes and ACLs.
func (t *tarLoader) readAttributes(h *tar.Header, n *tree.Node) {
	if len(h.PAXRecords) == 0 {
		return
	}
	values := t.xattrsOf(h)
	if len(values) > 0 {
		t.recorded |= tree.Xattr // a tar that records attributes does so for all members
	}
	for name := range values {
		if platform.IsACL(name) {
			t.recorded |= tree.ACL
		}
	}
	maps.DeleteFunc(values, func(name, _ string) bool { return platform.IsSystemLabel(name) })
	if !t.addACL(values, platform.AccessACL, h, paxAccessACL) {
		n.Has |= unknownACL
		// The group's bits are the ACL's mask, which may be wider than the group's rights.
		n.Perm &^= 0o070
	}
	if n.IsFolder() && !t.addACL(values, platform.DefaultACL, h, paxDefaultACL) {
		n.Has |= unknownACL
	}
	if h.PAXRecords[paxNFS4ACL] != "" {
		n.Has |= unknownACL
		t.noteMember(h.Name, "its NFSv4 or macOS ACL is not restored from a tar")
	}
	if access, found := values[platform.AccessACL]; found {
		// In the mode, bsdtar gives the group's rights where the kernel gives the mask.
		n.Perm = n.Perm&^0o777 | platform.ACLMode(access)
		if platform.ACLIsMinimal(access) {
			delete(values, platform.AccessACL)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		n.Xattrs = append(n.Xattrs, platform.Xattr{Name: name, Value: values[name]})
	}
}

// xattrsOf returns a member's extended attributes, by name.
func (t *tarLoader) xattrsOf(h *tar.Header) map[string]string {
	plain := map[string]string{}
	encoded := map[string]string{}
	for key, value := range h.PAXRecords {
		if name, found := strings.CutPrefix(key, paxXattr); found {
			name = strings.ReplaceAll(name, "%3D", "=")
			plain[strings.ReplaceAll(name, "%25", "%")] = value
		}
		if escaped, found := strings.CutPrefix(key, paxXattrBase64); found {
			name, nameErr := url.PathUnescape(escaped)
			data, dataErr := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
			if nameErr != nil || dataErr != nil {
				t.noteMember(h.Name, "its attribute "+escaped+" is malformed in the tar")
				continue
			}
			encoded[name] = string(data)
		}
	}
	// The two forms escape names differently, so one attribute could be taken for two.
	if len(encoded) > 0 {
		return encoded
	}
	return plain
}

// addACL adds the ACL of a pax record to values. It reports false if that cannot be read.
func (t *tarLoader) addACL(values map[string]string, name string, h *tar.Header, record string) bool {
	text, found := h.PAXRecords[record]
	if !found {
		return true
	}
	t.recorded |= tree.ACL
	// The attribute has numbers where the text has names, and owners are restored by number.
	if _, found := values[name]; found {
		return true
	}
	known, unknown := t.splitACL(text)
	value, err := platform.ParseACLText(known, t.accounts.lookup)
	if err != nil {
		t.noteMember(h.Name, "its ACL is not restored: "+err.Error())
		return false
	}
	if len(unknown) > 0 {
		t.noteMember(h.Name, "its ACL is restored without "+strings.Join(unknown, ", ")+": this machine has no such user or group")
	}
	if value != "" {
		values[name] = value
	}
	return true
}

// splitACL takes from an ACL's text the entries that give no number, only a name that this
// machine lacks. The others still count: one of them may deny access.
func (t *tarLoader) splitACL(text string) (known string, unknown []string) {
	var kept []string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for entry := range strings.SplitSeq(strings.TrimSpace(line), ",") {
			if t.namesUnknownAccount(entry) {
				unknown = append(unknown, entry)
			} else {
				kept = append(kept, entry)
			}
		}
	}
	return strings.Join(kept, ","), unknown
}

func (t *tarLoader) namesUnknownAccount(entry string) bool {
	fields := strings.Split(entry, ":") // tag:name:rights, and from star and bsdtar :number
	if len(fields) != 3 || fields[1] == "" {
		return false
	}
	name := fields[1]
	if _, err := strconv.ParseUint(name, 10, 32); err == nil {
		return false
	}
	if plain, err := strconv.Unquote(`"` + name + `"`); err == nil {
		name = plain
	}
	_, known := t.accounts.lookup(strings.HasPrefix(entry, "g"), name)
	return !known
}

// solarisACL turns the content of a Solaris ACL record into pax records for the member that
// follows. It is an octal number that gives the type, a NUL, and the entries.
func solarisACL(content string) map[string]string {
	const typeShift, posix = 18, 1
	number, text, _ := strings.Cut(content, "\x00")
	text, _, _ = strings.Cut(text, "\x00")
	if kind, _ := strconv.ParseUint(number, 8, 32); kind>>typeShift != posix {
		return map[string]string{paxNFS4ACL: text}
	}
	var access, inherited []string
	for entry := range strings.SplitSeq(text, ",") {
		if rest, isDefault := strings.CutPrefix(entry, "default"); isDefault {
			inherited = append(inherited, strings.TrimPrefix(rest, ":"))
		} else {
			access = append(access, entry)
		}
	}
	return map[string]string{paxAccessACL: strings.Join(access, ","), paxDefaultACL: strings.Join(inherited, ",")}
}

package diff

import (
	"slices"
	"strings"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

// Rights says how much of a source's metadata a restore may set.
type Rights struct {
	platform.User
	// Exact asks for all of it: modes whatever the umask, setuid and setgid, and capabilities.
	Exact bool
	// Times makes a modification time something to match.
	Times bool
}

// Goal is the metadata that a path is to have. A path matches if it has that already, and
// the writer sets just that, so a second restore finds nothing to do.
type Goal struct {
	Perm platform.Perm
	// Umasked says that no mode is known, and the entry gets what is usual for a new one.
	Umasked bool
	// SetUser and SetGroup say which parts of Owner count.
	Owner             platform.Owner
	SetUser, SetGroup bool
	Xattrs            []platform.Xattr
	// Inherits says that the entry may take an ACL from its folder, as nothing says otherwise.
	Inherits bool
	// Lacks says what the path had or should have, and will not.
	Lacks []string
}

// A target is what a goal is worked out from.
type target struct {
	*Rights
	traits *platform.Traits
	want   *tree.Node
	// present is the entry of the same kind that is there, or nil.
	present *tree.Node
	// maker is the owner that a new entry has at first.
	maker platform.Owner
	// rewritten says that a new entry takes its place, and newContent that it differs in content.
	rewritten, newContent bool
}

// Goal returns the metadata that a change's path is to have on a volume.
func (r *Rights) Goal(c *Change, traits *platform.Traits) Goal {
	t := target{Rights: r, traits: traits, want: c.Want, maker: r.maker(c)}
	if c.Have.Exists() && c.Have.Kind == c.Want.Kind {
		t.present = c.Have
	}
	t.rewritten = isRewritten(c)
	t.newContent = c.Differs.Any(tree.Content)
	var g Goal
	lostGroup := t.setOwner(&g)
	lostACL := t.setXattrs(&g)
	t.setMode(&g, lostGroup, lostACL)
	g.Xattrs = platform.XattrsWithMode(g.Xattrs, g.Perm)
	if r.Times && c.Want.Has.Any(tree.Time) && NearestTime(c.Want.Mtime, traits) != c.Want.Mtime {
		g.Lacks = append(g.Lacks, "this filesystem has no times before 1980")
	}
	return g
}

// isRewritten reports whether a path gets a new entry. Only a folder is changed in place.
func isRewritten(c *Change) bool {
	if !c.Have.Exists() || c.Have.Kind != c.Want.Kind {
		return true
	}
	return !c.Want.IsFolder() && c.Differs&^tree.Behind != 0
}

func (r *Rights) maker(c *Change) platform.Owner {
	if c.FolderGroup == nil {
		return r.Owner
	}
	return platform.Owner{User: r.Owner.User, Group: *c.FolderGroup}
}

// groupGivenBy returns the group that a folder gives to new entries, or nil if they get the user's.
func groupGivenBy(folder *Change, traits *platform.Traits) *uint32 {
	const setgid = 0o2000
	switch {
	case !folder.Have.IsFolder(): // a new folder passes on what it gets
		return folder.FolderGroup
	case folder.Have.Perm&setgid != 0 || traits != nil && traits.InheritsGroup:
		return new(folder.Have.Owner.Group)
	}
	return nil
}

// Irreplaceable says what an undo could not bring back of the entry that a change displaces.
func (r *Rights) Irreplaceable(c *Change, traits *platform.Traits) []string {
	undoer := Rights{User: r.User, Exact: true}
	return undoer.Goal(&Change{Want: c.Have, Differs: tree.Kind, FolderGroup: c.FolderGroup}, traits).Lacks
}

// Access returns the mode and owner that a change's path is to have on a volume.
func (r *Rights) Access(c *Change, traits *platform.Traits) (platform.Perm, platform.Owner) {
	goal := r.Goal(c, traits)
	owner := r.maker(c)
	if !isRewritten(c) {
		owner = c.Have.Owner
	}
	if goal.Umasked {
		goal.Perm &^= r.Umask
	}
	return goal.Perm, goal.OwnerFrom(owner)
}

// OwnerFrom returns the owner that an entry gets, given the one that it has.
func (g *Goal) OwnerFrom(owner platform.Owner) platform.Owner {
	if g.SetUser {
		owner.User = g.Owner.User
	}
	if g.SetGroup {
		owner.Group = g.Owner.Group
	}
	return owner
}

// Lacks reports whether a path that matches is still short of something that Want recorded.
func (r *Rights) Lacks(c *Change, traits *platform.Traits) bool {
	return traits != nil && c.Want.Exists() && !c.Want.Implied && !c.Partly && len(r.Goal(c, traits).Lacks) > 0
}

// metaDifferences compares the metadata of two entries of one kind. traits is nil if Have is
// not on disk.
func (r *Rights) metaDifferences(c *Change, traits *platform.Traits) tree.Fields {
	if traits == nil {
		return recordedDifferences(c.Have, c.Want)
	}
	have := c.Have
	g := r.Goal(&Change{Have: have, Want: c.Want, FolderGroup: c.FolderGroup}, traits)
	var fields tree.Fields
	if (g.Perm^have.Perm)&ModeMask(have.Kind, traits) != 0 {
		fields |= tree.Mode
	}
	if g.OwnerFrom(have.Owner) != have.Owner {
		fields |= tree.Owner
	}
	if r.Times && c.Want.Has.Any(tree.Time) && !sameTime(have.Mtime, c.Want.Mtime, traits) {
		fields |= tree.Time
	}
	if !c.Closed {
		fields |= xattrDifferences(have.Xattrs, g.Xattrs, g.Perm)
	}
	return fields
}

// ModeMask returns the bits of a mode that a volume keeps for a kind of entry.
func ModeMask(kind platform.Kind, traits *platform.Traits) platform.Perm {
	// Where a file can only be read-only, a folder cannot even be that.
	if kind.IsLink() || kind == platform.Directory && traits.PermMask != platform.AllPerm {
		return 0
	}
	return traits.PermMask
}

// setOwner reports whether the entry cannot have the group that its mode was meant for.
func (t *target) setOwner(g *Goal) (lostGroup bool) {
	if t.traits.PermMask != platform.AllPerm {
		return false
	}
	recorded := t.want.Has.Any(tree.Owner) && (t.Root || !t.want.Archived)
	var meant platform.Owner
	switch {
	case recorded:
		meant = t.want.Owner
	case t.present != nil:
		meant = t.present.Owner
	default:
		return false
	}
	g.Owner = meant
	g.SetUser = t.Root
	g.SetGroup = t.Root || t.InGroup(meant.Group)
	if t.Root {
		return false
	}
	now := t.maker
	if !t.rewritten {
		now = t.present.Owner
	}
	changesHands := t.rewritten && t.present != nil && t.present.Owner.User != now.User
	if changesHands || t.Exact && meant.User != now.User {
		g.Lacks = append(g.Lacks, "only root can give it its owner")
	}
	lostGroup = !g.SetGroup && meant.Group != now.Group
	if lostGroup && (t.Exact || t.rewritten && t.present != nil) {
		g.Lacks = append(g.Lacks, "you do not belong to its group")
	}
	// An archive's mode was never meant for the group that the entry has here.
	return lostGroup && (recorded || !t.want.Has.Any(tree.Mode))
}

// setXattrs returns the access ACL that the entry cannot have, if any.
func (t *target) setXattrs(g *Goal) (lostACL string) {
	recorded := t.want.Has
	// A tar with attributes but no ACL at all may have been told to leave ACLs out. Its modes then
	// show the masks, so only an exact restore takes it at its word.
	if t.Exact && t.want.Archived && recorded.Any(tree.Xattr) {
		recorded |= tree.ACL
	}
	g.Inherits = t.present == nil && !recorded.Any(tree.ACL)
	var attributes, present []platform.Xattr
	if t.present != nil {
		present = t.present.Xattrs
	}
	// What the source did not record stays as it is.
	for _, attribute := range present {
		if !recorded.Any(fieldOf(attribute.Name)) {
			attributes = append(attributes, attribute)
		}
	}
	for _, attribute := range t.want.Xattrs {
		if recorded.Any(fieldOf(attribute.Name)) {
			attributes = append(attributes, attribute)
		}
	}
	for _, attribute := range attributes {
		obstacle := t.obstacleTo(attribute, slices.Contains(present, attribute))
		if obstacle == "" {
			g.Xattrs = append(g.Xattrs, attribute)
			continue
		}
		g.Lacks = append(g.Lacks, obstacle)
		if attribute.Name == platform.AccessACL {
			lostACL = attribute.Value
		}
	}
	slices.SortFunc(g.Xattrs, func(a, b platform.Xattr) int { return strings.Compare(a.Name, b.Name) })
	return lostACL
}

// obstacleTo says why the entry cannot have an attribute, or returns "".
func (t *target) obstacleTo(attribute platform.Xattr, hasIt bool) string {
	if hasIt && !t.rewritten {
		return ""
	}
	if err := t.traits.CheckXattr(attribute.Name, t.want.Kind, t.Root); err != nil {
		return "its attribute " + attribute.Name + " cannot be set: " + err.Error()
	}
	recorded := t.want.Has.Any(tree.Xattr)
	switch {
	case attribute.Name != platform.Capabilities:
	case !recorded && t.newContent:
		return "capabilities are not passed on to other content"
	case recorded && !hasIt && !t.Exact:
		return "only --exact gives a file capabilities"
	}
	return ""
}

func (t *target) setMode(g *Goal, lostGroup bool, lostACL string) {
	g.Perm = t.meantMode()
	g.Umasked = t.present == nil && !t.want.Has.Any(tree.Mode)
	if g.Umasked || ModeMask(t.want.Kind, t.traits) == 0 {
		return
	}
	if !t.want.IsFolder() {
		t.limitSetID(g, lostGroup)
	}
	if lostACL != "" {
		g.Perm = WithoutACL(g.Perm, lostACL)
	}
	narrowed := g.Perm
	if t.want.Archived && t.want.Has.Any(tree.Mode) && !t.Root && !t.Exact {
		narrowed &^= t.Umask
	}
	if lostGroup {
		narrowed = ForAnotherGroup(narrowed)
	}
	// An entry that has the wider form keeps it, unless its group is about to change.
	keepsWiderForm := t.present != nil && t.present.Perm == g.Perm && (!lostGroup || !t.rewritten)
	if keepsWiderForm {
		return
	}
	if lostGroup && ForAnotherGroup(g.Perm) != g.Perm {
		g.Lacks = append(g.Lacks, "its group's rights are not given to another group")
	}
	g.Perm = narrowed
}

// meantMode returns the mode that the source asks for, given what is there.
func (t *target) meantMode() platform.Perm {
	const ownerExec, exec, read = 0o100, 0o111, 0o444
	switch {
	case t.want.Has.Any(tree.Mode):
		return t.want.Perm
	case t.present == nil:
		return t.want.Perm & 0o777
	case !t.want.Has.Any(tree.ExecBit) || isExecutable(t.want.Perm) == isExecutable(t.present.Perm):
		return t.present.Perm
	case isExecutable(t.want.Perm): // whoever may read it may run it
		readers := t.present.Perm & read
		return t.present.Perm | readers>>2 | ownerExec
	}
	return t.present.Perm &^ exec
}

// limitSetID keeps a file from gaining setuid or setgid, or taking them to another owner.
func (t *target) limitSetID(g *Goal, lostGroup bool) {
	owner := t.maker
	if !t.rewritten {
		owner = t.present.Owner
	}
	owner = g.OwnerFrom(owner)
	var allowed platform.Perm
	if t.present != nil && t.present.Owner == owner {
		allowed = t.present.Perm
	}
	if t.Exact && !lostGroup && (!t.want.Has.Any(tree.Owner) || t.want.Owner.User == owner.User) {
		allowed = platform.SetID
	}
	withheld := g.Perm & platform.SetID &^ allowed
	g.Perm &^= withheld
	switch {
	case withheld == 0:
	case t.Exact:
		g.Lacks = append(g.Lacks, "setuid and setgid are not given to another owner")
	default:
		g.Lacks = append(g.Lacks, "only --exact gives a file setuid or setgid")
	}
}

// WithoutACL returns the mode for an entry that cannot have its ACL. With one, the mode's group
// bits are the mask, which may allow far more than the group had.
func WithoutACL(perm platform.Perm, acl string) platform.Perm {
	return limitGroup(perm, platform.ACLGroupRights(acl))
}

// ForAnotherGroup returns a mode whose group may do no more than everyone else.
func ForAnotherGroup(perm platform.Perm) platform.Perm {
	return limitGroup(perm, perm&0o007)
}

// limitGroup takes from a mode's group all but some rights, given as one octal digit.
func limitGroup(perm, rights platform.Perm) platform.Perm {
	withheld := 0o007 &^ rights
	return perm &^ (withheld << 3)
}

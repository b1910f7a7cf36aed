package restore_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

// These tests judge owners, ACLs, attributes and open files by the kernel and its own tools.

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
}

func attributesOf(tree *Tree, path string) string {
	return tree.Run("stat", "-c", "%a %u %g", path) + tree.Run("getfattr", "-d", "-m", "-", path)
}

// makePrivate gives a file an ACL whose mask allows more than its group has.
func makePrivate(tree *Tree, path string) {
	Need(tree.T, tree.Traits().ACLs && tree.Traits().Xattrs, "no ACLs here")
	tree.Put(path+"=secret", path+":600")
	tree.Run("setfacl", "-m", "u:4242:rw", path)
	tree.Run("setfattr", "-n", "user.k", "-v", "v", path)
}

func TestAnACLComesBackFromEachSource(t *testing.T) {
	top := New(t)
	p := NewProject(top.Sub("tree", "k="))
	empty := p.Save()
	makePrivate(p.Tree, "s")
	want := attributesOf(p.Tree, "s")
	p.Run("cp", "-a", ".", "../backup")
	p.Run("tar", "--acls", "--xattrs", "-cf", "../b.tar", ".")
	for _, spec := range []string{p.Save(), top.Abs("backup"), top.Abs("b.tar")} {
		p.Restore(empty, plain)
		p.Undo()
		Equal(t, "after an undo", attributesOf(p.Tree, "s"), want)
		p.Run("setfacl", "-m", "u:4343:r", "s")
		p.Run("setfattr", "-x", "user.k", "s")
		Equal(t, spec, p.Restore(spec, plain).Changes[0].What.Names(), []string{"acl", "xattr"})
		Equal(t, spec, attributesOf(p.Tree, "s"), want)
	}
}

func TestUndoGivesAFolderThatIsGoneItsAttributes(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup", "d/f=1")
	p := NewProject(top.Sub("tree", "d/f=2"))
	Need(t, top.Traits().Xattrs, "no attributes here")
	top.Run("setfattr", "-n", "user.label", "-v", "kept", "backup/d", "tree/d")
	p.Restore(backup.Path, plain)
	p.Put("d!")
	p.Undo()
	Equal(t, "attributes", Must(p.EntryXattrs("d")), []platform.Xattr{{Name: "user.label", Value: "kept"}})
}

func TestAnACLThatCannotBeSetLeavesNoMaskAsTheGroupsRights(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup")
	makePrivate(backup, "s")
	p := NewProject(top.Sub("tree")).Before(func(operation, _ string) error {
		if operation == "setxattr" {
			return errors.New("no room")
		}
		return nil
	})
	done := Must(Must(p.Plan(backup.Path, plain)).Apply(t.Context()))
	Equal(t, "when the call fails", Outcome(done), "create s, s (metadata), s (metadata)")
	Equal(t, "the mode", p.Info("s").Perm, 0o600)

	other := NewProject(Memory(t, memfs.MacOS()))
	Equal(t, "on a volume without them", Outcome(other.RestoreFrom(elsewhere(backup), plain)), "create s, s (metadata)")
	Equal(t, "the mode", other.Info("s").Perm, 0o600)
}

func TestNothingInheritsAGrantThatItDidNotHave(t *testing.T) {
	p := NewProject(New(t).Put("d/f=1", "d/f:640", "d/sub/g=1"))
	Need(t, p.Traits().ACLs, "no ACLs here")
	p.Run("setfacl", "-d", "-m", "u:4242:rwx", "d")
	saved := p.Full()
	id := p.Save()
	p.Put("d/f!", "d/sub!")
	p.Restore(id, plain)
	p.Full().Expect(t, "restored", saved)
}

func TestAnOwnerIsADifference(t *testing.T) {
	needRoot(t)
	p := NewProject(New(t).Put("d/f=1", "d/l->f"))
	saved := p.Full()
	id := p.Save()
	p.Run("chown", "-hR", "4242:4343", "d")
	done := p.Restore(id, plain)
	Equal(t, "outcome", Outcome(done), "update d, update d/f, update d/l")
	Equal(t, "what is said of it", *done.Changes[1].Access, report.AccessChange{OldMode: 0o644, NewMode: 0o644, OldOwner: platform.Owner{User: 4242, Group: 4343}})
	p.Full().Expect(t, "restored", saved)
}

func TestPowersComeBackOnlyWhenExact(t *testing.T) {
	needRoot(t)
	top := New(t)
	backup := top.Sub("backup", "ping=1", "su=1", "su:4755")
	backup.Run("setcap", "cap_net_raw=ep", "ping")
	p := NewProject(top.Sub("tree"))
	Equal(t, "outcome", Outcome(p.Restore(backup.Path, plain)), "create ping, create su, ping (metadata), su (metadata)")
	Equal(t, "powers", p.Run("getcap", "ping")+p.Run("find", "-perm", "/6000"), "")
	Equal(t, "exact", Outcome(p.Restore(backup.Path, restore.Options{Exact: true})), "update ping, update su")
	p.Full().Expect(t, "exact", backup.Full())

	// Git records no capabilities, and other content must not get the present ones.
	p.Commit().Edit("ping", "other", nil)
	p.Run("setcap", "cap_net_raw=ep", "ping")
	Equal(t, "other content", Outcome(p.Restore("git:HEAD", plain)), "update ping, ping (metadata)")
	Equal(t, "powers", p.Run("getcap", "ping"), "")
}

func TestAUserKeepsTheirGroup(t *testing.T) {
	if !AsUser(t) {
		return
	}
	groups := platform.Identity().Groups
	groups = slices.DeleteFunc(slices.Clone(groups), func(id uint32) bool { return id == platform.Identity().Group })
	if len(groups) == 0 {
		t.Skip("the user has only one group")
	}
	p := NewProject(New(t).Put("f=1", "k="))
	Check(os.Chown(p.Abs("f"), -1, int(groups[0])))
	id := p.Save()
	p.Put("f!")
	p.Restore(id, plain)
	Equal(t, "the group", p.Info("f").Owner.Group, groups[0])
}

func TestOneRestoreRepairsLockedFolders(t *testing.T) {
	if !AsUser(t) {
		return
	}
	p := NewProject(New(t).Put("a/b/c/f=1"))
	saved := p.Full()
	id := p.Save()
	p.Put("a/b/c/f=2", "a/b/c:644", "a/b:000", "a:644")
	p.With(func(project *restore.Project) {
		done := Must(project.Restore(t.Context(), id, plain))
		Equal(t, "outcome", Outcome(done), "update a, update a/b, update a/b/c, update a/b/c/f")
		p.Full().Expect(t, "restored", saved)
		Equal(t, "undone", Outcome(Must(project.Undo(t.Context(), done.Undo))), Outcome(done))
	})
	for _, path := range []string{"a", "a/b", "a/b/c"} {
		Equal(t, path+" is locked again", p.Info(path).Perm&0o100, 0)
		p.Put(path + ":755")
	}
	Equal(t, "content", p.Read("a/b/c/f"), "2")
}

func TestUndoReachesIntoFoldersThatWereLockedSince(t *testing.T) {
	if !AsUser(t) {
		return
	}
	for _, mode := range []string{"555", "000"} {
		p := NewProject(New(t).Put("d/f=1"))
		id := p.Save()
		p.Put("d/f=work")
		point := p.Restore(id, plain).Undo
		p.Put("d:" + mode)
		p.With(func(project *restore.Project) {
			Equal(t, mode, Outcome(Must(project.Undo(t.Context(), point))), "update d/f")
		})
		Equal(t, "it is locked again", fmt.Sprintf("%03o", p.Info("d").Perm), mode)
		Equal(t, "content", p.Put("d:755").Read("d/f"), "work")
	}
}

func TestAFileThatIsBeingWrittenIsLeft(t *testing.T) {
	p := NewProject(New(t).Put("log=one\n"))
	id := p.Save()
	p.Put("log=one\ntwo\n", "new=")
	early := Must(p.Plan(id, plain))
	for _, name := range []string{"log", "new"} {
		f := Must(os.OpenFile(p.Abs(name), os.O_WRONLY|os.O_APPEND, 0))
		defer f.Close()
	}
	Equal(t, "opened after the plan", Outcome(Must(early.Apply(t.Context()))), "log in-use, new in-use")
	Equal(t, "opened before it", Outcome(p.Restore(id, plain)), "log in-use, new in-use")
	Equal(t, "on request", Outcome(p.Restore(id, restore.Options{ReplaceInUse: true})), "update log, delete new")
}

func TestNoNameJoinsAFileThatIsBeingWritten(t *testing.T) {
	p := NewProject(New(t).Put("a=1", "b=>a"))
	id := p.Save()
	p.Put("b!")
	writer := Must(os.OpenFile(p.Abs("a"), os.O_WRONLY, 0))
	Equal(t, "while it is open", Outcome(p.Restore(id, plain)), "create b, b (hardlink-split)")
	Equal(t, "undone", Outcome(p.Undo()), "delete b")
	Check(writer.Close())
	Equal(t, "afterwards", Outcome(p.Restore(id, plain)), "create b")
	Equal(t, "groups", groupsOf(p.Tree), "a=b")
}

func TestAWriteThroughAMemoryMapIsADifference(t *testing.T) {
	p := NewProject(New(t).Put("db=...."))
	f := Must(os.OpenFile(p.Abs("db"), os.O_RDWR, 0))
	mapped := Must(syscall.Mmap(int(f.Fd()), 0, 4, syscall.PROT_WRITE, syscall.MAP_SHARED))
	Check(f.Close())
	copy(mapped, "old!")
	p.Settle()
	id := p.Save()
	copy(mapped, "NEW!") // the page is dirty already, so no time moves
	Check(syscall.Munmap(mapped))
	Equal(t, "outcome", Outcome(p.Restore(id, plain)), "update db")
	Equal(t, "content", p.Read("db"), "old!")
}

func TestARealDatabaseIsNotRestoredUnderANewerLog(t *testing.T) {
	p := NewProject(New(t).Put(".gitignore=db-*"))
	p.Run("sqlite3", "db", "pragma journal_mode=wal; create table t(x); insert into t values (1), (2)")
	id := p.Save()
	// Closing without a checkpoint leaves the log, as a crash does.
	p.Run("sqlite3", "db", ".dbconfig no_ckpt_on_close on", "insert into t values (3); pragma wal_checkpoint(truncate); delete from t")
	Equal(t, "outcome", Outcome(p.Restore(id, plain)), "db in-use")
	p.Run("sqlite3", "db", "pragma integrity_check")
	Equal(t, "once it was opened and closed", Outcome(p.Restore(id, plain)), "update db")
	Equal(t, "rows", p.Run("sqlite3", "db", "select count(*) from t"), "2\n")
}

func TestTimesAreGivenToSymlinksAndZeroIsATime(t *testing.T) {
	top := New(t)
	top.Sub("backup", "a=1", "l->a").Run("tar", "--mtime=@0", "-cf", "../b.tar", "a", "l")
	p := NewProject(top.Sub("tree"))
	p.Restore(top.Abs("b.tar"), restore.Options{PreserveTimes: true})
	Equal(t, "times", p.Run("stat", "-c", "%Y", "a", "l"), "0\n0\n")
}

func TestASymlinkWithSeveralNamesIsNoted(t *testing.T) {
	p := NewProject(New(t).Put("l->x", "m=>l"))
	id := p.Save()
	p.Put("!")
	Equal(t, "outcome", Outcome(p.Restore(id, plain)), "create l, create m, l (hardlink-split), m (hardlink-split)")
}

func TestAnOwnerThatCannotBeSetGivesNobodyMore(t *testing.T) {
	needRoot(t)
	top := New(t)
	backup := top.Sub("backup", "f=1")
	backup.Run("chown", "4242:4343", "f")
	backup.Put("f:6770")
	p := NewProject(top.Sub("tree")).Before(func(operation, _ string) error {
		if operation == "chown" {
			return syscall.EPERM
		}
		return nil
	})
	Equal(t, "outcome", applyTo(p, backup, restore.Options{Exact: true}), "create f, f (metadata)")
	Equal(t, "the mode", p.Info("f").Perm, 0o700)
}

func TestAnInheritedACLGoesOrGrantsNothingUnlessNoneWasRecorded(t *testing.T) {
	top := New(t)
	Need(t, top.Traits().ACLs, "no ACLs here")
	backup := top.Sub("backup", "f=1")
	backup.Run("tar", "-cf", "../b.tar", "f")
	p := NewProject(top.Sub("tree"))
	p.Run("setfacl", "-d", "-m", "u:4242:rwx", ".")
	stuck := p.Before(func(operation, _ string) error {
		if operation == "removexattr" {
			return syscall.EIO
		}
		return nil
	})
	Equal(t, "outcome", applyTo(stuck, backup, plain), "create f, f (metadata)")
	Equal(t, "the mask", p.Info("f").Perm&0o070, 0)
	p.Put("f!")
	p.Restore(top.Abs("b.tar"), plain)
	Equal(t, "a plain tar's file inherits", strings.Contains(p.Run("getfacl", "-n", "f"), "4242"), true)
}

func TestALockedFolderIsOpenedOnlyToChangeOrDeleteIt(t *testing.T) {
	if !AsUser(t) {
		return
	}
	top := New(t)
	backup := top.Sub("backup", "k=", "same/f=1", "same:500")
	p := NewProject(top.Sub("tree", "k=", "same/f=2", "same:500", "gone/f=1", "gone:000"))
	done := Must(Must(p.Plan(backup.Path, deleting)).Apply(t.Context()))
	Equal(t, "outcome", Outcome(done), "delete gone/f, same/f failed: permission denied")
	p.With(func(project *restore.Project) { Must(project.Undo(t.Context(), done.Undo)) })
	Equal(t, "the mode that comes back", p.Info("gone").Perm, 0)
}

func TestAReadOnlyVolumeIsForeseen(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup", "d/f=1", "d:700")
	top.Put("real/d/f=2", "tree/")
	top.Mount("tree", "--bind", "-o", "ro", top.Abs("real"))
	Equal(t, "outcome", Outcome(restoreFolder(top.Sub("tree"), backup, plain)), "d failed: read-only file system, d/f failed: read-only file system")
}

func TestEachFolderIsAskedForItsOwnDefaultACL(t *testing.T) {
	top := New(t)
	Need(t, top.Traits().ACLs, "no ACLs here")
	var files []string
	for _, folder := range "abcdefgh" {
		files = append(files, string(folder)+"/f=1")
	}
	p := NewProject(top.Sub("tree", files...))
	p.Run("setfacl", "-d", "-m", "u:4242:rw", "b", "d", "f", "h")
	want := p.Full()
	saved := p.Save()
	p.Run("find", "-type", "f", "-delete")
	p.Restore(saved, plain)
	p.Full().Expect(t, "tree", want)
}

func TestAFileIsPrivateUntilItHasItsOwnerAndACL(t *testing.T) {
	needRoot(t)
	for name, prepare := range map[string]func(backup, tree *Tree){
		"another owner":    func(backup, _ *Tree) { backup.Run("chown", "4242:4242", "f") },
		"an inherited ACL": func(_, tree *Tree) { tree.Run("setfacl", "-d", "-m", "u:4242:rw", ".") },
	} {
		top := New(t)
		Need(t, top.Traits().ACLs, "no ACLs here")
		backup := top.Sub("backup", "f=secret", "f:660")
		p := NewProject(top.Sub("tree"))
		prepare(backup, p.Tree)
		watched := meddle(p, "write", func() {
			for path := range p.State() {
				Equal(t, name, p.Info(path).Perm, 0o600)
			}
		})
		Equal(t, "outcome", applyTo(watched, backup, plain), "create f")
	}
}

func TestATarWithoutACLsDoesNotTurnAMaskIntoTheGroupsRights(t *testing.T) {
	top := New(t)
	p := NewProject(top.Sub("tree"))
	makePrivate(p.Tree, "key")
	want := attributesOf(p.Tree, "key")
	p.Run("tar", "--xattrs", "--xattrs-include=user.*", "-cf", "../b.tar", ".")
	p.Edit("key", "edited", nil)
	p.Restore(top.Abs("b.tar"), plain)
	Equal(t, "by default", attributesOf(p.Tree, "key"), want)
	exact := p.Restore(top.Abs("b.tar"), restore.Options{Exact: true})
	Equal(t, "what an exact restore changes", exact.Changes[0].What.Names()[0], "acl")
}

func TestIncrementsOfGNUTarReplayDeletions(t *testing.T) {
	top := New(t)
	original := NewProject(top.Sub("original", "keep=1", "gone=1"))
	original.Settle()
	original.Run("tar", "-g", "../snapshot", "-cf", "../full.tar", ".")
	original.Put("gone!").Run("tar", "-g", "../snapshot", "-cf", "../later.tar", ".")
	p := NewProject(top.Sub("tree"))
	Equal(t, "without the full dump", Outcome(p.Restore(top.Abs("later.tar"), plain)), "keep (not-saved)")
	p.Restore(top.Abs("full.tar"), plain)
	Equal(t, "after it", Outcome(p.Restore(top.Abs("later.tar"), deleting)), "delete gone")
}

func TestATimeBefore1980IsNamedOnFATAndNotRestoredAgain(t *testing.T) {
	top := New(t)
	top.Sub("backup", "d/a=1").Run("tar", "--mtime=@0", "-cf", "../b.tar", "d")
	p := NewProject(ExFAT(t))
	exact := restore.Options{Exact: true}
	Equal(t, "outcome", Outcome(p.Restore(top.Abs("b.tar"), exact)), "create d/a, d (metadata), d/a (metadata)")
	Equal(t, "again", Outcome(p.Restore(top.Abs("b.tar"), exact)), "d (metadata), d/a (metadata)")
}

func TestAFolderWhoseFIFOsAndSymlinksHaveSeveralNamesIsNoted(t *testing.T) {
	top := New(t)
	backup := top.Sub("backup", "l->x", "m=>l", "snapshot->x")
	backup.Run("sh", "-c", "mkfifo p && ln p q && ln -P snapshot ../yesterday")
	done := restoreFolder(top.Sub("tree"), backup, restore.Options{Exact: true})
	Equal(t, "outcome", Outcome(done), "create l, create m, create p, create q, create snapshot, "+
		"l (hardlink-split), m (hardlink-split), p (hardlink-split), q (hardlink-split)")
}

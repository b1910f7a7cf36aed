package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
)

func (p project) refuses(checkpoint id) bool {
	var err error
	p.with(Read, func(s *Store) { err = s.CheckProject(p.T.Context(), p.Root, must(s.Get(checkpoint))) })
	if !errors.Is(err, ErrOtherProject) {
		check(err)
	}
	return err != nil
}

func identifiable(t *testing.T, specs ...string) project {
	t.Helper()
	p := newProject(treetest.New(t).Sub("app", specs...))
	treetest.Need(t, identify(p.Dir) != "", "the volume cannot tell folders apart")
	return p
}

func (p project) beside(name string) string { return filepath.Join(filepath.Dir(p.Path), name) }

// release closes the project's folder, so that it can be moved and its inode used again.
func (p project) release() {
	check(p.Close())
	p.Dir = must(platform.OpenRoot(platform.OS(), p.home)).Dir // for the test's cleanup to close
}

// moveTo renames the project's folder.
func (p project) moveTo(name string) project {
	p.settle() // so that a folder that is made next is younger
	p.release()
	check(os.Rename(p.Path, p.beside(name)))
	return p.at(p.beside(name))
}

// madeAgain returns the project in a new, empty folder at its path.
func (p project) madeAgain() project {
	check(os.Mkdir(p.Path, 0o755))
	return p.at(p.Path)
}

func TestAMovedProjectKeepsItsCheckpoints(t *testing.T) {
	p := identifiable(t, "f=1")
	p.save()
	p.with(Write, func(s *Store) { check(s.WriteState("note", []byte("kept"))) })
	pointer := must(os.ReadFile(p.projectFile()))
	moved := p.moveTo("renamed")
	files := len(p.storedFiles())
	equal(t, "read", []any{moved.saved(1)["f"], moved.refuses(1), len(p.storedFiles())}, []any{"1", false, files})
	equal(t, "written", moved.save(), 2)
	moved.with(Read, func(s *Store) { equal(t, "state", string(must(s.ReadState("note"))), "kept") })
	projects := must(Projects(p.home))
	equal(t, "projects", []any{len(projects), projects[0].Root}, []any{1, moved.Path})
	// A kill in the middle of the move leaves the old project file.
	check(os.Mkdir(filepath.Dir(p.projectFile()), 0o700))
	check(os.WriteFile(p.projectFile(), pointer, 0o600))
	equal(t, "a new project at the old path", p.madeAgain().save(), 1)
	equal(t, "moved again", moved.moveTo("again").save(), 3)
}

func TestAMovedProjectKeepsItsCheckpointsThoughItsPathIsUsedAgain(t *testing.T) {
	p := identifiable(t, "f=old")
	p.save()
	moved := p.moveTo("moved")
	p = p.madeAgain()
	p.Put("f=new")
	equal(t, "the newcomer's id", p.save(), 2)
	equal(t, "read", []any{moved.ids(), moved.saved(1)["f"], moved.refuses(1)}, []any{[]id{1}, "old", false})
	moved.drop()
	equal(t, "written", []any{moved.save(), moved.saved(2)["f"], p.saved(2)["f"]}, []any{id(2), "old", "new"})
	check(Forget(t.Context(), p.options(Alone)))
	equal(t, "once the newcomer is forgotten", []any{moved.ids(), moved.damage()}, []any{[]id{2, 1}, []string(nil)})
}

func TestAMovedRepositoryStillSharesWithNewWorkTrees(t *testing.T) {
	p := identifiable(t, "f=1")
	p.Commit()
	p.save()
	moved := p.moveTo("renamed")
	linked := moved.addWorkTree("w")
	linked.save()
	equal(t, "pool", linked.place().pool, moved.place().pool)
}

func TestNeitherACopyNorAFolderWithTheOldInodeTakesAStore(t *testing.T) {
	treetest.Need(t, !treetest.IsWine(), "Wine reuses IDs, which NTFS does not")
	p := identifiable(t, "f=1")
	p.save()
	p.settle()
	check(os.CopyFS(p.beside("copy"), os.DirFS(p.Path)))
	equal(t, "the copy's first id", p.at(p.beside("copy")).save(), 1)
	p.release()
	check(os.RemoveAll(p.Path))
	check(os.Mkdir(p.beside("unrelated"), 0o755))
	equal(t, "an unrelated folder's first id", p.at(p.beside("unrelated")).save(), 1)
	equal(t, "the original's", p.madeAgain().ids(), []id{1})
}

func TestWhichFoldersAreTheSameProject(t *testing.T) {
	for name, c := range map[string]struct {
		fill    func(p project)
		refused bool
	}{
		"an empty folder":       {fill: func(project) {}},
		"only ignored files":    {fill: func(p project) { p.Put("build/a=1", "build/b=1") }},
		"an empty repository":   {fill: func(p project) { p.Git("init -q") }},
		"most of its files":     {fill: func(p project) { p.Put("README=1", "src/one.c=1", "new=1") }},
		"a clone that moved on": {fill: func(p project) { p.Git("clone -q ../origin ."); p.Put("README=2", "src!", "x=1").Commit() }},
		"other files":           {fill: func(p project) { p.Put("README=2", "two.py=2") }, refused: true},
		"half of its files":     {fill: func(p project) { p.Put("README=1", "two.py=2") }, refused: true},
		"another repository":    {fill: func(p project) { p.Put("README=2", "two.py=2").Commit() }, refused: true},
	} {
		p := identifiable(t, "README=1", "src/one.c=1", ".gitignore=build/")
		p.Commit()
		p.Git("clone -q . ../origin")
		p.save()
		p.Put("unpushed=1").Commit()
		newest := p.save()
		undo := p.keep("README").ID
		p.Put("README=rewritten", "src!", ".git!", "unpushed!")
		equal(t, "the same folder is refused", p.refuses(newest), false)
		p.moveTo("old")
		p = p.madeAgain()
		c.fill(p)
		equal(t, name, []bool{p.refuses(newest), p.refuses(undo)}, []bool{c.refused, c.refused})
		own := p.save()
		equal(t, name+", after a save", []bool{p.refuses(newest), p.refuses(own)}, []bool{c.refused, false})
	}
}

func TestWhereFoldersCannotBeToldApartOnlyAnotherRepositoryIsRefused(t *testing.T) {
	p := projectWith(t, "a=1")
	p.Commit()
	p.with(Write, func(s *Store) {
		r := must(s.Get(must(s.Save(t.Context(), p.Root, SaveOptions{})).ID))
		r.folder = ""
		check(s.log.amend(r))
	})
	p.Put("a=2").Commit()
	equal(t, "the same repository", p.refuses(1), false)
	p.Put(".git!")
	equal(t, "none", p.refuses(1), false)
	p.Commit()
	p.save()
	equal(t, "another", p.refuses(1), true)
}

// reborn is a later folder with the same inode.
type reborn struct{ platform.Dir }

func (d reborn) Generation() (int64, error) {
	generation, err := d.Dir.Generation()
	return generation + 1, err
}

func TestAnInodeAloneIsNoIdentity(t *testing.T) {
	p := identifiable(t)
	if identify(p.Dir) == identify(reborn{p.Dir}) {
		t.Error("two folders have one identity")
	}
}

func TestAPruneListsAMovedProjectWhereItIs(t *testing.T) {
	p := identifiable(t, "f=1")
	p.save()
	moved := p.moveTo("renamed")
	moved.drop()
	projects := must(Projects(p.home))
	equal(t, "projects", []any{len(projects), projects[0].Root}, []any{1, moved.Path})
}

func TestAProjectThatIsMadeAgainNeedsNoProjectFile(t *testing.T) {
	p := identifiable(t, "f=1")
	p.save()
	check(os.Remove(p.projectFile()))
	p.moveTo("gone")
	equal(t, "ids", p.madeAgain().ids(), []id{1})
}

func TestAMovedProjectDoesNotGetBackWhatItDropped(t *testing.T) {
	p := identifiable(t, "f=old")
	p.save()
	p.drop(p.save())
	p.save()
	moved := p.moveTo("moved")
	p.madeAgain().save()
	moved.drop(3)
	moved = moved.moveTo("again")
	equal(t, "after another move", moved.ids(), []id{1})
	check(Forget(t.Context(), moved.options(Alone)))
	equal(t, "once it is forgotten", moved.ids(), nil)
}

func TestAMovedProjectUsesNoIDAgain(t *testing.T) {
	p := identifiable(t, "f=old")
	p.save()
	p.drop(p.save())
	moved := p.moveTo("moved")
	p.madeAgain().save()
	equal(t, "the next id", moved.save(), 3)
}

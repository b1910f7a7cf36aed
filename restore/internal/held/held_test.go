package held_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/internal/store"
)

func TestMain(m *testing.M) { Main(m) }

// withKeptCopy returns a project in which the turn with the id has deleted .env.
func withKeptCopy(t *testing.T) (p *Project, id string) {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	p = NewProject(New(t).Sub("app", ".gitignore=.env", ".env=secret"))
	p.Commit()
	return p, p.Agent("one").Turn(".env!")
}

func keptSets(p *Project) int {
	return len(Must(filepath.Glob(filepath.Join(p.Config.Home, store.HeldDir, "*", "*.content"))))
}

// moveAndReplace moves a project away, and has a turn delete the .env of a new one at its path.
func moveAndReplace(p *Project) (moved *Project) {
	Need(p.T, store.FolderID(p.Path) != "", "the volume cannot tell folders apart")
	if err := os.Rename(p.Path, p.Path+"-moved"); err != nil {
		p.T.Skip("an open folder cannot be moved here:", err)
	}
	Check(os.Mkdir(p.Path, 0o777))
	newcomer := &Project{Tree: Open(p.T, platform.OS(), p.Path), Config: p.Config}
	newcomer.Put(".gitignore=.env", ".env=other").Commit()
	newcomer.Agent("two").Turn(".env!")
	return &Project{Tree: Open(p.T, platform.OS(), p.Path+"-moved"), Config: p.Config}
}

func TestKeptCopiesFollowAProjectWhosePathIsUsedAgain(t *testing.T) {
	for _, savesFirst := range []bool{false, true} {
		p, id := withKeptCopy(t)
		moved := moveAndReplace(p)
		moved.With(func(project *restore.Project) {
			if savesFirst {
				Must(project.Save(t.Context(), restore.SaveOptions{}))
			}
			Equal(t, "kept files", len(Must(project.Status(t.Context(), "linkscan")).Kept), 1)
		})
		moved.Revert(id, restore.Options{})
		Equal(t, ".env", moved.Read(".env"), "secret")
	}
}

func TestForgettingAMovedProjectLeavesTheNewcomerItsCopies(t *testing.T) {
	p, _ := withKeptCopy(t)
	moved := moveAndReplace(p)
	Check(restore.Forget(t.Context(), moved.Path, p.Config))
	Equal(t, "kept sets", keptSets(p), 2)
}

func TestCopiesAreForgottenWithAStoreThatMustBeSearchedFor(t *testing.T) {
	p, _ := withKeptCopy(t)
	Equal(t, "kept sets before", keptSets(p), 1)
	Check(os.RemoveAll(filepath.Join(p.Config.Home, "projects")))
	Check(os.RemoveAll(filepath.Join(p.Config.Home, "folders")))
	Check(restore.Forget(t.Context(), p.Path, p.Config))
	Equal(t, "kept sets", keptSets(p), 0)
}

package restore_test

import (
	"fmt"
	"os"
	"sync"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/internal/hookstate"
	"github.com/linkscan/linkscan/restore/internal/store"
)

func setHook(t *testing.T, root string, c restore.Config, install bool) {
	t.Helper()
	project := Must(restore.Open(root, c))
	defer project.Close()
	o := restore.HookOptions{Program: "/bin/linkscan"}
	if install {
		Must(project.InstallHook(t.Context(), o))
	} else {
		Must(project.UninstallHook(t.Context(), o))
	}
}

func TestAMovedProjectIsUninstalled(t *testing.T) {
	for name, c := range map[string]struct{ installsAgain, pathIsUsedAgain bool }{
		"at once":              {},
		"after an install":     {installsAgain: true},
		"but not its newcomer": {pathIsUsedAgain: true},
	} {
		client := New(t)
		t.Setenv("CLAUDE_CONFIG_DIR", client.Path)
		p := NewProject(New(t).Put("old/"))
		Need(t, store.FolderID(p.Abs("old")) != "", "the volume cannot tell folders apart")
		setHook(t, p.Abs("old"), p.Config, true)
		Check(os.Rename(p.Abs("old"), p.Abs("new")))
		if c.pathIsUsedAgain {
			p.Put("old/")
		}
		if c.installsAgain {
			setHook(t, p.Abs("new"), p.Config, true)
		}
		setHook(t, p.Abs("new"), p.Config, false)
		Equal(t, name+": the hook is in the settings", len(client.State()) > 0, c.pathIsUsedAgain)
	}
}

func TestInstallsAtOnceAreAllListed(t *testing.T) {
	const count = 8
	t.Setenv("CLAUDE_CONFIG_DIR", New(t).Path)
	p := NewProject(New(t))
	var installs sync.WaitGroup
	for i := range count {
		root := p.Sub(fmt.Sprint(i)).Path
		installs.Go(func() { setHook(t, root, p.Config, true) })
	}
	installs.Wait()
	Equal(t, "projects", len(Must(hookstate.Projects(p.Config.Home))), count)
}

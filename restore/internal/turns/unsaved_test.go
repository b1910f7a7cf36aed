package turns_test

import (
	"os"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore"
)

func TestAnUnsavedPathThatTheTurnChangedIsNamed(t *testing.T) {
	for _, c := range []struct{ turn, outcome, uncovered, listed string }{
		{"big=small", "big (not-saved)", "big too-large", "big"},
		{"data!", "data (not-saved)", "data ignored", "data"},
		{"data=file", "data (not-saved)", "data ignored", "data"},
		{".gitignore! data/d=2", "create .gitignore", "data ignored", ".gitignore"},
	} {
		config := New(t).Put("linkscan/config.toml=save.max-file-size = '10'")
		t.Setenv("XDG_CONFIG_HOME", config.Path)
		a := newAgent(t, ".gitignore=data/ data/d=1 big=over-ten-bytes")
		id := a.Turn(specs(c.turn)...)
		done := a.Revert("", restore.Options{})
		Equal(t, c.turn, Outcome(done), c.outcome)
		Equal(t, c.turn+": not covered", Uncovered(done), c.uncovered)
		Equal(t, c.turn+": the turn's files", changed(a.Project, id), c.listed)
	}
}

func TestTheOnlyCopyOfAnUnsavedFileIsNotDeleted(t *testing.T) {
	for _, c := range []struct{ from, to, outcome string }{
		{"data", "backup", "delete new, create old, delete renamed, backup/d conflict, data (not-saved)"},
		{"data/d", "d", "delete new, create old, delete renamed, d conflict, data (not-saved)"},
		{".env", "env", "create .env, delete env, delete new, create old, delete renamed, data (not-saved)"},
	} {
		a := newAgent(t, ".gitignore=data/|.env data/d=precious .env=secret old=saved")
		for i, path := range []string{"data/d", "old", ".env"} {
			Check(os.Chtimes(a.Abs(path), time.Time{}, time.Now().Add(-time.Duration(i+1)*time.Hour)))
		}
		id := a.Prompt("go")
		call := a.Begin("")
		Check(os.Rename(a.Abs(c.from), a.Abs(c.to)))
		Check(os.Rename(a.Abs("old"), a.Abs("renamed")))
		a.Put("new=1", "data!")
		a.End(call)
		a.Stop()
		Equal(t, c.from, reverted(a.Project, id), c.outcome)
	}
}

func TestAnEditOutsideTheCheckpointsIsNamed(t *testing.T) {
	top := New(t).Put("out/f=0", "project/linked->../out")
	a := NewProject(top.Sub("project").Commit()).Agent("one")
	earlier := a.Turn("earlier=1")
	for edited, named := range map[string]string{
		"linked/f":     top.Abs("out/f"),
		"../out/f":     top.Abs("out/f"),
		".git/hooks/x": ".git/hooks/x",
	} {
		id := a.Prompt("go")
		a.End(a.Begin(edited))
		a.Stop()
		Equal(t, edited, reverted(a.Project, id), named+" (not-saved)")
	}
	Equal(t, "the default", defaultTurn(a.Project, restore.TurnOptions{}), earlier)
}

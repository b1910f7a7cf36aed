package turns_test

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

const secret = "KEY=7f3a9c1e5b"

func withSecret(t *testing.T) *Agent {
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	a := newAgent(t, ".gitignore=.env|*.log|data/ a=0")
	a.Put(".env="+secret, ".env:600")
	return a
}

func eachFile(dir string, visit func(path string)) {
	Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(path)
		}
		return err
	}))
}

// copies lists what the store and the temporary space have of held files: the endings of their
// files, "key", and "readable" for each file that has the secret in it.
func copies(a *Agent) string {
	var found []string
	eachFile(a.Config.Home, func(path string) {
		if strings.Contains(filepath.ToSlash(path), "/held/") {
			found = append(found, filepath.Ext(path))
		}
		if bytes.Contains(Must(os.ReadFile(path)), []byte(secret)) {
			found = append(found, "readable")
		}
	})
	eachFile(os.Getenv("XDG_RUNTIME_DIR"), func(string) { found = append(found, "key") })
	return strings.Join(found, " ")
}

// age makes all that the store holds older.
func age(a *Agent, by time.Duration) {
	eachFile(a.Config.Home, func(path string) { Check(os.Chtimes(path, time.Time{}, time.Now().Add(-by))) })
}

func prune(a *Agent) {
	a.With(func(p *restore.Project) { Must(p.Prune(a.T.Context())) })
}

func TestAnUntouchedSecretDoesNotStay(t *testing.T) {
	transcript := New(t)
	for name, end := range map[string]func(*Agent){
		"the turn ends":    func(a *Agent) { a.Stop() },
		"the turn fails":   func(a *Agent) { a.Send("StopFailure", a.Base) },
		"the client exits": func(a *Agent) { a.Send("SessionEnd", a.Base) },
		"another turn":     func(a *Agent) { a.Turn() },
		"a command":        func(a *Agent) { a.History() },
		"a prune": func(a *Agent) {
			interrupt(a, transcript)
			prune(a)
		},
		"the store goes": func(a *Agent) { Check(restore.Forget(a.T.Context(), a.Path, a.Config)) },
		"work elsewhere": func(a *Agent) {
			age(a, 2*time.Hour)
			(&Project{Tree: New(a.T), Config: a.Config}).Agent("two").Turn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := withSecret(t)
			a.Base.Transcript = transcript.Abs("log")
			transcript.Put("!")
			a.Prompt("go")
			a.Begin("")
			a.Put("a=1")
			prune(a)
			Equal(t, "during the turn", copies(a), ".open .sealed key")
			end(a)
			Equal(t, "afterwards", copies(a), "")
		})
	}
}

func TestASecretThatTheAgentExposesStaysOutOfTheStore(t *testing.T) {
	a := withSecret(t)
	a.Commit()
	a.Turn(".gitignore!")
	id := a.Turn(".env=other")
	Equal(t, "it is still held", len(a.Kept), 1)
	reverted(a.Project, id)
	Equal(t, "copies", copies(a), ".content readable .kept")
	a.With(func(project *restore.Project) {
		Equal(t, "held", Must(project.Status(t.Context(), "linkscan")).Held, []string{".env"})
	})
	a.Git("add .env")
	Equal(t, "once git tracks it", Outcome(a.Restore(a.Turn(".env!"), restore.Options{})), "create .env")
	Equal(t, "it is not held", len(a.Kept), 1)
}

func TestADestroyedSecretComesBack(t *testing.T) {
	for _, damage := range []string{".env!", ".env=other", ".env/", ".env:644"} {
		a := withSecret(t)
		before := a.Full()
		id := a.Prompt("go")
		a.Shell(damage)
		if len(a.Full().Differing(before)) == 0 {
			continue // this volume keeps no modes
		}
		Equal(t, "told at once", len(a.Kept), 1)
		a.Stop()
		Equal(t, "copies", copies(a), ".content readable .kept")
		a.Revert(id, restore.Options{})
		a.Full().Expect(t, "after "+damage+" and a revert", before)
		a.Undo()
		a.Restore(id, restore.Options{})
		a.Full().Expect(t, "after "+damage+" and a restore", before)
	}
}

func TestAnInterruptedTurnKeepsWhatItDestroyed(t *testing.T) {
	a := withSecret(t)
	a.Prompt("go")
	a.Begin("")
	a.Put(".env!")
	age(a, 2*time.Hour)
	(&Project{Tree: New(t), Config: a.Config}).Agent("two").Turn()
	Equal(t, "outcome", reverted(a.Project, ""), "create .env")
}

func TestAKeptCopyExpires(t *testing.T) {
	a := withSecret(t)
	id := a.Turn(".env!")
	age(a, 8*24*time.Hour)
	Equal(t, "outcome", reverted(a.Project, id), ".env (not-saved)")
	Equal(t, "the turn's files stay as they were", changed(a.Project, id), ".env")
	a.Turn()
	Equal(t, "copies", copies(a), "")
}

func TestOnlyTheTurnsChangeKeepsACopy(t *testing.T) {
	a := withSecret(t)
	a.Prompt("go")
	a.Shell(".env!")
	a.Shell(".env="+secret, ".env:600")
	a.Stop()
	Equal(t, "after it was put back", copies(a), "")

	id := a.Prompt("go")
	a.Put(".env=rotated")
	a.Shell("a=1")
	Equal(t, "after my own change", copies(a), ".open .sealed key")
	a.Shell(".env!")
	a.Stop()
	reverted(a.Project, id)
	Equal(t, "what comes back", a.Read(".env"), "rotated")
}

func TestMyLaterChangeToASecretIsKept(t *testing.T) {
	a := withSecret(t)
	id := a.Prompt("go")
	a.Shell(".env=first")
	a.Put(".env=mine")
	a.Shell(".env=mine and second")
	a.Stop()
	Equal(t, "between two of the turn's", reverted(a.Project, id), ".env conflict")
	id = a.Turn(".env=third")
	a.Put(".env=mine")
	Equal(t, "after the turn", reverted(a.Project, id), ".env conflict")
}

func TestNoDiffShowsASecretUnlessItIsNamed(t *testing.T) {
	a := withSecret(t)
	id := a.Turn(".env=other")
	var shown bool
	look := func(d report.Difference) { shown = d.Old.Read != nil || d.New.Read != nil || !d.Secret }
	diff := func(spec string, paths ...string) bool {
		shown = len(paths) == 0
		Check(Must(a.Plan(spec, restore.Options{Paths: paths})).Differences(t.Context(), look))
		return shown
	}
	Equal(t, "in a diff", diff(id), false)
	Equal(t, "when it is named", diff(id, ".env"), true)
	a.With(func(project *restore.Project) {
		Must(project.TurnChanges(t.Context(), Must(project.Turn(t.Context(), id, restore.TurnOptions{})), look))
	})
	Equal(t, "in the turn", shown, false)
	Equal(t, "in a diff of the undo point", diff(a.Revert(id, restore.Options{}).Undo), false)
}

func TestAFileBehindALinkComesBack(t *testing.T) {
	for _, edited := range []string{"", "rc", "../out/rc"} {
		top := New(t).Put("out/rc=good", "project/rc->../out/rc")
		a := NewProject(top.Sub("project")).Agent("one")
		id := a.Prompt("go")
		call := a.Begin(edited)
		top.Put("out/rc=bad")
		a.End(call)
		a.Stop()
		Equal(t, "told", a.Kept[0].BehindLink, true)
		Equal(t, "by default", reverted(a.Project, id), "rc symlink")
		through := restore.Options{Links: restore.ThroughLinks, Paths: []string{"rc"}}
		Equal(t, "on request", Outcome(a.Revert(id, through)), "update rc")
		Equal(t, "content", top.Read("out/rc"), "good")
		var isShown []bool
		undo := Must(a.Plan(a.History()[0].ID.String(), restore.Options{}))
		Check(undo.Differences(t.Context(), func(d report.Difference) { isShown = append(isShown, !d.Secret) }))
		Equal(t, "in a diff of the undo point", isShown, []bool{false})
		top.Put("out/rc=mine")
		Equal(t, "after my own change", Outcome(a.Revert(id, through)), "rc conflict")
	}
}

func TestAnIgnoredLinkWithinTheTreeIsHeldAsALink(t *testing.T) {
	a := withSecret(t)
	a.Put("a.log->a", "web/.env->../.env")
	a.Turn("a=1", ".env=other")
	Equal(t, "told", len(a.Kept), 1)
	Equal(t, "after edits", reverted(a.Project, ""), "update .env, update a")
	id := a.Turn(".env!", "a.log!", "web/.env!")
	const all = "create .env, create a.log, create web/.env"
	Equal(t, "a restore", Outcome(Must(a.Plan(id, restore.Options{})).Report()), all)
	Equal(t, "a revert", reverted(a.Project, id), all)
}

func TestADeletedLinkKeepsNoCopyOfWhatWasBehindIt(t *testing.T) {
	for _, link := range []string{"saved", "ignored.log"} {
		a := withSecret(t)
		a.Put(link + "->" + New(t).Put("outside="+secret).Abs("outside"))
		a.Turn(link + "!")
		Equal(t, link, copies(a), ".content .kept")
		Equal(t, link, reverted(a.Project, ""), "create "+link)
	}
}

func TestAnIgnoredFileThatTheTurnMadeIsNotHeld(t *testing.T) {
	a := newAgent(t, ".gitignore=*.log")
	id := a.Prompt("go")
	a.Shell("test.log=1")
	a.Shell("test.log!")
	a.Stop()
	Equal(t, "told", a.Kept, nil)
	Equal(t, "outcome", reverted(a.Project, id), "nothing")
}

func TestWhatIsNotHeldIsNamed(t *testing.T) {
	a := withSecret(t)
	config := New(t)
	t.Setenv("XDG_CONFIG_HOME", config.Path)
	a.Put("data/d=1", "big.log="+strings.Repeat("x", 2<<10), "small.log=1", "third.log=12", "no.log=1", `.linkscan.toml=save.exclude = ["no.log"]`)
	for settings, want := range map[string]string{
		"max-file-size = '1K'\nmax-files = 2": "held .env small.log, not big.log data no.log third.log",
		"enabled = false":                     "held , not .env big.log data no.log small.log third.log",
	} {
		config.Put("linkscan/config.toml=[hold]\n" + settings)
		a.With(func(project *restore.Project) {
			status := Must(project.Status(t.Context(), "linkscan"))
			got := "held " + strings.Join(status.Held, " ") + ", not"
			for _, u := range status.Uncovered {
				got += " " + u.Path
			}
			Equal(t, settings, got, want)
		})
	}
	config.Put("linkscan/config.toml=[hold]\nenabled = false")
	a.Turn(".env!")
	Equal(t, "with holding off", copies(a), "")
}

func TestAKeptCopyMovesWithItsProject(t *testing.T) {
	a := withSecret(t)
	id := a.Turn(".env!")
	if err := os.Rename(a.Path, a.Path+"-moved"); err != nil {
		t.Skip("an open folder cannot be moved here:", err)
	}
	moved := &Project{Tree: Open(t, platform.OS(), a.Path+"-moved"), Config: a.Config}
	if len(moved.History()) == 0 {
		t.Skip("this volume cannot tell a moved folder")
	}
	Equal(t, "in the moved project", reverted(moved, id), "create .env")

	Check(os.Mkdir(a.Path, 0o777))
	other := (&Project{Tree: Open(t, platform.OS(), a.Path), Config: a.Config}).Agent("two")
	Equal(t, "in another at the old path", reverted(other.Project, other.Turn("new=1")), "delete new")
}

func TestAKeptCopyGoesWithItsPrompt(t *testing.T) {
	a := withSecret(t)
	a.Turn(".env!")
	drop(a, 1)
	Equal(t, "copies", copies(a), "")
}

func TestASecretThatIsDestroyedTwiceInOneTurn(t *testing.T) {
	a := withSecret(t)
	id := a.Prompt("go")
	a.Shell(".env!")
	a.Revert(id, restore.Options{})
	a.Shell(".env!")
	Equal(t, "after it was brought back in between", reverted(a.Project, id), "create .env")

	a.Kept = nil
	id = a.Prompt("go")
	a.Shell(".env=ruined")
	a.Put(".env=typed in again")
	a.Shell(".env!")
	a.Stop()
	Equal(t, "after I wrote it in between", reverted(a.Project, id), ".env conflict")
	for i, want := range []string{secret, "typed in again"} {
		a.Restore(a.Kept[i].Turn.String(), restore.Options{Paths: []string{".env"}})
		Equal(t, "a copy", a.Read(".env"), want)
	}
}

func TestFilesAreHeldAfreshWhenTheKeyIsLost(t *testing.T) {
	a := withSecret(t)
	id := a.Prompt("go")
	eachFile(os.Getenv("XDG_RUNTIME_DIR"), func(key string) { Check(os.Remove(key)) })
	a.Shell(".env!")
	Equal(t, "outcome", reverted(a.Project, id), "create .env")
}

func TestASecretComesBackAlthoughTheTurnBrokeGit(t *testing.T) {
	a := withSecret(t)
	a.Commit()
	id := a.Prompt("go")
	a.Begin("")
	a.Put(".env!", ".git/config=[")
	Equal(t, "outcome", Outcome(a.Restore(id, restore.Options{Paths: []string{".env"}})), "create .env")
}

func TestAnExposedSecretIsNeverSaved(t *testing.T) {
	for name, c := range map[string]struct {
		path string
		then func(*Agent)
	}{
		"its name is not UTF-8": {"caf\xe9.log", func(*Agent) {}},
		"the stat cache is lost": {".env", func(a *Agent) {
			eachFile(a.Config.Home, func(path string) {
				if filepath.Base(path) == "head" {
					Check(os.Remove(path))
				}
			})
		}},
		"it is deleted, and brought back": {".env", func(a *Agent) {
			a.Prompt("go")
			a.Shell(".env!")
			a.Put(".env=" + secret)
			a.Shell("a=2")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a := withSecret(t)
			if os.WriteFile(a.Abs(c.path), []byte(secret), 0o600) != nil {
				t.Skip("this volume refuses the name")
			}
			a.Turn(".gitignore!")
			c.then(a)
			id := a.Turn("a=1")
			a.With(func(project *restore.Project) {
				from := Must(project.Source(t.Context(), id, restore.SourceOptions{}))
				Equal(t, "it can be shown", project.Show(t.Context(), from, c.path, io.Discard) == nil, false)
			})
		})
	}
}

func TestAnUnreadableFileIsNotSaidToBeHeld(t *testing.T) {
	a := withSecret(t)
	a.Put(".env:000")
	if _, err := os.ReadFile(a.Abs(".env")); err == nil {
		t.Skip("this user can read any file")
	}
	a.With(func(project *restore.Project) {
		status := Must(project.Status(t.Context(), "linkscan"))
		Equal(t, "held", status.Held, nil)
		Equal(t, "the reason", status.Uncovered[0].Reason.String(), "unreadable")
	})
}

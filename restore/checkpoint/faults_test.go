package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/checkpoint"
)

// operate runs an operation, with fault called ahead of each change to the store or the
// tree. It returns whether the operation said that it was complete.
func operate(operation, home string, tree *Tree, fault func() error) bool {
	ctx, root := context.Background(), tree.Before(func(_, _ string) error { return fault() })
	store := Must(checkpoint.Open(ctx, home, tree.Path, map[bool]checkpoint.Access{true: checkpoint.Alone, false: checkpoint.Write}[operation == "prune"]))
	defer store.Close()
	store.Before(fault)
	var err error
	switch operation {
	case "save":
		_, err = store.Save(ctx, root, checkpoint.SaveOptions{})
	case "prune":
		_, err = store.Prune(ctx, checkpoint.Retention{Size: 1 << 30})
	default:
		from := Must(store.Get(map[string]checkpoint.ID{"restore": 1, "undo": 3}[operation]))
		plan := Must(restore.NewPlan(ctx, root, Must(store.Source(ctx, root, from)), restore.Options{Delete: true}))
		r, err := plan.Apply(ctx, restore.ApplyOptions{Keeper: Must(store.Keeper(root, operation))})
		return err == nil && len(r.Skipped)+len(r.Failed)+len(r.Notes) == 0
	}
	return err == nil
}

const victimVariable = "LINKSCAN_TEST_VICTIM"

// beVictim runs an operation, and kills this process at one of its steps.
func beVictim(plot string) {
	words := strings.Split(plot, "\n")
	var steps atomic.Int64
	operate(words[0], words[2], &Tree{Root: Must(platform.OpenRoot(platform.OS(), words[3]))}, func() error {
		if strconv.FormatInt(steps.Add(1), 10) == words[1] {
			Check(Must(os.FindProcess(os.Getpid())).Kill())
			select {}
		}
		return nil
	})
	os.Exit(0)
}

// A drill is a project that is ready for an operation, and the states on both sides of it.
type drill struct {
	project
	saved, before, after State
}

func newDrill(t *testing.T, operation string, seed int) drill {
	t.Helper()
	d := drill{project: newProject(New(t).Put("same=1", "edited=1", "gone/deep/f=1", "pair=1", "twin=>pair", "swap=1", "large="+noise(1, 300_000)))}
	shuffler := NewShuffler(d.Tree, seed)
	shuffler.Symlinks, shuffler.Hardlinks, shuffler.Modes = false, false, false
	if shuffler.Shuffle(d.Tree, min(seed, 6)); d.CanLink() {
		d.Put("link->same")
	}
	d.save()
	d.saved = d.State()
	shuffler.Shuffle(d.Put("edited=2", "gone!", "pair!", "twin!", "link!", "swap/f=2", "new/f=2", "large="+noise(2, 300_000)), min(seed, 6))
	d.saveWith(checkpoint.SaveOptions{Kind: checkpoint.Tool})
	d.before = d.Put("edited=3").State()
	switch d.after = d.before; operation {
	case "restore":
		d.after = d.saved
	case "undo":
		d.restore(1)
		d.before = d.saved
	}
	return d
}

// recover checks what a stopped operation left, and that nothing was lost.
func (d *drill) recover(what, operation string, rerun bool) {
	t, state := d.T, d.State()
	for _, path := range state.Differing(d.before) {
		// A file and a folder cannot swap in one step, and a new folder gets its mode last.
		swaps := state[path] == "" && strings.HasPrefix(d.before[path], "folder") != strings.HasPrefix(d.after[path], "folder")
		if _, name := d.Syntax.Split(path); state[path] != d.after[path] && !swaps && !restore.IsTemporary(name) {
			t.Errorf("%s: %q is neither old nor new: %.40q", what, path, state[path])
		}
	}
	Equal(t, what+": damage", d.damage(), nil)
	if newest := d.list()[0]; !rerun && newest.Message == operation {
		d.restore(newest.ID)
		d.State().Expect(t, what+", undone", d.before)
	} else if newest.Message != operation {
		state.Expect(t, what+", without an undo point", d.before)
	}
	d.with(checkpoint.Write, func(s *checkpoint.Store) { Must(s.Keeper(d.Root, "")) })
	Equal(t, what+": the rerun is complete", operate(operation, d.home, d.Tree, func() error { return nil }), true)
	d.State().Expect(t, what+", run again", d.after)
	NoLeftovers(d.Tree)
	d.restoreWith(1, restore.Options{Delete: true})
	d.State().Expect(t, what+", the first checkpoint", d.saved)
	Equal(t, what+": damage", d.damage(), nil)
}

// eachStep runs an operation again and again, to stop it one step later each time.
func eachStep(t *testing.T, seeds int, stop func(d *drill, operation string, step int) (reached bool)) {
	t.Helper()
	for _, operation := range []string{"save", "restore", "undo", "prune"} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			stops := 0
			for seed := range seeds {
				for step := 1; !t.Failed(); step++ {
					d := newDrill(t, operation, seed)
					if !stop(&d, operation, step) {
						break
					}
					d.recover(fmt.Sprintf("seed %d, step %d", seed, step), operation, step%2 == 0)
					stops++
				}
			}
			if t.Log(stops, "stops"); stops < 8 {
				t.Errorf("only %d steps were reached", stops)
			}
		})
	}
}

func TestAKillAtEveryStepLosesNothing(t *testing.T) {
	eachStep(t, Rounds(1, 8), func(d *drill, operation string, step int) bool {
		victim := exec.CommandContext(d.T.Context(), Must(os.Executable()))
		victim.Env = append(os.Environ(), fmt.Sprintf("%s=%s\n%d\n%s\n%s", victimVariable, operation, step, d.home, d.Path))
		out, err := victim.CombinedOutput()
		Equal(d.T, "the victim's output", string(out), "")
		return err != nil
	})
}

func TestAnErrorAtEveryStepLosesNothing(t *testing.T) {
	for name, lasts := range map[string]bool{"once": false, "from then on": true} {
		t.Run(name, func(t *testing.T) {
			eachStep(t, Rounds(1, 4), func(d *drill, operation string, step int) bool {
				var steps atomic.Int64
				complete := operate(operation, d.home, d.Tree, func() error {
					if n := steps.Add(1); n == int64(step) || lasts && n > int64(step) {
						return errors.New("no space left on device")
					}
					return nil
				})
				if complete {
					d.State().Expect(d.T, "after a claim of success", d.after)
				}
				return steps.Load() >= int64(step)
			})
		})
	}
}

func (p project) corrupt(file, text string) {
	data := Must(os.ReadFile(p.stored(file)))
	data[strings.LastIndex(string(data), text)] ^= 1
	Check(os.WriteFile(p.stored(file), data, 0o600))
}

func TestDamageIsNamedAndHealed(t *testing.T) {
	p := newProject(New(t).Put("d/bad="+noise(1, 500), "good=1", "other/lost-name=1"))
	p.settle()
	p.save()
	p.Put("good=2")
	p.save()
	p.corrupt("pack-1", noise(1, 500))
	p.corrupt("pack-1", "lost-name")
	Equal(t, "damage", p.damage(), []string{"d/bad[1 2]", "other[1 2]"})
	p.Put("d/bad=present", "other/new=present")
	Equal(t, "outcome", p.restore(1), "update good, d/bad backup-unreadable, other backup-unreadable")
	Equal(t, "the present files", p.Read("d/bad")+p.Read("other/new"), "presentpresent")
	// An undo point does not rely on the damaged copy of what it displaces.
	p.Put("good=" + noise(1, 500))
	p.restore(1)
	p.undo()
	Equal(t, "undone", p.Read("good") == noise(1, 500), true)
	Equal(t, "damage that is left", p.damage(), []string{"other[1 2]"})
}

func TestALostPackIsNamedAndNotTrusted(t *testing.T) {
	p := newProject(New(t).Put("d/f=1"))
	p.settle()
	p.save()
	Check(os.Remove(p.stored("pack-1")))
	Equal(t, "damage", p.damage(), []string{".[1]"})
	id := p.save()
	p.Put("!")
	Equal(t, "a later checkpoint", p.restore(id), "create d/f")
}

func TestTheLogSurvivesDamage(t *testing.T) {
	p := newProject(New(t))
	for _, message := range []string{strings.Repeat("long ", 2000), "second", strings.Repeat("\x00", 2000), "fourth"} {
		p.saveWith(checkpoint.SaveOptions{Message: message})
	}
	Check(os.WriteFile(p.stored("log"), append(Must(os.ReadFile(p.stored("log"))), strings.Repeat("unfinished ", 900)...), 0o600))
	Equal(t, "after an unfinished line", []any{p.damage(), p.save()}, []any{[]string(nil), checkpoint.ID(5)})
	p.corrupt("log", "second")
	p.corrupt("log", "manual")
	Equal(t, "after two damaged lines", []any{len(p.list()), len(p.damage()), p.save()}, []any{3, 1, checkpoint.ID(6)})
}

func TestANewerFormatIsRefused(t *testing.T) {
	p := newProject(New(t))
	p.save()
	Check(os.WriteFile(p.stored("project"), []byte("linkscan store 2\n"+p.Path), 0o600))
	if _, err := checkpoint.Open(t.Context(), p.home, p.Path, checkpoint.Write); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

// Every later version must pass this with the same files.
func TestAStoreOfFormat1Opens(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		Need(t, top.CanLink(), "the store holds a symlink")
		p := newProject(top)
		Check(os.CopyFS(p.stored(""), os.DirFS("../../testdata/store-1")))
		all := p.list()
		Equal(t, "checkpoints", []any{len(all), all[0].Kind, all[1].Message, all[2].Message}, []any{3, checkpoint.Undo, "second", "first"})
		Equal(t, "damage", p.damage(), nil)
		Equal(t, "outcome", p.restore(1), "create .gitignore, create a, create d/twin, create empty, create large, create link, create 한글, ignored (not-saved)")
		Equal(t, "content", []any{p.Read("a"), p.Read("large") == strings.Repeat("line\n", 500_000), groups(p.Tree)}, []any{"one\n", true, []string{"a=d/twin"}})
		Equal(t, "the second", p.restore(2), "create new, update 한글, ignored (not-saved)")
		p.restore(1)
		Equal(t, "the undo point", p.restore(3), "create new, update 한글")
	})
}

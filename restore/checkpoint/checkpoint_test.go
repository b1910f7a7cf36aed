package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/checkpoint"
)

func TestMain(m *testing.M) {
	if plot := os.Getenv(victimVariable); plot != "" {
		beVictim(plot)
	}
	Main(m)
}

// A project is a tree and its store, which each call opens anew, as a command would.
type project struct {
	*Tree
	home string
}

func newProject(tree *Tree) project { return project{tree, tree.T.TempDir()} }

func (p project) with(access checkpoint.Access, use func(*checkpoint.Store)) {
	store := Must(checkpoint.Open(p.T.Context(), p.home, p.Path, access))
	defer func() { Check(store.Close()) }()
	use(store)
}

func (p project) saveWith(o checkpoint.SaveOptions) (saved *checkpoint.Saved) {
	p.with(checkpoint.Write, func(s *checkpoint.Store) { saved = Must(s.Save(p.T.Context(), p.Root, o)) })
	return saved
}

func (p project) save() checkpoint.ID { return p.saveWith(checkpoint.SaveOptions{}).ID }

func (p project) restoreWith(id checkpoint.ID, o restore.Options) (r *restore.Report) {
	p.T.Helper()
	p.with(checkpoint.Write, func(s *checkpoint.Store) {
		keeper := Must(s.Keeper(p.Root, "test"))
		r = Restore(p.Tree, Must(s.Source(p.T.Context(), p.Root, Must(s.Get(id)))), o, keeper)
	})
	return r
}

func (p project) restore(id checkpoint.ID) string {
	p.T.Helper()
	return Outcome(p.restoreWith(id, restore.Options{Delete: true}))
}

func (p project) list() (all []checkpoint.Checkpoint) {
	p.with(checkpoint.Read, func(s *checkpoint.Store) { all = Must(s.List()) })
	return all
}

func (p project) undo() string {
	p.T.Helper()
	all := p.list()
	return p.restore(all[slices.IndexFunc(all, func(c checkpoint.Checkpoint) bool { return c.Kind == checkpoint.Undo })].ID)
}

func (p project) damage() (all []string) {
	p.with(checkpoint.Read, func(s *checkpoint.Store) {
		for _, d := range Must(s.Verify(p.T.Context(), nil)).Damage {
			all = append(all, fmt.Sprint(d.Path, d.Checkpoints))
		}
	})
	return all
}

func (p project) stored(name string) string {
	return filepath.Join(checkpoint.Dir(p.home, p.Path), name)
}

func (p project) size() (size int64) {
	p.with(checkpoint.Read, func(s *checkpoint.Store) { size = s.Size() })
	return size
}

// settle waits until the tree's times are old enough for the stat cache to trust.
func (p project) settle() {
	time.Sleep(min(p.Traits().TimeGrain, 50*time.Millisecond) + time.Millisecond)
}

// noise is content that does not compress, and so can be found in a pack.
func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return string(data)
}

// groups lists which names are one file.
func groups(tree *Tree) (all []string) {
	byID := map[platform.FileID][]string{}
	for path := range tree.State() {
		if info := tree.Info(path); info.Shared() {
			byID[info.ID] = append(byID[info.ID], path)
		}
	}
	for _, paths := range byID {
		all = append(all, strings.Join(slices.Sorted(slices.Values(paths)), "="))
	}
	return slices.Sorted(slices.Values(all))
}

func TestSaveMutateRestoreUndoRedo(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		for seed := 0; seed < Rounds(30, 1500) && !t.Failed(); seed++ {
			// Deep enough that no link's ".." leaves what is saved.
			p := newProject(top.Put("!").Sub("project"))
			inner := p.Sub("x/y/z/w/v/u")
			shuffler := NewShuffler(inner, seed)
			shuffler.Shuffle(inner, 15)
			p.save()
			shuffler.Shuffle(inner, 15)
			id, saved := p.save(), p.State()
			shuffler.Shuffle(inner, 15)
			mutated, linked := p.State(), groups(p.Tree)
			r := p.restoreWith(id, restore.Options{Delete: true, Links: restore.LinkPolicy(seed % 2)})
			restored, relinked, what := p.State(), groups(p.Tree), fmt.Sprintf("seed %d (%q)", seed, Outcome(r))
			onlySkipsDiffer(t, what, r, restored.Differing(saved), restored, mutated)
			if Equal(t, what+": failures", r.Failed, nil); r.Undo == "" {
				continue
			}
			what += ", undo: " + p.undo()
			p.State().Expect(t, what, mutated)
			Equal(t, what+": groups", groups(p.Tree), linked)
			what += ", redo: " + p.undo()
			p.State().Expect(t, what, restored)
			Equal(t, what+": groups", groups(p.Tree), relinked)
		}
	})
}

// onlySkipsDiffer checks that the skips are exactly what differs from the checkpoint,
// but for the folders that hold them, and that they were left alone.
func onlySkipsDiffer(t *testing.T, what string, r *restore.Report, differing []string, restored, mutated State) {
	t.Helper()
	for _, s := range r.Skipped {
		if !slices.Contains(differing, s.Path) || restored[s.Path] != mutated[s.Path] {
			t.Errorf("%s: %q was skipped, but matches or was changed", what, s.Path)
		}
	}
	for _, path := range differing {
		if !slices.ContainsFunc(r.Skipped, func(s restore.Skip) bool {
			_, holds := platform.Below(path, s.Path)
			_, held := platform.Below(s.Path, path)
			return holds || held && s.Reason == restore.NotRegular
		}) {
			t.Errorf("%s: %q differs, and was not named", what, path)
		}
	}
}

func TestCoverageAgreesWithGit(t *testing.T) {
	p := newProject(New(t))
	p.Git("init -q", "config core.excludesFile "+p.Abs(".git/global"))
	patterns := []string{"a", "b/", "/a", "*.o", "!*.o", "!a", "b/*", "**/c", "a/**", "!b/", "B", "*", "!*/", ".gitignore"}
	for seed := range Rounds(25, 500) {
		shuffler := NewShuffler(p.Tree, seed)
		shuffler.Names, shuffler.Symlinks, shuffler.Modes = []string{"a", "b", "c", "d.o"}, false, false
		shuffler.Shuffle(p.Tree, 8)
		// The tree and the store carry over, so that stale verdicts would show.
		rules := []string{".gitignore", "a/.gitignore", "b/c/.gitignore", ".git/info/exclude", ".git/global"}[shuffler.IntN(5)]
		p.Write(rules, patterns[shuffler.IntN(len(patterns))]+"\n"+patterns[shuffler.IntN(len(patterns))])
		p.Git(fmt.Sprint("config core.ignoreCase ", seed%5 == 0), "rm -rqf --cached --ignore-unmatch "+shuffler.Path())
		if path := shuffler.Path(); p.Info(path).Kind == platform.Regular {
			p.Git("add -f " + path)
		}
		p.settle()
		var want []string
		for _, path := range Lines(p.Git("ls-files -z --cached --others --exclude-standard")) {
			if p.Info(path).Kind == platform.Regular {
				want = append(want, path)
			}
		}
		empty, id := New(t), p.save()
		p.with(checkpoint.Read, func(s *checkpoint.Store) {
			var got []string
			for _, c := range Must(restore.NewPlan(t.Context(), empty.Root, Must(s.Source(t.Context(), empty.Root, Must(s.Get(id)))), restore.Options{})).Report().Changes {
				if !c.IsDir {
					got = append(got, c.Path)
				}
			}
			Equal(t, fmt.Sprint("seed ", seed), got, slices.Sorted(slices.Values(want)))
		})
	}
}

func TestAnEditThatKeepsSizeAndTimeIsCaught(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := newProject(top.Put("d/f=one"))
		for round, content := range []string{"two", "six", "ten", "one"} {
			if round%2 == 0 { // otherwise it lands in the clock tick of the save
				p.settle()
			}
			before, mtime := p.save(), p.Info("d/f").Mtime
			p.Edit("d/f", content, func(f platform.File) error { return f.SetModTime(mtime) })
			after := p.save()
			Equal(t, "restores", []string{p.restore(before), p.restore(after), p.Read("d/f")}, []string{"update d/f", "update d/f", content})
		}
	})
}

func TestAFileThatKeepsChangingIsNeverStoredTorn(t *testing.T) {
	p := newProject(New(t).Put("f="))
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			p.Edit("f", strings.Repeat(string(rune('a'+i%26)), 2<<20), nil)
			time.Sleep(time.Duration(i%8) * 3 * time.Millisecond)
		}
	})
	var whole []checkpoint.ID
	for range 15 {
		if saved := p.saveWith(checkpoint.SaveOptions{}); len(saved.LeftOut) == 0 {
			whole = append(whole, saved.ID)
		} else {
			Equal(t, "the reason", saved.LeftOut[0].Reason, checkpoint.Unreadable)
		}
	}
	stop()
	writer.Wait()
	for _, id := range whole {
		p.restore(id)
		if content := p.Read("f"); content != "" && strings.Trim(content, content[:1]) != "" {
			t.Errorf("checkpoint %s holds two versions at once", id)
		}
	}
}

func TestWhatIsIgnoredIsNeitherCopiedNorTouched(t *testing.T) {
	top := New(t).Put("outside=" + noise(1, 200))
	p := newProject(top.Sub("project", ".gitignore=.env\nbuild/\n*.log\n", ".env="+noise(2, 200), "build/out=1", "f="+noise(3, 200), "big="+noise(4, 999)))
	if p.CanLink() {
		p.Put("link->../outside")
	}
	if _, err := exec.LookPath("git"); err == nil {
		p.Commit()
	}
	repository, before := p.Sub(".git").Exact(), p.Exact()
	saved := p.saveWith(checkpoint.SaveOptions{MaxFileSize: 500})
	Equal(t, "left out", fmt.Sprint(saved.LeftOut), "[{.env ignored <nil>} {big too-large <nil>} {build ignored <nil>}]")
	p.Exact().Expect(t, "after saving", before)
	p.Sub(".git").Exact().Expect(t, ".git after saving", repository)
	pack := string(Must(os.ReadFile(p.stored("pack-1"))))
	for seed, want := range []bool{false, false, false, true} {
		Equal(t, fmt.Sprint("content ", seed, " is stored"), strings.Contains(pack, noise(seed, 200)), want)
	}
	// One folder is ignored only now, and one file only then.
	p.Put(".gitignore=data/\n", "data/precious=1", "old.log=1", ".env=changed", "build!", "big=small", "new=1")
	Equal(t, "outcome", p.restore(saved.ID), "update .gitignore, delete new, .env (not-saved), big (not-saved), build (not-saved), data (not-saved)")
	Equal(t, "by name", Outcome(p.restoreWith(saved.ID, restore.Options{Paths: []string{".env", "build/out"}})), ".env backup-missing, build/out backup-missing")
}

func TestIncludeExcludeAndAll(t *testing.T) {
	p := newProject(New(t).Put(".gitignore=.env*\nbuild/\n", ".env=1", "build/keep=1", "build/junk=1", "film.mp4=1"))
	some := p.saveWith(checkpoint.SaveOptions{Coverage: checkpoint.Coverage{Include: []string{".env*", "build/keep"}, Exclude: []string{"*.mp4"}}})
	all := p.saveWith(checkpoint.SaveOptions{Coverage: checkpoint.Coverage{All: true}})
	p.Put(".env=2", ".env.new=2", "build/keep=2", "build/new=2", "new.mp4=2")
	Equal(t, "some", p.restore(some.ID), "update .env, delete .env.new, update build/keep")
	Equal(t, "all", p.restore(all.ID), "delete build/new, delete new.mp4")
	Equal(t, "undone", p.undo(), "create build/new, create new.mp4")
}

func TestOtherPeoplesWorkIsLeftAlone(t *testing.T) {
	p := newProject(New(t).Put("f=1", "later/f=1").Commit())
	p.Sub("known", "f=1").Commit()
	p.Git("worktree add -q early")
	saved := p.saveWith(checkpoint.SaveOptions{})
	Equal(t, "left out", fmt.Sprint(saved.LeftOut), "[{early worktree <nil>}]")
	p.Put("early/f=2", "known/f=2", "known/new=2").Sub("later", "f=2").Commit()
	p.Sub("clone", "f=2").Commit()
	p.Git("worktree add -q late", "commit -q --allow-empty -m moved")
	Equal(t, "outcome", p.restore(saved.ID), "update known/f, delete known/new, .git (head-moved), later (not-saved)")
	Equal(t, "by name", Outcome(p.restoreWith(saved.ID, restore.Options{Delete: true, Paths: []string{"later", "clone"}})), "delete clone/f, update later/f, .git (head-moved)")
}

func TestARepositoryThatWasClonedAgainIsLeftAlone(t *testing.T) {
	p := newProject(Memory(t, memfs.MacOS()).Put("nested/.git/HEAD=", "nested/f=1"))
	id := p.save()
	p.Put("nested!", "nested/.git/HEAD=", "nested/f=2", "nested/new=2")
	Equal(t, "outcome", p.restore(id), "nested (not-saved)")
}

func TestAStoreInTheTreeNeverCapturesItself(t *testing.T) {
	tree := New(t).Put("f=1")
	p := project{tree, tree.Abs("store")}
	id, size := p.save(), p.size()
	Equal(t, "files", p.saveWith(checkpoint.SaveOptions{}).Files, 1)
	Equal(t, "outcome", Outcome(p.restoreWith(id, restore.Options{Delete: true})), "nothing")
	if p.size() > 3*size {
		t.Errorf("the store grew from %d to %d", size, p.size())
	}
}

func TestHardLinksComeBack(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := newProject(top.Put("outside=o").Sub("project", "a=1", "d/b=>a", "out=>"+top.Abs("outside")))
		id := p.save()
		for change, want := range map[string]string{"a! d!": "create a, create d/b", "a=saved-by-an-editor": "update a"} {
			p.Put(strings.Fields(change)...)
			Equal(t, change, []any{p.restore(id), groups(p.Tree)}, []any{want, []string{"a=d/b", "out"}})
		}
		p.Put("out!").Edit("a", "in place", nil)
		Equal(t, "guarded", p.restore(id), "create out, a hardlink, d/b hardlink, out (hardlink-split)")
		p.Put("!")
		Equal(t, "from nothing", p.restore(id), "create a, create d/b, create out, out (hardlink-split)")
		p.Put("theirs=>a")
		Equal(t, "with a name that was added since", p.undo(), "delete out, a hardlink, d/b hardlink")
	})
}

func TestAFileThatGainsOneNameAndLosesAnother(t *testing.T) {
	p := newProject(Memory(t, memfs.MacOS()).Put("a=1", "b=>a", "y=2", "z=>y"))
	id := p.save()
	p.Put("b!", "z=>a")
	Equal(t, "outcome", Outcome(p.restoreWith(id, restore.Options{Links: restore.ReplaceLinks})), "create b, update z")
	Equal(t, "groups", groups(p.Tree), []string{"a=b", "y=z"})
}

func TestTheFileBehindALink(t *testing.T) {
	EachSystem(t, func(t *testing.T, top *Tree) {
		p := newProject(top.Put("dotfile=1", "shared=1").Sub("project", "l->../dotfile", "h=>"+top.Abs("shared")))
		plain, full := p.save(), p.saveWith(checkpoint.SaveOptions{LinkTargets: true}).ID
		top.Put("dotfile=edited").Edit("shared", "edited", nil)
		Equal(t, "guarded", []string{p.restore(plain), p.restore(full)}, []string{"h hardlink, l symlink", "h hardlink, l symlink"})
		Equal(t, "through", Outcome(p.restoreWith(full, restore.Options{Links: restore.ThroughLinks, Paths: []string{"l", "h"}})), "update h, update l")
		Equal(t, "behind", []string{top.Read("dotfile"), top.Read("shared"), p.restore(full)}, []string{"1", "1", "nothing"})
		Equal(t, "undone", []string{p.undo(), top.Read("dotfile"), top.Read("shared")}, []string{"update " + top.Abs("dotfile") + ", update h", "edited", "edited"})
	})
}

func TestACheckpointCostsWhatChanged(t *testing.T) {
	p := newProject(New(t).Put("large=" + noise(0, 3<<20)))
	for i := range 1200 { // enough to merge the journal into an index
		p.Write(fmt.Sprintf("d%d/f%d", i%40, i), noise(i, 100))
	}
	time.Sleep(p.Traits().TimeGrain)
	first, saved, size := p.save(), p.State(), p.size()
	again := p.saveWith(checkpoint.SaveOptions{OnlyIfChanged: true})
	Equal(t, "unchanged", []any{again.Unchanged, again.ID, p.size()}, []any{true, first, size})
	p.Put("d1/f1=new").Edit("large", noise(0, 3<<20)+"tail", nil)
	if p.saveWith(checkpoint.SaveOptions{OnlyIfChanged: true}).Unchanged || p.size()-size > 10_000 {
		t.Errorf("two small changes took %d bytes", p.size()-size)
	}
	p.Put("!")
	p.restore(first)
	p.State().Expect(t, "tree", saved)
}

func TestAnInterruptedSaveKeepsItsProgress(t *testing.T) {
	p := newProject(New(t).Put(".gitignore=none"))
	for i := range 300 {
		p.Write(fmt.Sprintf("d%d/e/f%d", i%30, i), noise(i, 4000))
	}
	p.settle()
	sizes := []int64{0}
	for attempt := 0; attempt < 100 && len(p.list()) == 0; attempt++ {
		p.with(checkpoint.Write, func(s *checkpoint.Store) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			writes := 0
			s.Before(func() error {
				if writes++; writes == 2 && attempt < 2 {
					stop()
				}
				return nil
			})
			if _, err := s.Save(ctx, p.Root, checkpoint.SaveOptions{}); attempt < 2 && !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
		sizes = append(sizes, p.size())
	}
	if len(sizes) != 4 || sizes[1] == 0 || sizes[2] <= sizes[1] || sizes[3] > 1_300_000 {
		t.Errorf("the store's sizes were %v", sizes)
	}
	saved := p.State()
	p.Put("!")
	p.restore(1)
	p.State().Expect(t, "tree", saved)
}

func TestRetention(t *testing.T) {
	p := newProject(New(t))
	for i, kind := range []checkpoint.Kind{checkpoint.Manual, checkpoint.Prompt, checkpoint.Tool, checkpoint.Prompt, checkpoint.Prompt, checkpoint.Prompt} {
		p.Write("f", noise(i, 100_000))
		p.saveWith(checkpoint.SaveOptions{Kind: kind})
	}
	after := func(prune func(*checkpoint.Store) (*checkpoint.Pruned, error)) string {
		p.with(checkpoint.Alone, func(s *checkpoint.Store) { Must(prune(s)) })
		var ids []checkpoint.ID
		for _, c := range p.list() {
			ids = append(ids, c.ID)
		}
		Equal(t, "damage", p.damage(), nil)
		return fmt.Sprint(ids, p.size()/100_000)
	}
	for _, c := range []struct {
		checkpoint.Retention
		want string
	}{
		{checkpoint.Retention{Age: time.Hour, Count: 1, Size: 1 << 30}, "[6 5 4 3 2 1] 6"},
		{checkpoint.Retention{Count: 4, Size: 1 << 30}, "[6 5 4 3 1] 5"},
		{checkpoint.Retention{Age: time.Hour, Size: 450_000, Least: 1}, "[6 5 4 1] 4"},
		{checkpoint.Retention{Age: time.Hour, Size: 1, Least: 2}, "[6 5 1] 3"},
	} {
		Equal(t, fmt.Sprint(c.Retention), after(func(s *checkpoint.Store) (*checkpoint.Pruned, error) { return s.Prune(t.Context(), c.Retention) }), c.want)
	}
	Equal(t, "by id", after(func(s *checkpoint.Store) (*checkpoint.Pruned, error) {
		return s.Drop(t.Context(), []checkpoint.ID{1, 6})
	}), "[5] 1")
	Equal(t, "the next id", p.save(), 7)
	Equal(t, "damage", p.damage(), nil)
	p.with(checkpoint.Write, func(s *checkpoint.Store) {
		due := checkpoint.Retention{Count: 3, Size: 1 << 30}
		Equal(t, "claims", []bool{s.ClaimPrune(checkpoint.DefaultRetention()), s.ClaimPrune(due), s.ClaimPrune(due)}, []bool{false, true, false})
	})
}

func TestSavesARestoreAndAPruneAtOnce(t *testing.T) {
	p := newProject(New(t).Put("restored=0"))
	first := p.save()
	var all sync.WaitGroup
	for worker := range 3 {
		all.Go(func() {
			for i := range 8 {
				p.Write(fmt.Sprint("w", worker), fmt.Sprint(i))
				p.saveWith(checkpoint.SaveOptions{Message: fmt.Sprint("w", worker, " ", i)})
				p.saveWith(checkpoint.SaveOptions{Kind: checkpoint.Tool})
			}
		})
	}
	all.Go(func() {
		for i := range 8 {
			p.Write("restored", fmt.Sprint("edit ", i))
			p.with(checkpoint.Write, func(s *checkpoint.Store) {
				plan := Must(restore.NewPlan(t.Context(), p.Root, Must(s.Source(t.Context(), p.Root, Must(s.Get(first)))), restore.Options{Paths: []string{"restored"}}))
				Equal(t, "outcome", len(Must(plan.Apply(t.Context(), restore.ApplyOptions{Keeper: Must(s.Keeper(p.Root, ""))})).Changes), 1)
			})
		}
	})
	all.Go(func() {
		for range 8 {
			p.with(checkpoint.Alone, func(s *checkpoint.Store) { Must(s.Prune(t.Context(), checkpoint.Retention{Count: 1, Size: 1 << 30})) })
			Equal(t, "damage", p.damage(), nil)
		}
	})
	all.Wait()
	manual := slices.DeleteFunc(p.list(), func(c checkpoint.Checkpoint) bool { return c.Kind != checkpoint.Manual || c.ID == first })
	Equal(t, "checkpoints", len(manual), 24)
	for _, c := range manual {
		path, want, _ := strings.Cut(c.Message, " ")
		p.restoreWith(c.ID, restore.Options{Paths: []string{path}})
		Equal(t, c.Message, p.Read(path), want)
	}
}

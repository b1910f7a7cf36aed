package ignore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
)

func TestMain(m *testing.M) { Main(m) }

func ignored(root *platform.Root, path string) bool {
	lookup := ignore.Live(root)
	defer lookup.Close()
	return Must(lookup.Ignored(path, false))
}

func randomRule(random *rand.Rand) string {
	pieces := []string{
		"a", "a", "b", "A", "ab", "*", "*", "**", "**/", "?", "/", "/", "/", ".o", "é", "#", " ", `\ `, `\a`, `\A`, `\`, `\/`,
		"[ab]", "[!a]", "[a-c]", "[A-C]", "[a/]", "[[:upper:]]", "[[:alpha:]]", "[[:no:]]", "[]a]", "[", "]", "-",
	}
	rule := ""
	if random.IntN(4) == 0 {
		rule = "!"
	}
	for range 1 + random.IntN(5) {
		rule += pieces[random.IntN(len(pieces))]
	}
	return rule
}

// sampleRepo returns a repository with untracked files whose names the random rules often match.
func sampleRepo(t *testing.T) (tree *Tree, files []string) {
	tree = New(t)
	tree.Git("init -q")
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "Ab/"} {
		for _, name := range []string{"aa", "B.o", "c", "a b", "]", "#a", "é"} {
			files = append(files, dir+name)
			tree.Write(dir+name, "")
		}
	}
	return tree, files
}

// expectAsGit compares the verdict on each untracked file with git's, and with that of a replay.
func expectAsGit(t *testing.T, tree *Tree, files []string, what string) {
	t.Helper()
	kept := map[string]bool{}
	for _, path := range Lines(tree.Git("ls-files -z --others --exclude-standard")) {
		kept[path] = true
	}
	live := ignore.Live(tree.Root)
	defer live.Close()
	replayed := ignore.NewLookup(func(dir string, s *ignore.Scope) (*ignore.Scope, error) {
		if s == nil {
			s = new(ignore.Scope)
		}
		loaded, _, err := live.Scope(platform.Join(dir, "any"))
		s.Replay(loaded.Added())
		return s, err
	})
	for _, path := range files {
		if Must(live.Ignored(path, false)) == kept[path] {
			t.Fatalf("%s: git keeps %s: %v, and we differ", what, path, kept[path])
		}
		if Must(replayed.Ignored(path, false)) == kept[path] {
			t.Fatalf("%s: git keeps %s: %v, and the replay differs", what, path, kept[path])
		}
	}
}

func TestRulesAgreeWithGit(t *testing.T) {
	tree, files := sampleRepo(t)
	for seed := range Rounds(150, 5000) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		ending := []string{"\n", "\r\n"}[seed%2]
		var texts []string
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			text := randomRule(random) + ending + randomRule(random) + ending + randomRule(random)
			tree.Write(file, text)
			texts = append(texts, text)
		}
		tree.Git(fmt.Sprint("config core.ignoreCase ", seed%3 == 0))
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		expectAsGit(t, tree, files, fmt.Sprintf("seed %d, rules %q", seed, texts))
	}
}

func TestStarsAfterALetterMeanWhatTheInstalledGitSays(t *testing.T) {
	tree, files := sampleRepo(t)
	for _, rules := range []string{"a**/a", "a**/c", "/a**/**/c", `a**\/c`, "/a**\n!/a/", "a/b**/**\n!a/b/", "c\n!a**/c", "a**/b/"} {
		tree.Write(".gitignore", rules)
		expectAsGit(t, tree, files, rules)
	}
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		rules, path            string
		match, covers, reaches bool
	}{
		{rules: "*.o", path: "a/b.o", match: true, covers: true},
		{rules: "build", path: "a/build/x", covers: true},
		{rules: "build/", path: "build"},
		{rules: "./build", path: "build", match: true, covers: true},
		{rules: "./build", path: "a/build"},
		{rules: "*.o\n!./kept.o", path: "kept.o"},
		{rules: "*.o\n!a/b.o", path: "a/b.o"},
		{rules: `a\/**`, path: "a/b/c", match: true, covers: true, reaches: true},
		{rules: "foo**/bar", path: "foobar", reaches: true},
		{rules: "foo**/bar", path: "foo/x/bar"},
		{rules: "foo**/bar", path: "food/bar", match: true, covers: true},
		{rules: "out/*/notes", path: "out/x", reaches: true},
		{rules: "out/*/notes", path: "out/x/y"},
		{rules: "!out/*/notes", path: "out"},
		{rules: "**/notes", path: "any/where", reaches: true},
	} {
		p := ignore.New(strings.Split(c.rules, "\n"))
		got := []bool{p.Match(c.path, false), p.Covers(c.path, false), p.Reaches(c.path)}
		Equal(t, fmt.Sprintf("%q on %s", c.rules, c.path), got, []bool{c.match, c.covers, c.reaches})
	}
}

func TestRulesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"\ufeff.env\r\n", "\xff\xfe.\x00e\x00n\x00v\x00\r\x00\n\x00", "\xfe\xff\x00.\x00e\x00n\x00v"} {
		tree := New(t)
		tree.Write(".gitignore", text)
		Equal(t, fmt.Sprintf("%q", text), ignored(tree.Root, ".env"), true)
	}
}

func TestARootInARepository(t *testing.T) {
	tree := New(t).Put(".gitignore=*.o\n/scratch\n", "sub/kept.o=", "scratch/f=")
	tree.Git("init -q", "add -f sub/kept.o")
	sub := tree.Sub("sub")
	Equal(t, "rules from above", ignored(sub.Root, "x.o"), true)
	Equal(t, "force-added", ignored(sub.Root, "kept.o"), false)

	tree.Put("was.o/f=").Git("add -f was.o/f")
	tree.Put("was.o=")
	Equal(t, "a file in a tracked folder's place", ignored(tree.Root, "was.o"), true)

	Equal(t, "a root that is itself ignored", ignored(tree.Sub("scratch").Root, "f"), false)
	tree.Git("add -f scratch/f")
	Equal(t, "an ignored root with tracked files", ignored(tree.Sub("scratch").Root, "g"), true)

	tree.Sub("nested").Git("init -q")
	Equal(t, "a nested repository has its own rules", ignored(tree.Root, "nested/x.o"), false)
}

func TestNoRulesComeFromBehindALinkAboveTheRoot(t *testing.T) {
	tree := New(t).Put("rules=*.o\n", ".gitignore->rules", "sub/x.o=")
	tree.Git("init -q")
	Equal(t, "from the top", ignored(tree.Root, "sub/x.o"), false)
	Equal(t, "from the subfolder", ignored(tree.Sub("sub").Root, "x.o"), false)
}

const (
	composed   = "r\u00e9sum\u00e9"
	decomposed = "re\u0301sume\u0301"
	// One Korean syllable, and its three letters.
	syllable = "\ud55c"
	letters  = "\u1112\u1161\u11ab"
)

func TestDecomposedNames(t *testing.T) {
	tree := New(t)
	tree.Write(".gitignore", composed+"/\n/"+syllable+"/*.key\n!/"+syllable+"/"+composed+".key\n")
	tree.Write(composed+"/tracked", "")
	tree.Git("init -q", "add -f "+composed+"/tracked", "config core.precomposeUnicode false")
	Equal(t, "without the setting", ignored(tree.Root, decomposed+"/cv"), false)

	tree.Git("config core.precomposeUnicode true")
	Equal(t, "a folder", ignored(tree.Root, decomposed+"/cv"), true)
	Equal(t, "on the way", ignored(tree.Root, letters+"/a.key"), true)
	Equal(t, "taken back", ignored(tree.Root, letters+"/"+decomposed+".key"), false)
	Equal(t, "tracked", ignored(tree.Root, decomposed+"/tracked"), false)

	var replayed ignore.Scope
	replayed.Replay(Must(ignore.Options{}.Start(tree.Root)).Added())
	Equal(t, "replayed", replayed.Matches(decomposed, true), true)

	tree.Write(".gitignore", decomposed)
	Equal(t, "a decomposed rule", ignored(tree.Root, decomposed), true)
}

func TestDecomposedNamesOnAMacWithoutARepository(t *testing.T) {
	tree := Memory(t, memfs.MacOS())
	tree.Write(".gitignore", composed+"/")
	Equal(t, "ignored", ignored(tree.Root, decomposed+"/cv"), true)
}

func TestAnEvictedIgnoreFileIsDownloaded(t *testing.T) {
	for _, dir := range []string{"", "sub/"} {
		volume := memfs.MacOS()
		tree := Memory(t, volume).Put(dir + ".gitignore=secret")
		volume.Evict(tree.Abs(dir + ".gitignore"))

		volume.NoDownloads = errors.New("no network")
		lookup := ignore.Live(tree.Root)
		_, err := lookup.Ignored(dir+"secret", false)
		lookup.Close()
		Equal(t, "without a network", fmt.Sprint(err), "its .gitignore cannot be read: no network")

		volume.NoDownloads = nil
		Equal(t, "with one", ignored(tree.Root, dir+"secret"), true)
	}
}

func TestDeepPathsCostNoMoreMemoryThanTheirLength(t *testing.T) {
	allocated := func(depth int) int64 {
		path := strings.Repeat("d/", depth) + "x.o"
		return bytesAllocated(func() {
			Equal(t, "ignored", Must(lookupOf(commonRules).Ignored(path, false)), true)
			Equal(t, "covered", ignore.New([]string{commonRules}).Covers(path, false), true)
		})
	}
	if shallow, deep := allocated(900), allocated(9000); deep > 15*shallow {
		t.Errorf("%d bytes at depth 900, and %d at depth 9,000", shallow, deep)
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("**/a[b-c]*/**/[[:alpha:]]\\?", "x/ab/y/z?")
	f.Add(strings.Repeat("*a", 40)+"b", strings.Repeat("a", 200))
	f.Add(strings.Repeat("**/a/", 40)+"b", strings.Repeat("a/", 100))
	f.Fuzz(func(t *testing.T, pattern, path string) {
		p := ignore.New([]string{pattern})
		p.Reaches(path)
		if p.Match(path, false) && !p.Covers(path, false) {
			t.Errorf("%q matches %q but does not cover it", pattern, path)
		}
	})
}

package ignore_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/internal/ignore"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
)

func TestMain(m *testing.M) { Main(m) }

func randomPattern(random *rand.Rand) string {
	pieces := []string{
		"a", "b", "A", "ab", "*", "*", "**", "?", "/", "/", "/", ".o", "[ab]", "[!a]", "[a-c]", "[[:upper:]]", "[[:alpha:]]", "[]a]", "[",
		`\a`, `\`, `\/`, " ", `\ `, "#", "é",
	}
	pattern := []string{"", "", "", "!"}[random.IntN(4)]
	for range 1 + random.IntN(5) {
		pattern += pieces[random.IntN(len(pieces))]
	}
	// Git changed its mind about two stars after a letter and before a slash.
	if at := strings.IndexAny(pattern, `*?[\`); at > 0 && strings.HasPrefix(pattern[at:], "**") && !strings.ContainsAny(pattern[at-1:at], "/!") {
		return randomPattern(random)
	}
	return pattern
}

func TestPatternsAgreeWithGit(t *testing.T) {
	tree := New(t)
	tree.Git("init -q")
	var files []string
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "Ab/"} {
		for _, name := range []string{"aa", "B.o", "c", "a b", "]", "#a", "é"} {
			files = append(files, dir+name)
			tree.Write(dir+name, "")
		}
	}
	for seed := range Rounds(150, 5000) {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var rules []string
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			rules = append(rules, strings.Join([]string{randomPattern(random), randomPattern(random), randomPattern(random)}, []string{"\n", "\r\n"}[seed%2]))
			tree.Write(file, rules[len(rules)-1])
		}
		tree.Git(fmt.Sprint("config core.ignoreCase ", seed%3 == 0))
		kept := map[string]bool{}
		for _, path := range Lines(tree.Git("ls-files -z --others --exclude-standard")) {
			kept[path] = true
		}
		lookup := ignore.Live(tree.Root)
		for _, path := range files {
			if ignored := Must(lookup.Ignored(path, false)); ignored == kept[path] {
				t.Fatalf("seed %d, rules %q: %s is ignored: %v, unlike in git", seed, rules, path, ignored)
			}
		}
		lookup.Close()
	}
}

func ignored(root *platform.Root, path string) bool {
	lookup := ignore.Live(root)
	defer lookup.Close()
	return Must(lookup.Ignored(path, false))
}

func TestRulesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{"\ufeff.env\r\n", "\xff\xfe.\x00e\x00n\x00v\x00\r\x00\n\x00", "\xfe\xff\x00.\x00e\x00n\x00v"} {
		tree := New(t)
		tree.Write(".gitignore", text)
		Equal(t, fmt.Sprintf("%q", text), ignored(tree.Root, ".env"), true)
	}
}

func TestAnEscapedSlashStartsAName(t *testing.T) {
	Equal(t, "matched", ignore.New([]string{`a\/**`}).Match("a/b/c", false), true)
}

func TestARootInARepository(t *testing.T) {
	tree := New(t).Put(".gitignore=*.o\n/scratch\n", "sub/kept.o=", "scratch/f=")
	tree.Git("init -q", "add -f sub/kept.o")
	sub := tree.Sub("sub")
	Equal(t, "rules from above", ignored(sub.Root, "x.o"), true)
	Equal(t, "force-added", ignored(sub.Root, "kept.o"), false)
	tree.Put("was.o/f=").Git("add -f was.o/f")
	Equal(t, "a file in a tracked folder's place", ignored(tree.Put("was.o=").Root, "was.o"), true)
	Equal(t, "a root that is itself ignored", ignored(tree.Sub("scratch").Root, "f"), false)
	tree.Sub("nested").Git("init -q")
	Equal(t, "a nested repository has its own rules", ignored(tree.Root, "nested/x.o"), false)
}

func FuzzPatterns(f *testing.F) {
	f.Add("**/a[b-c]*/**/[[:alpha:]]\\?", "x/ab/y/z?")
	f.Add(strings.Repeat("*a", 40)+"b", strings.Repeat("a", 200))
	f.Add(strings.Repeat("**/", 40)+"b", strings.Repeat("a/", 100))
	f.Fuzz(func(t *testing.T, pattern, path string) {
		p := ignore.New([]string{pattern})
		if p.Reaches(path); p.Match(path, false) && !p.Covers(path, false) {
			t.Errorf("%q matches %q but does not cover it", pattern, path)
		}
	})
}

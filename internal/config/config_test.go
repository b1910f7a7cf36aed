package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/internal/ignore"
	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/treetest"
)

func TestMain(m *testing.M) { Main(m) }

const day = 24 * time.Hour

const sample = `[check]
deny = ["Symlink"]
allow = [{ path = "한글/**", rules = ["escaping"], why = "sibling checkout" }]

[save]
include = [".env"]
`

func loadProject(t *testing.T, text string) (*config.Settings, error) {
	t.Helper()
	tree := New(t)
	tree.Write(config.ProjectFile, text)
	return config.Load(tree.Root)
}

func loadUser(t *testing.T, text string) (*config.Settings, error) {
	t.Helper()
	home := New(t)
	home.Write("linkscan/config.toml", text)
	t.Setenv("XDG_CONFIG_HOME", home.Path)
	return config.User()
}

func expectError(t *testing.T, text string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %.300v, want %q", text, err, want)
	}
}

func TestSettingsAsEditorsSaveThem(t *testing.T) {
	want := config.Check{
		Deny:  []config.Word{{Text: "Symlink", Line: 2}},
		Allow: []config.Allow{{Path: "한글/**", Rules: []config.Word{{Text: "escaping", Line: 3}}, Line: 3}},
	}
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	for _, text := range []string{
		sample, windows, "\ufeff" + windows,
		Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample)),
	} {
		s := Must(loadProject(t, text))
		Equal(t, "check", s.Check, want)
		Equal(t, "save", s.Save, config.Save{Include: []string{".env"}})
	}
}

func TestEachWordKnowsItsLine(t *testing.T) {
	s := Must(loadProject(t, `# "loop"
[Check]
only = []
deny = [
  "loop",
  'loop' ]
[[check.allow]]
path = "loop"
[[check.allow]]
rules = ["loop"]
[[check.allow]]
rules = []
`))
	Equal(t, "check", s.Check, config.Check{
		Only: []config.Word{},
		Deny: []config.Word{{Text: "loop", Line: 5}, {Text: "loop", Line: 6}},
		Allow: []config.Allow{
			{Path: "loop", Line: 7},
			{Rules: []config.Word{{Text: "loop", Line: 10}}, Line: 9},
			{Rules: []config.Word{}, Line: 11},
		},
	})
	Equal(t, "an empty only is set", s.Check.Only != nil, true)
	Equal(t, "rules that are not given", s.Check.Allow[0].Rules == nil, true)
}

func TestMistakesOfAProjectNameTheLineAndTheChoices(t *testing.T) {
	for text, want := range map[string]string{
		"[check]\ndenny = []":               "line 2: check.denny is not a setting; [check] has deny",
		"[check]\nallow = [{ paht = 'x' }]": "line 2: ",
		"[check]\ndeny = 'symlink'":         "line 2: a list such as",
		"[check]\ndeny = [1]":               "line 2: text in quotes",
		"[check]\nallow = ['vendor']":       "line 2: a table such as",
		"[check]\nallow = 'vendor'":         "line 2: a list such as [{",
		"\n[retention]\ndays = 0":           "line 2: retention cannot be set by a project",
		"\n[hold]\nenabled = false":         "line 2: hold cannot be set by a project",
		"hold.days = 900":                   "line 1: hold.days cannot be set by a project",
		"[save]\nlink-targets = true":       "line 2: save.link-targets cannot be set by a project",
		"[save]\rinclude = []\r":            "line 1: a line ends in CR alone",
		"[save]\ninclude =\u00a0[]":         "line 2: U+00A0",
		"[save]\ninclude = [“a”]":           "line 2: U+201C",
		"[save\r\n":                         "line 1: expected",
		"[save\n":                           "line 1: ",
		"[\x00s\x00":                        "UTF-16",
	} {
		_, err := loadProject(t, text)
		expectError(t, text, err, want)
	}
}

func TestMistakesOfTheUserSayWhatIsNeeded(t *testing.T) {
	for text, want := range map[string]string{
		"[retention]\ndays = \"30\"":    "line 2: a whole number from 0 to 65535 is needed here, without quotes",
		"[retention]\nmax-size = 1.5":   `"1.5" is not a size`,
		"retention = 30":                "line 1: a table such as",
		"[retention]\ndays = 1.5":       "line 2: a whole number",
		"[retention]\ndays = -1":        "line 2: a whole number",
		"[retention]\ndays = 70000":     "line 2: a whole number",
		"[retention]\ncount = [1]":      "line 2: a whole number",
		"[hold]\nenabled = 'no'":        "line 2: true or false",
		"[hold]\nmax-size = 'large'":    `line 2: "large" is not a size`,
		"[hold]\nmax-size = [1]":        "line 2: a size such as",
		"[hold]\nmax-size = -1":         `line 2: -1 is not a size`,
		"[save]\nmax-file-size = 0":     `line 2: 0 is not a size`,
		"[retention]\nmax-size = false": `"false" is not a size`,
		"[hold]\nfiles = 1":             "line 2: hold.files is not a setting",
	} {
		_, err := loadUser(t, text)
		expectError(t, text, err, want)
	}
}

func TestAbsurdFilesAreRefused(t *testing.T) {
	const levels = 200_000
	var manyKeys strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&manyKeys, "k%d=1\n", i)
	}
	for text, want := range map[string]string{
		"\n" + strings.Repeat("a.", levels) + "a = 1":                      "line 2: it is nested more than 16 levels deep",
		"[" + strings.Repeat("a.", levels) + "a]":                          "nested more than",
		"a = " + strings.Repeat("[", 100) + strings.Repeat("]", 100):       "nested more than",
		"a = " + strings.Repeat("{a=", 99) + "1" + strings.Repeat("}", 99): "nested more than",
		"a = " + strings.Repeat("[", levels) + strings.Repeat("]", levels): "nested",
		"a = " + strings.Repeat("{a=", levels):                             "nested",
		manyKeys.String():                                                  "more than 10000 keys",
		"# " + strings.Repeat("x", 1<<20):                                  "large",
	} {
		_, err := loadProject(t, text)
		expectError(t, text, err, want)
		t.Run("user", func(t *testing.T) {
			_, err := loadUser(t, text)
			expectError(t, text, err, want)
		})
	}
}

func TestTheUsersSettings(t *testing.T) {
	s := Must(loadUser(t, ""))
	Equal(t, "default retention", s.Retention, config.DefaultRetention())
	Equal(t, "default hold", s.Hold, config.DefaultHold())

	s = Must(loadUser(t, `[save]
max-file-size = '1.5 GiB'
[retention]
days = 7
max-size = 4096
[hold]
enabled = false
days = 2
max-file-size = "3K"
max-files = 4
max-size = "5M"
`))
	Equal(t, "size", s.Save.MaxFileSize, 3<<29)
	Equal(t, "retention", s.Retention, config.Retention{Age: 7 * day, Count: 100, Size: 4096, Least: 10})
	Equal(t, "hold", s.Hold, config.Hold{Keep: 2 * day, MaxFileSize: 3 << 10, MaxFiles: 4, MaxSize: 5 << 20})
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{"500": "500", "2048": "2K", "1.5g": "1536M", "100 MiB": "100M"} {
		var size config.Size
		Check(size.Set(text))
		Equal(t, text, size.String(), want)
	}
	for _, bad := range []string{"", "0", "-1M", "1X", "1MK", "NaN", "1e30"} {
		if new(config.Size).Set(bad) == nil {
			t.Errorf("%q is a size", bad)
		}
	}
}

func FuzzProjectFile(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		tree := Memory(t, memfs.MacOS())
		tree.Write(config.ProjectFile, text)
		s, err := config.Load(tree.Root)
		if err != nil {
			return
		}
		Equal(t, "retention", s.Retention, config.DefaultRetention())
		Equal(t, "hold", s.Hold, config.DefaultHold())
		Equal(t, "link-targets", s.Save.LinkTargets, false)
		Equal(t, "max-file-size", s.Save.MaxFileSize, 0)
	})
}

func TestAProjectCannotTakeBackTheUsersPatterns(t *testing.T) {
	Must(loadUser(t, "[save]\ninclude = ['.env']\nexclude = ['*.pem']"))
	s := Must(loadProject(t, "[save]\ninclude = ['!.env']\nexclude = ['!*.pem']"))
	Equal(t, "included", ignore.New(s.Save.Include).Match(".env", false), true)
	Equal(t, "excluded", ignore.New(s.Save.Exclude).Match("key.pem", false), true)
}

func TestWhereTheUsersSettingsAre(t *testing.T) {
	home := New(t).Put("file=")
	t.Setenv("HOME", home.Path)
	t.Setenv("XDG_CONFIG_HOME", "")
	usual := Must(config.UserPath())
	t.Setenv("XDG_CONFIG_HOME", "relative")
	Equal(t, "with a relative variable", Must(config.UserPath()), usual)

	t.Setenv("XDG_CONFIG_HOME", home.Abs("file"))
	_, err := config.User()
	Equal(t, "below a file", err, nil)
}

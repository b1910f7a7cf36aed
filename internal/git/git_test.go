package git

import (
	"fmt"
	"strings"
	"testing"

	tt "github.com/linkscan/linkscan/internal/treetest"
)

func TestMain(m *testing.M) { tt.Main(m) }

func TestIndexAgreesWithGit(t *testing.T) {
	for name, commands := range map[string][]string{
		"version 2": {},
		"version 3": {"update-index --skip-worktree d1/f1"},
		"version 4": {"update-index --index-version 4"},
		"split":     {"config splitIndex.maxPercentChange 100", "update-index --split-index", "rm -q --cached d1/f1", "update-index --chmod=+x d2/f2", "mv d3 e"},
		"sparse":    {"sparse-checkout set --sparse-index d1"},
		"sha256":    {},
	} {
		t.Run(name, func(t *testing.T) {
			tree := tt.New(t)
			for i := range 150 {
				tree.Write(fmt.Sprintf("d%d/f%d", i%7, i), fmt.Sprint(i))
			}
			tree.Git("init -q --object-format=" + map[bool]string{true: "sha256", false: "sha1"}[name == "sha256"])
			tree.Commit().Git(commands...)
			var got []string
			for _, e := range tt.Must(At(tree.Path).Index()).Entries {
				got = append(got, fmt.Sprintf("%06o %x 0\t%s", e.Mode(), e.Object(), e.Path))
			}
			tt.Equal(t, "entries", got, tt.Lines(tree.Git("ls-files -z --stage --sparse")))
		})
	}
}

func TestADamagedIndexIsAnError(t *testing.T) {
	tree := tt.New(t).Put("a=", "b=").Commit()
	whole := tree.Read(".git/index")
	for _, damaged := range []string{"", "garbage that is long enough to be an index", whole[:90]} {
		tree.Write(".git/index", damaged)
		if _, err := At(tree.Path).Index(); err == nil {
			t.Errorf("%q was read", damaged)
		}
	}
}

func TestConfigAgreesWithGit(t *testing.T) {
	tree := tt.New(t).Commit()
	tree.Write(".git/more", "[Core]\r\n\tIgnoreCase\r\n")
	tree.Write(".git/never", "[core]\nignorecase = false\n")
	tree.Write(".git/config", tree.Read(".git/config")+`[core] excludesFile = " a;b\\" c\
d # comment
[includeIf "gitdir:.git"]
	path = more
[includeIf "onbranch:other"]
	path = never
[sub "Se]c"]
	empty =
`)
	config := tt.Must(At(tree.Path).Config())
	for _, key := range []string{"core.excludesfile", "sub.Se]c.empty"} {
		tt.Equal(t, key, config[key]+"\n", tree.Git("config --get "+key))
	}
	tt.Equal(t, "core.ignoreCase", fmt.Sprintln(config.Bool("core.ignorecase", false)), tree.Git("config --bool core.ignorecase"))
}

func TestHeadAgreesWithGit(t *testing.T) {
	top := tt.New(t)
	tree := top.Sub("main").Commit()
	tree.Git("worktree add -q -b side ../linked", "pack-refs --all")
	repo := Find(top.Sub("linked/deep").Path)
	branch, commit := repo.Head(t.Context())
	tt.Equal(t, "head", []any{repo.Linked(), branch, commit}, []any{true, "side", strings.TrimSpace(tree.Git("rev-parse HEAD"))})
}

func FuzzIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 61) + "\x01a\x00"
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "link\x00\x00\x00\x2c" + strings.Repeat("\x00", 64)))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x01" + entry[:62] + "\x00a\x00" + strings.Repeat("\x00", 20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		parseConfig(string(data))
		x, split, err := parseIndex(data, 20)
		if err != nil {
			return
		}
		if len(split) > 20 {
			_, _ = mergeSplit(x.Entries, x.Entries, split[20:])
		}
		for _, e := range x.Entries {
			if _, _, _ = e.Stat(), e.Settled(), e.Sparse(); len(e.Object()) != 20 {
				t.Errorf("the id of %q has %d bytes", e.Path, len(e.Object()))
			}
		}
	})
}

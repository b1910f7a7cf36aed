package source_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/source"
)

func TestMain(m *testing.M) { Main(m) }

type recordedCase struct {
	Prompt                         string
	Tree, Skipped, Failed, Deleted []string
	Restored                       map[string]string
}

func keys(predicted []source.Predicted) (paths []string) {
	for _, p := range predicted {
		paths = append(paths, p.Path)
	}
	return paths
}

func openClaude(top *Tree, prompt string, o source.ClaudeOptions) (*source.Claude, error) {
	o.Config = top.Abs("config")
	p, err := source.FindPrompt(top.T.Context(), top.Sub("project").Root, prompt, o)
	if err != nil {
		return nil, err
	}
	src := p.Open()
	top.T.Cleanup(func() { Check(src.Close()) })
	return src, nil
}

func TestRecordedRewinds(t *testing.T) {
	// Where the client is wrong or goes through a link, this is what we leave instead.
	ours := map[string]map[string]string{
		"same-size-older-mtime": {"dir/f.txt": "f0\n"}, "two-keys-one-file": {"real/f.txt": "f0\n"}, "abandoned-branch": {"b.txt": "b0\n"},
	}
	cases := Must(filepath.Glob("../../testdata/claude/*.jsonl"))
	Equal(t, "cases", len(cases), 43)
	for _, file := range cases {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		t.Run(name, func(t *testing.T) {
			top, c := New(t), recordedCase{}
			head, transcript, _ := strings.Cut(strings.ReplaceAll(string(Must(os.ReadFile(file))), "@TOP@", top.Path), "\n")
			Check(json.Unmarshal([]byte(head), &c))
			top.Put(c.Tree...).Write("config/projects/any/session.jsonl", transcript)
			project, outside, history := top.Sub("project"), top.Sub("outside"), top.Sub("config")
			before, untouched, unwritten := project.Exact(), outside.Exact(), history.Exact()
			linked := slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(path string) bool {
				info := project.Info(path)
				return !info.Kind.IsLink() && !info.Shared()
			})
			src := Must(openClaude(top, c.Prompt, source.ClaudeOptions{}))
			prediction := Must(src.Predict(t.Context()))
			Equal(t, "skipped", keys(prediction.Skipped), slices.Sorted(slices.Values(c.Skipped)))
			Equal(t, "failed", keys(prediction.Failed), c.Failed)
			Equal(t, "unguarded", prediction.Unguarded, strings.HasSuffix(name, "v2076") || strings.HasSuffix(name, "v21215"))

			Equal(t, "failures", Restore(project, src, restore.Options{}, nil).Failed, nil)
			outside.Exact().Expect(t, "outside", untouched)
			history.Exact().Expect(t, "the client's history", unwritten)
			for _, path := range linked {
				Equal(t, "the link "+path, project.Exact()[path], before[path])
			}
			maps.Copy(c.Restored, ours[name])
			for path, want := range c.Restored {
				Equal(t, path, project.Read(path), want)
			}
			for _, path := range c.Deleted {
				Equal(t, path+" is gone", project.Info(path).Kind == platform.Unknown, project.Syntax.Volume(path) == "")
			}
		})
	}
}

// conversation writes a transcript of one prompt, whose snapshot has these entries.
func conversation(top *Tree, cwd, entries string, more ...string) {
	top.Write("config/projects/p/session.jsonl", fmt.Sprintf(`{"type":"user","uuid":"p1","cwd":%q,"version":"2.1.400","message":{"content":"go"}}
{"type":"file-history-snapshot","messageId":"p1","snapshot":{"messageId":"p1","trackedFileBackups":{%s}}}
%s`, cwd, entries, strings.Join(more, "\n")))
}

func entry(key, backup, parent string) string {
	return fmt.Sprintf(`%q:{"backupFileName":%q,"version":1,"realParentDir":%q}`, key, backup, parent)
}

func TestATranscriptReachesNothingElse(t *testing.T) {
	top := New(t).Put("outside/f=outside", "secret=secret", "config/file-history/session/b=evil", "project/.git/config=ours")
	conversation(top, top.Abs("project"), strings.Join([]string{
		entry("../outside/f", "b", ""), entry(top.Abs("outside/new"), "b", ""), entry("moved", "b", top.Abs("outside")),
		entry("leak", "../../../secret", ""), entry(".git/config", "b", ""), entry(".", "b", ""), entry("fine", "b", ""),
	}, ","))
	src, outside := Must(openClaude(top, "", source.ClaudeOptions{})), top.Sub("outside")
	untouched := outside.Exact()
	r := Restore(top.Sub("project"), src, restore.Options{}, nil)
	Equal(t, "outcome", strings.ReplaceAll(Outcome(r), top.Path, ""), "create fine, . unsafe-path, /outside/f outside-root, "+
		"/outside/moved outside-root, /outside/new outside-root, leak backup-unreadable, .git (not-saved)")
	outside.Exact().Expect(t, "outside", untouched)
	Restore(top.Sub("project"), src, restore.Options{AllowOutside: []string{outside.Path}, Paths: []string{outside.Abs("f")}}, nil)
	Equal(t, "once allowed", outside.State().Differing(State{}), []string{"f"})
	Equal(t, "its content", outside.Read("f"), "evil")
}

func TestWindowsKeysAndAMovedProject(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old", "project/한글/f=new")
	conversation(top, `D:\Projects\x`, entry(`한글\f`, "b", `D:\Projects\x\한글`))
	if _, err := openClaude(top, "", source.ClaudeOptions{}); err == nil {
		t.Error("another project's conversation was used")
	}
	Equal(t, "outcome", Outcome(Restore(top.Sub("project"), Must(openClaude(top, "", source.ClaudeOptions{Session: "sess"})), restore.Options{}, nil)), "update 한글/f")
}

func TestTheClientsOtherRules(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old", "project/locked=newer", "project/locked:444", "project/made=1", "project/real/f=newer", "project/alias->real")
	conversation(top, top.Abs("project"), entry("locked", "b", "")+`,"made":{"backupFileName":null,"version":1},`+entry("alias/f", "b", top.Abs("project/real")))
	p := Must(Must(openClaude(top, "", source.ClaudeOptions{})).Predict(t.Context()))
	Equal(t, "prediction", []any{keys(p.Failed), p.Failed[0].Reason, keys(p.Skipped), p.Skipped[0].Reason}, []any{[]string{"locked"}, source.ReadOnly, []string{"made"}, source.Kept})
	top.Put(`project/.claude/settings.json={"sandbox":{"enabled":true}}`)
	Equal(t, "with the sandbox", keys(Must(Must(openClaude(top, "", source.ClaudeOptions{})).Predict(t.Context())).Skipped), []string{"alias/f", "made"})
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old")
	for name, record := range map[string]string{
		"a new record":     `{"type":"file-history-pack"}`,
		"a new entry":      `{"type":"file-history-delta","messageId":"p1","snapshotMessageId":"p1","trackingPath":"g","backup":{"blob":"x","version":1}}`,
		"a new snapshot":   `{"type":"file-history-snapshot","messageId":"p1","snapshot":{"messageId":"p1","files":[]}}`,
		"a damaged record": `{"type":"file-history-delta","messageId":` + "\n{}",
		"no history":       `{"type":"user","uuid":"p2","message":{"content":"more"}}`,
	} {
		conversation(top, top.Abs("project"), entry("f", "b", ""), record)
		if _, err := openClaude(top, "", source.ClaudeOptions{}); err == nil || !strings.Contains(err.Error(), "2.1.400") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	conversation(top, top.Abs("project"), entry("f", "b", ""), `{"type":"novelty"}`, "not JSON",
		`{"type":"assistant","uuid":"a","parentUuid":"p1","message":"`+strings.Repeat("x", 20<<20)+`"}`+"\r",
		`{"type":"user","uuid":"n","message":{"content":"<task-notification>done"}}`, `{"type":"file-history-delta","messa`)
	Equal(t, "what is passed over", Outcome(Restore(top.Sub("project"), Must(openClaude(top, "", source.ClaudeOptions{})), restore.Options{}, nil)), "create f")
}

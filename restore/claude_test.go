package restore_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/linkscan/linkscan/internal/restoretest"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
	"github.com/linkscan/linkscan/restore/report"
)

// A recordedRewind is the first line of a transcript in testdata/claude: the tree, and what the real
// client did to it.
type recordedRewind struct {
	Prompt        string
	Tree, Deleted []string
	Restored      map[string]string
}

// withClient gives a test its own folder of Claude Code, and a project beside it.
func withClient(t *testing.T, top *Tree) *Project {
	t.Helper()
	t.Setenv("CLAUDE_CONFIG_DIR", top.Abs("config"))
	return NewProject(top.Sub("project"))
}

func TestRecordedRewinds(t *testing.T) {
	// Where the client is wrong or goes through a link, this is what we leave instead.
	ours := map[string]map[string]string{
		"same-size-older-mtime": {"dir/f.txt": "f0\n"},
		"two-keys-one-file":     {"real/f.txt": "f0\n"},
		"abandoned-branch":      {"b.txt": "b0\n"},
	}
	files := Must(filepath.Glob("../testdata/claude/*.jsonl"))
	Equal(t, "cases", len(files), 43)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		t.Run(name, func(t *testing.T) {
			top := New(t)
			head, transcript, _ := strings.Cut(strings.ReplaceAll(string(Must(os.ReadFile(file))), "@TOP@", top.Path), "\n")
			var c recordedRewind
			Check(json.Unmarshal([]byte(head), &c))
			top.Put(c.Tree...).Write("config/projects/any/session.jsonl", transcript)
			p := withClient(t, top)
			entries, whole, untouched := p.Entries(), p.Full(), top.Exact().Without("project")
			done := p.Restore("claude:"+c.Prompt, plain)
			Equal(t, "failures", done.Failed, nil)
			top.Exact().Without("project").Expect(t, "outside, and the client's history", untouched)
			for path, e := range entries {
				if e.Kind.IsLink() || e.Shared() {
					Equal(t, "the link "+path, p.Full()[path], whole[path])
				}
			}
			maps.Copy(c.Restored, ours[name])
			for path, want := range c.Restored {
				Equal(t, path, p.Read(path), want)
			}
			for _, path := range c.Deleted {
				Equal(t, path+" is gone", p.Info(path).Kind == platform.Unknown, p.Syntax.Volume(path) == "")
			}
			if done.Undo != "" {
				p.Undo()
				p.Full().Expect(t, "undone", whole)
			}
		})
	}
}

// writeConversation writes a transcript of one prompt. Each entry is a path, the name of its backup
// or "" for none, and the real folder that it was in.
func writeConversation(top *Tree, entries ...[3]string) {
	backups := map[string]any{}
	for _, e := range entries {
		backup := map[string]any{"backupFileName": nil, "version": 1, "realParentDir": e[2]}
		if e[1] != "" {
			backup["backupFileName"] = e[1]
		}
		backups[e[0]] = backup
	}
	top.Write("config/projects/p/session.jsonl", fmt.Sprintf(`{"type":"user","uuid":"p1","cwd":%q,"version":"2.1.400","message":{"content":"go"}}
{"type":"file-history-snapshot","messageId":"p1","snapshot":{"messageId":"p1","trackedFileBackups":%s}}
`, top.Abs("project"), Must(json.Marshal(backups))))
}

func TestATranscriptReachesNothingElse(t *testing.T) {
	top := New(t).Put("secret=secret", "config/file-history/session/b=evil", "project/.git/config=ours")
	outside := top.Sub("outside", "f=outside", "doomed=outside")
	writeConversation(top, [][3]string{
		{"../outside/f", "b"}, {outside.Abs("new/f"), "b"}, {outside.Abs("doomed")}, {"moved", "b", outside.Path},
		{"leak", "../../../secret"}, {".git/config", "b"}, {".", "b"}, {"fine", "b"},
	}...)
	p := withClient(t, top)
	untouched := outside.Exact()
	Equal(t, "outcome", strings.ReplaceAll(Outcome(p.Restore("claude", plain)), top.Path, ""),
		"create fine, . unsafe-path, /outside/doomed outside-root, /outside/f outside-root, /outside/moved outside-root, "+
			"/outside/new/f outside-root, leak backup-unreadable, .git (not-saved)")
	outside.Exact().Expect(t, "outside", untouched)
	Equal(t, ".git", p.Read(".git/config"), "ours")
	Check(Must(p.Plan("claude", plain)).Differences(t.Context(), func(d report.Difference) {
		Equal(t, "what a diff shows of "+d.Path, d.Old.Kind, platform.Unknown)
	}))
	p.Restore("claude", restore.Options{AllowOutside: []string{outside.Path}, Paths: []string{outside.Abs("f")}})
	Equal(t, "once allowed", outside.Exact().Differing(untouched), []string{"f"})
	Equal(t, "its content", outside.Read("f"), "evil")
	p.Undo()
	Equal(t, "undone", outside.Read("f"), "outside")
}

func TestAnOutsideLinkIsNotFollowedUnlessItsFolderIsAllowed(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=evil", "outside/l->../project/f", "project/f=mine")
	writeConversation(top, [3]string{top.Abs("outside/l"), "b"})
	p := withClient(t, top)
	Equal(t, "outcome", Outcome(p.Restore("claude", only(through, top.Abs("outside/l")))), top.Abs("outside/l")+" outside-root")
}

func TestAnExclusionHoldsByThePathThatTheClientKnew(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old")
	p := withClient(t, top)
	p.Put("real/f=new", "real/g=new", "linked->real")
	writeConversation(top, [][3]string{{"linked/f", "b", p.Abs("real")}, {"linked/g", "b", p.Abs("real")}}...)
	Equal(t, "the folder", Outcome(p.Restore("claude", restore.Options{Exclude: []string{"/linked"}})), "nothing")
	Equal(t, "one file", Outcome(p.Restore("claude", restore.Options{Exclude: []string{"linked/f"}})), "update real/g")
}

func TestOnlyTheFilesThatWereAbsentAreDeleted(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old", "real/made=1")
	p := withClient(t, top)
	p.Put("made=1", "mine=1", "folder/mine=1", "linked->../real")
	writeConversation(top, [][3]string{{"made"}, {"folder"}, {"never"}, {"linked/made", "", p.Abs("linked")}}...)
	done := p.Restore("claude", plain)
	Equal(t, "outcome", Outcome(done), "delete made, folder not-regular, linked/made parent-link")
	Equal(t, "what the last would be", done.Skipped[1].Action, report.Delete)
	Equal(t, "a path that is as it was", Outcome(p.Restore("claude", only(plain, "never"))), "nothing")
	for _, o := range []restore.Options{deleting, {KeepNew: true}} {
		_, err := p.Plan("claude", o)
		expectError(t, err, "do not apply")
	}
}

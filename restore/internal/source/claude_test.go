package source_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore/internal/source"
	"github.com/linkscan/linkscan/restore/report"
)

// A recordedCase is a run of the real client, and what its rewind did.
type recordedCase struct {
	Prompt                string
	Tree, Skipped, Failed []string
}

func keys(predicted []report.Predicted) (paths []string) {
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

func TestPredictionsAgreeWithRecordedRewinds(t *testing.T) {
	cases := Must(filepath.Glob("../../../testdata/claude/*.jsonl"))
	Equal(t, "cases", len(cases), 43)
	for _, file := range cases {
		name := strings.TrimSuffix(filepath.Base(file), ".jsonl")
		t.Run(name, func(t *testing.T) {
			top := New(t)
			text := strings.ReplaceAll(string(Must(os.ReadFile(file))), "@TOP@", top.Path)
			head, transcript, _ := strings.Cut(text, "\n")
			var c recordedCase
			Check(json.Unmarshal([]byte(head), &c))
			top.Put(c.Tree...).Write("config/projects/any/session.jsonl", transcript)
			src := Must(openClaude(top, c.Prompt, source.ClaudeOptions{}))
			prediction := Must(src.Predict(t.Context()))
			Equal(t, "skipped", keys(prediction.Skipped), slices.Sorted(slices.Values(c.Skipped)))
			Equal(t, "failed", keys(prediction.Failed), c.Failed)
			Equal(t, "unguarded", prediction.Unguarded, strings.HasSuffix(name, "v2076") || strings.HasSuffix(name, "v21215"))
		})
	}
}

// prompt returns the records of a prompt whose snapshot has these entries.
func prompt(id, cwd string, entries ...string) string {
	return fmt.Sprintf(`{"type":"user","uuid":%[1]q,"cwd":%[2]q,"version":"2.1.400","message":{"content":"go"}}
{"type":"file-history-snapshot","messageId":%[1]q,"snapshot":{"messageId":%[1]q,"trackedFileBackups":{%[3]s}}}`,
		id, cwd, strings.Join(entries, ","))
}

func conversation(top *Tree, records ...string) {
	top.Write("config/projects/p/session.jsonl", strings.Join(records, "\n"))
}

func entry(key, backup, parent string) string {
	return fmt.Sprintf(`%q:{"backupFileName":%q,"version":1,"realParentDir":%q}`, key, backup, parent)
}

func absent(key string) string { return fmt.Sprintf(`%q:{"backupFileName":null,"version":1}`, key) }

func TestBackupsAreAPartialTree(t *testing.T) {
	top := New(t).Put("secret=secret", "config/file-history/session/b=old")
	conversation(top, prompt("p1", top.Abs("project"),
		entry("d/fine", "b", ""), absent("made"), entry("lost", "gone", ""), entry("leak", "../../../secret", ""), entry(".", "b", "")))
	src := Must(openClaude(top, "", source.ClaudeOptions{}))
	Equal(t, "partial", src.About().Partial, true)
	Equal(t, "tree", describe(&src.Source), "d/fine=old, leak (backup-unreadable), lost (backup-missing), made!, . refused")
}

func TestWindowsKeysAndAMovedProject(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old", "project/한글/f=new")
	conversation(top, prompt("p1", `D:\Projects\x`, entry(`한글\f`, "b", `D:\Projects\x\한글`)))
	if _, err := openClaude(top, "", source.ClaudeOptions{}); err == nil {
		t.Error("another project's conversation was used")
	}
	src := Must(openClaude(top, "", source.ClaudeOptions{Session: "sess"}))
	Equal(t, "tree", describe(&src.Source), "한글/f=old")
}

func TestSnapshotsHoldWhatAPromptChanged(t *testing.T) {
	top := New(t).Put("config/file-history/session/1=one", "config/file-history/session/2=two")
	conversation(top,
		prompt("p1", top.Abs("project"), entry("edited", "1", ""), absent("made"), entry("same", "1", "")),
		prompt("p2", top.Abs("project"), entry("edited", "2", ""), entry("made", "2", ""), entry("same", "1", "")))
	before, after, ok := Must(openClaude(top, "p1", source.ClaudeOptions{})).Snapshots()
	Equal(t, "there is a next prompt", ok, true)
	defer before.Close()
	defer after.Close()
	Equal(t, "before", describe(before), "edited=one, made!")
	Equal(t, "after", describe(after), "edited=two, made=two")
	_, _, ok = Must(openClaude(top, "p2", source.ClaudeOptions{})).Snapshots()
	Equal(t, "there is one after the last", ok, false)
}

func TestThePromptThatWasRewoundTo(t *testing.T) {
	// Each prompt changed both files from one number to the next. A fourth may follow, which
	// changed nothing.
	for _, c := range []struct {
		name, plain, parentOfFourth, want string
		linked                            bool
		answered                          time.Duration
	}{
		{name: "no rewind", plain: "4", linked: true, want: "p3"},
		{name: "to the last", plain: "3", linked: true, want: "p3"},
		{name: "to an earlier one", plain: "2", linked: true, want: "p2"},
		{name: "to the first", plain: "1", linked: true, want: "p1"},
		{name: "the agent itself went back", plain: "2", linked: true, answered: time.Hour, want: "p3"},
		{name: "and the conversation went on", plain: "2", linked: true, parentOfFourth: "a1", want: "p2"},
		{name: "the code alone, and it went on", plain: "2", linked: true, parentOfFourth: "a3", want: "claude:p4 or claude:p2"},
		{name: "and a file was edited since", plain: "2", want: "cannot be told"},
	} {
		top := New(t).Put("project/plain="+c.plain, "project/other=4")
		if c.linked {
			top.Put("twin=>project/other")
		}
		var records []string
		add := func(n int, parent, plain string) {
			id := fmt.Sprint("p", n)
			top.Put(fmt.Sprintf("config/file-history/session/%d=%d", n, n))
			record := prompt(id, top.Abs("project"), entry("plain", plain, ""), entry("other", fmt.Sprint(n), ""))
			records = append(records, strings.Replace(record, "{", fmt.Sprintf(`{"parentUuid":%q,`, parent), 1),
				fmt.Sprintf(`{"type":"assistant","uuid":"a%d","parentUuid":%q,"timestamp":%q}`, n, id, time.Now().Add(c.answered-time.Minute).Format(time.RFC3339)))
		}
		for n := 1; n <= 3; n++ {
			add(n, fmt.Sprint("a", n-1), fmt.Sprint(n))
		}
		if c.parentOfFourth != "" {
			add(4, c.parentOfFourth, c.plain)
		}
		conversation(top, records...)
		src, err := openClaude(top, "", source.ClaudeOptions{})
		isRight := err == nil && src.UUID == c.want || len(c.want) > 2 && errors.Is(err, source.ErrWhichPrompt) && strings.Contains(err.Error(), c.want)
		if !isRight {
			t.Errorf("%s: got %+v, %v; want %s", c.name, src, err, c.want)
		}
	}
}

func TestTheClientsOtherRules(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old")
	top.Sub("project", "locked=newer", "locked:444", "made=1", "real/f=newer", "alias->real")
	conversation(top, prompt("p1", top.Abs("project"), entry("locked", "b", ""), absent("made"), entry("alias/f", "b", top.Abs("project/real"))))
	predict := func() *report.Prediction {
		return Must(Must(openClaude(top, "", source.ClaudeOptions{})).Predict(t.Context()))
	}
	p := predict()
	Equal(t, "failed", keys(p.Failed), []string{"locked"})
	Equal(t, "why it fails", p.Failed[0].Reason, report.ReadOnly)
	Equal(t, "skipped", keys(p.Skipped), []string{"made"})
	Equal(t, "why it is skipped", p.Skipped[0].Reason, report.Kept)
	top.Put(`project/.claude/settings.json={"sandbox":{"enabled":true}}`)
	Equal(t, "with the sandbox", keys(predict().Skipped), []string{"alias/f", "made"})
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old")
	first := prompt("p1", top.Abs("project"), entry("f", "b", ""))
	for name, record := range map[string]string{
		"a new record":     `{"type":"file-history-pack"}`,
		"a new entry":      `{"type":"file-history-delta","messageId":"p1","snapshotMessageId":"p1","trackingPath":"g","backup":{"blob":"x","version":1}}`,
		"a new snapshot":   `{"type":"file-history-snapshot","messageId":"p1","snapshot":{"messageId":"p1","files":[]}}`,
		"a damaged record": `{"type":"file-history-delta","messageId":` + "\n{}",
		"no history":       `{"type":"user","uuid":"p2","message":{"content":"more"}}`,
	} {
		conversation(top, first, record)
		_, err := openClaude(top, "", source.ClaudeOptions{})
		if err == nil || !strings.Contains(err.Error(), "2.1.400") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	conversation(top, first, `{"type":"novelty"}`, "not JSON",
		`{"type":"assistant","uuid":"a","parentUuid":"p1","message":"`+strings.Repeat("x", 20<<20)+`"}`+"\r",
		`{"type":"user","uuid":"n","message":{"content":"<task-notification>done"}}`, `{"type":"file-history-delta","messa`)
	Equal(t, "what is passed over", describe(&Must(openClaude(top, "", source.ClaudeOptions{})).Source), "f=old")
}

func TestAnUnreadableFileIsNoSignOfARewind(t *testing.T) {
	if !AsUser(t) {
		return
	}
	top := New(t).Put("config/file-history/session/b=made", "project/f=made", "project/f:000")
	conversation(top, prompt("p1", top.Abs("project"), absent("f")), prompt("p2", top.Abs("project"), entry("f", "b", "")))
	_, err := openClaude(top, "", source.ClaudeOptions{})
	Equal(t, "the error", err, nil)
}

func TestAnUnreadableConversationMayHoldTheLastPrompt(t *testing.T) {
	top := New(t).Put("config/file-history/session/b=old")
	conversation(top, prompt("p1", top.Abs("project"), entry("f", "b", "")))
	const utf16 = "\xff\xfe{\x00"
	top.Write("config/projects/another/session2.jsonl", utf16)
	_, err := openClaude(top, "", source.ClaudeOptions{})
	Equal(t, "another project's", err, nil)

	top.Write("config/projects/p/session3.jsonl", utf16)
	_, err = openClaude(top, "", source.ClaudeOptions{})
	Equal(t, "this project's is named", strings.Contains(fmt.Sprint(err), "session3.jsonl"), true)
	_, err = openClaude(top, "p1", source.ClaudeOptions{})
	Equal(t, "with an id", err, nil)
}

func TestAConversationBelowTheRootIsPointedTo(t *testing.T) {
	top := New(t).Put("project/sub/")
	conversation(top, prompt("p1", top.Abs("project/sub"), absent("f")))
	_, err := openClaude(top, "", source.ClaudeOptions{})
	if !errors.Is(err, source.ErrNoConversation) || !strings.Contains(err.Error(), top.Abs("project/sub")) {
		t.Errorf("got %v", err)
	}
}

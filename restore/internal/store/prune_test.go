package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/restore/report"
)

func (p project) prune(rules config.Retention) {
	p.with(Alone, func(s *Store) { must(s.Prune(p.T.Context(), rules)) })
}

func TestRetention(t *testing.T) {
	p := projectWith(t)
	for i, kind := range []report.CheckpointKind{report.Manual, report.Prompt, report.Tool, report.Prompt, report.Prompt, report.Prompt} {
		p.Write("f", noise(i, 100_000))
		p.saveWith(SaveOptions{Kind: kind})
	}
	state := func() string {
		equal(t, "damage", p.damage(), nil)
		return fmt.Sprint(p.ids(), p.size()/100_000)
	}
	for _, c := range []struct {
		rules config.Retention
		want  string
	}{
		{config.Retention{Age: time.Hour, Count: 1, Size: 1 << 30}, "[6 5 4 3 2 1] 6"},
		{config.Retention{Count: 4, Size: 1 << 30}, "[6 5 4 3 1] 5"},
		{config.Retention{Age: time.Hour, Size: 450_000, Least: 1}, "[6 5 4 1] 4"},
		{config.Retention{Age: time.Hour, Size: 1, Least: 2}, "[6 5 1] 3"},
	} {
		p.prune(c.rules)
		equal(t, fmt.Sprint(c.rules), state(), c.want)
	}
	pruned := p.drop(1, 6)
	equal(t, "by id", []any{state(), pruned.Dropped[0].ID, pruned.Freed / 100_000}, []any{"[5] 1", id(6), int64(2)})
	equal(t, "the next id", p.save(), 7)
	equal(t, "after it", state(), "[7 5] 2")
	p.with(Alone, func(s *Store) {
		if _, err := s.Drop(t.Context(), []id{5, 8}); err == nil {
			t.Error("an unknown id was dropped")
		}
	})
	p.with(Write, func(s *Store) {
		due := config.Retention{Count: 3, Size: 1 << 30}
		equal(t, "claims", []bool{s.ClaimPrune(config.DefaultRetention()), s.ClaimPrune(due), s.ClaimPrune(due)}, []bool{false, true, false})
	})
}

// history makes a day-old record for each letter, and returns them newest first. A tool
// call and an end belong to the last prompt.
func history(letters string) []*Record {
	kinds := map[rune]report.CheckpointKind{'m': report.Manual, 'p': report.Prompt, 't': report.Tool, 'e': report.TurnEnd, 'u': report.Undo}
	var records []*Record
	var turn id
	for i, letter := range letters {
		r := &Record{Checkpoint: report.Checkpoint{ID: id(i + 1), Kind: kinds[letter], Time: time.Now().Add(-24 * time.Hour)}}
		if r.Kind == report.Prompt {
			turn = r.ID
		}
		r.Turn = turn
		records = append(records, r)
	}
	slices.Reverse(records)
	return records
}

func TestWhatRetentionKeeps(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, c := range []struct {
		why, history string
		rules        config.Retention
		want         string
	}{
		{"what latest means outlasts the size limit", "mptttt", config.Retention{Age: week, Least: 2}, "[6 5 2 1] [[4] [3]]"},
		{"and the age limit", "ppuu", config.Retention{Count: 1, Least: 1}, "[4 2] []"},
		{"a later manual one is what it means", "pem", config.Retention{}, "[3] []"},
		{"ends do not count", "pepeee", config.Retention{Count: 2}, "[6 3] [[5] [4] [2 1]]"},
		{"a turn expires whole", "ptteptepe", config.Retention{Count: 2}, "[9 8] [[7 6 5]]"},
		{"a recent call keeps its prompt and end", "pttetep", config.Retention{Age: week, Least: 2}, "[7 6 5 1] [[4] [3] [2]]"},
		{"an undo point is not part of the turn it reverted", "peup", config.Retention{Count: 2}, "[4] [[3]]"},
	} {
		v := judge(history(c.history), c.rules, time.Now())
		ids := func(records []*Record) (all []id) {
			for _, r := range records {
				all = append(all, r.ID)
			}
			return all
		}
		var groups [][]id
		for _, group := range v.optional {
			groups = append(groups, ids(group))
		}
		equal(t, c.why, fmt.Sprint(ids(v.required), groups), c.want)
	}
}

func TestAPruneKeepsEveryPiece(t *testing.T) {
	p := projectWith(t, "large="+noise(1, 2*pieceSize+1), "one-piece="+noise(2, pieceSize), "dropped="+noise(3, pieceSize))
	for i := range 3000 { // so that the folder's own object has pieces
		p.Write(fmt.Sprint("huge/", i, strings.Repeat("n", 240)), "")
	}
	for i := range 1000 {
		p.Write(fmt.Sprint("huge/", i, strings.Repeat("m", 240)), "")
	}
	p.save()
	p.Put("dropped!", "kept="+noise(4, pieceSize+1))
	undo := p.keep("kept")
	p.Put("kept!")
	second := p.save()
	p.drop(1)
	equal(t, "damage", p.damage(), nil)
	p.saved(second).Expect(t, "checkpoint", p.onDisk())
	before, _ := p.undoPoint(undo.ID)
	equal(t, "the undo point is whole", before["kept"] == noise(4, pieceSize+1), true)
}

func TestANearlyLivePackIsLeftAloneButADroppedSecretIsErased(t *testing.T) {
	secret := noise(1, 300)
	p := projectWith(t, "a-secret="+secret, "large="+noise(2, 500_000))
	p.settle()
	p.saveWith(SaveOptions{Kind: report.Prompt})
	p.Put("a-secret!")
	p.saveWith(SaveOptions{Kind: report.Prompt})
	pack := must(os.Stat(p.inPool("pack-1")))
	p.prune(config.Retention{Size: 1 << 30})
	after := must(os.Stat(p.inPool("pack-1")))
	equal(t, "retention left the pack", []any{p.ids(), stampOf(after)}, []any{[]id{2}, stampOf(pack)})

	p.Put("a-secret=" + secret)
	p.drop(p.save())
	equal(t, "the pack was copied", !os.SameFile(pack, must(os.Stat(p.inPool("pack-1")))), false)
	equal(t, "the secret or its name is left", p.stores(secret[:40]) || p.stores(secret[260:]) || p.stores("a-secret"), false)
	p.prune(config.Retention{Size: 1 << 30})
	equal(t, "a later prune copied the pack", len(p.poolFiles("pack-1")), 1)
	p.removeFromPool("index-*")
	equal(t, "damage", p.damage(), nil)
	p.saved(p.save()).Expect(t, "a later checkpoint", p.onDisk())
}

func TestTheCacheDoesNotVouchForWhatWasPruned(t *testing.T) {
	p := projectWith(t, "d/old=1")
	p.save()
	p.Put("d/f=" + noise(1, 50_000))
	p.settle()
	p.drop(p.save())
	p.saved(p.save()).Expect(t, "checkpoint", p.onDisk())
}

func TestRetentionStopsAtACheckpointThatCannotBeRead(t *testing.T) {
	p := projectWith(t, "d/lost-name=1")
	p.save()
	p.Put("d!")
	p.saveWith(SaveOptions{Kind: report.Tool})
	corrupt(p.inPool("pack-1"), "lost-name")
	p.with(Alone, func(s *Store) {
		if _, err := s.Prune(t.Context(), config.Retention{}); err == nil || !strings.Contains(err.Error(), `"linkscan prune 1"`) {
			t.Errorf("got %v", err)
		}
	})
	p.drop(1)
	equal(t, "after that", []any{p.ids(), p.damage()}, []any{[]id{2}, []string(nil)})
}

func TestOnlyRetentionSparesWhatAnInterruptedSaveStored(t *testing.T) {
	main := repositoryWith(t, "z=1")
	linked := main.addWorkTree("w")
	main.save()
	for seed, p := range []project{main, linked} {
		secret := noise(seed, 100_000)
		p.Put("a="+secret, "f=1")
		p.settle()
		ctx, stop := context.WithCancel(t.Context())
		_, err := p.saveMeddled(ctx, SaveOptions{}, "lstat", 1, func() error {
			stop()
			return nil
		})
		equal(t, "error", err, context.Canceled)
		main.prune(config.DefaultRetention())
		equal(t, "stored after retention", p.stores(secret), true)
		main.drop()
		equal(t, "stored after a drop", p.stores(secret), false)
		p.saved(p.save()).Expect(t, "a later checkpoint", p.onDisk())
	}
}

func TestAPruneDoesNotVouchForDamage(t *testing.T) {
	content := noise(1, 500)
	for name, beforePrune := range map[string]func(project){
		"found by the prune": func(project) {},
		"found before it":    func(p project) { p.damage() },
	} {
		main := repositoryWith(t, "d/f="+content)
		linked := main.addWorkTree("w")
		main.Put("dropped=" + noise(2, 50_000))
		main.settle()
		main.save()
		main.Put("dropped!")
		main.save()
		linked.save()
		rot(main.inPool("pack-1"), content)
		beforePrune(main)
		main.drop(1)
		linked.saved(linked.save()).Expect(t, name, linked.onDisk())
	}
}

func TestWhatDidNotFitIsStillKeptForAnotherWorkTree(t *testing.T) {
	main := repositoryWith(t, "f=1")
	linked := main.addWorkTree("w")
	main.keep("f")
	linked.with(Write, func(s *Store) {
		main.with(Read, func(other *Store) { check(s.log.add(new(*must(other.Get(1))))) })
	})
	main.prune(config.Retention{Age: time.Hour})
	equal(t, "ids", main.ids(), nil)
	linked.expectSound()
}

func TestAPruneThatMissesContentDoesNotVouchForIt(t *testing.T) {
	p := projectWith(t, "d/f="+noise(1, 500))
	p.settle()
	digest := p.node(p.save(), "d/f").Digest
	rot(p.inPool("pack-1"), string(digest[:])+"\xf9\x01") // its label
	rot(p.inPool("pack-1"), noise(1, 500))
	p.drop()
	p.saved(p.save()).Expect(t, "checkpoint", p.onDisk())
}

func TestADropThatWasCutShortCanBeRepeated(t *testing.T) {
	secret := noise(1, 300)
	failure := errors.New("interrupted")
	for lastStep, err := 1, failure; err != nil; lastStep++ {
		p := projectWith(t, "secret="+secret, "large="+noise(2, 20_000))
		p.save()
		p.Put("secret!")
		p.save()
		o := p.options(Alone)
		steps := 0
		o.BeforeChange = func() error {
			steps++
			if steps >= lastStep {
				return failure
			}
			return nil
		}
		err = operate("prune", o)
		p.drop(1)
		equal(t, "the secret is left", p.stores(secret), false)
	}
}

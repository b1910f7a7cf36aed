package store

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore/tree"
)

func nodesOf(t tree.Tree) map[string]tree.Node {
	nodes := map[string]tree.Node{}
	eachNode(t, func(_ tree.Reader, path string, n *tree.Node, err error) {
		check(err)
		node := *n
		node.Ref = 0
		nodes[path] = node
	})
	return nodes
}

func TestAnUndoPointComesBackNodeForNode(t *testing.T) {
	p := projectWith(t, "f=old")
	var before, after *tree.Memory
	p.with(Write, func(s *Store) {
		cursor := platform.NewCursor(p.Root)
		defer cursor.Close()
		digest, info, err := s.NewFileSaver().Save(t.Context(), cursor, "f", 0)
		check(err)
		info.Allocated = 0
		file := tree.Node{Info: info, Digest: digest, Has: tree.Mode, Xattrs: []platform.Xattr{{Name: "user.k", Value: "v"}}}
		link := tree.Node{Info: platform.Info{Kind: platform.Symlink}, Link: &platform.Link{Kind: platform.Symlink, Target: "x"}}
		unsaved := tree.Node{Info: platform.Info{Kind: platform.Regular}, Digest: tree.Digest{1}}
		var befores, afters tree.Builder
		for _, path := range []string{"/outside/f", "C:/f", "anchor", "swapped", strings.Repeat("d/", 300) + "f"} {
			befores.Add(path, file)
		}
		afters.Add("anchor", file)
		afters.Add("swapped/link", link)
		afters.Add("written", unsaved)
		before, _ = befores.Finish(nil)
		after, _ = afters.Finish(nil)
		r := must(s.BeginUndo(t.Context(), UndoLabel{"message", 7, 8, true, 9}, testToken, before, after))
		equal(t, "files", r.Files, 6)
	})
	p.drop()
	equal(t, "damage", p.damage(), nil)
	p.with(Write, func(s *Store) {
		r := must(s.Get(1))
		equal(t, "label", UndoLabel{r.Message, r.Turn, r.Undoes, r.PreservedTimes, r.Reverts}, UndoLabel{"message", 7, 8, true, 9})
		gotBefore, gotAfter, err := s.UndoTrees(r)
		check(err)
		equal(t, "before", nodesOf(gotBefore), nodesOf(before))
		equal(t, "after", nodesOf(gotAfter), nodesOf(after))
		equal(t, "content", contentsOf(gotBefore)["/outside/f"], "old")
		equal(t, "about", []bool{gotBefore.About().Partial, gotAfter.About().OfRoot}, []bool{true, true})
	})
}

func TestAnUndoPointIsAmendedOrDropped(t *testing.T) {
	p := projectWith(t, "a=1", "b=2")
	p.with(Write, func(s *Store) {
		r := must(beginUndo(s, p.Root, "a", "b"))
		before, after, err := s.UndoTrees(r)
		check(err)
		onlyA := func(whole tree.Tree) *tree.Memory {
			var smaller tree.Builder
			if n, isThere := nodesOf(whole)["a"]; isThere {
				smaller.Add("a", n)
			}
			memory, _ := smaller.Finish(nil)
			return memory
		}
		check(s.AmendUndo(t.Context(), r, onlyA(before), onlyA(after)))
		equal(t, "files", r.Files, 1)

		dropped := must(beginUndo(s, p.Root, "b"))
		if s.AmendUndo(t.Context(), r, nil, nil) == nil {
			t.Error("an older record was changed")
		}
		check(s.AmendUndo(t.Context(), dropped, nil, nil))
	})
	before, _ := p.undoPoint(1)
	before.Expect(t, "the amended point", contents{"a": "1"})
	equal(t, "ids, and the next", []any{p.ids(), p.save()}, []any{[]id{1}, id(3)})
}

func TestAnUnfinishedRestoreStaysPendingThroughAPrune(t *testing.T) {
	main := repositoryWith(t, "f=1")
	p := main.addWorkTree("w")
	p.Put("d/f=" + noise(1, 100))
	p.with(Write, func(s *Store) { must(beginUndo(s, p.Root, "d/f")) })
	p.drop(1)
	main.drop(main.save())
	equal(t, "the dropped content is left", p.stores(noise(1, 100)), false)
	p.with(Write, func(s *Store) {
		token, before, _, ok := s.Pending()
		equal(t, "pending", []any{ok, token, contentsOf(before)["d"]}, []any{true, testToken, "/"})
		check(s.EndUndo())
		_, _, _, ok = s.Pending()
		equal(t, "pending after its end", ok, false)
	})
}

func TestAnAbandonedUndoPointLeavesNothing(t *testing.T) {
	p := projectWith(t, "f="+noise(1, 600_000))
	p.with(Write, func(s *Store) {
		_, err := beginUndo(s, p.Root, "f", "missing")
		if !isReadError(err) || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	})
	equal(t, "size and ids", []any{p.size(), p.ids()}, []any{int64(0), []id(nil)})
}

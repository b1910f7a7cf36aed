//go:build linux

package checkpoint_test

import (
	"os"
	"testing"

	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/restore/checkpoint"
)

func TestARealFullDisk(t *testing.T) {
	never := func() error { return nil }
	for _, full := range []string{"tree", "store"} {
		small := Volume(t, "-t", "tmpfs", "-o", "size=1m", "none")
		p := project{New(t), small.Abs("store")}
		if full == "tree" {
			p = newProject(small.Sub("tree"))
		}
		saved := p.Put("a="+noise(1, 300_000), "b=1").State()
		p.save()
		mutated := p.Put("a="+noise(2, 200_000), "b=2").State()
		_ = os.WriteFile(small.Abs("filler"), make([]byte, 1<<20), 0o600) // which fills it
		Equal(t, full+": complete", []bool{operate("restore", p.home, p.Tree, never), operate("save", p.home, p.Tree, never)}, []bool{false, full == "tree"})
		p.State().Expect(t, full+" is full", mutated)
		Equal(t, "damage", p.damage(), nil)
		small.Erase("filler")
		p.restore(1)
		p.State().Expect(t, "with room again", saved)
	}
}

func TestTheStoreIsPrivate(t *testing.T) {
	p := newProject(New(t).Put("f=1"))
	p.home += "/new"
	p.save()
	p.Put("f=2")
	p.restore(1)
	p.with(checkpoint.Alone, func(s *checkpoint.Store) { Must(s.Drop(t.Context(), []checkpoint.ID{2})) })
	Equal(t, "what others may read", p.Run("find", p.home, "-perm", "/077"), "")
	Equal(t, "projects", Must(checkpoint.Projects(p.home))[0].Root, p.Path)
}

package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
	"github.com/linkscan/linkscan/restore"
)

// Damage is a path that some checkpoints can no longer restore. For a folder that
// is all in it.
type Damage struct {
	// Path is "." for the whole checkpoint, and empty for damage to the store's own lists.
	Path        string
	Checkpoints []ID
	Err         error
}

// Verified is the outcome of a check of the store.
type Verified struct {
	Checkpoints, Objects int
	// Damage is in bytewise order of path.
	Damage []Damage
}

// Verify reads all that every checkpoint holds, and checks it against its hash. If
// it finds damage, it drops the stat cache, so that the next save stores again what
// the tree still has. progress may be nil.
func (s *Store) Verify(ctx context.Context, progress *atomic.Int64) (*Verified, error) {
	all, err := s.List()
	if err != nil {
		return nil, err
	}
	v := &verifier{codec: codec{objects: s.objects}, ctx: ctx, files: map[restore.Digest]error{}}
	survey := func() {
		v.folders = map[restore.Digest][]fault{}
		for _, c := range all {
			v.faults(c.top, c.Kind != Undo)
		}
	}
	// The first survey finds the files, and the second whom their faults affect.
	survey()
	v.checkFiles(progress)
	survey()
	result := &Verified{Checkpoints: len(all), Objects: len(v.files) + len(v.folders)}
	byFault := map[[2]string]int{}
	for _, c := range slices.Backward(all) {
		for _, f := range v.folders[c.top] {
			key := [2]string{cmp.Or(f.path, "."), f.err.Error()}
			if _, known := byFault[key]; !known {
				byFault[key], result.Damage = len(result.Damage), append(result.Damage, Damage{Path: key[0], Err: f.err})
			}
			result.Damage[byFault[key]].Checkpoints = append(result.Damage[byFault[key]].Checkpoints, c.ID)
		}
	}
	if s.objects.indexErr != nil {
		result.Damage = append(result.Damage, Damage{Err: s.objects.indexErr})
	}
	if n := s.history.damaged; n > 0 {
		result.Damage = append(result.Damage, Damage{Err: fmt.Errorf("the log has damaged lines (%d), whose checkpoints are lost; a prune clears them", n)})
	}
	slices.SortStableFunc(result.Damage, func(a, b Damage) int { return strings.Compare(a.Path, b.Path) })
	if err := context.Cause(ctx); err != nil || len(result.Damage) == 0 {
		return result, err
	}
	return result, s.remove(headFile)
}

type fault struct {
	path string
	err  error
}

type verifier struct {
	codec
	ctx     context.Context
	files   map[restore.Digest]error
	folders map[restore.Digest][]fault
}

// faults returns what is known to be wrong in a folder object or undo point.
func (v *verifier) faults(d restore.Digest, isFolder bool) (faults []fault) {
	if known, ok := v.folders[d]; ok || v.ctx.Err() != nil {
		return known
	}
	data, err := v.whole(d, new([]byte))
	var l listing
	if err == nil && sha256.Sum256(data) != d {
		err = errDamaged
	} else if err == nil {
		l, err = parseListing(data, nil, isFolder)
	}
	if err != nil {
		faults = []fault{{"", err}}
	}
	for i := range l.items {
		it := &l.items[i]
		content := cmp.Or(it.Behind, it).Digest
		switch {
		case content == restore.Digest{}:
		case it.Kind == platform.Directory:
			for _, f := range v.faults(content, true) {
				faults = append(faults, fault{platform.Join(it.Name, f.path), f.err})
			}
		case v.files[content] == nil:
			v.files[content] = nil
		default:
			faults = append(faults, fault{it.Name, v.files[content]})
		}
	}
	v.folders[d] = faults
	return faults
}

func (v *verifier) checkFiles(progress *atomic.Int64) {
	digests := make([]restore.Digest, 0, len(v.files))
	for d := range v.files {
		digests = append(digests, d)
	}
	faults := make([]error, len(digests))
	codecs := sync.Pool{New: func() any { return &codec{objects: v.objects} }}
	_ = walk.Parallel(v.ctx, len(digests), func(i int) error { // Verify reports that ctx ended
		c, sum := codecs.Get().(*codec), sha256.New()
		defer codecs.Put(c)
		content, err := c.open(digests[i])
		if err == nil {
			_, err = content.WriteTo(sum)
		}
		if err != nil || restore.Digest(sum.Sum(nil)) != digests[i] {
			faults[i] = cmp.Or(err, errDamaged)
		}
		if progress != nil {
			progress.Add(1)
		}
		return nil
	})
	for i, d := range digests {
		v.files[d] = faults[i]
	}
}

package walk_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/internal/walk"
	"github.com/linkscan/linkscan/platform"
)

// binaryTree returns a start function for jobs 1 to last, of which n pushes 2n and 2n+1.
func binaryTree(last int, visit func(w *walk.Worker[int], n int)) func(*walk.Worker[int]) func(int) {
	return func(w *walk.Worker[int]) func(int) {
		return func(n int) {
			visit(w, n)
			for child := 2 * n; child <= min(2*n+1, last); child++ {
				w.Push(child)
			}
		}
	}
}

func TestEachJobIsVisitedOnce(t *testing.T) {
	const last = 5000
	root := Memory(t, memfs.MacOS()).Root
	visits := make([]int, last+1)
	visits[0]++
	visits[1]++
	Check(walk.RunAll(t.Context(), root, []int{2, 3}, binaryTree(last, func(_ *walk.Worker[int], n int) { visits[n]++ })))
	Check(walk.RunAll(t.Context(), root, nil, binaryTree(last, nil)))
	Check(walk.Each(t.Context(), root, len(visits), func(*platform.Cursor) func(int) {
		return func(i int) { visits[i]++ }
	}))
	Check(walk.Parallel(t.Context(), len(visits), func(i int) error {
		visits[i]++
		return nil
	}))
	Equal(t, "visits", visits, slices.Repeat([]int{3}, last+1))
}

func TestAWalkStopsWithItsContext(t *testing.T) {
	enough := errors.New("enough")
	ctx, stop := context.WithCancelCause(t.Context())
	var visits atomic.Int64
	err := walk.Run(ctx, Memory(t, memfs.MacOS()).Root, 1, binaryTree(1<<30, func(*walk.Worker[int], int) {
		if visits.Add(1) == 100 {
			stop(enough)
		}
	}))
	Equal(t, "the walk's error", err, enough)
	Equal(t, "the first error", walk.Parallel(t.Context(), 1<<30, func(int) error { return enough }), enough)
}

func TestOnlyAWalkThatIsAllowedToRaisesTheThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	root := Memory(t, memfs.MacOS()).Root
	threadsDuring := func(ctx context.Context, took time.Duration) int {
		var threads atomic.Int64
		Check(walk.EachWaiting(ctx, root, 100, func(_ *platform.Cursor, w walk.Waiter) func(int) {
			return func(int) {
				w.Took(time.Now().Add(-took), 1)
				if now := runtime.GOMAXPROCS(0); now != 2 {
					threads.Store(int64(now))
				}
			}
		}))
		Equal(t, "afterwards", runtime.GOMAXPROCS(0), 2)
		return max(2, int(threads.Load()))
	}
	Equal(t, "not allowed", threadsDuring(t.Context(), time.Hour), 2)
	Equal(t, "not waiting", threadsDuring(walk.AllowMoreThreads(t.Context()), -time.Hour), 2)
	Equal(t, "both", threadsDuring(walk.AllowMoreThreads(t.Context()), time.Hour), 16)
}

func BenchmarkSlowDisk(b *testing.B) {
	root := Memory(b, memfs.MacOS()).Root
	run := func(b *testing.B, adapts bool) {
		for b.Loop() {
			Check(walk.Run(b.Context(), root, 1, binaryTree(1000, func(w *walk.Worker[int], _ int) {
				began := time.Now()
				time.Sleep(time.Millisecond)
				if adapts {
					w.Took(began, 10)
				}
			})))
		}
	}
	b.Run("ours", func(b *testing.B) { run(b, true) })
	b.Run("a worker a core", func(b *testing.B) { run(b, false) })
}

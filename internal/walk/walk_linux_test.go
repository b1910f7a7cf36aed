package walk_test

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/linkscan/linkscan/internal/memfs"
	. "github.com/linkscan/linkscan/internal/treetest"
	"github.com/linkscan/linkscan/internal/walk"
)

// BenchmarkWaitingCalls makes system calls that wait about as long as a fast disk.
func BenchmarkWaitingCalls(b *testing.B) {
	root := Memory(b, memfs.MacOS()).Root
	run := func(b *testing.B, ctx context.Context) {
		for b.Loop() {
			Check(walk.Run(ctx, root, 1, binaryTree(5000, func(w *walk.Worker[int], _ int) {
				began := time.Now()
				_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil) // a signal only shortens it
				w.Took(began, 1)
			})))
		}
	}
	b.Run("ours", func(b *testing.B) { run(b, walk.AllowMoreThreads(b.Context())) })
	b.Run("a thread a core", func(b *testing.B) { run(b, b.Context()) })
}

package walk

import (
	"context"
	"runtime"
	"time"

	"github.com/linkscan/linkscan/platform"
)

// This file gives a walk more workers when it waits for a disk or a server.

// Took tells the walk that a folder with so many entries was examined since
// began. When that is often slower than memory, more workers are started. See
// BenchmarkSlowDisk.
func (w *Worker[T]) Took(began time.Time, entries int) {
	const (
		// What a cached folder takes at most.
		perFolder = 80 * time.Microsecond
		perEntry  = 5 * time.Microsecond
		// Eight slow folders in a row reach this.
		tooSlow = 16
	)
	if time.Since(began) < perFolder+time.Duration(entries)*perEntry {
		w.slowness = max(w.slowness-1, 0)
		return
	}
	w.slowness += 2
	if w.slowness >= tooSlow {
		w.slowness = 0
		w.pool.expectWaiting()
	}
}

type moreThreadsKey struct{}

// AllowMoreThreads returns a context under which a walk raises GOMAXPROCS while it waits.
// The runtime is slow to give another worker the place of one that waits in a system call: see
// BenchmarkWaitingCalls. The setting is the whole process's, so only a command may allow this.
func AllowMoreThreads(ctx context.Context) context.Context {
	return context.WithValue(ctx, moreThreadsKey{}, true)
}

// expectWaiting doubles the number of workers that may be started.
func (p *pool[T]) expectWaiting() {
	wasCold := p.cold.Swap(true)
	if pacer, ok := p.root.Dir.(platform.Pacer); ok && !wasCold {
		pacer.ExpectWaiting()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = min(2*p.limit, p.ceiling)
	if !wasCold && p.ctx.Value(moreThreadsKey{}) != nil && runtime.GOMAXPROCS(0) < mostBusy {
		p.usualThreads = runtime.GOMAXPROCS(mostBusy)
	}
}

// Cold reports whether the walk has been waiting for a disk or server.
func (w *Worker[T]) Cold() bool { return w.pool.cold.Load() }

// Waiter is how the work in [EachWaiting] tells of its slow calls.
type Waiter interface {
	// Took is [Worker.Took].
	Took(began time.Time, entries int)
}

// EachWaiting is [Each] for work that may have to wait, and then gets more workers.
func EachWaiting(ctx context.Context, root *platform.Root, n int, start func(*platform.Cursor, Waiter) func(i int)) error {
	return each(ctx, root, n, func(w *Worker[span]) func(int) { return start(w.Cursor, w) })
}

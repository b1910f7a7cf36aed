// Package walk is the one parallel walker.
//
// A job is usually a folder, and visiting it pushes a job for each subfolder.
// Every worker has its own stack of jobs and its own [platform.Cursor]. It goes
// depth first, so its next folder is one open call away from a handle that it
// holds. An idle worker takes the oldest job of another, which is the shallowest
// and so likely the largest. No handle is shared, and their number is bounded.
package walk

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linkscan/linkscan/platform"
)

const (
	// Past this many busy threads, the kernel's own locks use up the gain.
	mostBusy = 16
	// A disk that is not cached, or a server, answers faster with many requests waiting.
	mostWaiting = 32
)

// Worker is one goroutine of a walk, with its cursor on the root.
type Worker[T any] struct {
	*platform.Cursor
	pool  *pool[T]
	stack []T // guarded by pool.mu
	// slowness rises with each folder that was slow to read and falls with each fast one.
	slowness int
}

type pool[T any] struct {
	ctx   context.Context
	root  *platform.Root
	start func(*Worker[T]) func(T)
	cold  atomic.Bool

	mu      sync.Mutex
	wake    sync.Cond
	workers []*Worker[T]
	// queued counts the jobs on all stacks, and idle the workers that wait for one.
	queued, idle int
	// limit is how many workers there may be now. It rises to ceiling on a slow disk.
	limit, ceiling int
	finished       bool
	// usualThreads is what GOMAXPROCS was, if the walk has raised it.
	usualThreads int
	running      sync.WaitGroup
}

// Run visits the first job and all that are pushed, and returns when they are
// done or ctx ends. It calls start once for each worker, never concurrently, to
// get that worker's visit function.
func Run[T any](ctx context.Context, root *platform.Root, first T, start func(*Worker[T]) func(T)) error {
	return RunAll(ctx, root, []T{first}, start)
}

// RunAll is [Run] with any number of first jobs.
func RunAll[T any](ctx context.Context, root *platform.Root, first []T, start func(*Worker[T]) func(T)) error {
	affordable, _ := platform.Budget()
	p := &pool[T]{ctx: ctx, root: root, start: start, ceiling: min(affordable, mostWaiting)}
	p.limit = min(runtime.GOMAXPROCS(0), mostBusy, p.ceiling)
	p.wake.L = &p.mu
	w, visit := p.addWorker()
	if len(first) == 1 {
		// One job needs no second goroutine, and a small tree may never push another.
		w.stack = append(w.stack, first[0])
		p.queued = 1
	} else {
		for _, job := range first {
			w.Push(job)
		}
	}
	w.work(visit)
	p.running.Wait()
	if p.usualThreads > 0 {
		runtime.GOMAXPROCS(p.usualThreads)
	}
	return context.Cause(ctx)
}

// Each visits the numbers below n. A worker gets them in rising runs, so with
// sorted paths it stays in one part of the tree. start is as for Run.
func Each(ctx context.Context, root *platform.Root, n int, start func(*platform.Cursor) func(i int)) error {
	return each(ctx, root, n, func(w *Worker[span]) func(int) { return start(w.Cursor) })
}

// A span is the numbers from one up to another.
type span struct{ from, to int }

func each(ctx context.Context, root *platform.Root, n int, start func(*Worker[span]) func(i int)) error {
	if n == 0 {
		return context.Cause(ctx)
	}
	grain := min(1+n/64, 32)
	return Run(ctx, root, span{0, n}, func(w *Worker[span]) func(span) {
		visit := start(w)
		return func(s span) {
			for s.to-s.from > grain {
				middle := (s.from + s.to) / 2
				w.Push(span{middle, s.to})
				s.to = middle
			}
			for i := s.from; i < s.to && ctx.Err() == nil; i++ {
				visit(i)
			}
		}
	})
}

func (p *pool[T]) addWorker() (*Worker[T], func(T)) {
	w := &Worker[T]{Cursor: platform.NewCursor(p.root), pool: p}
	p.workers = append(p.workers, w)
	return w, p.start(w)
}

// Push adds a job.
func (w *Worker[T]) Push(job T) {
	p := w.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	w.stack = append(w.stack, job)
	p.queued++
	if p.idle > 0 {
		p.wake.Signal()
	} else if len(p.workers) < p.limit && !p.finished {
		added, visit := p.addWorker()
		p.running.Go(func() { added.work(visit) })
	}
}

// Hungry reports whether a job pushed now would be taken up by another worker.
func (w *Worker[T]) Hungry() bool {
	p := w.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queued < p.limit-1
}

func (w *Worker[T]) work(visit func(T)) {
	defer w.Close()
	for {
		job, ok := w.next()
		if !ok {
			return
		}
		visit(job)
	}
}

// next waits for a job. It returns false when the walk is over.
func (w *Worker[T]) next() (T, bool) {
	p := w.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	// While another worker is busy, it may yet push a job.
	for p.queued == 0 && !p.finished && p.idle+1 < len(p.workers) {
		p.idle++
		p.wake.Wait()
		p.idle--
	}
	if p.queued == 0 || p.ctx.Err() != nil {
		p.finished = true
		p.wake.Broadcast()
		var none T
		return none, false
	}
	p.queued--
	if last := len(w.stack) - 1; last >= 0 {
		job := take(&w.stack[last])
		w.stack = w.stack[:last]
		return job, true
	}
	busiest := slices.MaxFunc(p.workers, func(a, b *Worker[T]) int { return len(a.stack) - len(b.stack) })
	job := take(&busiest.stack[0])
	busiest.stack = busiest.stack[1:]
	return job, true
}

// take empties a slot of a stack, so that the stack does not keep the job alive.
func take[T any](slot *T) T {
	job := *slot
	var none T
	*slot = none
	return job
}

// Stopped reports whether the walk's context has ended, for jobs that take long.
func (w *Worker[T]) Stopped() bool { return w.pool.ctx.Err() != nil }

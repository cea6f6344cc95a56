package sqlstore

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// A commit takes no more changes than this, so that its locks and its memory
// are bounded. A single larger change goes alone.
const (
	maxChanges = 256
	maxBytes   = 4 << 20
)

// ErrClosed is the error of a store after Close.
var ErrClosed = errors.New("the store is closed")

// A Group lets concurrent changes share a commit. There is no timer: a commit
// takes whatever queued up while the one before it ran.
type Group[T any] struct {
	commit func([]T) error

	mu      sync.Mutex
	changed sync.Cond
	queue   []*batch[T]
	closed  bool
	stopped chan struct{}
}

type batch[T any] struct {
	changes []T
	gone    []int // the changes whose callers have stopped waiting
	bytes   int
	err     error
	done    chan struct{}
}

// NewGroup starts a group that makes one call of commit at a time.
func NewGroup[T any](commit func(changes []T) error) *Group[T] {
	g := &Group[T]{commit: commit, stopped: make(chan struct{})}
	g.changed.L = &g.mu
	go g.run()
	return g
}

// Do waits for a commit that includes change, whose size is in bytes. If ctx
// ends first the change is withdrawn, unless its commit has begun: so after an
// error the caller must not touch it.
func (g *Group[T]) Do(ctx context.Context, change T, size int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b, place := g.add(change, size)
	if b == nil {
		return ErrClosed
	}
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		b.gone = append(b.gone, place)
		return ctx.Err()
	}
}

func (g *Group[T]) add(change T, size int) (b *batch[T], place int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, 0
	}
	last := len(g.queue) - 1
	if last < 0 || len(g.queue[last].changes) == maxChanges || g.queue[last].bytes+size > maxBytes {
		g.queue = append(g.queue, &batch[T]{done: make(chan struct{})})
		g.changed.Signal()
		last++
	}
	b = g.queue[last]
	b.changes = append(b.changes, change)
	b.bytes += size
	return b, len(b.changes) - 1
}

func (g *Group[T]) run() {
	defer close(g.stopped)
	for b := g.next(); b != nil; b = g.next() {
		if len(b.changes) > 0 {
			b.err = g.commit(b.changes)
		}
		close(b.done)
	}
}

// next returns nil once the group is closed and drained.
func (g *Group[T]) next() *batch[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.queue) == 0 {
		if g.closed {
			return nil
		}
		g.changed.Wait()
	}
	// Goroutines that are ready to run may be about to join. Yielding to them
	// costs nothing when there are none, and saves a sync for each that does.
	b := g.queue[0]
	for n := 0; n < len(b.changes) && len(g.queue) == 1; {
		n = len(b.changes)
		g.mu.Unlock()
		runtime.Gosched()
		g.mu.Lock()
	}
	g.queue[0] = nil
	g.queue = g.queue[1:]
	// Without this, a database that hangs would build up a backlog for nobody.
	slices.Sort(b.gone)
	for _, place := range slices.Backward(b.gone) {
		b.changes = slices.Delete(b.changes, place, place+1)
	}
	return b
}

// Close commits what is queued, and refuses further changes.
func (g *Group[T]) Close() {
	g.mu.Lock()
	g.closed = true
	g.changed.Signal()
	g.mu.Unlock()
	<-g.stopped
}

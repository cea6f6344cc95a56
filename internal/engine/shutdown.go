package engine

import (
	"context"
	"sync"
	"time"

	"github.com/parley-a2a/parley/a2a"
)

// lastWords is how long a shutdown spends on turns that outlast its grace.
const lastWords = 3 * time.Second

// Shutdown refuses new messages, and lets running turns finish until ctx ends.
// Those that have not are then failed or, if they may run again, handed over.
// Last, it ends the streams and sends that still wait.
func (e *Engine) Shutdown(ctx context.Context) {
	e.mu.Lock()
	e.draining = true
	e.mu.Unlock()
	if !finishes(ctx, e.busy.Wait) {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
		var ending sync.WaitGroup
		for _, run := range e.runs() {
			ending.Go(func() { run.abandon(last) })
		}
		finishes(last, ending.Wait)
		finishes(last, e.busy.Wait)
	}
	e.closed.Store(true)
	for _, f := range e.held() {
		f.mu.Lock()
		if f.run != nil {
			f.run.stop(ErrShutdown)
		}
		f.wake()
		f.mu.Unlock()
	}
	e.stopUpkeep()
	e.upkeep.Wait()
}

// abandon ends a run whose agent is still at work.
func (r *Run) abandon(ctx context.Context) {
	e := r.feed.engine
	r.takeStore()
	defer r.giveStore()
	r.feed.mu.Lock()
	r.becomeTask()
	r.cancel(ErrShutdown) // Whatever the agent makes of this, it cannot store it.
	r.feed.mu.Unlock()

	outcome := &Outcome{State: a2a.StateFailed, Parts: []*a2a.Part{a2a.Text(diedText)}}
	if e.Rerun {
		outcome = nil
	}
	_, _ = r.store(outcome) // If it fails, the lease runs out.
	r.feed.mu.Lock()
	r.stop(ErrShutdown)
	r.feed.mu.Unlock()
	if e.Rerun {
		e.once(ctx, func(ctx context.Context) error { return e.renew(ctx, []*Run{r}, time.Microsecond) })
	}
}

// finishes reports whether wait returns before ctx ends.
func finishes(ctx context.Context, wait func()) bool {
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

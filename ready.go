package parley

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// readyTimeout bounds a readiness check, and readyFor is how long its result is reused.
const (
	readyTimeout = 3 * time.Second
	readyFor     = time.Second
)

// readiness is whether a server can do its work. Anyone may ask, so the answer
// is kept for a while, and its reason goes only to the log.
type readiness struct {
	stopping atomic.Bool

	mu      sync.Mutex
	checked time.Time
	err     error
}

func (s *Server) ready(ctx context.Context) error {
	r := &s.readiness
	if r.stopping.Load() {
		return ErrShutdown
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < readyFor {
		return r.err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
	defer cancel()
	if _, r.err = s.store.Heads(ctx, s.hosts[""].Engine.Agent, []string{"-"}); r.err != nil {
		r.err = fmt.Errorf("the store: %w", r.err)
	} else {
		r.err = s.perimeter.Gate.Ready(ctx)
	}
	if r.checked = time.Now(); r.err != nil {
		s.logger.WarnContext(ctx, "not ready", "error", r.err)
	}
	return r.err
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if s.ready(r.Context()) != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

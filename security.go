package parley

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/parley-a2a/parley/auth"
	"github.com/parley-a2a/parley/internal/call"
	"github.com/parley-a2a/parley/internal/card"
	"github.com/parley-a2a/parley/internal/edge"
	"github.com/parley-a2a/parley/internal/front"
	"github.com/parley-a2a/parley/signing"
)

// readyTimeout bounds a readiness check, and readyFor is how long its result is reused.
const (
	readyTimeout = 3 * time.Second
	readyFor     = time.Second
)

// WithAuth has callers authenticate by any one of the schemes, or of those that
// the settings name. The schemes are written into every card. A card or a skill
// can ask for more in its SecurityRequirements: see [auth.Require].
func WithAuth(schemes ...*auth.Scheme) Option {
	return serverOption(func(o *options) { o.front.Schemes = append(o.front.Schemes, schemes...) })
}

// WithSigner signs cards and webhooks with signer, whatever the "signing-keys"
// setting says, and publishes its keys at [signing.KeysPath].
func WithSigner(signer *signing.Signer) Option {
	return serverOption(func(o *options) { o.front.Signer = signer })
}

// WithTelemetry records calls, turns and webhooks through OpenTelemetry. Either
// provider may be nil. The server does not shut them down.
func WithTelemetry(traces trace.TracerProvider, metrics metric.MeterProvider) Option {
	return serverOption(func(o *options) { o.front.Telemetry.Traces, o.front.Telemetry.Metrics = traces, metrics })
}

// checkExposure refuses settings that are not safe for where the server can be reached from.
func (s *Server) checkExposure(o *options) error {
	switch own := s.network.http != nil; {
	case !s.service.Local && !s.settings.AllowAnonymous && !s.front.Gate.Enforces():
		return errors.New("other machines may reach this server, so it needs authentication " +
			"(such as PARLEY_API_KEYS=name:key), or else --allow-anonymous or parley.WithAnonymous()")
	case !s.service.Local && s.settings.PublicURL == "" && s.front.Signer != nil:
		return errors.New("signed cards need public-url: without it, a caller's Host header would choose the URLs that are signed")
	case own && o.listener == nil && s.front.TLS == nil && s.front.Gate.WantsCertificates():
		return errors.New("mutual TLS needs tls-cert and tls-key")
	case !own && s.front.TLS != nil:
		return errors.New("tls-cert is set, but this server is mounted in another, which does its own TLS")
	}
	return nil
}

// admit serves a request that needs a caller.
func (v *visit) admit(w http.ResponseWriter, r *http.Request, next http.Handler) {
	s := v.server
	ctx, err := s.front.Admit(card.WithSite(r.Context(), &v.site), r, &v.share)
	defer v.share.Body.Release()
	// The handler checks the calls of A2A, which may name their agent in the body.
	if h := s.hosts[v.site.Tenant]; err == nil && next == h.routes {
		err = s.front.Gate.Admit(call.Caller(ctx), h.Card)
	}
	if err != nil {
		s.reject(w, r, err)
		return
	}
	inner := v.inner(ctx)
	if v.share.Body != nil {
		inner.Body = v.share.Body
	}
	next.ServeHTTP(w, inner)
}

func (s *Server) reject(w http.ResponseWriter, r *http.Request, err error) {
	s.front.Observer.Refusal(r.Context(), err)
	edge.Reject(w, r, err)
}

// observeCall is the edge's hook, or nil while telemetry is off.
func (s *Server) observeCall() func(context.Context, edge.Call) (context.Context, func(error)) {
	if s.front.Observer == nil {
		return nil
	}
	return func(ctx context.Context, c edge.Call) (context.Context, func(error)) {
		return s.front.Observer.Call(ctx, call.From(ctx).Header, c.Method, c.Transport, string(c.Version))
	}
}

// signCard is the hook that signs a card's JSON, or nil without a signer.
func (s *Server) signCard() func([]byte) ([]byte, error) {
	if s.front.Signer == nil {
		return nil
	}
	return func(card []byte) ([]byte, error) {
		base := s.URL()
		if s.routes.public != nil {
			base = s.routes.public.String()
		}
		return s.front.Signer.SignCard(card, base+signing.KeysPath)
	}
}

// signMessage is like [Server.signCard], for the extended card.
func (s *Server) signMessage() func(*Card, call.Version) (*Card, error) {
	if s.front.Signer == nil {
		return nil
	}
	return func(card *Card, version call.Version) (*Card, error) {
		return front.SignMessage(card, version, s.signCard())
	}
}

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
		r.err = s.front.Gate.Ready(ctx)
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

// flushTelemetry only logs a failure: a collector that is down is no fault of the shutdown.
func (s *Server) flushTelemetry(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lingerTimeout)
	defer cancel()
	if err := s.front.Close(ctx); err != nil {
		s.logger.WarnContext(ctx, "the last traces were not sent", "error", err)
	}
}

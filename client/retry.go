package client

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/parley-a2a/parley/a2a"
)

const (
	firstDelay = 50 * time.Millisecond
	maxDelay   = 2 * time.Second
	// An agent that refuses, or was never reached, gets this many more tries.
	retries = 3
)

// A backoff paces the attempts at one thing.
type backoff struct {
	patience time.Duration
	failures int
	lostAt   time.Time // when a connection that had been made was first lost
}

// again reports whether to try again after err, and if so waits first. Unless
// the request is repeatable, only a failure from before the agent acted will do.
func (b *backoff) again(ctx context.Context, err error, repeatable bool) bool {
	unsent := neverConnected(err)
	if !transient(err) || !repeatable && !unsent && !overLimit(err) {
		return false
	}
	if b.lostAt.IsZero() && !unsent && errors.Is(err, ErrUnreachable) {
		b.lostAt = time.Now()
	}
	var asked time.Duration
	if e, ok := errors.AsType[*a2a.Error](err); ok {
		asked = e.RetryAfter
	}
	deadline, bounded := ctx.Deadline()
	if asked > b.patience || bounded && asked > time.Until(deadline) || b.failures >= retries && time.Since(b.lostAt) > b.patience {
		return false
	}
	return b.wait(ctx, asked)
}

func (b *backoff) reset() { *b = backoff{patience: b.patience} }

// wait sleeps longer each time, and for at least the time given. It reports
// whether ctx is still live.
func (b *backoff) wait(ctx context.Context, least time.Duration) bool {
	delay := min(firstDelay<<min(b.failures, 8), maxDelay)
	b.failures++
	timer := time.NewTimer(least + delay/2 + rand.N(delay/2)) //nolint:gosec // Jitter needs no secrecy.
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// transient reports whether the same request might succeed later.
func transient(err error) bool {
	if !errors.Is(err, ErrUnreachable) {
		return errors.Is(err, a2a.ErrUnavailable) || overLimit(err)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return false // A TLS alert, as for a missing client certificate.
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return !badCertificate && !notTLS && !errors.Is(err, http.ErrSchemeMismatch)
}

// overLimit reports a refusal by one of the agent's limits, which comes before it acts.
func overLimit(err error) bool {
	return errors.Is(err, a2a.ErrRateLimited) || errors.Is(err, a2a.ErrOverloaded)
}

func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// withContext returns err, and ctx's error too if that ended the attempts.
func withContext(ctx context.Context, err error) error {
	if ctx.Err() == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return errors.Join(ctx.Err(), err)
}

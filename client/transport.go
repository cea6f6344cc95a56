package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/internal/inline"
)

const userAgent = "parley-go"

var defaultTransport = NewTransport(nil)

// NewTransport returns a RoundTripper like the default one, for wrapping. It
// sends gRPC over HTTP/2, with or without TLS, and all else as [net/http] would,
// but for less CPU where there is no TLS. config may be nil.
func NewTransport(config *tls.Config) http.RoundTripper {
	web := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     config.Clone(),
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
	}
	return &splitTransport{web: &inline.Transport{Base: web}, grpc: grpcPool(web)}
}

// A splitTransport has a second pool for gRPC, since one [http.Transport] cannot
// use HTTP/2 without TLS for some requests only.
type splitTransport struct{ web, grpc pool }

type pool interface {
	http.RoundTripper
	CloseIdleConnections()
}

func grpcPool(web *http.Transport) *http.Transport {
	grpc := web.Clone()
	grpc.TLSNextProto = nil
	grpc.DisableCompression = true // gRPC has its own.
	grpc.Protocols = new(http.Protocols)
	grpc.Protocols.SetHTTP2(true)
	grpc.Protocols.SetUnencryptedHTTP2(true)
	return grpc
}

func (t *splitTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if isGRPC(req) {
		return t.grpc.RoundTrip(req)
	}
	return t.web.RoundTrip(req)
}

func (t *splitTransport) CloseIdleConnections() {
	t.web.CloseIdleConnections()
	t.grpc.CloseIdleConnections()
}

func isGRPC(req *http.Request) bool {
	return strings.HasPrefix(req.Header.Get("Content-Type"), grpcContentType)
}

// transportFor returns the RoundTripper that the options ask for, and a function
// that closes the idle connections of any pool that it had to make.
func transportFor(base *http.Client, config *tls.Config) (transport http.RoundTripper, closeIdle func()) {
	if base != nil && base.Transport != nil {
		if web, ok := base.Transport.(*http.Transport); ok {
			split := &splitTransport{web: web, grpc: grpcPool(web)}
			return split, split.grpc.CloseIdleConnections
		}
		return base.Transport, func() {}
	}
	if config == nil {
		return defaultTransport, func() {}
	}
	transport = NewTransport(config)
	return transport, (&http.Client{Transport: transport}).CloseIdleConnections
}

// exchange is client.Do, but without that method's copies of each request where
// nothing needs them.
func exchange(client *http.Client, req *http.Request) (*http.Response, error) {
	if client.Jar != nil || client.Timeout > 0 || req.URL.User != nil {
		return client.Do(req) //nolint:gosec // The card or the caller chose the URL.
	}
	resp, err := client.Transport.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusTemporaryRedirect && resp.StatusCode != http.StatusPermanentRedirect {
		return resp, err
	}
	// The agent has not acted, so the request can start over.
	_ = resp.Body.Close()
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	return client.Do(req) //nolint:gosec // As above.
}

// unreachable classifies the error of a request that got no whole reply.
func unreachable(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrUntrustedOrigin), errors.Is(err, ErrReplyTooLarge), errors.As(err, new(a2a.Code)):
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

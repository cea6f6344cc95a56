package parley

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/internal/call"
	"github.com/parley-a2a/parley/internal/card"
	"github.com/parley-a2a/parley/internal/edge"
)

// checkExposure refuses settings that are not safe for where the server can be reached from.
func (s *Server) checkExposure(o *options) error {
	switch own := s.network.http != nil; {
	case !s.service.Local && !s.settings.AllowAnonymous && !s.perimeter.Gate.Enforces():
		return errors.New("other machines may reach this server, so it needs authentication " +
			"(such as PARLEY_API_KEYS=name:key), or else --allow-anonymous or parley.WithAnonymous()")
	case !s.service.Local && s.settings.PublicURL == "" && s.perimeter.Signer != nil:
		return errors.New("signed cards need public-url: without it, a caller's Host header would choose the URLs that are signed")
	case slices.Contains(s.settings.CORSOrigins, "*") && !s.settings.AllowAnonymous && !s.perimeter.Gate.Enforces():
		return errors.New("cors-origins * lets any web page drive this server: name the origins, or set authentication or allow-anonymous")
	case own && o.listener == nil && s.perimeter.TLS == nil && s.perimeter.Gate.WantsCertificates():
		return errors.New("mutual TLS needs tls-cert and tls-key")
	case !own && s.perimeter.TLS != nil:
		return errors.New("tls-cert is set, but this server is mounted in another, which does its own TLS")
	}
	return nil
}

// checkLocal keeps web pages from driving a local server, directly or through a
// name of theirs that resolves to it, and notices a proxy that has opened it to others.
func (s *Server) checkLocal(r *http.Request) error {
	name := strings.TrimSuffix(strings.ToLower(hostname(r.Host)), ".")
	if name != "localhost" && !strings.HasSuffix(name, ".localhost") {
		if addr, err := netip.ParseAddr(name); err != nil || !addr.IsLoopback() {
			return a2a.Errorf(a2a.ErrPermissionDenied, "this server is local, and does not answer to the Host %.100q: give it a public URL", r.Host)
		}
	}
	for client := range strings.FieldsFuncSeq(strings.Join(r.Header["X-Forwarded-For"], ","), func(c rune) bool { return c == ',' }) {
		if addr, err := netip.ParseAddr(strings.TrimSpace(client)); err == nil && !addr.IsLoopback() {
			return a2a.Errorf(a2a.ErrPermissionDenied, "this server is local, and does not answer other machines through a proxy: give it a public URL")
		}
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != scheme(r)+"://"+r.Host && !s.perimeter.AllowsOrigin(r) {
		return a2a.Errorf(a2a.ErrPermissionDenied, "this server is local, and does not answer pages from %.100q", origin)
	}
	return nil
}

// admit serves a request that needs a caller.
func (v *visit) admit(w http.ResponseWriter, r *http.Request, next http.Handler) {
	s := v.server
	ctx, err := s.perimeter.Admit(card.WithSite(r.Context(), &v.site), r, &v.share)
	defer v.share.Body.Release()
	// The handler checks the calls of A2A, which may name their agent in the body.
	if route, ok := next.(ofAgent); ok && err == nil {
		err = s.perimeter.Gate.Admit(call.Caller(ctx), route.card)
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
	s.perimeter.Observer.Refusal(r.Context(), err)
	edge.Reject(w, r, err)
}

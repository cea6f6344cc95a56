package parley

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/parley-a2a/parley/internal/edge"
)

// BaseURL implements [card.Addresses].
func (v *visit) BaseURL() string {
	if public := v.server.routes.public; public != nil {
		return public.String()
	}
	r, prefix := v.request, v.prefix
	// A router may have stripped more, which the request line still has.
	if sent, err := url.ParseRequestURI(r.RequestURI); err == nil {
		if before, ok := strings.CutSuffix(sent.Path, r.URL.Path[len(v.prefix):]); ok {
			prefix = before
		}
	}
	return (&url.URL{Scheme: scheme(r), Host: v.host(), Path: v.mount(prefix)}).String()
}

// GRPCAddress implements [card.Addresses].
func (v *visit) GRPCAddress() string {
	s := v.server
	switch public := s.routes.public; {
	case s.settings.GRPCPublicAddress != "":
		return s.settings.GRPCPublicAddress
	case public != nil && s.settings.SinglePort && public.Path == "":
		return withPort(public)
	case public != nil: // Nothing says that the proxy passes gRPC on.
		return ""
	case s.network.grpc != nil:
		_, port, _ := net.SplitHostPort(s.network.grpc.Addr().String())
		return net.JoinHostPort(hostname(v.host()), port)
	case s.network.http != nil || s.settings.SinglePort:
		return withPort(&url.URL{Scheme: scheme(v.request), Host: v.host()})
	}
	return ""
}

// host returns the host and HTTP port by which the caller knows the server.
func (v *visit) host() string {
	r, own := v.request, v.server.network
	name := hostname(r.Host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if addr, err := netip.ParseAddr(name); local != nil && (name == "" || (err == nil && addr.IsUnspecified())) {
		name = hostname(local.String())
	}
	port := (&url.URL{Host: r.Host}).Port()
	if own.grpc != nil && edge.IsGRPC(r) {
		_, port, _ = net.SplitHostPort(own.http.Addr().String())
	}
	return strings.TrimSuffix(net.JoinHostPort(name, port), ":")
}

func hostname(host string) string { return (&url.URL{Host: host}).Hostname() }

func scheme(r *http.Request) string {
	if r.TLS != nil {
		return "https"
	}
	return "http"
}

func withPort(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Host
	case u.Scheme == "https":
		return u.Host + ":443"
	}
	return u.Host + ":80"
}

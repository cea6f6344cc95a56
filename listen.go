package parley

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"github.com/parley-a2a/parley/internal/edge"
)

// Listen starts a server on ports of its own, and returns once it takes calls.
// By default it is local: only programs on this machine can reach it.
func Listen(card *Card, agent Agent, opts ...Option) (*Server, error) {
	s, err := newServer(newOptions(card, agent, opts), true)
	if err != nil {
		return nil, err
	}
	s.serve()
	return s, nil
}

// URL returns the base URL of a server from [Listen], as this machine reaches it.
func (s *Server) URL() string {
	if s.network.http == nil {
		return ""
	}
	if s.perimeter.TLS != nil {
		return "https://" + reachable(s.network.http)
	}
	return "http://" + reachable(s.network.http)
}

// GRPCAddress is like [Server.URL], but returns the host:port of gRPC.
func (s *Server) GRPCAddress() string {
	switch {
	case s.network.grpc != nil:
		return reachable(s.network.grpc)
	case s.network.http != nil:
		return reachable(s.network.http)
	}
	return ""
}

func reachable(listener net.Listener) string {
	address, err := netip.ParseAddrPort(listener.Addr().String())
	switch {
	case err != nil: // It is in memory, or a Unix socket.
		return "localhost:80"
	case address.Addr().IsUnspecified():
		return "127.0.0.1:" + strconv.Itoa(int(address.Port()))
	}
	return address.String()
}

// network is the ports of a server that has its own.
type network struct {
	http, grpc net.Listener // grpc is nil if gRPC shares the HTTP port
	server     *http.Server
	failed     chan error // gets the error of a port that fails
}

// bind takes the server's ports, unless the user has given it one.
func (s *Server) bind(given net.Listener) (err error) {
	if s.network.http = given; given != nil {
		return nil
	}
	if s.network.http, err = bindPort(s.settings.Host, s.settings.HTTPPort, "HTTP_PORT"); err == nil && !s.settings.SinglePort {
		s.network.grpc, err = bindPort(s.settings.Host, s.settings.GRPCPort, "GRPC_PORT")
	}
	return err
}

func bindPort(host string, port int, variable string) (net.Listener, error) {
	const windowsAddrInUse = syscall.Errno(10048)
	address := net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(port))
	listener, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsAddrInUse) {
		return nil, fmt.Errorf("port %d is already in use: stop the program that has it, or set %s to another", port, variable)
	}
	return listener, err
}

func (s *Server) serve() {
	n := &s.network
	n.failed = make(chan error, 2)
	n.server = s.perimeter.HTTPServer(&s.settings, s, s.turnAway, s.logger)
	serve := n.server.Serve
	if s.perimeter.TLS != nil {
		serve = func(listener net.Listener) error { return n.server.ServeTLS(listener, "", "") }
	}
	for _, listener := range n.listeners() {
		if listener == n.grpc {
			listener = edge.Coalesce(listener)
		}
		go func() {
			if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
				s.logger.Error("a port failed", "address", listener.Addr().String(), "error", err)
				n.failed <- err
			}
		}()
	}
}

func (n *network) listeners() []net.Listener {
	switch {
	case n.grpc != nil:
		return []net.Listener{n.http, n.grpc}
	case n.http != nil:
		return []net.Listener{n.http}
	}
	return nil
}

// loopback reports whether only this machine can reach the ports.
func (n *network) loopback() bool {
	if n.http == nil {
		return false
	}
	tcp, isTCP := n.http.Addr().(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

// shutdown closes the ports at once, and connections when they are idle or ctx ends.
func (n *network) shutdown(ctx context.Context) {
	if n.server != nil && n.server.Shutdown(ctx) != nil {
		_ = n.server.Close()
	}
	n.close()
}

func (n *network) close() {
	for _, listener := range n.listeners() {
		_ = listener.Close() // The HTTP server may have done so.
	}
}

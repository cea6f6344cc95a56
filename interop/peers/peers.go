// Package peers runs the official A2A SDKs, as servers and as clients, and Parley's own commands,
// for tests and benchmarks. Everything listens on loopback, on ports that the system picks.
//
// Each server runs the agent of cmd/server, which acts on each message's first text part:
//
//	/slow S         works for S seconds, then echoes; can be cancelled
//	/stream N [MS]  appends N chunks ("0 ", "1 ", ...) to one artifact, MS milliseconds apart
//	/ask            asks for input
//	/fail           fails
//	/message        replies with a message and makes no task
//	anything else   completes with one artifact that holds the message's parts
package peers

import (
	"fmt"
	"testing"
)

// The transports, as agent cards name them.
const (
	JSONRPC = "JSONRPC"
	REST    = "HTTP+JSON"
	GRPC    = "GRPC"
)

// An SDK is one release of an official SDK, set up in one way.
type SDK struct {
	// Name is fit for a subtest's name.
	Name string
	// Versions holds the protocol versions that its server speaks, "1.0" or "0.3".
	Versions []string
	// Transports holds the transports that it has, for each of those versions.
	Transports []string
	// Stored is how many finished tasks the server starts with. Only the v1.0 releases heed it.
	Stored int

	serve func(stored int) (*Server, error)
}

var (
	// Go is a2a-go v2.7.0.
	Go = SDK{"a2a-go-2.7.0", []string{"1.0"}, []string{JSONRPC, REST, GRPC}, 0, serveGo(false)}
	// GoCompat is a2a-go v2.7.0 with its v0.3 compatibility layer.
	GoCompat = SDK{"a2a-go-2.7.0-compat", []string{"1.0", "0.3"}, []string{JSONRPC, REST, GRPC}, 0, serveGo(true)}
	// GoV03 is a2a-go v0.3.15, which has no REST.
	GoV03 = SDK{"a2a-go-0.3.15", []string{"0.3"}, []string{JSONRPC, GRPC}, 0, serveGoV03}
	// JS is @a2a-js/sdk 1.3.0.
	JS = SDK{"a2a-js-1.3.0", []string{"1.0"}, []string{JSONRPC, REST, GRPC}, 0, serveNode("server-v1.js")}
	// JSCompat is @a2a-js/sdk 1.3.0 with its v0.3 compatibility layer.
	JSCompat = SDK{"a2a-js-1.3.0-compat", []string{"1.0", "0.3"}, []string{JSONRPC, REST, GRPC}, 0, serveNode("server-v1.js", "--compat")}
	// JSV03 is @a2a-js/sdk 0.3.14.
	JSV03 = SDK{"a2a-js-0.3.14", []string{"0.3"}, []string{JSONRPC, REST, GRPC}, 0, serveNode("server-v03.js")}

	// All holds each release once, without the compatibility layers.
	All = []SDK{Go, GoV03, JS, JSV03}
)

// A Server is a running agent.
type Server struct {
	// URL is the origin that serves the agent's card, such as http://127.0.0.1:40123.
	URL string
	// PID is the server's process, or zero if it runs in this one.
	PID int
	// Exited is closed when that process has ended.
	Exited <-chan struct{}

	stop func()
}

// Stop ends the server at once and cuts its connections, as a crash would. It may be called again.
func (s *Server) Stop() { s.stop() }

// Serve starts the SDK's server: in this process if the SDK is for Go, in a child process otherwise.
func (s SDK) Serve() (*Server, error) {
	server, err := s.serve(s.Stored)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", s.Name, err)
	}
	return server, nil
}

// Start is like [SDK.Serve], and stops the server when the test ends.
func Start(tb testing.TB, sdk SDK) *Server {
	tb.Helper()
	server, err := sdk.Serve()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	return server
}

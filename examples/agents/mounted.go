package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/auth"
)

// A shop is a web application that had routes and sessions before it had an agent.
type shop struct {
	sessions map[string]string // customers by token
}

// mount adds the agent to the shop's routes. Its callers are the shop's customers,
// and each sees only their own tasks.
func (s *shop) mount(mux *http.ServeMux, opts ...parley.Option) (*parley.Server, error) {
	customers := auth.Bearer(func(_ context.Context, token string) (auth.Caller, error) {
		if name, ok := s.sessions[token]; ok {
			return auth.Caller{Name: name}, nil
		}
		return auth.Caller{}, errors.New("no such session")
	})
	help := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		return t.WriteText("Your order is on its way, " + t.Caller().Name + ".")
	})
	agent, err := parley.NewServer(&parley.Card{Name: "Shop"}, help, append(opts, parley.WithAuth(customers))...)
	if err != nil {
		return nil, err
	}
	mux.Handle("/agent/", agent)
	return agent, nil
}

func (*shop) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Welcome to the shop.") })
	return mux
}

func mountedMain() {
	address := flag.String("listen", "localhost:8080", "the shop's `address`")
	flag.Parse()
	if err := runShop(*address); err != nil {
		log.Fatal(err)
	}
}

func runShop(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	token := rand.Text()
	s := &shop{sessions: map[string]string{token: "Ada"}}
	mux := s.routes()
	agent, err := s.mount(mux)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	fmt.Printf("The shop is at http://%s\nTry: parley send hello -a http://%[1]s/agent --bearer %s\n", listener.Addr(), token)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// The agent goes first: it ends its streams, which the server would wait for.
	ctx = context.WithoutCancel(ctx)
	return errors.Join(err, agent.Shutdown(ctx), server.Shutdown(ctx))
}

package interop

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/interop/peers"
)

// patience bounds each wait, so that a hang is reported where it is.
const patience = 3 * time.Minute

var everySDK = slices.Concat(peers.All, []peers.SDK{peers.GoCompat, peers.JSCompat})

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen serves an agent in this process until the test ends, and returns its URL.
func listen(t *testing.T, card *parley.Card, agent parley.Agent, opts ...parley.Option) string {
	t.Helper()
	server, err := parley.Listen(card, agent, append(opts, parley.WithEnv(func(string) string { return "" }),
		parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"))...)
	check(t, err)
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return server.URL()
}

// eventually looks until what it sees is right.
func eventually(t *testing.T, look func() string, right func(string) bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		seen := look()
		if right(seen) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("it got no further than this:\n%s", seen)
		}
	}
}

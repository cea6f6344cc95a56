package interop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/interop/peers"
)

// overloadCapKiB is all the memory that the kernel gives the server.
const overloadCapKiB = 768 << 10

// TestOverloadUnderAMemoryCap offers a real process more than each limit allows.
// Taken in whole, the first flood alone would need more than the cap.
func TestOverloadUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	server := startCapped(t, "--max-body=8MiB", "--max-body-memory=16MiB", "--max-values=500000", "--max-turns=200", "--max-streams=200", "--max-webhooks=20")
	o := overload{T: t, url: server.URL + "/a2a/rest"}
	c, err := client.Dial(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := c.SendMessage(t.Context(), client.NewRequest(a2a.Text("/ask")))
	if err != nil {
		t.Fatal(err)
	}
	task := "/tasks/" + accepted.GetTask().Id

	message := func(parts string) string {
		return `{"message":{"messageId":"a","role":"ROLE_USER","parts":[` + parts + `]}}`
	}
	list := func(n int) string { return message(`{"data":[` + strings.Repeat("{},", n) + `0]}`) }
	o.flood("large texts", 100, "/message:send", message(`{"text":"/slow 1"},{"text":"`+strings.Repeat("x", 7<<20)+`"}`), 200, 429)
	o.flood("long lists", 40, "/message:send", list(200_000), 200, 429)
	o.flood("body size", 20, "/message:send", message(`{"text":"`+strings.Repeat("x", 80<<20)+`"}`), 413)
	o.flood("values", 1, "/message:send", list(2_500_000), 413)
	o.flood("nesting", 5, "/message:send", message(`{"data":`+strings.Repeat("[", 10_000)+strings.Repeat("]", 10_000)+"}"), 400)
	o.flood("parts", 1, "/message:send", message(strings.Repeat(`{"text":""},`, 100_000)+`{"text":""}`), 400)
	o.flood("streams", 600, task+":subscribe", "", 200, 429)
	o.flood("webhooks", 200, task+"/pushNotificationConfigs", `{"url":"`+server.URL+`/healthz"}`, 200, 429)
	o.flood("turns", 600, "/message:send", strings.Replace(message(`{"text":"/slow 3600"}`), "{", `{"configuration":{"returnImmediately":true},`, 1), 200, 429)

	if got, err := c.CancelTask(t.Context(), &a2av1.CancelTaskRequest{Id: accepted.GetTask().Id}); err != nil || got.Status.State != a2a.StateCanceled {
		t.Errorf("after the floods: %v, %v", got, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID))
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s", regexp.MustCompile(`VmHWM.*`).Find(status))

	o.url = startCapped(t, "--max-rate=5").URL + "/a2a/rest"
	o.flood("rate", 600, "/message:send", message(`{"text":"hello"}`), 200, 429)
}

func startCapped(t *testing.T, flags ...string) *peers.Server {
	t.Helper()
	args := []string{"-c", `ulimit -d $0 && exec "$@"`, strconv.Itoa(overloadCapKiB), peers.Command(t, "server"), "--http-port=0", "--grpc-port=0", "--store=memory:16MiB", "--header-timeout=0"}
	cmd := exec.CommandContext(t.Context(), "sh", append(args, flags...)...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=2") // Each thread's stack counts against the cap.
	server, err := peers.Spawn(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

type overload struct {
	*testing.T

	url string
}

// flood sends waves until each of the statuses has occurred, since how many requests of one wave
// overlap is up to the machine. No other status may, but for 429 while an earlier flood drains.
func (o overload) flood(name string, n int, path, body string, statuses ...int) {
	ctx, cancel := context.WithTimeout(o.Context(), 5*time.Minute)
	defer cancel()
	for missing := slices.Clone(statuses); len(missing) > 0; {
		seen := o.wave(ctx, name, n, path, body)
		o.Logf("%s: %v", name, seen)
		for status := range seen {
			if !slices.Contains(statuses, status) && status != http.StatusTooManyRequests {
				o.Fatalf("%s: got the statuses %v, want %v", name, seen, statuses)
			}
		}
		missing = slices.DeleteFunc(missing, func(status int) bool { return seen[status] > 0 })
		if o.Failed() || ctx.Err() != nil {
			o.Fatalf("%s: still without the statuses %v", name, missing)
		}
	}
}

// wave posts a body n times at once, keeps streams open until all are answered, and counts the statuses.
func (o overload) wave(ctx context.Context, name string, n int, path, body string) map[int]int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	var mu sync.Mutex
	var group sync.WaitGroup
	seen := map[int]int{}
	for range n {
		group.Go(func() {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, o.url+path, strings.NewReader(body))
			req.Header.Set("Content-Type", "application/json")
			resp, err := transport.RoundTrip(req) //nolint:bodyclose // The context ends it.
			if err != nil {
				// A client that is still sending may see the hang-up before the refusal.
				if len(body) < 256<<10 {
					o.Errorf("%s: %v", name, err)
				}
				return
			}
			if resp.Header.Get("Content-Type") != "text/event-stream" {
				_, _ = io.Copy(io.Discard, resp.Body)
			}
			if overloaded := resp.StatusCode == http.StatusServiceUnavailable || resp.StatusCode == http.StatusTooManyRequests; overloaded && name != "webhooks" && resp.Header.Get("Retry-After") == "" {
				o.Errorf("%s: %s without Retry-After", name, resp.Status)
			}
			mu.Lock()
			defer mu.Unlock()
			seen[resp.StatusCode]++
		})
	}
	group.Wait()
	return seen
}

package parleytest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	"github.com/parley-a2a/parley/parleytest"
)

var greeter = parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
	if len(t.History()) == 1 {
		return t.Ask("What is your name?")
	}
	return t.WriteText("Hello, " + t.Text())
})

func TestConversation(t *testing.T) {
	t.Setenv("PARLEY_API_KEYS", "ignored:by-the-test-server")
	server := parleytest.NewServer(t, nil, greeter)
	task := server.Send("hi")
	if task.Status.State != a2a.StateInputRequired {
		t.Fatalf("the task is %v", task.Status.State)
	}
	if got := a2a.ArtifactText(server.Continue(task, "Ada")); got != "Hello, Ada" {
		t.Errorf("got %q", got)
	}
}

func TestEverySurfaceOnAFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := parleytest.NewServer(t, nil, parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
			time.Sleep(time.Minute)
			return t.WriteText("late")
		}))
		for _, version := range []string{"1.0", "0.3"} {
			for _, transport := range []string{client.JSONRPC, client.REST, client.GRPC} {
				c := server.Client(client.WithVersion(version), client.WithTransports(transport))
				answer, err := c.SendMessage(t.Context(), client.NewRequest(a2a.Text("hi")))
				if got := a2a.ArtifactText(answer.GetTask()); got != "late" {
					t.Errorf("%s %s: got %q, %v", transport, version, got, err)
				}
			}
		}
	})
}

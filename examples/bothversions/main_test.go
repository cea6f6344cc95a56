package main

import (
	"context"
	"strings"
	"testing"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/internal/demo"
)

func TestRun(t *testing.T) {
	t.Parallel()
	server, err := parley.Listen(demo.Card(), demo.Agent, parley.WithEnv(func(string) string { return "" }),
		parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })

	var out strings.Builder
	if err := run(t.Context(), server.URL(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"1.0 client started a task: TASK_STATE_INPUT_REQUIRED",
		"0.3 client continued it: TASK_STATE_COMPLETED",
		"1.0 webhook got an artifact: blue",
		"1.0 webhook got a status: TASK_STATE_COMPLETED",
		"0.3 webhook got the whole task: TASK_STATE_COMPLETED",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

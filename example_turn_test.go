package parley_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// start serves an agent, and returns a client of it.
func start(agent parley.AgentFunc, opts ...parley.Option) (c *client.Client, stop func()) {
	server := must(parley.Listen(&parley.Card{Name: "Example"}, agent, append(throwaway, opts...)...))
	c = must(client.Dial(context.Background(), server.URL()))
	return c, func() { c.Close(); _ = server.Shutdown(context.Background()) }
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A Turn is an [io.Writer]. Callers who stream get each write as it is made.
func ExampleTurn_Write() {
	c, stop := start(func(_ context.Context, t *parley.Turn) error {
		for i := 3; i > 0; i-- {
			if _, err := fmt.Fprintf(t, "%d...", i); err != nil {
				return err
			}
		}
		return nil
	})
	defer stop()

	for event, err := range c.SendStreamingMessage(context.Background(), client.NewRequest(a2a.Text("count"))) {
		fmt.Print(a2a.TextOf(must(event, err).GetArtifactUpdate().GetArtifact().GetParts()))
	}
	// Output: 3...2...1...
}

// An agent that asks is run again with the answer. What it saves waits with the task.
func ExampleTurn_Ask() {
	c, stop := start(func(_ context.Context, t *parley.Turn) error {
		if t.Saved() == nil {
			t.Save([]byte(t.Text()))
			return t.Ask("For how many?")
		}
		return t.WriteText(fmt.Sprintf("Booked %s for %s.", t.Saved(), t.Text()))
	})
	defer stop()

	task := must(c.SendMessage(context.Background(), client.NewRequest(a2a.Text("a table")))).GetTask()
	fmt.Println(a2a.StateName(task.Status.State), a2a.TextOf(task.Status.Message.Parts))

	answer := client.NewRequest(a2a.Text("two"))
	answer.Message.TaskId = task.Id
	task = must(c.SendMessage(context.Background(), answer)).GetTask()
	fmt.Println(a2a.StateName(task.Status.State), a2a.ArtifactText(task))
	// Output:
	// input-required For how many?
	// completed Booked a table for two.
}

// A long job reports its progress, and stops when its context ends.
func ExampleTurn_Progress() {
	stopped := make(chan error)
	c, stop := start(func(ctx context.Context, t *parley.Turn) error {
		err := t.Progress("digging")
		<-ctx.Done()
		stopped <- context.Cause(ctx)
		return err
	})
	defer stop()

	for event, err := range c.SendStreamingMessage(context.Background(), client.NewRequest(a2a.Text("dig"))) {
		if update := must(event, err).GetStatusUpdate(); a2a.TextOf(update.GetStatus().GetMessage().GetParts()) == "digging" {
			task := must(c.CancelTask(context.Background(), &a2av1.CancelTaskRequest{Id: update.TaskId}))
			fmt.Println(a2a.StateName(task.Status.State), errors.Is(<-stopped, parley.ErrCanceled))
		}
	}
	// Output: canceled true
}

func ExampleWithReplies() {
	c, stop := start(func(_ context.Context, t *parley.Turn) error { return t.Reply(a2a.Text("pong")) }, parley.WithReplies())
	defer stop()

	answer := must(c.SendMessage(context.Background(), client.NewRequest(a2a.Text("ping"))))
	fmt.Println(a2a.TextOf(answer.GetMessage().Parts), answer.GetTask() == nil)
	// Output: pong true
}

func ExampleWithTelemetry() {
	spans := tracetest.NewSpanRecorder()
	c, stop := start(shout, parley.WithTelemetry(trace.NewTracerProvider(trace.WithSpanProcessor(spans)), nil))
	defer stop()

	must(c.SendMessage(context.Background(), client.NewRequest(a2a.Text("hello"))))
	for _, span := range spans.Started() {
		fmt.Println(span.Name())
	}
	// Output:
	// a2a SendMessage
	// a2a turn
}

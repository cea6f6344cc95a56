// Command bothversions drives one task with a v1.0 client and a v0.3 client, and
// shows what a webhook of each version hears of it. Start the demo agent with
// "go run ./cmd/server", then run this.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

func main() {
	url := flag.String("agent", "localhost:41251", "the demo agent's address")
	flag.Parse()
	if err := run(context.Background(), *url, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	v1, err := client.Dial(ctx, url, client.WithVersion("1.0"), client.WithTransports(client.GRPC))
	if err != nil {
		return err
	}
	v03, err := client.Dial(ctx, url, client.WithVersion("0.3"), client.WithTransports(client.JSONRPC))
	if err != nil {
		return err
	}

	// The v1.0 client starts a task, and the agent asks a question.
	asked, err := v1.SendMessage(ctx, client.NewRequest(a2a.Text("/ask")))
	if err != nil {
		return err
	}
	id := asked.GetTask().GetId()
	fmt.Fprintln(out, "1.0 client started a task:", asked.GetTask().GetStatus().GetState())

	// Each client adds a webhook, which keeps that client's version.
	var inboxes []chan *client.Notification
	for _, c := range []*client.Client{v1, v03} {
		inbox, token := make(chan *client.Notification, 64), rand.Text()
		receiver := httptest.NewServer(&client.Webhook{Token: token, Handle: func(_ context.Context, n *client.Notification) error {
			inbox <- n
			return nil
		}})
		defer receiver.Close()
		config := &a2av1.TaskPushNotificationConfig{TaskId: id, Url: receiver.URL, Token: token}
		if _, err := c.CreateTaskPushNotificationConfig(ctx, config); err != nil {
			return err
		}
		inboxes = append(inboxes, inbox)
	}

	// The v0.3 client answers.
	answer := client.NewRequest(a2a.Text("blue"))
	answer.Message.TaskId = id
	answered, err := v03.SendMessage(ctx, answer)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "0.3 client continued it:", answered.GetTask().GetStatus().GetState())

	for _, inbox := range inboxes {
		if err := show(ctx, inbox, out); err != nil {
			return err
		}
	}
	return nil
}

// show prints notifications until the task is finished.
func show(ctx context.Context, inbox <-chan *client.Notification, out io.Writer) error {
	var fold a2a.Fold
	for !a2a.Terminal(fold.Task().GetStatus().GetState()) {
		select {
		case n := <-inbox:
			fold.Apply(n.Event)
			fmt.Fprintln(out, n.Version, "webhook got", describe(n.Event))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func describe(event *a2a.Event) string {
	switch {
	case event.GetTask() != nil:
		return "the whole task: " + event.GetTask().GetStatus().GetState().String()
	case event.GetStatusUpdate() != nil:
		return "a status: " + event.GetStatusUpdate().GetStatus().GetState().String()
	case event.GetArtifactUpdate() != nil:
		return "an artifact: " + a2a.TextOf(event.GetArtifactUpdate().GetArtifact().GetParts())
	}
	return "a message: " + a2a.TextOf(event.GetMessage().GetParts())
}

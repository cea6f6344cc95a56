package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/demo"
)

// demoAgent starts an agent that repeats what it is told.
func demoAgent() (url string, stop func()) {
	server, err := listen(demo.Card(), demo.Agent)
	if err != nil {
		log.Fatal(err)
	}
	return server.URL(), func() { _ = server.Shutdown(context.Background()) }
}

func Example() {
	url, stop := demoAgent()
	defer stop()
	ctx := context.Background()

	agent, err := client.Dial(ctx, url)
	if err != nil {
		panic(err)
	}
	resp, err := agent.SendMessage(ctx, client.NewRequest(a2a.Text("hello")))
	if err != nil {
		panic(err)
	}
	task := resp.GetTask()
	fmt.Println(task.Status.State, a2a.TextOf(task.Artifacts[0].Parts))

	_, err = agent.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: task.Id})
	fmt.Println(errors.Is(err, a2a.ErrTaskNotCancelable))
	// Output:
	// TASK_STATE_COMPLETED hello
	// true
}

func ExampleClient_SendStreamingMessage() {
	url, stop := demoAgent()
	defer stop()
	ctx := context.Background()

	agent, err := client.Dial(ctx, url, client.WithVersion("0.3"), client.WithTransports(client.GRPC))
	if err != nil {
		panic(err)
	}
	var fold a2a.Fold
	for event, err := range agent.SendStreamingMessage(ctx, client.NewRequest(a2a.Text("/stream 3"))) {
		if err != nil {
			panic(err)
		}
		fold.Apply(event)
	}
	fmt.Println(a2a.TextOf(fold.Task().Artifacts[0].Parts))
	// Output: 0 1 2
}

func ExampleWebhook() {
	url, stop := demoAgent()
	defer stop()
	ctx := context.Background()

	finished := make(chan a2a.State, 1)
	receiver := httptest.NewServer(&client.Webhook{
		Token: "a long secret",
		Handle: func(_ context.Context, n *client.Notification) error {
			var fold a2a.Fold
			fold.Apply(n.Event)
			if state := fold.Task().GetStatus().GetState(); a2a.Terminal(state) {
				finished <- state
			}
			return nil
		},
	})
	defer receiver.Close()

	agent, err := client.Dial(ctx, url)
	if err != nil {
		panic(err)
	}
	req := client.NewRequest(a2a.Text("hello"))
	req.Configuration = &a2av1.SendMessageConfiguration{
		ReturnImmediately:          true,
		TaskPushNotificationConfig: &a2av1.TaskPushNotificationConfig{Url: receiver.URL, Token: "a long secret"},
	}
	if _, err := agent.SendMessage(ctx, req); err != nil {
		panic(err)
	}
	fmt.Println(<-finished)
	// Output: TASK_STATE_COMPLETED
}

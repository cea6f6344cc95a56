package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/parley-a2a/parley/client"
)

// A goOperation is an [operation] with a2a-go's client.
type goOperation func(ctx context.Context, c *a2aclient.Client, n int) error

func goClientWorker(t *trial) (worker, error) {
	card, err := agentcard.DefaultResolver.Resolve(t.ctx, t.urls[0])
	if err != nil {
		return nil, err
	}
	web := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}
	t.cleanup(web.CloseIdleConnections)
	c, err := a2aclient.NewFromCard(t.ctx, card, a2aclient.WithDefaultsDisabled(), map[string]a2aclient.FactoryOption{
		client.JSONRPC: a2aclient.WithJSONRPCTransport(web),
		client.REST:    a2aclient.WithRESTTransport(web),
		client.GRPC:    a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
	}[t.row.transport])
	if err != nil {
		return nil, err
	}
	t.cleanup(func() { _ = c.Destroy() })
	return func(n int) (sample, error) { return sample{}, t.row.goOperation(t.ctx, c, n) }, nil
}

func goRequest(part *a2a.Part) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, part)}
}

func goEcho(ctx context.Context, c *a2aclient.Client, part *a2a.Part) error {
	reply, err := c.SendMessage(ctx, goRequest(part))
	if err != nil {
		return err
	}
	task, ok := reply.(*a2a.Task)
	if !ok || task.Status.State != a2a.TaskStateCompleted || len(task.Artifacts) != 1 {
		return fmt.Errorf("got a %T, want a completed task with one artifact", reply)
	}
	if got := task.Artifacts[0].Parts[0]; got.Text() != part.Text() || !bytes.Equal(got.Raw(), part.Raw()) {
		return fmt.Errorf("task %s does not hold the part that was sent", task.ID)
	}
	return nil
}

func goSendText(ctx context.Context, c *a2aclient.Client, n int) error {
	return goEcho(ctx, c, a2a.NewTextPart(textFor(n)))
}

func goSendFile(size int) goOperation {
	file := randomFiles(size)
	return func(ctx context.Context, c *a2aclient.Client, n int) error {
		return goEcho(ctx, c, a2a.NewRawPart(file(n)))
	}
}

func goStreamOf(chunks int) goOperation {
	return func(ctx context.Context, c *a2aclient.Client, _ int) error {
		seen := 0
		for event, err := range c.SendStreamingMessage(ctx, goRequest(a2a.NewTextPart("/stream "+strconv.Itoa(chunks)))) {
			if err != nil {
				return err
			}
			if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && update.Artifact.Parts[0].Text() == strconv.Itoa(seen)+" " {
				seen++
			}
		}
		if seen != chunks {
			return fmt.Errorf("the stream gave %d chunks in order, want %d", seen, chunks)
		}
		return nil
	}
}

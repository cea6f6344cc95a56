package main

import (
	"fmt"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/parley-a2a/parley/client"
)

// goClientSend is [sendText] with a2a-go's client.
func goClientSend(t *trial) (worker, error) {
	card, err := agentcard.DefaultResolver.Resolve(t.ctx, t.urls[0])
	if err != nil {
		return nil, err
	}
	web := &http.Client{Transport: t.transport()}
	c, err := a2aclient.NewFromCard(t.ctx, card, a2aclient.WithDefaultsDisabled(), map[string]a2aclient.FactoryOption{
		client.JSONRPC: a2aclient.WithJSONRPCTransport(web),
		client.REST:    a2aclient.WithRESTTransport(web),
		client.GRPC:    a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
	}[t.row.transport])
	if err != nil {
		return nil, err
	}
	t.cleanup(func() { _ = c.Destroy() })
	return func(n int) (sample, error) {
		text := textFor(n)
		reply, err := c.SendMessage(t.ctx, &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))})
		if err != nil {
			return sample{}, err
		}
		task, ok := reply.(*a2a.Task)
		if !ok || task.Status.State != a2a.TaskStateCompleted || len(task.Artifacts) != 1 || task.Artifacts[0].Parts[0].Text() != text {
			return sample{}, fmt.Errorf("got %v, want a completed task that holds %q", reply, text)
		}
		return sample{}, nil
	}, nil
}

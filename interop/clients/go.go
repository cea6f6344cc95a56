package clients

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	grpcv03 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/parley-a2a/parley/interop/peers"
)

var plaintext = grpc.WithTransportCredentials(insecure.NewCredentials())

func newGo(tb testing.TB, target Target, compat bool) (Client, error) {
	resolver := agentcard.Resolver{}
	transports := map[string]a2aclient.FactoryOption{
		peers.JSONRPC: a2aclient.WithJSONRPCTransport(nil),
		peers.REST:    a2aclient.WithRESTTransport(nil),
		peers.GRPC:    grpcv1.WithGRPCTransport(plaintext),
	}
	if compat {
		resolver.CardParser = a2av0.NewAgentCardParser()
		transports = map[string]a2aclient.FactoryOption{
			peers.JSONRPC: a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}),
			peers.REST:    a2av0.WithRESTTransport(a2av0.RESTTransportConfig{}),
			peers.GRPC:    grpcv03.WithGRPCTransport(plaintext),
		}
	}
	card, err := resolver.Resolve(tb.Context(), target.URL)
	if err != nil {
		return nil, err
	}
	client, err := a2aclient.NewFromCard(tb.Context(), card, a2aclient.WithDefaultsDisabled(), transports[target.Transport],
		a2aclient.WithCallInterceptors(&a2aclient.AuthInterceptor{Service: goKey(target.Secret)}))
	if err != nil {
		return nil, err
	}
	tb.Cleanup(func() { _ = client.Destroy() })
	typed := map[error]error{a2a.ErrTaskNotFound: ErrTaskNotFound, a2a.ErrTaskNotCancelable: ErrTaskNotCancelable}
	return func(ctx context.Context, call Call) iter.Seq2[Reply, error] {
		if target.Secret != "" {
			ctx = a2aclient.AttachSessionID(ctx, "session")
		}
		return replies(goCall(ctx, client, call), goReply, typed)
	}, nil
}

type goKey string

func (k goKey) Get(context.Context, a2aclient.SessionID, a2a.SecuritySchemeName) (a2aclient.AuthCredential, error) {
	return a2aclient.AuthCredential(k), nil
}

func goCall(ctx context.Context, c *a2aclient.Client, call Call) iter.Seq2[any, error] {
	id := a2a.TaskID(call.TaskID)
	var webhook *a2a.PushConfig
	if w := call.Webhook; w != nil {
		webhook = &a2a.PushConfig{TaskID: id, ID: w.ID, URL: w.URL, Token: w.Token}
	}
	switch call.Op {
	case Send:
		return result(c.SendMessage(ctx, goRequest(call, webhook)))
	case Stream:
		return events(c.SendStreamingMessage(ctx, goRequest(call, webhook)))
	case Get:
		return result(c.GetTask(ctx, &a2a.GetTaskRequest{ID: id}))
	case Cancel:
		return result(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: id}))
	case Subscribe:
		return events(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}))
	case SetWebhook:
		return result(c.CreateTaskPushConfig(ctx, webhook))
	case GetWebhook:
		return result(c.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigRequest{TaskID: id, ID: call.Webhook.ID}))
	case ListWebhooks:
		list, err := c.ListTaskPushConfigs(ctx, &a2a.ListTaskPushConfigRequest{TaskID: id})
		return results(err, list...)
	case DeleteWebhook:
		return results[any](c.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigRequest{TaskID: id, ID: call.Webhook.ID}))
	}
	return results[any](fmt.Errorf("no operation %q", call.Op))
}

func goRequest(call Call, webhook *a2a.PushConfig) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser)
	message.TaskID = a2a.TaskID(call.TaskID)
	for _, p := range call.Parts {
		part := a2a.NewTextPart(p.Text)
		if p.Bytes != nil {
			part = &a2a.Part{Content: a2a.Raw(p.Bytes), MediaType: p.MediaType}
		} else if p.Data != nil {
			part = a2a.NewDataPart(p.Data)
		}
		message.Parts = append(message.Parts, part)
	}
	request := &a2a.SendMessageRequest{Message: message}
	if call.Background || webhook != nil {
		request.Config = &a2a.SendMessageConfig{ReturnImmediately: call.Background, PushConfig: webhook}
	}
	return request
}

func goReply(value any) Reply {
	switch v := value.(type) {
	case *a2a.Task:
		reply := Reply{Kind: "task", TaskID: string(v.ID), State: goState(v.Status.State)}
		for _, artifact := range v.Artifacts {
			reply.Parts = append(reply.Parts, goParts(artifact.Parts)...)
		}
		return reply
	case *a2a.Message:
		return Reply{Kind: "message", TaskID: string(v.TaskID), Parts: goParts(v.Parts)}
	case *a2a.TaskStatusUpdateEvent:
		return Reply{Kind: "status-update", TaskID: string(v.TaskID), State: goState(v.Status.State)}
	case *a2a.TaskArtifactUpdateEvent:
		return Reply{Kind: "artifact-update", TaskID: string(v.TaskID), Parts: goParts(v.Artifact.Parts)}
	case *a2a.PushConfig:
		return Reply{Kind: "webhook", TaskID: string(v.TaskID), Webhook: Webhook{v.ID, v.URL, v.Token}}
	}
	return Reply{Kind: fmt.Sprintf("%T", value)}
}

func goState(state a2a.TaskState) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(state.String(), "TASK_STATE_")), "_", "-")
}

func goParts(parts a2a.ContentParts) []Part {
	var out []Part
	for _, p := range parts {
		data, _ := p.Data().(map[string]any)
		out = append(out, Part{Text: p.Text(), Data: data, Bytes: p.Raw(), MediaType: p.MediaType})
	}
	return out
}

package clients

import (
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"testing"

	"github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/a2aclient"
	"github.com/a2aproject/a2a-go/a2aclient/agentcard"

	"github.com/parley-a2a/parley/interop/peers"
)

func newGoV03(tb testing.TB, target Target) (Client, error) {
	card, err := agentcard.DefaultResolver.Resolve(tb.Context(), target.URL)
	if err != nil {
		return nil, err
	}
	transport := a2aclient.WithJSONRPCTransport(nil)
	if target.Transport == peers.GRPC {
		transport = a2aclient.WithGRPCTransport(plaintext)
	}
	client, err := a2aclient.NewFromCard(tb.Context(), card, a2aclient.WithDefaultsDisabled(), transport,
		a2aclient.WithInterceptors(&a2aclient.AuthInterceptor{Service: goV03Key(target.Secret)}))
	if err != nil {
		return nil, err
	}
	tb.Cleanup(func() { _ = client.Destroy() })
	typed := map[error]error{a2a.ErrTaskNotFound: ErrTaskNotFound, a2a.ErrTaskNotCancelable: ErrTaskNotCancelable}
	return func(ctx context.Context, call Call) iter.Seq2[Reply, error] {
		if target.Secret != "" {
			ctx = a2aclient.WithSessionID(ctx, "session")
		}
		return replies(goV03Call(ctx, client, call), goV03Reply, typed)
	}, nil
}

type goV03Key string

func (k goV03Key) Get(context.Context, a2aclient.SessionID, a2a.SecuritySchemeName) (a2aclient.AuthCredential, error) {
	return a2aclient.AuthCredential(k), nil
}

func goV03Call(ctx context.Context, c *a2aclient.Client, call Call) iter.Seq2[any, error] {
	id := a2a.TaskID(call.TaskID)
	var webhook *a2a.PushConfig
	if w := call.Webhook; w != nil {
		webhook = &a2a.PushConfig{ID: w.ID, URL: w.URL, Token: w.Token}
	}
	switch call.Op {
	case Send:
		return result(c.SendMessage(ctx, goV03Request(call, webhook)))
	case Stream:
		return events(c.SendStreamingMessage(ctx, goV03Request(call, webhook)))
	case Get:
		return result(c.GetTask(ctx, &a2a.TaskQueryParams{ID: id}))
	case Cancel:
		return result(c.CancelTask(ctx, &a2a.TaskIDParams{ID: id}))
	case Subscribe:
		return events(c.ResubscribeToTask(ctx, &a2a.TaskIDParams{ID: id}))
	case SetWebhook:
		return result(c.SetTaskPushConfig(ctx, &a2a.TaskPushConfig{TaskID: id, Config: *webhook}))
	case GetWebhook:
		return result(c.GetTaskPushConfig(ctx, &a2a.GetTaskPushConfigParams{TaskID: id, ConfigID: call.Webhook.ID}))
	case ListWebhooks:
		list, err := c.ListTaskPushConfig(ctx, &a2a.ListTaskPushConfigParams{TaskID: id})
		return results(err, list...)
	case DeleteWebhook:
		return results[any](c.DeleteTaskPushConfig(ctx, &a2a.DeleteTaskPushConfigParams{TaskID: id, ConfigID: call.Webhook.ID}))
	}
	return results[any](fmt.Errorf("no operation %q", call.Op))
}

func goV03Request(call Call, webhook *a2a.PushConfig) *a2a.MessageSendParams {
	message := a2a.NewMessage(a2a.MessageRoleUser)
	message.TaskID = a2a.TaskID(call.TaskID)
	for _, p := range call.Parts {
		var part a2a.Part = a2a.TextPart{Text: p.Text}
		if p.Bytes != nil {
			meta := a2a.FileMeta{MimeType: p.MediaType}
			part = a2a.FilePart{File: a2a.FileBytes{FileMeta: meta, Bytes: base64.StdEncoding.EncodeToString(p.Bytes)}}
		} else if p.Data != nil {
			part = a2a.DataPart{Data: p.Data}
		}
		message.Parts = append(message.Parts, part)
	}
	request := &a2a.MessageSendParams{Message: message}
	if call.Background || webhook != nil {
		request.Config = &a2a.MessageSendConfig{Blocking: new(!call.Background), PushConfig: webhook}
	}
	return request
}

func goV03Reply(value any) Reply {
	switch v := value.(type) {
	case *a2a.Task:
		reply := Reply{Kind: "task", TaskID: string(v.ID), State: string(v.Status.State)}
		for _, artifact := range v.Artifacts {
			reply.Parts = append(reply.Parts, goV03Parts(artifact.Parts)...)
		}
		return reply
	case *a2a.Message:
		return Reply{Kind: "message", TaskID: string(v.TaskID), Parts: goV03Parts(v.Parts)}
	case *a2a.TaskStatusUpdateEvent:
		return Reply{Kind: "status-update", TaskID: string(v.TaskID), State: string(v.Status.State)}
	case *a2a.TaskArtifactUpdateEvent:
		return Reply{Kind: "artifact-update", TaskID: string(v.TaskID), Parts: goV03Parts(v.Artifact.Parts)}
	case *a2a.TaskPushConfig:
		return Reply{Kind: "webhook", TaskID: string(v.TaskID), Webhook: Webhook{v.Config.ID, v.Config.URL, v.Config.Token}}
	}
	return Reply{Kind: fmt.Sprintf("%T", value)}
}

func goV03Parts(parts a2a.ContentParts) []Part {
	out := make([]Part, len(parts))
	for i, part := range parts {
		switch p := part.(type) {
		case a2a.TextPart:
			out[i].Text = p.Text
		case a2a.DataPart:
			out[i].Data = p.Data
		case a2a.FilePart:
			file, _ := p.File.(a2a.FileBytes)
			// Bytes that are not base64 show as a file that differs.
			out[i].Bytes, _ = base64.StdEncoding.DecodeString(file.Bytes)
			out[i].MediaType = file.MimeType
		}
	}
	return out
}

//nolint:thelper // The functions given to onEachSurface are subtests, not helpers.
package client_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/demo"
)

func TestSend(t *testing.T) {
	t.Parallel()
	server := serve(t)
	onEachSurface(t, func(t *testing.T, s surface) {
		for _, opts := range [][]client.Option{s.options(), s.options(client.WithBase64Files())} {
			c := dial(t, server.URL(), opts...)
			if got := c.Interface(); got.ProtocolVersion != s.version || got.ProtocolBinding != s.transport {
				t.Fatalf("chose %v", got)
			}
			req := client.NewRequest(a2a.Text("héllo"), a2a.Text(""), a2a.File("a.bin", "image/png", []byte{0, 0xff, '\n'}),
				a2a.FileURL("b.txt", "text/plain", "https://example.com/b"),
				&a2a.Part{Content: &a2av1.Part_Data{Data: structpb.NewNullValue()}},
				&a2a.Part{Content: &a2av1.Part_Data{Data: structpb.NewStructValue(&structpb.Struct{})}})
			before := proto.Clone(req)
			resp, err := c.SendMessage(t.Context(), req)
			task := wantTask(t, resp, err, a2a.StateCompleted, a2a.TextOf(req.Message.Parts))
			if got := task.Artifacts[0].Parts; !proto.Equal(&a2a.Message{Parts: got}, &a2a.Message{Parts: req.Message.Parts}) {
				t.Errorf("parts came back as %v", got)
			}
			if !proto.Equal(req, before) {
				t.Error("the request was changed")
			}
		}
	})
}

func TestConversation(t *testing.T) {
	t.Parallel()
	server := serve(t)
	onEachSurface(t, func(t *testing.T, s surface) {
		c, ctx := dial(t, server.URL(), s.options()...), t.Context()
		resp, err := client.Collect(c.SendStreamingMessage(ctx, say("/ask")))
		asked := wantTask(t, resp, err, a2a.StateInputRequired, "")

		answer := say("blue")
		answer.Message.TaskId = asked.Id
		resp, err = client.Collect(c.SendStreamingMessage(ctx, answer))
		wantTask(t, resp, err, a2a.StateCompleted, "blue")

		for length, want := range map[*int32]int{nil: 3, new(int32(1)): 1, new(int32(0)): 0} {
			task, err := c.GetTask(ctx, &a2av1.GetTaskRequest{Id: asked.Id, HistoryLength: length})
			if err != nil || len(task.History) != want {
				t.Errorf("got %d messages and %v, want %d", len(task.GetHistory()), err, want)
			}
		}

		list := &a2av1.ListTasksRequest{
			ContextId: asked.ContextId, Status: a2a.StateCompleted, PageSize: new(int32(5)), IncludeArtifacts: new(true),
			StatusTimestampAfter: timestamppb.New(time.Now().Add(-time.Hour)),
		}
		if page, err := c.ListTasks(ctx, list); err != nil || len(page.Tasks) != 1 || textOf(page.Tasks[0]) != "blue" {
			t.Errorf("listed %v, %v", page, err)
		}
		list.StatusTimestampAfter = timestamppb.New(time.Now().Add(time.Hour))
		if page, err := c.ListTasks(ctx, list); err != nil || len(page.Tasks) != 0 {
			t.Errorf("listed from the future: %v, %v", page, err)
		}

		if resp, err = client.Collect(c.SendStreamingMessage(ctx, say("/message"))); err != nil || resp.GetMessage() == nil {
			t.Errorf("got %v, %v, want a message", resp, err)
		}
	})
}

func TestSubscribeAndCancel(t *testing.T) {
	t.Parallel()
	server := serve(t)
	onEachSurface(t, func(t *testing.T, s surface) {
		c := dial(t, server.URL(), s.options()...)
		id := begin(t, c, "/slow 600").Id
		var fold a2a.Fold
		for event, err := range c.SubscribeToTask(t.Context(), &a2av1.SubscribeToTaskRequest{Id: id}) {
			if err != nil {
				t.Fatal(err)
			}
			if fold.Apply(event); event.GetTask() != nil {
				if _, err := c.CancelTask(t.Context(), &a2av1.CancelTaskRequest{Id: id}); err != nil {
					t.Fatal(err)
				}
			}
		}
		if state := fold.Task().GetStatus().GetState(); state != a2a.StateCanceled {
			t.Errorf("the stream ended in %v", state)
		}
	})
}

func TestErrors(t *testing.T) {
	t.Parallel()
	server := serve(t)
	onEachSurface(t, func(t *testing.T, s surface) {
		c, ctx := dial(t, server.URL(), s.options()...), t.Context()
		want := func(want error) func(any, error) {
			return func(_ any, err error) {
				t.Helper()
				if !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			}
		}
		for _, id := range []string{"nope", "a/b c?d#e%", "..", "x:cancel"} {
			want(a2a.ErrTaskNotFound)(c.GetTask(ctx, &a2av1.GetTaskRequest{Id: id}))
			want(a2a.ErrTaskNotFound)(client.Collect(c.SubscribeToTask(ctx, &a2av1.SubscribeToTaskRequest{Id: id})))
		}
		resp, err := c.SendMessage(ctx, say("hi"))
		done := wantTask(t, resp, err, a2a.StateCompleted, "hi")
		want(a2a.ErrTaskNotCancelable)(c.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: done.Id}))
		want(a2a.ErrUnsupportedOperation)(client.Collect(c.SubscribeToTask(ctx, &a2av1.SubscribeToTaskRequest{Id: done.Id})))
		want(a2a.ErrInvalidParams)(c.SendMessage(ctx, nil))
		want(a2a.ErrInvalidParams)(c.GetTask(ctx, nil))
		want(a2a.ErrInvalidParams)(c.CreateTaskPushNotificationConfig(ctx, nil))
		want(a2a.ErrInvalidParams)(client.Collect(c.SendStreamingMessage(ctx, client.NewRequest())))

		short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		want(context.DeadlineExceeded)(c.SendMessage(short, say("/slow 600")))
		want(context.DeadlineExceeded)(client.Collect(c.SendStreamingMessage(short, say("/slow 600"))))

		small := dial(t, server.URL(), s.options(client.WithMaxReplyBytes(20_000))...)
		want(client.ErrReplyTooLarge)(small.SendMessage(ctx, say(strings.Repeat("x", 30_000))))
		want(client.ErrReplyTooLarge)(client.Collect(small.SendStreamingMessage(ctx, say(strings.Repeat("x", 30_000)))))
	})
}

func TestPushConfigs(t *testing.T) {
	t.Parallel()
	server := serve(t)
	onEachSurface(t, func(t *testing.T, s surface) {
		notified := make(chan *client.Notification, 16)
		hook := httptest.NewServer(&client.Webhook{Token: "secret", Handle: func(_ context.Context, n *client.Notification) error {
			notified <- n
			return nil
		}})
		defer hook.Close()

		c, ctx := dial(t, server.URL(), s.options()...), t.Context()
		task := begin(t, c, "/slow 600").Id
		config := &a2av1.TaskPushNotificationConfig{TaskId: task, Id: "urn:a/b c", Url: hook.URL, Token: "secret"}
		if got, err := c.CreateTaskPushNotificationConfig(ctx, config); err != nil || !proto.Equal(got, config) {
			t.Fatalf("created %v, %v", got, err)
		}
		got, err := c.GetTaskPushNotificationConfig(ctx, &a2av1.GetTaskPushNotificationConfigRequest{TaskId: task, Id: "urn:a/b c"})
		if err != nil || !proto.Equal(got, config) {
			t.Errorf("got %v, %v", got, err)
		}

		if _, err := c.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: task}); err != nil {
			t.Fatal(err)
		}
		for fold := new(a2a.Fold); fold.Task().GetStatus().GetState() != a2a.StateCanceled; {
			n := <-notified
			if fold.Apply(n.Event); n.Version != s.version || n.TaskID != task {
				t.Errorf("notified in %s of %s", n.Version, n.TaskID)
			}
		}

		for _, want := range []int{1, 0} {
			page, err := c.ListTaskPushNotificationConfigs(ctx, &a2av1.ListTaskPushNotificationConfigsRequest{TaskId: task})
			if err != nil || len(page.Configs) != want {
				t.Errorf("listed %v, %v, want %d", page, err, want)
			}
			if err := c.DeleteTaskPushNotificationConfig(ctx, &a2av1.DeleteTaskPushNotificationConfigRequest{TaskId: task, Id: "urn:a/b c"}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestExtensionsAndHooks(t *testing.T) {
	t.Parallel()
	agent := parley.AgentFunc(func(_ context.Context, turn *parley.Turn) error {
		return turn.WriteText(turn.Text() + " " + strings.Join(turn.Extensions(), " "))
	})
	server := serveAgent(t, agent, parley.WithExtension(&parley.Extension{URI: "urn:a", Required: true}),
		parley.WithExtension(&parley.Extension{URI: "urn:b"}), parley.WithExtension(&parley.Extension{URI: "urn:c"}))
	onEachSurface(t, func(t *testing.T, s surface) {
		if _, err := dial(t, server.URL(), s.options()...).SendMessage(t.Context(), say("hi")); !errors.Is(err, a2a.ErrExtensionSupportRequired) {
			t.Errorf("without the extension: %v", err)
		}
		hook := func(context.Context, *client.Client, *a2av1.SendMessageRequest) (*a2av1.SendMessageRequest, error) {
			req := say("amended")
			req.Message.Extensions = []string{"urn:b"}
			return req, nil
		}
		c := dial(t, server.URL(), s.options(client.WithExtensions("urn:a"), client.WithSendHook(hook))...)
		var unary, streamed http.Header
		resp, err := c.SendMessage(t.Context(), say("hi"), client.Extensions("urn:c"), client.ReplyHeader(&unary))
		wantTask(t, resp, err, a2a.StateCompleted, "amended urn:a urn:b urn:c")
		resp, err = client.Collect(c.SendStreamingMessage(t.Context(), say("hi"), client.ReplyHeader(&streamed)))
		wantTask(t, resp, err, a2a.StateCompleted, "amended urn:a urn:b")
		name := map[string]string{"1.0": "A2A-Extensions", "0.3": "X-A2A-Extensions"}[s.version]
		if !strings.Contains(unary.Get(name), "urn:a") || !strings.Contains(streamed.Get(name), "urn:a") {
			t.Errorf("the replies' headers are %v and %v", unary, streamed)
		}
	})
}

func TestTenant(t *testing.T) {
	t.Parallel()
	other := parley.AgentFunc(func(_ context.Context, turn *parley.Turn) error { return turn.WriteText("other") })
	server := serve(t, parley.WithAgent("acme", &parley.Card{Name: "Other", Description: "Another."}, other))
	onEachSurface(t, func(t *testing.T, s surface) {
		if s != (surface{"0.3", client.GRPC}) { // It has neither a path nor a field for a tenant.
			resp, err := dial(t, server.URL()+"/acme", s.options()...).SendMessage(t.Context(), say("hi"))
			wantTask(t, resp, err, a2a.StateCompleted, "other")
		}

		c, err := client.Dial(t.Context(), server.URL(), s.options(client.WithTenant("acme"))...)
		if s.version == "1.0" {
			resp, err := c.SendMessage(t.Context(), say("hi"))
			wantTask(t, resp, err, a2a.StateCompleted, "other")
			return
		}
		// v0.3 cannot name a tenant, and must not reach the wrong agent instead.
		if !errors.Is(err, client.ErrNoInterface) {
			t.Errorf("with a tenant: %v", err)
		}
		req := say("hi")
		req.Tenant = "acme"
		if _, err = dial(t, server.URL(), s.options()...).SendMessage(t.Context(), req); !errors.Is(err, a2a.ErrUnsupportedOperation) {
			t.Errorf("with a request's tenant: %v", err)
		}
	})
}

func TestExtendedCard(t *testing.T) {
	t.Parallel()
	extended := demo.Card()
	extended.Name = "Fuller"
	server := serve(t, parley.WithExtendedCard(extended))
	onEachSurface(t, func(t *testing.T, s surface) {
		card, err := dial(t, server.URL(), s.options()...).GetExtendedAgentCard(t.Context())
		if err != nil || card.Name != "Fuller" || len(card.SupportedInterfaces) == 0 {
			t.Fatalf("got %v, %v", card, err)
		}
		c := dial(t, server.URL(), s.options(client.WithCardVerifier(func(_ context.Context, raw []byte) error {
			if bytes.Contains(raw, []byte("Fuller")) {
				return errors.New("unsigned")
			}
			return nil
		}))...)
		if _, err := c.GetExtendedAgentCard(t.Context()); !errors.Is(err, client.ErrInvalidCard) {
			t.Errorf("with a verifier that refuses: %v", err)
		}
	})
}

package peers

import (
	"context"
	"net/http"

	"github.com/a2aproject/a2a-go/a2a"
	"github.com/a2aproject/a2a-go/a2agrpc"
	"github.com/a2aproject/a2a-go/a2asrv"
	"github.com/a2aproject/a2a-go/a2asrv/eventqueue"
	"github.com/a2aproject/a2a-go/a2asrv/push"
	"google.golang.org/grpc"
)

func serveGoV03(int) (*Server, error) {
	return listen(func(mux *http.ServeMux, rpc *grpc.Server, url, grpcAddr string) {
		handler := a2asrv.NewHandler(goV03Executor{},
			a2asrv.WithLogger(quiet),
			a2asrv.WithPushNotifications(push.NewInMemoryStore(), push.NewHTTPPushSender(nil)))
		mux.Handle("/a2a/jsonrpc", a2asrv.NewJSONRPCHandler(handler))
		a2agrpc.NewHandler(handler).RegisterWith(rpc)
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
			Name:               "a2a-go 0.3.15",
			Description:        "Repeats you.",
			Version:            "1.0.0",
			ProtocolVersion:    "0.3.0",
			URL:                url + "/a2a/jsonrpc",
			PreferredTransport: JSONRPC,
			AdditionalInterfaces: []a2a.AgentInterface{
				{Transport: JSONRPC, URL: url + "/a2a/jsonrpc"},
				{Transport: GRPC, URL: grpcAddr},
			},
			Capabilities:       a2a.AgentCapabilities{Streaming: true, PushNotifications: true},
			DefaultInputModes:  []string{"*/*"},
			DefaultOutputModes: []string{"*/*"},
			Skills:             []a2a.AgentSkill{{ID: "echo", Name: "Echo", Description: "Repeats you.", Tags: []string{"echo"}}},
		}))
	})
}

type goV03Executor struct{}

func (goV03Executor) Execute(ctx context.Context, call *a2asrv.RequestContext, queue eventqueue.Queue) error {
	var text string
	for _, part := range call.Message.Parts {
		if t, ok := part.(a2a.TextPart); ok {
			text = t.Text
			break
		}
	}
	var err error
	runDemo(ctx, text, &goV03Turn{call: call, write: func(event a2a.Event) bool {
		err = queue.Write(ctx, event)
		return err == nil
	}})
	return err
}

func (goV03Executor) Cancel(ctx context.Context, call *a2asrv.RequestContext, queue eventqueue.Queue) error {
	event := a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil)
	event.Final = true
	return queue.Write(ctx, event)
}

type goV03Turn struct {
	call     *a2asrv.RequestContext
	write    func(a2a.Event) bool
	artifact a2a.ArtifactID
}

func (t *goV03Turn) begin() bool {
	if t.call.StoredTask == nil && !t.write(a2a.NewSubmittedTask(t.call, t.call.Message)) {
		return false
	}
	return t.write(a2a.NewStatusUpdateEvent(t.call, a2a.TaskStateWorking, nil))
}

func (t *goV03Turn) echo() bool {
	event := a2a.NewArtifactEvent(t.call, t.call.Message.Parts...)
	event.LastChunk = true
	return t.write(event)
}

func (t *goV03Turn) chunk(text string, first, last bool) bool {
	if first {
		t.artifact = a2a.NewArtifactID()
	}
	event := a2a.NewArtifactUpdateEvent(t.call, t.artifact, a2a.TextPart{Text: text})
	event.Append, event.LastChunk = !first, last
	return t.write(event)
}

func (t *goV03Turn) reply() {
	message := a2a.NewMessage(a2a.MessageRoleAgent, t.call.Message.Parts...)
	message.ContextID = t.call.ContextID
	t.write(message)
}

func (t *goV03Turn) ask(question string) { t.end(a2a.TaskStateInputRequired, question) }
func (t *goV03Turn) fail(reason string)  { t.end(a2a.TaskStateFailed, reason) }
func (t *goV03Turn) complete()           { t.end(a2a.TaskStateCompleted, "") }

func (t *goV03Turn) end(state a2a.TaskState, text string) {
	event := a2a.NewStatusUpdateEvent(t.call, state, nil)
	event.Final = true
	if text != "" {
		event.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, t.call, a2a.TextPart{Text: text})
	}
	t.write(event)
}

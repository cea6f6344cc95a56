package interop

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/parley-a2a/parley/interop/clients"
	"github.com/parley-a2a/parley/interop/peers"
)

// sdkScenarios is what the client of each official SDK does with the demo agent.
var sdkScenarios = map[string]func(sdkSession){
	"send and get": func(s sdkSession) {
		parts := []clients.Part{{Text: "héllo \"😀\"\n<&>"}, {Data: map[string]any{"n": 42.0, "list": []any{true, "x"}}}}
		task := s.one(clients.Call{Op: clients.Send, Parts: parts})
		s.want(task, "task", "completed")
		s.equal("artifact", task.Parts, parts)
		s.equal("stored task", s.one(clients.Call{Op: clients.Get, TaskID: task.TaskID}), task)
	},
	"binary file": func(s sdkSession) {
		everyByte := make([]byte, 1000)
		for i := range everyByte {
			everyByte[i] = byte(i)
		}
		// The second file is itself valid base64, which shows a server that guesses from content.
		parts := []clients.Part{{Bytes: everyByte, MediaType: "image/png"}, {Bytes: []byte("aGVsbG8="), MediaType: "text/plain"}}
		task := s.one(clients.Call{Op: clients.Send, Parts: parts})
		s.equal("artifact", task.Parts, parts)
		if s.witness != nil {
			stored := s.with(s.witness).one(clients.Call{Op: clients.Get, TaskID: task.TaskID})
			s.equal("the files, as another client reads them", stored.Parts, parts)
		}
	},
	"message": func(s sdkSession) {
		s.want(s.one(sdkText(clients.Send, "/message")), "message", "")
		s.want(s.one(sdkText(clients.Stream, "/message")), "message", "")
	},
	"fail": func(s sdkSession) {
		s.want(s.one(sdkText(clients.Send, "/fail")), "task", "failed")
	},
	"stream": func(s sdkSession) {
		events := s.all(sdkText(clients.Stream, "/stream 5"))
		s.equal("first event", events[0].Kind, "task")
		s.equal("text", joinedText(events), "0 1 2 3 4 ")
		s.want(events[len(events)-1], "status-update", "completed")
	},
	"two turns": func(s sdkSession) {
		task := s.one(sdkText(clients.Send, "/ask"))
		s.want(task, "task", "input-required")
		answer := clients.Call{Op: clients.Send, TaskID: task.TaskID, Parts: []clients.Part{{Text: "this"}}}
		done := s.one(answer)
		s.want(done, "task", "completed")
		s.equal("task id", done.TaskID, task.TaskID)
		s.equal("artifact", done.Parts, answer.Parts)
	},
	"subscribe and cancel": func(s sdkSession) {
		id := s.startSlow()
		var last clients.Reply
		for event, err := range s.client(s.ctx, clients.Call{Op: clients.Subscribe, TaskID: id}) {
			check(s.T, err)
			s.equal("task id", event.TaskID, id)
			if last.Kind == "" {
				s.equal("first event", event.Kind, "task")
				s.want(s.one(clients.Call{Op: clients.Cancel, TaskID: id}), "task", "canceled")
			}
			last = event
		}
		s.want(last, "status-update", "canceled")
	},
	"push with the send": func(s sdkSession) {
		webhook, await := s.receiver()
		call := sdkText(clients.Send, "ping")
		call.Webhook = webhook
		await(s.one(call).TaskID, "completed")
	},
	"push with every turn": func(s sdkSession) {
		webhook, await := s.receiver()
		webhook.ID = ""
		call := sdkText(clients.Send, "/ask")
		call.Webhook = webhook
		call.TaskID = s.one(call).TaskID
		call.Parts[0].Text = "this"
		await(s.one(call).TaskID, "completed")
		s.equal("the one config's URL", s.one(clients.Call{Op: clients.ListWebhooks, TaskID: call.TaskID}).Webhook.URL, webhook.URL)
	},
	"push configs": func(s sdkSession) {
		webhook, await := s.receiver()
		id := s.startSlow()
		want := clients.Reply{Kind: "webhook", TaskID: id, Webhook: *webhook}
		for _, op := range []clients.Op{clients.SetWebhook, clients.GetWebhook, clients.ListWebhooks} {
			s.equal(string(op), s.one(clients.Call{Op: op, TaskID: id, Webhook: webhook}), want)
		}
		s.one(clients.Call{Op: clients.Cancel, TaskID: id})
		await(id, "canceled")
		s.all(clients.Call{Op: clients.DeleteWebhook, TaskID: id, Webhook: webhook})
		s.equal("configs left", len(s.all(clients.Call{Op: clients.ListWebhooks, TaskID: id})), 0)
	},
	"task not found": func(s sdkSession) {
		s.fails(clients.Call{Op: clients.Get, TaskID: "no-such-task"}, clients.ErrTaskNotFound)
	},
	"task not found in a stream": func(s sdkSession) {
		s.fails(clients.Call{Op: clients.Subscribe, TaskID: "no-such-task"}, clients.ErrTaskNotFound)
	},
	"task not cancelable": func(s sdkSession) {
		task := s.one(sdkText(clients.Send, "done"))
		s.fails(clients.Call{Op: clients.Cancel, TaskID: task.TaskID}, clients.ErrTaskNotCancelable)
	},
}

// An sdkSession is one scenario's use of one client.
type sdkSession struct {
	*testing.T
	ctx    context.Context
	client clients.Client
	// version is the protocol version that client speaks.
	version string
	// witness, if set, reads the same server over a surface that has only one way to carry bytes.
	witness clients.Client
}

func newSDKSession(t *testing.T, sdk peers.SDK, client, witness clients.Client) sdkSession {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return sdkSession{t, ctx, client, sdk.Versions[len(sdk.Versions)-1], witness}
}

func (s sdkSession) with(client clients.Client) sdkSession {
	s.client = client
	return s
}

func sdkText(op clients.Op, text string) clients.Call {
	return clients.Call{Op: op, Parts: []clients.Part{{Text: text}}}
}

func joinedText(replies []clients.Reply) string {
	var text strings.Builder
	for _, reply := range replies {
		for _, part := range reply.Parts {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

func (s sdkSession) try(call clients.Call) ([]clients.Reply, error) {
	var replies []clients.Reply
	for reply, err := range s.client(s.ctx, call) {
		if err != nil {
			return replies, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func (s sdkSession) all(call clients.Call) []clients.Reply {
	s.Helper()
	replies, err := s.try(call)
	if err != nil {
		s.Fatalf("%s: %v", call.Op, err)
	}
	return replies
}

func (s sdkSession) one(call clients.Call) clients.Reply {
	s.Helper()
	replies := s.all(call)
	if len(replies) != 1 {
		s.Fatalf("%s gave %+v, want one reply", call.Op, replies)
	}
	return replies[0]
}

func (s sdkSession) fails(call clients.Call, want error) {
	s.Helper()
	if _, err := s.try(call); !errors.Is(err, want) {
		s.Fatalf("%s gave error %v, want %v", call.Op, err, want)
	}
}

// refused checks for a failure to authenticate, which the SDKs have no common type for. They give
// the server's reason, but for a2a-go on JSON-RPC, which gives the HTTP status.
func (s sdkSession) refused(call clients.Call, reason string) {
	s.Helper()
	if _, err := s.try(call); err == nil || !strings.Contains(err.Error(), reason) && !strings.Contains(err.Error(), "401 Unauthorized") {
		s.Fatalf("%s gave error %v, want %q in it", call.Op, err, reason)
	}
}

func (s sdkSession) equal(what string, got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %.300v\nwant %.300v", what, got, want)
	}
}

func (s sdkSession) want(reply clients.Reply, kind, state string) {
	s.Helper()
	s.equal("kind and state", []string{reply.Kind, reply.State}, []string{kind, state})
}

// startSlow starts a task that works until it is cancelled, and returns its id.
func (s sdkSession) startSlow() string {
	s.Helper()
	call := sdkText(clients.Send, "/slow 3600")
	call.Background = true
	return s.one(call).TaskID
}

// receiver returns a webhook, and a function that waits until it has been told of a task's state,
// with its token and in the session's version.
func (s sdkSession) receiver() (*clients.Webhook, func(taskID, state string)) {
	const token = "secret-token"
	bodies := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil && (r.Header.Get("A2A-Notification-Token") == token || r.Header.Get("X-A2A-Notification-Token") == token) {
			bodies <- string(body)
		}
	}))
	s.Cleanup(server.Close)
	return &clients.Webhook{ID: "hook", URL: server.URL, Token: token}, func(taskID, state string) {
		s.Helper()
		if s.version == "1.0" {
			state = "TASK_STATE_" + strings.ToUpper(state)
		}
		for {
			select {
			case body := <-bodies:
				if strings.Contains(body, taskID) && strings.Contains(body, `"state":"`+state+`"`) {
					return
				}
			case <-s.ctx.Done():
				s.Fatalf("the webhook was not told of state %s", state)
			}
		}
	}
}

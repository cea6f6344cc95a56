package client

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/parley-a2a/parley/a2a"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// canned answers every request with one reply.
type canned struct {
	status int
	kind   string
	body   []byte
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {c.kind}}
	return &http.Response{StatusCode: c.status, Header: header, ContentLength: -1, Body: io.NopCloser(bytes.NewReader(c.body))}, nil
}

// FuzzReplies gives one body to a send and a stream of each JSON dialect, and to a webhook.
// Each must end in a result that can be encoded, or in an error that callers can tell apart.
func FuzzReplies(f *testing.F) {
	f.Add(false, []byte(`{"jsonrpc":"2.0","id":1,"result":{"task":{"id":"t","status":{"state":"TASK_STATE_COMPLETED"}}}}`))
	f.Add(false, []byte(`{"result":{"kind":"task","id":"t","contextId":"c","status":{"state":"working"}}}`))
	f.Add(false, []byte(`{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":"a"}],"content":[{"text":"a"}]}}`))
	f.Add(false, []byte(`{"error":{"code":-32001,"message":"no","data":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"1s"}]}}`))
	f.Add(true, []byte(`{"error":{"code":404,"status":"NOT_FOUND","details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"TASK_NOT_FOUND"}]}}`))
	f.Fuzz(func(t *testing.T, refused bool, body []byte) {
		judge := func(result payload, err error) {
			switch {
			case err == nil && refused:
				t.Errorf("a refusal gave %v", result)
			case err == nil:
				result.AppendJSON(nil)
			case !errors.As(err, new(a2a.Code)) && !errors.Is(err, ErrUnreachable), err.Error() == "":
				t.Errorf("got the error %#v", err)
			}
		}
		status := map[bool]int{false: http.StatusOK, true: http.StatusBadRequest}[refused]
		for _, surface := range [][2]string{{JSONRPC, "1.0"}, {JSONRPC, "0.3"}, {REST, "1.0"}, {REST, "0.3"}} {
			dial := func(reply canned) *Client {
				iface := &a2av1.AgentInterface{Url: "http://localhost", ProtocolBinding: surface[0], ProtocolVersion: surface[1]}
				c, err := New(&Card{}, WithInterface(iface), WithoutRetries(), WithHTTPClient(&http.Client{Transport: reply}))
				if err != nil {
					t.Fatal(err)
				}
				return c
			}
			req := NewRequest(a2a.Text("hello"))
			judge(dial(canned{status, "application/json", body}).SendMessage(t.Context(), req))
			for event, err := range dial(canned{status, eventStream, []byte("data: " + string(body) + "\n\n")}).SendStreamingMessage(t.Context(), req) {
				judge(event, err)
			}
		}
		if n, err := parseNotification(body); err == nil && n.Event.GetPayload() == nil {
			t.Error("a notification has no event")
		}
	})
}

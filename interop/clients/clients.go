// Package clients puts the clients of the official SDKs behind one small interface, so that a
// scenario is written once. Each finds its server from the card, and can use one transport only.
package clients

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/parley-a2a/parley/interop/peers"
)

// An Op is an operation of the protocol.
type Op string

// The operations.
const (
	Send          Op = "send"
	Stream        Op = "stream"
	Get           Op = "get"
	Cancel        Op = "cancel"
	Subscribe     Op = "subscribe"
	SetWebhook    Op = "setWebhook"
	GetWebhook    Op = "getWebhook"
	ListWebhooks  Op = "listWebhooks"
	DeleteWebhook Op = "deleteWebhook"
)

// A Call is one operation with its arguments.
type Call struct {
	Op     Op     `json:"op"`
	TaskID string `json:"taskId,omitempty"`
	Parts  []Part `json:"parts,omitempty"`
	// Background asks a send to return at once.
	Background bool     `json:"background,omitempty"`
	Webhook    *Webhook `json:"webhook,omitempty"`
}

// A Part holds a file if it has Bytes, else data if it has Data, else text.
type Part struct {
	Text      string         `json:"text,omitempty"`
	Data      map[string]any `json:"data,omitempty"`
	Bytes     []byte         `json:"bytes,omitempty"`
	MediaType string         `json:"mediaType,omitempty"`
}

// A Webhook is a push notification config.
type Webhook struct {
	ID    string `json:"id"`
	URL   string `json:"url"`
	Token string `json:"token"`
}

// A Reply is a result or an event, as the SDK understood it.
type Reply struct {
	// Kind is "task", "message", "status-update", "artifact-update" or "webhook".
	Kind   string `json:"kind"`
	TaskID string `json:"taskId"`
	// State is spelled as in v0.3 JSON-RPC: "input-required".
	State string `json:"state"`
	// Parts holds the parts of a message, or of all artifacts.
	Parts   []Part  `json:"parts"`
	Webhook Webhook `json:"webhook"`
}

// A call's error wraps one of these if the SDK gave its own typed error of that name.
var (
	ErrTaskNotFound      = errors.New("TaskNotFoundError")
	ErrTaskNotCancelable = errors.New("TaskNotCancelableError")
)

// A Client makes a call, and yields each reply.
type Client func(context.Context, Call) iter.Seq2[Reply, error]

// A Target says where and how a client connects.
type Target struct {
	// URL is the origin that serves the card.
	URL       string `json:"url"`
	Transport string `json:"transport"`
	// Secret, an API key or a bearer token, is sent, if set, in the way that the card asks for.
	Secret string `json:"secret,omitempty"`
}

// New returns the SDK's client. For an SDK with a compatibility layer, it speaks v0.3.
func New(tb testing.TB, sdk peers.SDK, target Target) Client {
	tb.Helper()
	var client Client
	var err error
	switch sdk.Name {
	case peers.Go.Name:
		client, err = newGo(tb, target, false)
	case peers.GoCompat.Name:
		client, err = newGo(tb, target, true)
	case peers.GoV03.Name:
		client, err = newGoV03(tb, target)
	default:
		client, err = newJS(sdk, target)
	}
	if err != nil {
		tb.Fatalf("connect %s: %v", sdk.Name, err)
	}
	return client
}

// results yields what a unary call returned.
func results[T any](err error, values ...T) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		if err != nil {
			yield(nil, err)
			return
		}
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}

func result[T any](value T, err error) iter.Seq2[any, error] { return results(err, value) }

func events[T any](seq iter.Seq2[T, error]) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		seq(func(event T, err error) bool { return yield(event, err) })
	}
}

// replies converts what a Go SDK returned. typed maps its errors to this package's.
func replies(seq iter.Seq2[any, error], convert func(any) Reply, typed map[error]error) iter.Seq2[Reply, error] {
	return func(yield func(Reply, error) bool) {
		for value, err := range seq {
			if err != nil {
				for theirs, ours := range typed {
					if errors.Is(err, theirs) {
						err = errors.Join(ours, err)
					}
				}
				yield(Reply{}, err)
				return
			}
			if !yield(convert(value), nil) {
				return
			}
		}
	}
}

package jsonschema_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av03 "github.com/parley-a2a/parley/gen/a2a/v03"
	a2av03rpc "github.com/parley-a2a/parley/gen/a2a/v03rpc"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/gen/openapi"
	parleypb "github.com/parley-a2a/parley/gen/parley"
	"github.com/parley-a2a/parley/internal/demo"
	"github.com/parley-a2a/parley/internal/generator/shape"
	"github.com/parley-a2a/parley/jsonschema"
	"github.com/parley-a2a/parley/parleytest"
)

// A tap keeps the last reply, with as much of its body as has been read.
type tap struct {
	next  http.RoundTripper
	reply *http.Response
	body  *bytes.Buffer
}

func (t *tap) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(r)
	if err == nil {
		t.reply, t.body = reply, new(bytes.Buffer)
		reply.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(reply.Body, t.body), reply.Body}
	}
	return reply, err
}

// documents returns the reply's media type, and its JSON or that of each event.
func (t *tap) documents() (mediaType string, all [][]byte) {
	mediaType, _, _ = mime.ParseMediaType(t.reply.Header.Get("Content-Type"))
	if mediaType != "text/event-stream" {
		return mediaType, [][]byte{t.body.Bytes()}
	}
	for line := range bytes.Lines(t.body.Bytes()) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			all = append(all, data)
		}
	}
	return mediaType, all
}

// callEverything calls each operation, and tells replied the name of its RPC.
func callEverything(t *testing.T, c *client.Client, webhook string, replied func(rpc string)) {
	t.Helper()
	ctx := t.Context()
	after := func(rpc string) func(any, error) {
		return func(_ any, err error) {
			if err != nil {
				t.Fatalf("%s: %v", rpc, err)
			}
			replied(rpc)
		}
	}
	first := func(events iter.Seq2[*a2a.Event, error]) (*a2a.Event, error) {
		for event, err := range events {
			return event, err
		}
		return nil, errors.New("no event")
	}
	data, _ := a2a.Data([]any{1, nil})
	after("SendMessage")(c.SendMessage(ctx, client.NewRequest(a2a.Text(""), data, a2a.File("a", "image/png", []byte{255}), a2a.FileURL("b", "", "urn:b"))))
	after("SendMessage")(c.SendMessage(ctx, client.NewRequest(a2a.Text("/message"))))
	after("SendStreamingMessage")(client.Collect(c.SendStreamingMessage(ctx, client.NewRequest(a2a.Text("/stream 2")))))
	asked, err := c.SendMessage(ctx, client.NewRequest(a2a.Text("/ask")))
	after("SendMessage")(asked, err)
	id := asked.GetTask().GetId()
	after("GetTask")(c.GetTask(ctx, &a2av1.GetTaskRequest{Id: id}))
	after("SubscribeToTask")(first(c.SubscribeToTask(ctx, &a2av1.SubscribeToTaskRequest{Id: id})))
	after("ListTasks")(c.ListTasks(ctx, &a2av1.ListTasksRequest{IncludeArtifacts: new(true)}))
	after("ListTasks")(c.ListTasks(ctx, &a2av1.ListTasksRequest{ContextId: "none"}))
	after("CancelTask")(c.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: id}))
	after("CreateTaskPushNotificationConfig")(c.CreateTaskPushNotificationConfig(ctx, &a2av1.TaskPushNotificationConfig{
		TaskId: id, Id: "w", Url: webhook, Authentication: &a2av1.AuthenticationInfo{Scheme: "Bearer", Credentials: "c"},
	}))
	after("GetTaskPushNotificationConfig")(c.GetTaskPushNotificationConfig(ctx, &a2av1.GetTaskPushNotificationConfigRequest{TaskId: id, Id: "w"}))
	after("ListTaskPushNotificationConfigs")(c.ListTaskPushNotificationConfigs(ctx, &a2av1.ListTaskPushNotificationConfigsRequest{TaskId: id}))
	after("GetExtendedAgentCard")(c.GetExtendedAgentCard(ctx))
	if err := c.DeleteTaskPushNotificationConfig(ctx, &a2av1.DeleteTaskPushNotificationConfigRequest{TaskId: id, Id: "w"}); err != nil {
		t.Fatal(err)
	}
	replied("DeleteTaskPushNotificationConfig")
}

func TestRealRepliesMatch(t *testing.T) {
	t.Parallel()
	const key = "0123456789abcdef0123456789abcdef"
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	server := parleytest.NewServer(t, demo.Card(), demo.Agent, parley.WithExtendedCard(demo.Card()), parley.WithSetting("api-keys", "tester:"+key))
	for _, surface := range []struct {
		version, transport, schema, card, openAPI string
		file                                      protoreflect.FileDescriptor
	}{
		{"1.0", client.JSONRPC, jsonschema.V1, jsonschema.V1, "", a2av1.File_a2a_v1_a2a_proto},
		{"1.0", client.REST, jsonschema.V1, jsonschema.V1, openapi.V1, a2av1.File_a2a_v1_a2a_proto},
		{"0.3", client.JSONRPC, jsonschema.V03RPC, jsonschema.V03RPC, "", a2av03rpc.File_a2a_v03rpc_a2a_proto},
		{"0.3", client.REST, jsonschema.V03, jsonschema.V03RPC, openapi.V03, a2av03.File_a2a_v03_a2a_proto},
	} {
		t.Run(surface.version+" "+surface.transport, func(t *testing.T) {
			wire := &tap{next: server.HTTPClient().Transport}
			c := server.Client(client.WithVersion(surface.version), client.WithTransports(surface.transport),
				client.WithAPIKey(key), client.WithHTTPClient(&http.Client{Transport: wire}))
			check, uncalled := dialect(t, surface.schema), outputs(surface.file)
			names, checkOpenAPI := outputs(surface.file), openAPIChecker(t, surface.openAPI)
			callEverything(t, c, receiver.URL, func(rpc string) {
				delete(uncalled, rpc)
				checkOpenAPI(wire, "200")
				_, documents := wire.documents()
				for _, text := range documents {
					if envelope := (struct{ Result json.RawMessage }{}); surface.transport == client.JSONRPC && json.Unmarshal(text, &envelope) == nil {
						text = envelope.Result
					}
					if names[rpc] != "Empty" {
						if err := check(names[rpc], text); err != nil {
							t.Errorf("%s: %v\n%s", rpc, err, text)
						}
					}
				}
			})
			if len(uncalled) > 0 {
				t.Errorf("not called: %v", uncalled)
			}
			if _, err := c.GetTask(t.Context(), &a2av1.GetTaskRequest{Id: "none"}); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Fatal(err)
			}
			checkOpenAPI(wire, "default")
			if err := dialect(t, surface.card)("AgentCard", card(t, server, surface.version)); err != nil {
				t.Error(err)
			}
		})
	}
}

func card(t *testing.T, server *parleytest.Server, version string) []byte {
	t.Helper()
	reply, err := server.HTTPClient().Get(parleytest.URL + "/.well-known/agent-card.json?A2A-Version=" + version)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return text
}

// outputs returns the name of each RPC's response, by the RPC's name in v1.0.
func outputs(file protoreflect.FileDescriptor) map[string]string {
	names, methods := map[string]string{}, file.Services().Get(0).Methods()
	for i := range methods.Len() {
		m := methods.Get(i)
		names[cmp.Or(shape.Option[string](m, parleypb.E_V1Method), string(m.Name()))] = string(m.Output().Name())
	}
	return names
}

// openAPIChecker returns a function that holds a reply to what the document says of
// its path, method and media type. Without a document it does nothing.
func openAPIChecker(t *testing.T, document string) func(wire *tap, response string) {
	t.Helper()
	if document == "" {
		return func(*tap, string) {}
	}
	var parsed struct{ Paths map[string]any }
	if err := json.Unmarshal([]byte(document), &parsed); err != nil {
		t.Fatal(err)
	}
	check, variable := checker(t, []byte(document)), regexp.MustCompile(`\{\w+\}`)
	escape := func(s string) string { return url.PathEscape(strings.ReplaceAll(s, "/", "~1")) }
	return func(wire *tap, response string) {
		request := wire.reply.Request
		mediaType, documents := wire.documents()
		for path := range parsed.Paths {
			if !regexp.MustCompile("^/a2a/rest" + variable.ReplaceAllString(path, "[^/:]+") + "$").MatchString(request.URL.Path) {
				continue
			}
			pointer := strings.Join([]string{"/paths", escape(path), strings.ToLower(request.Method), "responses", response, "content", escape(mediaType), "schema"}, "/")
			for _, text := range documents {
				if err := check(pointer, text); err != nil {
					t.Errorf("%s %s: %v\n%s", request.Method, path, err, text)
				}
			}
			if len(documents) > 0 {
				return
			}
		}
		t.Errorf("%s %s is not described, or its reply is empty", request.Method, request.URL.Path)
	}
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/parleytest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func isolated(t *testing.T) []parley.Option {
	t.Helper()
	return []parley.Option{
		parley.WithEnv(func(string) string { return "" }), parley.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))),
		parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"),
	}
}

func listen(t *testing.T, name string, agent parley.AgentFunc, opts ...parley.Option) *parley.Server {
	t.Helper()
	server := must(parley.Listen(&parley.Card{Name: name}, agent, append(isolated(t), opts...)...))
	t.Cleanup(func() { _ = server.Shutdown(context.Background()) })
	return server
}

// expect checks a task's state, and its artifacts or else its status message.
func expect(t *testing.T, task *a2a.Task, state a2a.State, text string) {
	t.Helper()
	got := a2a.ArtifactText(task)
	if got == "" {
		got = a2a.TextOf(task.GetStatus().GetMessage().GetParts())
	}
	if task.GetStatus().GetState() != state || !strings.Contains(got, text) {
		t.Fatalf("got %v %q, want %v %q", task.GetStatus().GetState(), got, state, text)
	}
}

func TestLLM(t *testing.T) {
	t.Parallel()
	firstSeen := make(chan struct{})
	// The model says back the conversation, a message to a chunk.
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Model    string
			Stream   bool
			Messages []chatMessage
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil || r.URL.Path != "/v1/chat/completions" ||
			r.Header.Get("Authorization") != "Bearer key" || req.Model != "small" || !req.Stream {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"role":"assistant","content":null}}]}`+"\n\n: keep-alive\n\n")
		for _, m := range req.Messages {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":"(%s: %s)"}}]}`+"\r\n\r\n", m.Role, m.Content)
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-firstSeen:
		case <-r.Context().Done():
		}
		if req.Messages[0].Content != "break off" {
			fmt.Fprint(w, "data: [DONE]\n\n")
		}
	}))
	t.Cleanup(endpoint.Close)
	server := parleytest.NewServer(t, nil, &llm{url: endpoint.URL + "/v1", model: "small", key: "key"})

	// The model does not end its first answer until the caller has seen the start.
	var fold a2a.Fold
	for event, err := range server.Client().SendStreamingMessage(t.Context(), client.NewRequest(a2a.Text("one"))) {
		if fold.Apply(must(event, err)); a2a.TextOf(event.GetArtifactUpdate().GetArtifact().GetParts()) != "" {
			close(firstSeen)
		}
	}
	expect(t, fold.Task(), a2a.StateCompleted, "(user: one)")

	next := a2a.NewMessage(a2a.Text("two"))
	next.ContextId = fold.Task().GetContextId()
	expect(t, server.SendMessage(next), a2a.StateCompleted, "(user: one)(assistant: (user: one))(user: two)")
	expect(t, server.Send("break off"), a2a.StateFailed, "")
	expect(t, parleytest.NewServer(t, nil, &llm{url: endpoint.URL}).Send("no key"), a2a.StateFailed, "")
}

func TestJob(t *testing.T) {
	t.Parallel()
	server := listen(t, "Primes", countPrimes, parley.WithRerun())
	for job, want := range map[string]string{
		"1000": "80%\n90%\nTASK_STATE_COMPLETED 168 primes\n",
		"many": "Send a whole number, up to two billion.\nTASK_STATE_REJECTED \n",
	} {
		var out strings.Builder
		if err := submit(t.Context(), server.URL(), job, &out); err != nil || !strings.HasSuffix(out.String(), want) {
			t.Errorf("%s gave %q and %v", job, &out, err)
		}
	}
}

func TestJobGoesOnAfterRestart(t *testing.T) {
	t.Parallel()
	opts := []parley.Option{
		parley.WithSetting("store", "sqlite:"+filepath.Join(t.TempDir(), "tasks.db")),
		parley.WithSetting("shutdown-grace", "1ms"), parley.WithRerun(),
	}
	// The first server gets halfway: there are 95 primes below 500.
	first := listen(t, "Primes", func(ctx context.Context, turn *parley.Turn) error {
		turn.Save([]byte("5 95"))
		err := turn.Progress("halfway")
		<-ctx.Done()
		return errors.Join(err, ctx.Err())
	}, opts...)
	var fold a2a.Fold
	for event, err := range must(client.Dial(t.Context(), first.URL())).SendStreamingMessage(t.Context(), client.NewRequest(a2a.Text("1000"))) {
		if fold.Apply(must(event, err)); fold.Task().GetStatus().GetMessage() != nil {
			break
		}
	}
	_ = first.Shutdown(t.Context())

	agent, task := must(client.Dial(t.Context(), listen(t, "Primes", countPrimes, opts...).URL())), fold.Task()
	for ; !a2a.Terminal(task.GetStatus().GetState()); time.Sleep(20 * time.Millisecond) {
		task = must(agent.GetTask(t.Context(), &a2av1.GetTaskRequest{Id: task.GetId()}))
	}
	expect(t, task, a2a.StateCompleted, "168 primes")
	if slices.ContainsFunc(task.GetHistory(), func(m *a2a.Message) bool { return a2a.TextOf(m.GetParts()) == "40%" }) {
		t.Error("the job started over")
	}
}

func TestBooking(t *testing.T) {
	t.Parallel()
	server := parleytest.NewServer(t, nil, parley.AgentFunc(book))
	task := server.Send("A table, please")
	expect(t, task, a2a.StateInputRequired, "how many")
	expect(t, server.Continue(task, "a few"), a2a.StateInputRequired, "as a number")
	expect(t, server.Continue(task, "4"), a2a.StateInputRequired, "what time")
	expect(t, server.Continue(task, "late"), a2a.StateInputRequired, "such as 19:30")
	expect(t, server.Continue(task, "20:15"), a2a.StateCompleted, "A table for 4 at 20:15.")
	expect(t, server.Continue(server.Send("A table, please"), "40"), a2a.StateRejected, "seats 12")
}

func TestPanel(t *testing.T) {
	t.Parallel()
	loud := listen(t, "Loud", func(_ context.Context, turn *parley.Turn) error {
		return turn.Reply(a2a.Text(strings.ToUpper(turn.Text())))
	}, parley.WithReplies()).URL()
	primes, asking := listen(t, "Primes", countPrimes).URL(), listen(t, "Booking", book).URL()

	task := parleytest.NewServer(t, nil, &panel{[]string{loud, primes, asking}}).Send("100")
	got := map[string]string{}
	for _, artifact := range task.GetArtifacts() {
		got[artifact.GetName()] = a2a.TextOf(artifact.GetParts())
	}
	if expect(t, task, a2a.StateCompleted, ""); fmt.Sprint(got) != "map[Loud:100 Primes:25 primes]" {
		t.Errorf("got %v", got)
	}
	left := must(must(client.Dial(t.Context(), asking)).ListTasks(t.Context(), &a2av1.ListTasksRequest{}))
	expect(t, left.GetTasks()[0], a2a.StateCanceled, "")
	expect(t, parleytest.NewServer(t, nil, &panel{[]string{primes}}).Send("many"), a2a.StateFailed, "No member")
}

func TestMounted(t *testing.T) {
	t.Parallel()
	s := &shop{sessions: map[string]string{"a": "Ada", "b": "Bob"}}
	mux := s.routes()
	agent := must(s.mount(mux, isolated(t)...))
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)
	t.Cleanup(func() { _ = agent.Shutdown(context.Background()) })

	home := must(web.Client().Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, web.URL, nil))))
	defer home.Body.Close()
	if page := string(must(io.ReadAll(home.Body))); !strings.Contains(page, "Welcome") {
		t.Errorf("the shop's own page is %q", page)
	}
	as := func(token string) *client.Client {
		return must(client.Dial(t.Context(), web.URL+"/agent", client.WithBearer(token)))
	}
	task := must(as("a").SendMessage(t.Context(), client.NewRequest(a2a.Text("Where is it?")))).GetTask()
	expect(t, task, a2a.StateCompleted, "on its way, Ada")
	for token, want := range map[string]error{"b": a2a.ErrTaskNotFound, "c": a2a.ErrUnauthenticated} {
		if _, err := as(token).GetTask(t.Context(), &a2av1.GetTaskRequest{Id: task.GetId()}); !errors.Is(err, want) {
			t.Errorf("token %s got %v, want %v", token, err, want)
		}
	}
}

package parley_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
)

var shout = parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
	return t.WriteText(strings.ToUpper(t.Text()))
})

// throwaway keeps a server off the default ports, out of the working folder and
// away from the environment.
var throwaway = []parley.Option{
	parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"),
	parley.WithEnv(func(string) string { return "" }),
}

// ask sends text to the agent at url, and returns its answer or the error.
func ask(url, text string, opts ...client.Option) string {
	ctx := context.Background()
	c, err := client.Dial(ctx, url, opts...)
	if err != nil {
		return err.Error()
	}
	defer c.Close()
	answer, err := c.SendMessage(ctx, client.NewRequest(a2a.Text(text)))
	if err != nil {
		return err.Error()
	}
	return a2a.ArtifactText(answer.GetTask())
}

// A whole program. It serves both versions on three transports, keeps its tasks in
// SQLite, and lists its settings with -h.
func ExampleMain() { //nolint:testableexamples // It serves until it is stopped.
	echo := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		return t.WriteText("You said: " + t.Text())
	})
	parley.Main(&parley.Card{Name: "Echo", Description: "Repeats you."}, echo)
}

func ExampleListen() {
	server, err := parley.Listen(&parley.Card{Name: "Shout"}, shout, throwaway...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	fmt.Println(ask(server.URL(), "hello"))
	// Output: HELLO
}

func ExampleNewServer() {
	server, err := parley.NewServer(&parley.Card{Name: "Shout"}, shout, append(throwaway, parley.WithAnonymous())...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	mux := http.NewServeMux()
	mux.Handle("/agents/shout/", server)
	site := httptest.NewServer(mux)
	defer site.Close()

	fmt.Println(ask(site.URL+"/agents/shout", "hello"))
	// Output: HELLO
}

func ExampleWithAgent() {
	count := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		_, err := fmt.Fprint(t, len(strings.Fields(t.Text())), " words")
		return err
	})
	second := parley.WithAgent("count", &parley.Card{Name: "Count"}, count)
	server, err := parley.Listen(&parley.Card{Name: "Shout"}, shout, append(throwaway, second)...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	fmt.Println(ask(server.URL(), "two agents"))
	fmt.Println(ask(server.URL()+"/count", "two agents"))
	// Output:
	// TWO AGENTS
	// 2 words
}

func ExampleExtension() {
	polite := &parley.Extension{
		URI: "https://example.com/extensions/polite/v1",
		Admit: func(_ context.Context, req *parley.Request) ([]byte, error) {
			if !strings.Contains(a2a.TextOf(req.Message.Parts), "please") {
				return nil, a2a.Errorf(a2a.ErrInvalidParams, "say please")
			}
			return nil, nil
		},
	}
	server, err := parley.Listen(&parley.Card{Name: "Shout"}, shout, append(throwaway, parley.WithExtension(polite))...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	fmt.Println(ask(server.URL(), "now"))
	fmt.Println(ask(server.URL(), "now, please"))
	// Output:
	// say please
	// NOW, PLEASE
}

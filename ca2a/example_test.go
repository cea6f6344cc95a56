package ca2a_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/ca2a"
	"github.com/parley-a2a/parley/client"
)

func Example() {
	ctx := context.Background()
	_, root, _ := ed25519.GenerateKey(nil)
	_, alice, _ := ed25519.GenerateKey(nil)

	agent := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		return t.WriteText(fmt.Sprint("You may ", ca2a.From(t).Scope))
	})
	server, err := parley.Listen(&parley.Card{Name: "Archive"}, agent,
		ca2a.Enforce(ca2a.Callee{Trust: ca2a.Trust{Roots: []string{ca2a.PublicKey(root)}}, Policy: ca2a.Allow("read")}),
		parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"))
	if err != nil {
		log.Fatal(err)
	}

	chain, err := ca2a.Issue(root, ca2a.Grant{Subject: ca2a.PublicKey(alice), Scope: []string{"read", "write"}})
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Dial(ctx, server.URL(), ca2a.Present(ca2a.Caller{Chain: chain, Key: alice, Capability: "read"}))
	if err != nil {
		log.Fatal(err)
	}
	response, err := c.SendMessage(ctx, client.NewRequest(a2a.Text("hello")))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(a2a.TextOf(response.GetTask().GetArtifacts()[0].GetParts()))
	_ = server.Shutdown(ctx)
	// Output: You may [read]
}

package parley_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/auth"
	"github.com/parley-a2a/parley/client"
	"github.com/parley-a2a/parley/signing"
)

func ExampleWithAuth() {
	keys := auth.APIKeys(
		auth.Key{Name: "ann", Secret: "ann's key", Scopes: []string{"greet"}},
		auth.Key{Name: "bob", Secret: "bob's key"},
	)
	card := &parley.Card{Name: "Greeter", SecurityRequirements: auth.Require("", "greet")}
	greeter := parley.AgentFunc(func(_ context.Context, t *parley.Turn) error {
		return t.WriteText("Hello, " + t.Caller().Name)
	})
	server, err := parley.Listen(card, greeter, append(throwaway, parley.WithAuth(keys))...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	fmt.Println(ask(server.URL(), "hi", client.WithAPIKey("ann's key")))
	fmt.Println(ask(server.URL(), "hi", client.WithAPIKey("bob's key")))
	fmt.Println(ask(server.URL(), "hi"))
	// Output:
	// Hello, ann
	// this agent needs the scopes "greet"
	// this agent needs authentication: see the card's securitySchemes
}

func ExampleWithSigner() {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, err := signing.NewSigner(private)
	if err != nil {
		log.Fatal(err)
	}
	server, err := parley.Listen(&parley.Card{Name: "Shout"}, shout, append(throwaway, parley.WithSigner(signer))...)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Shutdown(context.Background()) }()

	fmt.Println(ask(server.URL(), "verified", client.WithCardVerifier(signing.TrustKeys(public).VerifyCard)))
	// Output: VERIFIED
}

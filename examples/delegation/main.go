// Command delegation runs three agents that pass a request down a cA2A chain,
// each with less authority than the one before, and then audits what happened.
package main

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"sync"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/ca2a"
	"github.com/parley-a2a/parley/client"
)

func main() {
	ctx := context.Background()
	root, user := newKey(), newKey()
	audit := &auditLog{}

	archive := serve("archive", root, audit, nil)
	researcher := serve("researcher", root, audit, &step{to: archive, capability: "read"})
	planner := serve("planner", root, audit, &step{to: researcher, capability: "search", delegate: []string{"read"}})

	// The root empowers the user, who lets the planner do part of that.
	chain := must(ca2a.Issue(root, ca2a.Grant{Subject: ca2a.PublicKey(user), Scope: []string{"plan", "search", "read", "delete"}}))
	caller := ca2a.Caller{Chain: chain, Key: user, Capability: "plan"}
	fmt.Print(must(step{to: planner, capability: "plan", delegate: []string{"search", "read"}}.take(ctx, caller)))

	if err := ca2a.VerifyProvenance(audit.records, audit.chain, audit.signers...); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("audit: %d signed records link, and match the chain\n", len(audit.records))

	_, err := step{to: archive, capability: "delete"}.take(ctx, caller)
	fmt.Println("refused:", err)

	for _, a := range []*agent{planner, researcher, archive} {
		if err := a.server.Shutdown(ctx); err != nil {
			log.Fatal(err)
		}
	}
}

type agent struct {
	key    ed25519.PrivateKey
	server *parley.Server
}

// serve starts an agent that reports its authority and then takes the next step, if any.
func serve(name string, root ed25519.PrivateKey, audit *auditLog, next *step) *agent {
	key := newKey()
	audit.signers = append(audit.signers, ca2a.PublicKey(key))
	run := func(ctx context.Context, t *parley.Turn) error {
		authority := ca2a.From(t)
		audit.add(authority)
		fmt.Fprintf(t, "%s: asked to %s, may %v\n", name, authority.Capability, authority.Scope)
		if next == nil {
			return nil
		}
		caller, err := authority.Caller(key)
		if err != nil {
			return t.Reject(err.Error())
		}
		answer, err := next.take(ctx, caller)
		if err != nil {
			return err
		}
		return t.WriteText(answer)
	}
	return &agent{key, must(parley.Listen(&parley.Card{Name: name}, parley.AgentFunc(run),
		parley.WithSetting("store", "memory"), parley.WithSetting("http-port", "0"), parley.WithSetting("grpc-port", "0"),
		ca2a.Enforce(ca2a.Callee{
			Trust:  ca2a.Trust{Roots: []string{ca2a.PublicKey(root)}},
			Policy: ca2a.Allow("plan", "search", "read"),
			Key:    key,
		})))}
}

// A step is a call to an agent, and the scope that it gets for calls of its own.
type step struct {
	to         *agent
	capability string
	delegate   []string
}

func (s step) take(ctx context.Context, caller ca2a.Caller) (string, error) {
	caller.Capability = s.capability
	if s.delegate != nil {
		caller.Onward = &ca2a.Grant{Subject: ca2a.PublicKey(s.to.key), Scope: s.delegate}
	}
	c, err := client.Dial(ctx, s.to.server.URL(), ca2a.Present(caller))
	if err != nil {
		return "", err
	}
	defer c.Close()
	response, err := c.SendMessage(ctx, client.NewRequest(a2a.Text("Plan a trip to Oslo.")))
	if err != nil {
		return "", err
	}
	task := response.GetTask()
	if task.GetStatus().GetState() != a2a.StateCompleted {
		return "", fmt.Errorf("the task ended as %v", task.GetStatus())
	}
	return a2a.TextOf(task.GetArtifacts()[0].GetParts()), nil
}

// An auditLog gathers what an auditor would collect from the agents afterwards.
type auditLog struct {
	mu      sync.Mutex
	signers []string
	records []ca2a.Record
	chain   ca2a.Chain // that of the last hop
}

func (l *auditLog) add(authority *ca2a.Authority) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records, l.chain = append(l.records, authority.Record), authority.Chain
}

func newKey() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	return must(key, err)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

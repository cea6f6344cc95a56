package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

func panelMain() {
	agent := new(panel)
	flag.Func("member", "the `address` of an agent to ask; repeat it for more", func(address string) error {
		agent.members = append(agent.members, address)
		return nil
	})
	parley.Main(&parley.Card{Name: "Panel", Description: "Puts your message to several agents."}, agent)
}

// A panel puts each message to other agents at once, whatever their version and
// transport, and passes on each one's answer as it comes.
type panel struct{ members []string }

func (p *panel) Run(ctx context.Context, t *parley.Turn) error {
	var wg sync.WaitGroup
	failures := make([]error, len(p.members))
	for i, address := range p.members {
		wg.Go(func() {
			if failures[i] = consult(ctx, t, address); failures[i] != nil && ctx.Err() == nil {
				t.Logger().WarnContext(ctx, "a member gave no answer", "member", address, "error", failures[i])
			}
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !slices.Contains(failures, nil) {
		return t.Fail("No member of the panel answered.")
	}
	return nil
}

// consult adds one member's answer to the task, as an artifact with its name.
func consult(ctx context.Context, t *parley.Turn, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	member, err := client.Dial(ctx, address)
	if err != nil {
		return err
	}
	// A stream names the member's task at once, and so it can be canceled.
	reply, err := client.Collect(member.SendStreamingMessage(ctx, client.NewRequest(t.Message().GetParts()...)))
	task := reply.GetTask()
	if task != nil && !a2a.Terminal(task.GetStatus().GetState()) {
		defer abandon(ctx, member, task)
	}
	if err != nil {
		return err
	}
	if task != nil && task.GetStatus().GetState() != a2a.StateCompleted {
		return fmt.Errorf("its task is %v", task.GetStatus().GetState())
	}
	parts := slices.Concat(reply.GetMessage().GetParts(), task.GetStatus().GetMessage().GetParts())
	for _, artifact := range task.GetArtifacts() {
		parts = append(parts, artifact.GetParts()...)
	}
	return t.WriteChunk(&a2a.Chunk{Artifact: &a2a.Artifact{Name: member.Card().GetName(), Parts: parts}, LastChunk: true})
}

// abandon cancels a member's task, which merely hanging up would leave running.
func abandon(ctx context.Context, member *client.Client, task *a2a.Task) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = member.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: task.GetId()})
}

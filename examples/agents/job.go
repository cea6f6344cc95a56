package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"math/big"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

func jobMain() {
	// With WithRerun, a job whose process is killed goes on after the restart.
	parley.Main(&parley.Card{Name: "Primes", Description: "Counts the primes below a number."}, parley.AgentFunc(countPrimes), parley.WithRerun())
}

// countPrimes is a long job in ten steps. It has no code for webhooks: the server
// delivers whatever it writes.
func countPrimes(ctx context.Context, t *parley.Turn) error {
	limit, err := strconv.ParseInt(strings.TrimSpace(t.Text()), 10, 32)
	if err != nil || limit < 0 {
		return t.Reject("Send a whole number, up to two billion.")
	}
	var step, primes int64
	if saved := t.Saved(); saved != nil {
		if _, err := fmt.Sscan(string(saved), &step, &primes); err != nil {
			return err
		}
	}
	for ; step < 10; step++ {
		t.Save(fmt.Append(nil, step, primes)) // stored with the next write
		if err := t.Progress(fmt.Sprintf("%d%%", step*10)); err != nil {
			return err
		}
		for n := limit * step / 10; n < limit*(step+1)/10; n++ {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if big.NewInt(n).ProbablyPrime(0) { // exact below 2^64
				primes++
			}
		}
	}
	return t.WriteText(fmt.Sprintf("%d primes", primes))
}

func submitMain() {
	agent := flag.String("agent", "localhost:41251", "the job agent's `address`")
	flag.Parse()
	if err := submit(context.Background(), *agent, flag.Arg(0), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// submit is the caller's side. It starts a job, keeps no call open, and prints
// what its webhook hears.
func submit(ctx context.Context, address, job string, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	token, events := rand.Text(), make(chan *a2a.Event)
	// In a service, mount the Webhook on your own server.
	receiver := httptest.NewServer(&client.Webhook{Token: token, Handle: func(_ context.Context, n *client.Notification) error {
		select {
		case events <- n.Event:
		case <-ctx.Done():
		}
		return nil
	}})
	defer receiver.Close()
	defer cancel()

	agent, err := client.Dial(ctx, address)
	if err != nil {
		return err
	}
	req := client.NewRequest(a2a.Text(job))
	req.Configuration = &a2av1.SendMessageConfiguration{
		ReturnImmediately:          true,
		TaskPushNotificationConfig: &a2av1.TaskPushNotificationConfig{Url: receiver.URL, Token: token},
	}
	sent, err := agent.SendMessage(ctx, req)
	if err != nil {
		return err
	}
	for {
		select {
		case event := <-events:
			status := event.GetStatusUpdate().GetStatus()
			if message := status.GetMessage(); message != nil {
				fmt.Fprintln(out, a2a.TextOf(message.GetParts()))
			}
			if !a2a.Terminal(status.GetState()) {
				continue
			}
			// A notification may come twice, so the result is read from the task.
			task, err := agent.GetTask(ctx, &a2av1.GetTaskRequest{Id: sent.GetTask().GetId()})
			if err == nil {
				fmt.Fprintln(out, task.GetStatus().GetState(), a2a.ArtifactText(task))
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

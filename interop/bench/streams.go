package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// follow reads a stream to its end, and checks that it gives a completed task with the text of
// so many chunks. It calls seen, if set, for each event, and returns the number of events.
func follow(stream iter.Seq2[*a2a.Event, error], chunks int, seen func(*a2a.Event)) (events int, err error) {
	var fold a2a.Fold
	for event, err := range stream {
		if err != nil {
			return 0, err
		}
		if seen != nil {
			seen(event)
		}
		fold.Apply(event)
		events++
	}
	task := fold.Task()
	if err := checkState(task, a2a.StateCompleted); err != nil {
		return 0, err
	}
	if got, err := countChunks(task); err != nil || got != chunks {
		return 0, errors.Join(fmt.Errorf("the stream gave %d chunks, want %d", got, chunks), err)
	}
	return events, nil
}

// countChunks checks that a task's text is "0 1 2 ...", and returns how far it goes.
func countChunks(task *a2a.Task) (n int, err error) {
	var text strings.Builder
	for _, artifact := range task.GetArtifacts() {
		for _, part := range artifact.Parts {
			text.WriteString(part.GetText())
		}
	}
	for chunk := range strings.FieldsSeq(text.String()) {
		if chunk != strconv.Itoa(n) {
			return n, fmt.Errorf("chunk %d is %.20q", n, chunk)
		}
		n++
	}
	return n, nil
}

// streamTurn asks a task, a new one if taskID is empty, for chunks, and checks that each comes as an event.
func streamTurn(ctx context.Context, c *client.Client, taskID string, chunks int) error {
	events, err := follow(c.SendStreamingMessage(ctx, answer(taskID, "/stream "+strconv.Itoa(chunks))), chunks, nil)
	if err == nil && events < chunks {
		err = fmt.Errorf("%d chunks came in %d events", chunks, events)
	}
	return err
}

func streamOf(chunks int) operation {
	return func(ctx context.Context, c *client.Client, _ int) (sample, error) {
		return sample{}, streamTurn(ctx, c, "", chunks)
	}
}

func chunks(count int) func(*trial) (operation, error) {
	return func(t *trial) (operation, error) {
		return func(ctx context.Context, c *client.Client, _ int) (sample, error) {
			return sample{units: t.scaled(count)}, streamTurn(ctx, c, "", t.scaled(count))
		}, nil
	}
}

func firstToken(ctx context.Context, c *client.Client, _ int) (s sample, err error) {
	start := time.Now()
	req := answer("", fmt.Sprintf("/stream 2 %d", tokenPause.Milliseconds()))
	_, err = follow(c.SendStreamingMessage(ctx, req), 2, func(event *a2a.Event) {
		if s.latency == 0 && event.GetArtifactUpdate() != nil {
			s.latency = time.Since(start)
		}
	})
	return s, err
}

// begin starts a task and returns the request that subscribes to it.
func begin(ctx context.Context, c *client.Client, text string) (*a2av1.SubscribeToTaskRequest, error) {
	req := answer("", text)
	req.Configuration = &a2av1.SendMessageConfiguration{ReturnImmediately: true}
	reply, err := c.SendMessage(ctx, req)
	return &a2av1.SubscribeToTaskRequest{Id: reply.GetTask().GetId()}, err
}

// fanOut has every subscriber follow a task that writes a chunk every 20 ms, until the last to
// join has had 100 of them, and counts the events that reached them all.
func fanOut(t *trial) (operation, error) {
	subscribers, each := t.scaled(1000), t.scaled(100)
	return func(ctx context.Context, c *client.Client, _ int) (sample, error) {
		subscribe, err := begin(ctx, c, "/stream 100000 20")
		if err != nil {
			return sample{}, err
		}
		var delivered, served atomic.Int64
		group, ctx := errgroup.WithContext(ctx)
		for range subscribers {
			group.Go(func() error {
				var fold a2a.Fold
				events := 0
				for event, err := range c.SubscribeToTask(ctx, subscribe) {
					if err != nil {
						return err
					}
					fold.Apply(event)
					delivered.Add(1)
					if events++; events == 1+each {
						served.Add(1)
					}
					if served.Load() == int64(subscribers) {
						chunks, err := countChunks(fold.Task())
						if err == nil && chunks < each {
							err = fmt.Errorf("a subscriber has %d chunks after %d events", chunks, events)
						}
						return err
					}
				}
				return errors.New("a subscription ended early")
			})
		}
		err = group.Wait()
		return sample{units: int(delivered.Load())}, err
	}, nil
}

// idleSubscriber subscribes to a quiet task, and stays until the trial ends.
func idleSubscriber(t *trial) (operation, error) {
	c, err := t.dial()
	if err != nil {
		return nil, err
	}
	subscribe, err := begin(t.ctx, c, "/slow 3600")
	return func(ctx context.Context, c *client.Client, _ int) (sample, error) {
		joined := make(chan struct{}, 1)
		go func() {
			_, err := follow(c.SubscribeToTask(ctx, subscribe), 0, func(event *a2a.Event) {
				if event.GetTask().GetId() == subscribe.Id && len(joined) == 0 {
					joined <- struct{}{}
				}
			})
			t.fail(fmt.Errorf("a subscription ended: %w", err))
		}()
		select {
		case <-joined:
		case <-ctx.Done():
		}
		return sample{}, ctx.Err()
	}, err
}

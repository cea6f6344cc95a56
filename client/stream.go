package client

import (
	"cmp"
	"context"
	"io"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/parley-a2a/parley/a2a"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// linger is how long a stream that has said its last may take to end, so that
// its connection can be used again.
const linger = 100 * time.Millisecond

// SendStreamingMessage gives the agent a message, and yields what happens until
// its turn ends. Each range over the result sends the message.
//
// A stream that breaks is picked up again: exactly where it broke if the agent
// has [a2a.ExtensionResume], and otherwise with the whole task. So a Task event
// replaces all that came before it, as it does in an [a2a.Fold]. An agent without
// streaming is polled. An error is the last thing yielded.
func (c *Client) SendStreamingMessage(ctx context.Context, req *a2av1.SendMessageRequest, opts ...CallOption) iter.Seq2[*a2a.Event, error] {
	return func(yield func(*a2a.Event, error) bool) {
		req, o, err := c.prepareSend(ctx, req, opts)
		if err != nil {
			yield(nil, err)
			return
		}
		f := &follower{client: c, options: o, yield: yield, tenant: req.Tenant, pace: backoff{patience: c.patience}}
		if c.polls() {
			f.follow(ctx, f.sendUnary(ctx, req))
		} else {
			f.follow(ctx, f.start(ctx, opSendStreamingMessage.encode(c, req), c.idempotent))
		}
	}
}

// SubscribeToTask yields a task as it stands, then what happens to it until a
// turn ends. It reconnects as [Client.SendStreamingMessage] does.
func (c *Client) SubscribeToTask(ctx context.Context, req *a2av1.SubscribeToTaskRequest, opts ...CallOption) iter.Seq2[*a2a.Event, error] {
	return func(yield func(*a2a.Event, error) bool) {
		o, err := c.prepare(req, nil, opts)
		if err != nil {
			yield(nil, err)
			return
		}
		f := &follower{client: c, options: o, yield: yield, tenant: req.Tenant, taskID: req.Id, pace: backoff{patience: c.patience}}
		if c.polls() {
			f.follow(ctx, f.fetch(ctx))
		} else {
			f.follow(ctx, f.start(ctx, opSubscribeToTask.encode(c, req), true))
		}
	}
}

// Collect reads a stream to its end, and returns its task or its one message.
// With an error it also returns the task so far, if there is one.
func Collect(stream iter.Seq2[*a2a.Event, error]) (*a2av1.SendMessageResponse, error) {
	var fold a2a.Fold
	var result *a2av1.SendMessageResponse
	var failure error
	for event, err := range stream {
		if failure = err; err != nil {
			break
		}
		fold.Apply(event)
		if message := event.GetMessage(); message != nil {
			result = &a2av1.SendMessageResponse{Payload: &a2av1.SendMessageResponse_Message{Message: message}}
		}
	}
	if task := fold.Task(); task != nil {
		result = &a2av1.SendMessageResponse{Payload: &a2av1.SendMessageResponse_Task{Task: task}}
	}
	return result, failure
}

func (c *Client) polls() bool {
	capabilities := c.card.GetCapabilities()
	return !c.noRetries && capabilities != nil && !capabilities.GetStreaming()
}

// A follower yields one turn of a task, over as many requests as that takes.
type follower struct {
	client  *Client
	options *callOptions
	yield   func(*a2a.Event, error) bool
	tenant  string

	taskID   string
	eventID  string            // of the last event, if the agent can resume from it
	status   *a2av1.TaskStatus // the last one yielded
	snapshot *a2a.Task         // the last event, if that was a task
	pace     backoff           // starts again with each event

	started bool // something was yielded
	resumed bool // the first request has ended
	gap     bool // events may be missing, so the last must be the whole task
	ending  bool // the turn is over, and only that task is still needed
	done    bool
}

// start makes the first request, again if that is safe, until it gives an event.
func (f *follower) start(ctx context.Context, r *request, repeatable bool) error {
	for {
		err := f.read(ctx, r, "")
		if f.started || f.ending || f.client.noRetries {
			return err
		}
		if err == nil {
			err = invalidReply("the stream has no event")
		}
		if !f.pace.again(ctx, err, repeatable) {
			return err
		}
	}
}

func (f *follower) sendUnary(ctx context.Context, req *a2av1.SendMessageRequest) error {
	resp, err := f.client.send(ctx, req, f.options)
	if task := resp.GetTask(); task != nil {
		f.replace(task, true)
	} else if err == nil {
		f.done = true
		f.emit(&a2a.Event{Payload: &a2av1.StreamResponse_Message{Message: resp.GetMessage()}})
	}
	return err
}

// follow takes over from the first request, which ended with err.
func (f *follower) follow(ctx context.Context, err error) {
	f.resumed = true
	f.options = &callOptions{header: f.options.header.Clone()}
	delete(f.options.header, idempotencyHeader)
	for !f.done && (f.started || f.ending) && !f.client.noRetries {
		// However the stream ended, an agent that was there gets time to come back.
		if f.pace.lostAt.IsZero() {
			f.pace.lostAt = time.Now()
		}
		switch {
		case f.taskID == "":
			err = cmp.Or(err, invalidReply("its events name no task"))
		case err == nil && f.ending && f.pace.failures == 0:
			f.pace.failures++
			err = f.fetch(ctx)
			continue
		case err == nil && f.pace.wait(ctx, 0), err != nil && f.pace.again(ctx, err, true):
			err = f.resume(ctx)
			continue
		}
		err = withContext(ctx, cmp.Or(err, ctx.Err()))
		break
	}
	if err != nil && !f.done {
		f.yield(nil, err)
	}
}

// resume makes one attempt to catch up.
func (f *follower) resume(ctx context.Context) error {
	if f.ending || f.client.polls() {
		return f.fetch(ctx)
	}
	// Only Parley promises that a snapshot and the events after it fit together.
	f.gap = f.gap || !f.client.resumes
	req := &a2av1.SubscribeToTaskRequest{Tenant: f.tenant, Id: f.taskID}
	err := f.read(ctx, opSubscribeToTask.encode(f.client, req), f.eventID)
	if f.done || transient(err) || ctx.Err() != nil {
		return err
	}
	// A task that has ended refuses subscribers, and each SDK does so differently.
	return f.fetch(ctx)
}

// fetch yields the task as it stands.
func (f *follower) fetch(ctx context.Context) error {
	req := &a2av1.GetTaskRequest{Tenant: f.tenant, Id: f.taskID}
	task, err := isTask(opGetTask.do(ctx, f.client, req, &callOptions{header: f.options.header.Clone()}, true))
	if err == nil {
		f.eventID = ""
		f.replace(task, true)
	}
	return err
}

// read yields the events of one request. It returns nil if that ends cleanly.
func (f *follower) read(ctx context.Context, r *request, after string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header := f.options.header.Clone()
	if after != "" {
		header["Last-Event-Id"] = []string{after}
	}
	reply, err := f.client.binding.open(ctx, r, header, true)
	if err != nil {
		return err
	}
	defer reply.close()
	for first := true; !f.done && !f.ending; first = false {
		event, err := opSubscribeToTask.decode(f.client, reply)
		if first && f.options.reply != nil {
			*f.options.reply = reply.header()
		}
		switch {
		case err == io.EOF: //nolint:errorlint // A wrapped one is a lost connection.
			f.closed()
			return nil
		case err != nil:
			return err
		case event.Payload == nil:
			return invalidReply("an event is of no known kind")
		}
		if f.client.resumes {
			f.eventID = reply.eventID()
		}
		if !f.accept(event, first && after == "") {
			return nil
		}
	}
	defer time.AfterFunc(linger, cancel).Stop()
	_, _ = opSubscribeToTask.decode(f.client, reply)
	return nil
}

// closed notes that the agent ended a stream. If the task is working, a proxy or
// a shutdown did that, and there is more to come.
func (f *follower) closed() {
	if !f.resumed && a2a.Interrupted(f.status.GetState()) {
		f.ending, f.done = f.gap, !f.gap
	}
}

// accept handles an event, which opens its stream if it should be the task. It
// reports whether the caller wants more.
func (f *follower) accept(event *a2a.Event, opens bool) bool {
	if f.client.noRetries {
		return f.emit(event)
	}
	switch payload := event.Payload.(type) {
	case *a2av1.StreamResponse_Task:
		// At the start, a task that waits for input has yet to begin its turn.
		return f.replace(payload.Task, f.started)
	case *a2av1.StreamResponse_Message:
		f.done = f.taskID == ""
	case *a2av1.StreamResponse_ArtifactUpdate:
		f.taskID, f.gap = cmp.Or(f.taskID, payload.ArtifactUpdate.GetTaskId()), f.gap || opens
	case *a2av1.StreamResponse_StatusUpdate:
		f.taskID, f.gap = cmp.Or(f.taskID, payload.StatusUpdate.GetTaskId()), f.gap || opens
		status := payload.StatusUpdate.GetStatus()
		// An agent may ask for credentials and go on working.
		if a2a.Terminal(status.GetState()) || status.GetState() == a2a.StateInputRequired {
			if f.gap && f.taskID != "" {
				f.ending = true
				f.pace.reset()
				return true
			}
			f.done = true
		}
		f.status = status
	}
	return f.emit(event)
}

// replace yields the whole task, unless nothing has changed. If settles, a task
// that has come to wait for its caller ends the stream.
func (f *follower) replace(task *a2a.Task, settles bool) bool {
	state := task.GetStatus().GetState()
	moved := f.ending || state == a2a.StateAuthRequired || !proto.Equal(f.status, task.GetStatus())
	f.done = a2a.Terminal(state) || settles && moved && a2a.Interrupted(state)
	if f.snapshot != nil && proto.Equal(f.snapshot, task) {
		f.pace.lostAt = time.Now() // The agent is there, so its time to come back starts anew.
		return true
	}
	f.taskID, f.status = cmp.Or(f.taskID, task.GetId()), task.GetStatus()
	return f.emit(&a2a.Event{Payload: &a2av1.StreamResponse_Task{Task: task}})
}

func (f *follower) emit(event *a2a.Event) bool {
	f.started, f.snapshot = true, event.GetTask()
	f.pace.reset()
	if !f.yield(event, nil) {
		f.done = true
		return false
	}
	return true
}

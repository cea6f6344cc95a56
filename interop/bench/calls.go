package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// An operation is a [worker] that is not yet tied to a connection.
type operation func(ctx context.Context, c *client.Client, n int) (sample, error)

func (op operation) worker(t *trial) (worker, error) {
	c, err := t.dial()
	return func(n int) (sample, error) { return op(t.ctx, c, n) }, err
}

// just is the preparation of an operation that needs none.
func just(op operation) func(*trial) (operation, error) {
	return func(*trial) (operation, error) { return op, nil }
}

const sentence = "Please find the cheapest flight from Lisbon to Kraków next week, and hold a seat by the window."

// textFor returns a text of 20 to 80 bytes that no other operation sends.
func textFor(n int) string { return strconv.Itoa(n) + " " + sentence[:15+n%32] + sentence[70:70+n%26] }

func sendText(ctx context.Context, c *client.Client, n int) (sample, error) {
	_, err := echo(ctx, c, client.NewRequest(a2a.Text(textFor(n))))
	return sample{}, err
}

// echo sends a message of one part, and checks that it comes back in a completed task.
func echo(ctx context.Context, c *client.Client, req *a2av1.SendMessageRequest) (*a2a.Task, error) {
	reply, err := c.SendMessage(ctx, req)
	if err != nil {
		return nil, err
	}
	return reply.GetTask(), checkEcho(reply.GetTask(), req.Message.Parts[0])
}

func checkEcho(task *a2a.Task, want *a2a.Part) error {
	if err := checkState(task, a2a.StateCompleted); err != nil {
		return err
	}
	if len(task.Artifacts) != 1 || len(task.Artifacts[0].Parts) != 1 || !samePart(task.Artifacts[0].Parts[0], want) {
		return fmt.Errorf("task %s does not hold just the part that was sent", task.Id)
	}
	return nil
}

// samePart spares texts, which are most of the load, the cost of reflection.
func samePart(got, want *a2a.Part) bool {
	if text := want.GetText(); text != "" {
		return got.GetText() == text
	}
	return proto.Equal(got, want)
}

func checkState(task *a2a.Task, want a2a.State) error {
	if got := task.GetStatus().GetState(); got != want {
		return fmt.Errorf("task %q is in %v, want %v", task.GetId(), got, want)
	}
	return nil
}

func getTask(t *trial) (operation, error) {
	var mu sync.Mutex
	var tasks []*a2a.Task
	err := t.repeat(t.scaled(1000), func(ctx context.Context, c *client.Client, n int) (sample, error) {
		task, err := echo(ctx, c, client.NewRequest(a2a.Text(textFor(n))))
		mu.Lock()
		defer mu.Unlock()
		tasks = append(tasks, task)
		return sample{}, err
	})
	return func(ctx context.Context, c *client.Client, n int) (sample, error) {
		want := tasks[n%len(tasks)]
		task, err := c.GetTask(ctx, &a2av1.GetTaskRequest{Id: want.Id})
		if err != nil {
			return sample{}, err
		}
		return sample{}, checkEcho(task, want.Artifacts[0].Parts[0])
	}, err
}

// listTasks asks for one of the first few pages.
func listTasks(t *trial) (operation, error) {
	const pageSize, pages = 50, 4
	stored := t.scaled(t.row.stored)
	if !t.preloaded {
		if err := t.repeat(stored, sendText); err != nil {
			return nil, err
		}
	}
	page := func(ctx context.Context, c *client.Client, token string) (*a2av1.ListTasksResponse, error) {
		reply, err := c.ListTasks(ctx, &a2av1.ListTasksRequest{PageSize: new(int32(pageSize)), PageToken: token})
		if err == nil && (len(reply.Tasks) != pageSize || int(reply.TotalSize) != stored) {
			err = fmt.Errorf("listed %d of %d tasks, want %d of %d", len(reply.Tasks), reply.TotalSize, pageSize, stored)
		}
		return reply, err
	}
	c, err := t.dial()
	if err != nil {
		return nil, err
	}
	tokens, first := []string{""}, []*a2av1.ListTasksResponse{}
	for i := range pages {
		reply, err := page(t.ctx, c, tokens[i])
		if err != nil {
			return nil, err
		}
		tokens, first = append(tokens, reply.NextPageToken), append(first, reply)
	}
	return func(ctx context.Context, c *client.Client, n int) (sample, error) {
		reply, err := page(ctx, c, tokens[n%pages])
		if err == nil && !slices.EqualFunc(reply.Tasks, first[n%pages].Tasks, func(a, b *a2a.Task) bool { return a.Id == b.Id }) {
			err = fmt.Errorf("page %d has changed", n%pages)
		}
		return sample{}, err
	}, nil
}

func sendFile(size int) operation {
	file := randomFiles(size)
	return func(ctx context.Context, c *client.Client, n int) (sample, error) {
		_, err := echo(ctx, c, client.NewRequest(a2a.File("scan.bin", "application/octet-stream", file(n))))
		return sample{}, err
	}
}

// randomFiles gives each operation a file that no other sends.
func randomFiles(size int) func(n int) []byte {
	random := sync.OnceValue(func() []byte {
		content := make([]byte, size)
		_, _ = rand.Read(content) // It cannot fail.
		return content
	})
	return func(n int) []byte {
		content := slices.Clone(random())
		binary.BigEndian.PutUint64(content, uint64(n))
		return content
	}
}

// sendData sends one of a few documents of 100 KB, as JSON, which nest six deep.
func sendData(*trial) (operation, error) {
	documents := make([]*a2a.Part, 8)
	for i := range documents {
		orders := make([]any, 350)
		for j := range orders {
			n := i*len(orders) + j
			item := map[string]any{"sku": "A-" + strconv.Itoa(n), "price": float64(n) + 0.25, "tags": []any{"new", "sale"}}
			customer := map[string]any{"name": "Customer " + strconv.Itoa(n), "address": map[string]any{"city": "Kraków", "zip": 30000 + n}}
			orders[j] = map[string]any{"id": n, "paid": n%2 == 0, "note": textFor(n), "customer": customer, "items": []any{item, item}}
		}
		var err error
		if documents[i], err = a2a.Data(map[string]any{"orders": orders}); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, c *client.Client, n int) (sample, error) {
		_, err := echo(ctx, c, client.NewRequest(documents[n%len(documents)]))
		return sample{}, err
	}, nil
}

// converse answers a task 200 times. Each reply holds the whole history, as it does by default.
func converse(ctx context.Context, c *client.Client, n int) (sample, error) {
	const turns = 200
	var taskID string
	for range turns - 1 {
		var err error
		if taskID, err = ask(ctx, c, taskID); err != nil {
			return sample{}, err
		}
	}
	task, err := echo(ctx, c, answer(taskID, textFor(n)))
	if err == nil && len(task.History) < turns {
		err = fmt.Errorf("the history has %d messages after %d turns", len(task.History), turns)
	}
	return sample{}, err
}

// ask leaves a task, a new one if taskID is empty, waiting for input.
func ask(ctx context.Context, c *client.Client, taskID string) (string, error) {
	reply, err := c.SendMessage(ctx, answer(taskID, "/ask"))
	if err != nil {
		return "", err
	}
	return reply.GetTask().GetId(), checkState(reply.GetTask(), a2a.StateInputRequired)
}

func answer(taskID, text string) *a2av1.SendMessageRequest {
	req := client.NewRequest(a2a.Text(text))
	req.Message.TaskId = taskID
	return req
}

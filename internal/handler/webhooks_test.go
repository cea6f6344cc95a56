package handler_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	"github.com/parley-a2a/parley/internal/demo"
	"github.com/parley-a2a/parley/parleytest"
	"github.com/parley-a2a/parley/store"
	"github.com/parley-a2a/parley/store/memory"
)

// A countingStore counts the reads of a task's webhooks, and lets none be sent.
type countingStore struct {
	store.Store

	reads atomic.Int64
}

func (s *countingStore) ListHooks(ctx context.Context, agent, taskID string) ([]store.Hook, error) {
	s.reads.Add(1)
	return s.Store.ListHooks(ctx, agent, taskID)
}

func (*countingStore) LeaseHooks(context.Context, string, int, time.Duration) ([]store.Delivery, error) {
	return nil, nil
}

func TestMessageReadsItsTasksWebhooksOnce(t *testing.T) {
	t.Parallel()
	s := &countingStore{Store: memory.New()}
	c := parleytest.NewServer(t, nil, demo.Agent, parley.WithStore(s), parley.WithSetting("max-webhooks", "1")).Client()
	var taskID string
	for i := range int64(3) {
		req := client.NewRequest(a2a.Text("/slow 3600"))
		req.Message.TaskId = taskID
		req.Configuration = &a2av1.SendMessageConfiguration{
			ReturnImmediately:          true,
			TaskPushNotificationConfig: &a2av1.TaskPushNotificationConfig{Url: "https://hook.test"},
		}
		reply, err := c.SendMessage(t.Context(), req)
		if err != nil || s.reads.Load() != i {
			t.Fatalf("message %d: %d reads so far, and error %v", i+1, s.reads.Load(), err)
		}
		taskID = reply.GetTask().Id
	}
	if _, err := c.CancelTask(t.Context(), &a2av1.CancelTaskRequest{Id: taskID}); err != nil {
		t.Error(err)
	}
}

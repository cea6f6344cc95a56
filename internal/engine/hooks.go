package engine

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
	logv1 "github.com/parley-a2a/parley/gen/parley/log/v1"
	"github.com/parley-a2a/parley/store"
)

// hook ties a webhook to the task, and encodes it.
func (i ids) hook(webhook *logv1.Webhook) (store.Hook, error) {
	webhook.ContextId, webhook.Config.TaskId = i.context, i.task
	config, err := webhook.MarshalVT()
	return store.Hook{ID: webhook.Config.Id, Config: config}, err
}

// hasWebhook reports whether a task has this very webhook. Putting it again would
// end the lease of a delivery under way, whose events would then go twice.
func (e *Engine) hasWebhook(ctx context.Context, taskID string, webhook *logv1.Webhook) (bool, error) {
	hooks, err := e.Store.ListHooks(ctx, e.Agent, taskID)
	i := slices.IndexFunc(hooks, func(hook store.Hook) bool { return hook.ID == webhook.Config.Id })
	if err != nil || i < 0 {
		return false, err
	}
	var held logv1.Webhook
	if err := held.UnmarshalVT(hooks[i].Config); err != nil {
		return false, err
	}
	webhook.Config.TaskId = taskID
	return held.Version == webhook.Version && proto.Equal(held.Config, webhook.Config), nil
}

// find returns the ids of one of the scope's tasks.
func (e *Engine) find(ctx context.Context, scope store.Scope, id string) (ids, error) {
	f, err := e.open(ctx, scope, id)
	if err != nil {
		return ids{}, err
	}
	defer f.release()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state.ids, nil
}

// PutWebhook adds a webhook to a task, or replaces the one with its id.
func (e *Engine) PutWebhook(ctx context.Context, scope store.Scope, taskID string, webhook *logv1.Webhook) error {
	names, err := e.find(ctx, scope, taskID)
	if err != nil {
		return err
	}
	hook, err := names.hook(webhook)
	if err == nil {
		err = e.Store.PutHook(ctx, e.Agent, taskID, hook)
	}
	if err != nil {
		return e.taskError(taskID, err)
	}
	e.WakeHooks() // A replaced one may be owed events.
	return nil
}

// Webhooks returns the configs of a task's webhooks, ordered by id.
func (e *Engine) Webhooks(ctx context.Context, scope store.Scope, taskID string) ([]*a2av1.TaskPushNotificationConfig, error) {
	if _, err := e.find(ctx, scope, taskID); err != nil {
		return nil, err
	}
	hooks, err := e.Store.ListHooks(ctx, e.Agent, taskID)
	configs := make([]*a2av1.TaskPushNotificationConfig, len(hooks))
	for i := 0; i < len(hooks) && err == nil; i++ {
		var webhook logv1.Webhook
		err = webhook.UnmarshalVT(hooks[i].Config)
		configs[i] = webhook.Config
	}
	if err != nil {
		return nil, e.taskError(taskID, err)
	}
	return configs, nil
}

// DeleteWebhook removes a task's webhook, if it is there.
func (e *Engine) DeleteWebhook(ctx context.Context, scope store.Scope, taskID, id string) error {
	if _, err := e.find(ctx, scope, taskID); err != nil {
		return err
	}
	if err := e.Store.DeleteHook(ctx, e.Agent, taskID, id); err != nil {
		return e.taskError(taskID, err)
	}
	return nil
}

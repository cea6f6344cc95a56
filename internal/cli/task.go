package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

func (a *app) taskCommand() *cobra.Command {
	return group("task", "Read, follow and cancel tasks",
		a.taskGetCommand(), a.taskListCommand(), a.taskCancelCommand(), a.taskSubscribeCommand(),
		a.taskDownloadCommand(), a.pushConfigCommand())
}

// A count is a flag's whole number, which is nil until it is given.
type count struct{ value *int32 }

func (*count) Type() string { return "count" }

func (c *count) String() string {
	if c.value == nil {
		return ""
	}
	return strconv.Itoa(int(*c.value))
}

func (c *count) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return errors.New("must be a whole number, 0 or more")
	}
	c.value = new(int32(n))
	return nil
}

func historyFlag(flags *pflag.FlagSet) *count {
	history := new(count)
	flags.Var(history, "history", "show this many of the latest messages")
	withVariables(flags, "history")
	return history
}

// streamFlag is for a command that has no events of its own: --stream puts each JSON value on one line.
func (a *app) streamFlag(flags *pflag.FlagSet, usage string) {
	flags.BoolVar(&a.lines, "stream", false, usage)
}

func (a *app) taskGetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get TASK", Short: "Show a task", Args: cobra.ExactArgs(1)}
	var w waitFlags
	w.addFlags(cmd.Flags(), false)
	history := historyFlag(cmd.Flags())
	a.streamFlag(cmd.Flags(), "print JSON on one line")
	return a.agentCommand(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		task, err := a.getTask(ctx, c, &a2av1.GetTaskRequest{Id: args[0], HistoryLength: history.value}, w)
		if err != nil {
			return err
		}
		return a.showTask(task, a.verbose || history.value != nil)
	})
}

func (a *app) getTask(ctx context.Context, c *client.Client, req *a2av1.GetTaskRequest, w waitFlags) (*a2a.Task, error) {
	task, err := c.GetTask(ctx, req)
	if err != nil || !w.wait {
		return task, err
	}
	meter := a.startProgress()
	defer meter.stop()
	task, err = poll(ctx, c, req, task, w.interval, meter)
	return task, unfinished(err, task)
}

func (a *app) taskCancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel TASK", Short: "Cancel a task", Args: cobra.ExactArgs(1)}
	metadata := cmd.Flags().String("metadata", "", "the request's metadata, as a JSON `object`")
	withVariables(cmd.Flags(), "metadata")
	a.streamFlag(cmd.Flags(), "print JSON on one line")
	return a.agentCommand(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		metadata, err := parseObject("--metadata", *metadata)
		if err != nil {
			return err
		}
		task, err := c.CancelTask(ctx, &a2av1.CancelTaskRequest{Id: args[0], Metadata: metadata})
		if err != nil {
			return err
		}
		return a.showTask(task, a.verbose)
	})
}

func (a *app) taskSubscribeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "subscribe TASK", Short: "Follow a task until its turn ends", Args: cobra.ExactArgs(1)}
	a.streamFlag(cmd.Flags(), "in JSON, print each event and not only the final task")
	return a.agentCommand(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		events := subscribe(ctx, c, args[0])
		if a.lines || a.output == textOutput {
			return a.showStream(events)
		}
		response, err := client.Collect(events)
		switch {
		case err != nil:
			return unfinished(err, response.GetTask())
		case response.GetTask() == nil:
			return a2a.Errorf(a2a.ErrInvalidAgentResponse, "the subscription gave no task")
		}
		return a.showTask(response.GetTask(), false)
	})
}

// subscribe yields a task that is already finished, which an agent would refuse.
// A script cannot know whether it is, right after "send --async".
func subscribe(ctx context.Context, c *client.Client, id string) eventStream {
	return func(yield func(*a2a.Event, error) bool) {
		for event, err := range c.SubscribeToTask(ctx, &a2av1.SubscribeToTaskRequest{Id: id}) {
			if errors.Is(err, a2a.ErrUnsupportedOperation) {
				if task, _ := c.GetTask(ctx, &a2av1.GetTaskRequest{Id: id}); a2a.Terminal(task.GetStatus().GetState()) {
					event, err = &a2a.Event{Payload: &a2av1.StreamResponse_Task{Task: task}}, nil
				}
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

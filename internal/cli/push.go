package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley-a2a/parley/client"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

func (a *app) pushConfigCommand() *cobra.Command {
	const taskAndConfig = 2
	get := &cobra.Command{Use: "get TASK CONFIG", Short: "Show one of a task's webhooks", Args: cobra.ExactArgs(taskAndConfig)}
	remove := &cobra.Command{Use: "delete TASK CONFIG", Short: "Remove a webhook from a task", Args: cobra.ExactArgs(taskAndConfig)}
	return group("push-config", "Manage a task's webhooks",
		a.pushCreateCommand(), a.agentCommand(get, a.getPushConfig), a.pushListCommand(), a.agentCommand(remove, a.deletePushConfig))
}

func (a *app) pushCreateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create TASK --url URL", Short: "Add a webhook to a task", Args: cobra.ExactArgs(1)}
	config, flags := &a2av1.TaskPushNotificationConfig{}, cmd.Flags()
	flags.StringVar(&config.Url, "url", "", "the `URL` to which the agent posts the task's events")
	flags.StringVar(&config.Id, "id", "", "the webhook's `id` (default: the agent chooses)")
	flags.StringVar(&config.Token, "token", "", "a `token` that the agent sends with each event")
	authorization := flags.String("authorization", "", "the Authorization `header` that the agent sends, such as \"Bearer abc\"")
	_ = cmd.MarkFlagRequired("url")
	return a.agentCommand(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if config.TaskId = args[0]; *authorization != "" {
			scheme, secret, found := strings.Cut(strings.TrimSpace(*authorization), " ")
			if !found {
				return usagef("--authorization must be a scheme, a space and the credentials")
			}
			config.Authentication = &a2av1.AuthenticationInfo{Scheme: scheme, Credentials: secret}
		}
		return a.showPushConfig(c.CreateTaskPushNotificationConfig(ctx, config))
	})
}

func (a *app) getPushConfig(ctx context.Context, c *client.Client, args []string) error {
	return a.showPushConfig(c.GetTaskPushNotificationConfig(ctx, &a2av1.GetTaskPushNotificationConfigRequest{TaskId: args[0], Id: args[1]}))
}

func (a *app) pushListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list TASK", Short: "List a task's webhooks", Args: cobra.ExactArgs(1)}
	token := cmd.Flags().String("page-token", "", "get the page that this `token` names")
	return a.agentCommand(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		page, err := c.ListTaskPushNotificationConfigs(ctx, &a2av1.ListTaskPushNotificationConfigsRequest{TaskId: args[0], PageToken: *token})
		if err != nil {
			return err
		}
		if a.output == jsonOutput {
			return a.printJSON(page)
		}
		for _, config := range page.GetConfigs() {
			a.showPushConfigText(config)
			a.print("\n")
		}
		a.line("Webhooks", strconv.Itoa(len(page.GetConfigs())))
		a.line("Next page token", page.GetNextPageToken())
		return nil
	})
}

func (a *app) deletePushConfig(ctx context.Context, c *client.Client, args []string) error {
	if err := c.DeleteTaskPushNotificationConfig(ctx, &a2av1.DeleteTaskPushNotificationConfigRequest{TaskId: args[0], Id: args[1]}); err != nil {
		return err
	}
	if a.output == jsonOutput {
		return a.printJSON(struct{}{})
	}
	a.line("Deleted", args[1])
	return nil
}

func (a *app) showPushConfig(config *a2av1.TaskPushNotificationConfig, err error) error {
	switch {
	case err != nil:
		return err
	case a.output == jsonOutput:
		return a.printJSON(config)
	}
	a.showPushConfigText(config)
	return nil
}

func (a *app) showPushConfigText(config *a2av1.TaskPushNotificationConfig) {
	a.line("Config ID", config.GetId())
	a.line("Task ID", config.GetTaskId())
	a.line("URL", config.GetUrl())
	if config.GetToken() != "" {
		a.line("Token", masked)
	}
	a.line("Authentication", config.GetAuthentication().GetScheme())
}

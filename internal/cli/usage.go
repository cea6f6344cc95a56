package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseMisuse makes errors of the mistakes that cobra's own commands answer
// with their help and exit code 0.
func refuseMisuse(root *cobra.Command) {
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usagef("%v", err) })
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.RunE = showHelp
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				found, _, err := root.Find(topic)
				if err != nil {
					return &failure{Code: codeUsage, Message: err.Error(), Hint: listCommands(found)}
				}
				return nil
			}
		}
	}
}

// misuse says what to do about arguments that were refused.
func misuse(cmd *cobra.Command, err error) error {
	f, explained := errors.AsType[*failure](err)
	if !explained {
		f = &failure{Code: codeUsage, Message: err.Error()}
	}
	switch args := cmd.Flags().Args(); {
	case f.Hint != "":
	case cmd.HasSubCommands():
		return &failure{Code: codeUsage, Message: f.Message, Hint: listCommands(cmd)}
	case !explained && cmd.ValidateArgs(args) != nil:
		f.Message, f.Hint = "wrong number of arguments", "the usage is: "+cmd.UseLine()
		if len(args) > 0 && cmd.Flag("agent-card") != nil && !strings.Contains(cmd.Use, "URL") {
			f.Hint += ", with the agent as -a URL"
		}
	}
	return f
}

func listCommands(parent *cobra.Command) string {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return fmt.Sprintf("right after %q comes one of %s", parent.CommandPath(), strings.Join(names, ", "))
}

// recoverOutputMode finds the output mode in arguments that were refused, so
// that a script gets even a usage error as JSON.
func (a *app) recoverOutputMode(args []string) {
	_ = a.output.Set(a.Getenv(variableOf("output")))
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.VarP(&a.output, "output", "o", "")
	_ = flags.Parse(args)
}

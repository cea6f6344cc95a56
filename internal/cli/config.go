package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const masked = "********"

func (a *app) configCommand() *cobra.Command {
	show := &cobra.Command{
		Use:   "show",
		Short: "List each setting with its origin",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.showConfig(cmd.Flags()) },
	}
	a.connectionFlags(show)
	// The other settings of "send" are listed, but its message has no place here.
	others := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(sendFlags).addFlags(others)
	historyFlag(others)
	others.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[hasVariable] != nil {
			show.Flags().AddFlag(flag)
		}
	})
	return group("config", "Inspect the settings", show)
}

type setting struct {
	Value    string `json:"value"`
	Origin   string `json:"origin"`
	Variable string `json:"variable"`
}

func (a *app) showConfig(flags *pflag.FlagSet) error {
	settings := map[string]setting{}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[hasVariable] == nil {
			return
		}
		s := setting{flag.Value.String(), cmp.Or(a.origins[flag.Name], "default"), variableOf(flag.Name)}
		switch {
		case s.Value == "[]":
			s.Value = ""
		case s.Value != "" && flag.Annotations[isSecret] != nil:
			s.Value = masked
		}
		settings[flag.Name] = s
		if a.output == textOutput {
			a.field(flag.Name, fmt.Sprintf("%s (%s)", cmp.Or(s.Value, "-"), s.Origin))
		}
	})
	if a.output == jsonOutput {
		return a.printJSON(settings)
	}
	return nil
}

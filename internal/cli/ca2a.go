package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/parley-a2a/parley/ca2a"
)

func (a *app) ca2aCommand() *cobra.Command {
	return group("ca2a", "Make and verify cA2A keys, delegation chains and provenance",
		a.keygenCommand(), a.publicKeyCommand(),
		a.grantCommand("issue", "Start a chain with a credential signed by a root", 0),
		a.grantCommand("delegate CHAIN", "Extend a chain with a credential signed by its holder", 1),
		a.verifyChainCommand(), a.verifyProvenanceCommand())
}

func (a *app) grantCommand(use, short string, chains int) *cobra.Command {
	var keyFile string
	var grant ca2a.Grant
	cmd := &cobra.Command{
		Use:   use + " --key FILE --subject HEX --scope NAME,...",
		Short: short,
		Long:  short + ". The new chain goes to stdout.",
		Args:  cobra.ExactArgs(chains),
		RunE: func(_ *cobra.Command, args []string) error {
			if grant.Lifetime <= 0 {
				return usagef("--lifetime must be more than zero: every credential expires")
			}
			if err := tidyGrant(&grant, "--subject"); err != nil {
				return err
			}
			key, err := a.readKey(keyFile)
			var chain ca2a.Chain
			if err == nil && len(args) > 0 {
				chain, err = a.readChain(args[0])
			}
			if err == nil {
				chain, err = chain.Delegate(key, grant)
			}
			if err != nil {
				return err
			}
			return a.printJSON(chain)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyFile, "key", "", "the issuer's private key `file`")
	flags.StringVar(&grant.Subject, "subject", "", "the public `key` that receives the credential")
	flags.StringSliceVar(&grant.Scope, "scope", nil, "the `capabilities` to grant")
	flags.DurationVar(&grant.Lifetime, "lifetime", time.Hour, "how long the credential lasts")
	for _, name := range []string{"key", "subject", "scope"} {
		_ = cmd.MarkFlagRequired(name)
	}
	return cmd
}

// tidyGrant writes a grant that was typed as credentials do.
func tidyGrant(grant *ca2a.Grant, subjectFlag string) error {
	keys, err := publicKeys(subjectFlag, []string{grant.Subject})
	if err == nil {
		grant.Subject, grant.Scope = keys[0], trimmed(grant.Scope)
	}
	return err
}

func (a *app) verifyChainCommand() *cobra.Command {
	var roots []string
	var at int64
	trust := ca2a.Trust{MaxDepth: new(0)}
	cmd := &cobra.Command{
		Use:   "verify-chain FILE --root HEX",
		Short: "Verify a chain, given as a JSON array of credentials",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("at") {
				trust.At = time.Unix(at, 0)
			}
			if trust.Roots, err = publicKeys("--root", roots); err != nil {
				return err
			}
			chain, err := a.readChain(args[0])
			if err == nil {
				err = chain.Verify(trust)
			}
			if err != nil {
				return err
			}
			leaf := chain[len(chain)-1]
			if a.output == jsonOutput {
				return a.printJSON(map[string]any{"verdict": "OK", "credentials": len(chain), "holder": leaf.Subject, "scope": leaf.Scope})
			}
			a.field("Verdict", "OK")
			a.field("Credentials", strconv.Itoa(len(chain)))
			a.field("Holder", leaf.Subject)
			a.field("Scope", oneLine(strings.Join(leaf.Scope, ", ")))
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&roots, "root", nil, "a trusted root's public `key`; with none, nothing is trusted")
	cmd.Flags().Int64Var(&at, "at", 0, "judge validity at this Unix `time` instead of now")
	cmd.Flags().IntVar(trust.MaxDepth, "max-depth", defaultMaxDepth, "the greatest depth allowed")
	return cmd
}

func (a *app) verifyProvenanceCommand() *cobra.Command {
	var chainFile string
	var signers []string
	cmd := &cobra.Command{
		Use:   "verify-provenance FILE...",
		Short: "Verify that records link, from the first hop to the last",
		Long:  "Verify that records link, from the first hop to the last. A file holds a JSON array of records, or one record a line.",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, files []string) error {
			signers, err := publicKeys("--signer", signers)
			var chain ca2a.Chain
			if err == nil && chainFile != "" {
				chain, err = a.readChain(chainFile)
			}
			var records []ca2a.Record
			for i := 0; err == nil && i < len(files); i++ {
				records, err = a.appendRecords(records, files[i])
			}
			if err == nil {
				err = ca2a.VerifyProvenance(records, chain, signers...)
			}
			if err != nil {
				return err
			}
			return a.showProvenance(records, len(signers) > 0)
		},
	}
	cmd.Flags().StringVar(&chainFile, "chain", "", "compare the records with the chain in this `file`")
	cmd.Flags().StringSliceVar(&signers, "signer", nil, "require each record to be signed by one of these public `keys`")
	return cmd
}

func (a *app) showProvenance(records []ca2a.Record, signed bool) error {
	denied := records[len(records)-1].Decision != ""
	if a.output == jsonOutput {
		return a.printJSON(map[string]any{"verdict": "OK", "records": len(records), "signed": signed, "denied": denied})
	}
	a.field("Verdict", "OK")
	a.field("Records", strconv.Itoa(len(records)))
	if denied {
		a.field("Denied", oneLine(records[len(records)-1].Reason))
	}
	if !signed {
		a.notef("Warning: without --signer this shows that the records link, not who made them")
	}
	return nil
}

func (a *app) readChain(path string) (ca2a.Chain, error) {
	data, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	return ca2a.ParseChain(data)
}

func (a *app) appendRecords(records []ca2a.Record, path string) ([]ca2a.Record, error) {
	data, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(data)); err == nil; {
		more := make([]ca2a.Record, 1)
		if decoder.PeekKind() == '[' {
			err = json.UnmarshalDecode(decoder, &more)
		} else {
			err = json.UnmarshalDecode(decoder, &more[0])
		}
		if err == nil {
			records = append(records, more...)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, &failure{Code: "PROVENANCE_LINK_BROKEN", Message: fmt.Sprintf("%s does not hold records: %v", inputName(path), err)}
	}
	return records, nil
}

func trimmed(texts []string) []string {
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
	return texts
}

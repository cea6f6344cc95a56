package cli

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley-a2a/parley/ca2a"
)

const (
	defaultMaxDepth = 8
	privateFile     = 0o600
)

func (a *app) keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new private key to a file, and print its public key",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			_, key, err := ed25519.GenerateKey(nil)
			if err != nil {
				return err
			}
			der, err := x509.MarshalPKCS8PrivateKey(key)
			if err != nil {
				return err
			}
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
			if err != nil {
				return usagef("%v", err)
			}
			if err := errors.Join(pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), file.Close()); err != nil {
				return err
			}
			return a.showPublicKey(key)
		},
	}
}

func (a *app) publicKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "public-key FILE",
		Short: "Print the public key of a private key",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			key, err := a.readKey(args[0])
			if err != nil {
				return err
			}
			return a.showPublicKey(key)
		},
	}
}

// showPublicKey prints the key bare, for use as $(parley ca2a keygen ...).
func (a *app) showPublicKey(key ed25519.PrivateKey) error {
	if a.output == jsonOutput {
		return a.printJSON(map[string]string{"publicKey": ca2a.PublicKey(key)})
	}
	a.print(ca2a.PublicKey(key) + "\n")
	return nil
}

func (a *app) readKey(path string) (ed25519.PrivateKey, error) {
	data, err := a.readText(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(unixLines(data)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, &failure{
		Code: codeUsage, Message: inputName(path) + " is not an Ed25519 private key in PEM", Hint: `make one with "parley ca2a keygen"`,
	}
}

// publicKeys checks the keys given to a flag, and writes them as credentials do.
func publicKeys(flag string, keys []string) ([]string, error) {
	for i, key := range trimmed(keys) {
		if data, err := hex.DecodeString(key); err != nil || len(data) != ed25519.PublicKeySize {
			return nil, usagef("%s must be a public key of 64 hex digits", flag)
		}
		keys[i] = strings.ToLower(key) //nolint:gosec // Both slices have the same length.
	}
	return keys, nil
}

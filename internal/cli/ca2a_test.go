package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parley-a2a/parley/ca2a"
)

func TestChainCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	key := func(name string) (file, public string) {
		file = filepath.Join(dir, name)
		return file, strings.TrimSpace(run(t, "ca2a", "keygen", file).want(t, exitOK).stdout)
	}
	rootKey, root := key("root")
	aliceKey, alice := key("alice")
	_, bob := key("bob")
	run(t, "ca2a", "keygen", rootKey).want(t, exitUsage, "exists")
	run(t, "ca2a", "public-key", rootKey).want(t, exitOK, root)
	if info, err := os.Stat(rootKey); err != nil || info.Mode().Perm() != privateFile {
		t.Errorf("the key file: %v, %v", info, err)
	}

	first := writeFile(t, dir, "1.json", run(t, "ca2a", "issue", "--key", rootKey, "--subject", alice, "--scope", "read, write").want(t, exitOK).stdout)
	run(t, "ca2a", "delegate", first, "--key", aliceKey, "--subject", bob, "--scope", "admin").want(t, exitFailed, "SCOPE_ESCALATION")
	run(t, "ca2a", "delegate", first, "--key", first, "--subject", bob, "--scope", "read").want(t, exitUsage, "not an Ed25519 private key")
	run(t, "ca2a", "issue", "--key", rootKey, "--subject", alice, "--scope", "read", "--lifetime", "0").want(t, exitUsage, "--lifetime")
	run(t, "ca2a", "issue", "--key", rootKey, "--subject", aliceKey, "--scope", "read").want(t, exitUsage, "--subject must be a public key")
	saved, _ := os.ReadFile(rootKey)
	for _, lineEnd := range []string{"\r\n", "\r"} {
		invocation{stdin: strings.ReplaceAll(string(saved), "\n", lineEnd)}.run(t, "ca2a", "public-key", "-").want(t, exitOK, root)
	}
	typed := chainFlags{chainFile: first, keyFile: aliceKey, onward: ca2a.Grant{Subject: strings.ToUpper(bob) + "\r", Scope: []string{"read", " write"}}}
	if _, err := typed.options(new(app)); err != nil || typed.onward.Subject != bob || typed.onward.Scope[1] != "write" {
		t.Errorf("the onward grant is %q, or %v", typed.onward, err)
	}
	chain := run(t, "ca2a", "delegate", first, "--key", aliceKey, "--subject", bob, "--scope", "write").want(t, exitOK).stdout
	verify := func(chain string, args ...string) outcome {
		return invocation{stdin: chain}.run(t, append([]string{"ca2a", "verify-chain", "-"}, args...)...)
	}
	verify("\ufeff"+chain, "--root", strings.ToUpper(root)).want(t, exitOK, "Verdict: OK", "Holder: "+bob)
	verify(chain).want(t, exitFailed, "UNTRUSTED_DELEGATION_ROOT")
	verify(chain, "--root", "root").want(t, exitUsage, "64 hex digits")
	verify(chain, "--root", root, "--max-depth", "0").want(t, exitFailed, "DELEGATION_DEPTH_EXCEEDED")
	verify(chain, "--root", root, "--at", "9999999999", "-o", "json").want(t, exitFailed, `"code":"CREDENTIAL_EXPIRED"`)
	verify(strings.Replace(chain, `"depth": 1`, `"depth": 1.5`, 1), "--root", root).want(t, exitFailed, "INVALID_CREDENTIAL")
	verify("[]", "--root", root).want(t, exitFailed, "BROKEN_DELEGATION_LINK")

	for _, records := range []string{"[]", `{"record_id":`, `[{"surprise":1}]`} {
		invocation{stdin: records}.run(t, "ca2a", "verify-provenance", "-").want(t, exitFailed, "PROVENANCE_LINK_BROKEN")
	}
}

func TestPolicyFileWithOldLineEnds(t *testing.T) {
	t.Parallel()
	const source = "\ufeffpermit (principal, action, resource); // all but:\rforbid (principal, action == Action::\"admin\", resource);\r"
	flags := enforceFlags{policyFile: writeFile(t, t.TempDir(), "policy", source)}
	if policy, err := flags.policy(new(app)); err != nil || !policy("read") || policy("admin") {
		t.Errorf("the policy was misread, or %v", err)
	}
}

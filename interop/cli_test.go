package interop

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/parley-a2a/parley/internal/cli"
	"github.com/parley-a2a/parley/interop/peers"
)

// A cliRun runs the parley command in this process, with fixed flags.
type cliRun struct {
	*testing.T

	flags []string
}

type cliOutput struct {
	text  strings.Builder
	wrote func(all string)
}

func (o *cliOutput) String() string { return o.text.String() }

func (o *cliOutput) Write(p []byte) (int, error) {
	defer func() { o.wrote(o.text.String()) }()
	return o.text.Write(p)
}

// exits runs a command, checks its exit code and that it printed each text, and
// returns what it printed. For the code 130 it interrupts the command at the first text.
func (r cliRun) exits(code int, args []string, texts ...string) string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	out := cliOutput{wrote: func(all string) {
		if code == 130 && strings.Contains(all, texts[0]) {
			cancel()
		}
	}}
	got := cli.Run(ctx, append(args, r.flags...), cli.System{
		Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" }, Dir: r.TempDir(),
	})
	if got != code {
		r.Fatalf("%q: exit code %d, want %d:\n%s", args, got, code, &out)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			r.Errorf("%q: the output lacks %q:\n%s", args, text, &out)
		}
	}
	return out.String()
}

func (r cliRun) ok(args []string, texts ...string) string {
	r.Helper()
	return r.exits(0, args, texts...)
}

func cliArgs(args ...string) []string { return args }

func cliTaskID(output string) string {
	return regexp.MustCompile(`Task ID: (\S+)`).FindStringSubmatch(output)[1]
}

// converse does what must work with any server of the demo agent.
func (r cliRun) converse() {
	r.ok(cliArgs("send", "hello"), "State: completed", "Text: hello\n")
	r.ok(cliArgs("send", "/stream 3", "--stream"), "Text:\n0 1 2 \n", "State: completed")
	r.ok(cliArgs("send", "/fail"), "State: failed")
	r.ok(cliArgs("send", "/message", "-o", "json"), `"message": {`, `"ROLE_AGENT"`)

	asked := cliTaskID(r.ok(cliArgs("send", "/ask"), "State: input-required", "Resume: parley send -a http"))
	r.ok(cliArgs("send", "blue", "--task-id", asked, "--stream"), "Task ID: "+asked, "blue", "State: completed")
	r.ok(cliArgs("task", "get", asked), "Text: blue")

	slow := cliTaskID(r.ok(cliArgs("send", "/slow 600", "--async")))
	r.ok(cliArgs("task", "cancel", slow), "State: canceled")
	r.exits(1, cliArgs("task", "get", "unknown"), "TaskNotFoundError")

	dir, content := r.TempDir(), []byte("\x00\xff\xfe binary")
	if err := os.WriteFile(filepath.Join(dir, "in.bin"), content, 0o600); err != nil {
		r.Fatal(err)
	}
	echoed := cliTaskID(r.ok(cliArgs("send", "files", "--file", filepath.Join(dir, "in.bin"), "--data", `{"n":1}`), `Data: {"n":1}`))
	saved := regexp.MustCompile(`Saved: (.*\.bin)`).FindStringSubmatch(r.ok(cliArgs("task", "download", echoed, "--dir", filepath.Join(dir, "out")), ".bin"))
	if got, err := os.ReadFile(saved[1]); !bytes.Equal(got, content) {
		r.Errorf("saved %q, %v", got, err)
	}
}

// manage follows a task and gives it a webhook.
func (r cliRun) manage() {
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	id := cliTaskID(r.ok(cliArgs("send", "/stream 10000 100", "--async")))
	r.ok(cliArgs("task", "push-config", "create", id, "--url", hook.URL, "--id", "hook"), hook.URL)
	r.ok(cliArgs("task", "push-config", "get", id, "hook"), hook.URL)
	r.ok(cliArgs("task", "push-config", "list", id), "Webhooks: 1")
	r.ok(cliArgs("task", "push-config", "delete", id, "hook"))
	r.exits(130, cliArgs("task", "subscribe", id), "Text:\n", "the task may go on")
	r.ok(cliArgs("task", "cancel", id))
}

// cliSurface returns the flags, with a prefix, for one transport of an SDK's server.
func cliSurface(prefix string, sdk peers.SDK, transport string) []string {
	flags := []string{prefix + "transport=" + strings.ToLower(transport)}
	if strings.HasPrefix(sdk.Name, "a2a-go") {
		flags = append(flags, prefix+"base64-files")
	}
	return flags
}

func cliEachSurface(t *testing.T, test func(t *testing.T, sdk peers.SDK, server *peers.Server, transport string)) {
	t.Helper()
	for _, sdk := range peers.All {
		t.Run(sdk.Name, func(t *testing.T) {
			t.Parallel()
			server := peers.Start(t, sdk)
			for _, transport := range sdk.Transports {
				t.Run(transport, func(t *testing.T) { test(t, sdk, server, transport) })
			}
		})
	}
}

func TestCLIAgainstOfficialServers(t *testing.T) {
	t.Parallel()
	cliEachSurface(t, func(t *testing.T, sdk peers.SDK, server *peers.Server, transport string) {
		r := cliRun{t, append(cliSurface("--", sdk, transport), "-a", server.URL)}
		r.ok(cliArgs("card", "get", "--validate"), "Interface: "+transport)
		if out := r.ok(cliArgs("send", "hello")); strings.Contains(out, "using A2A 0.3") != (sdk.Versions[0] == "0.3") {
			t.Errorf("the note on the version is wrong:\n%s", out)
		}
		r.converse()
		r.manage()
		if sdk.Versions[0] == "1.0" {
			r.ok(cliArgs("task", "list", "--limit", "1"), "Task ID: ", "Next page token: ")
		}
	})
}

func TestFrontAgainstOfficialServers(t *testing.T) {
	t.Parallel()
	cliEachSurface(t, func(t *testing.T, sdk peers.SDK, server *peers.Server, transport string) {
		front := peers.StartCommand(t, nil, "parley", append(cliArgs("serve", "--upstream", server.URL), cliSurface("--upstream-", sdk, transport)...)...)
		for _, version := range []string{"1.0", "0.3"} {
			for _, outer := range []string{peers.JSONRPC, peers.REST, peers.GRPC} {
				r := cliRun{t, cliArgs("-a", front.URL, "--a2a-version", version, "--transport", outer)}
				if outer == transport {
					r.converse()
				} else {
					r.ok(cliArgs("send", "/stream 2", "--stream"), "Text:\n0 1 \n", "State: completed")
				}
			}
		}
		if sdk.Versions[0] != "1.0" {
			return // These cannot list their tasks.
		}
		upstream := cliRun{t, cliArgs("-a", server.URL)}
		// Each cancel and answer reaches the upstream.
		eventually(t, func() string { return upstream.ok(cliArgs("task", "list", "--limit", "100")) },
			func(tasks string) bool {
				return !regexp.MustCompile(`State: (submitted|working|input)`).MatchString(tasks)
			})
	})
}

// TestFrontFailsWhenItsUpstreamDies runs alone, so that no other test's server takes the dead one's port.
func TestFrontFailsWhenItsUpstreamDies(t *testing.T) {
	for _, sdk := range peers.All {
		t.Run(sdk.Name, func(t *testing.T) {
			server := peers.Start(t, sdk)
			r := cliRun{t, cliArgs("-a", peers.StartCommand(t, nil, "parley", "serve", "--upstream", server.URL, "--upstream-patience", "100ms").URL)}
			id := cliTaskID(r.ok(cliArgs("send", "/stream 10000 100", "--async")))
			eventually(t, func() string { return r.ok(cliArgs("task", "get", id)) }, regexp.MustCompile("Text: 0 ").MatchString)
			server.Stop()
			r.ok(cliArgs("task", "get", id, "--wait", "--poll-interval", "50ms"), "State: failed", "upstream agent is unreachable", "Text: 0 ")
		})
	}
}

func TestFrontAndChains(t *testing.T) {
	t.Parallel()
	local, dir := cliRun{T: t}, t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	write := func(name, content string) string {
		if err := os.WriteFile(path(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path(name)
	}
	public := map[string]string{}
	for _, name := range []string{"root", "a", "b", "c", "agent"} {
		public[name] = strings.TrimSpace(local.ok(cliArgs("ca2a", "keygen", path(name))))
	}
	first := write("first", local.ok(cliArgs("ca2a", "issue", "--key", path("root"), "--subject", public["a"], "--scope", "read,write")))
	chain := first
	for _, hop := range [][2]string{{"a", "b"}, {"b", "c"}} {
		chain = write("chain", local.ok(cliArgs("ca2a", "delegate", chain, "--key", path(hop[0]), "--subject", public[hop[1]], "--scope", "read,write")))
	}
	present := cliArgs("--ca2a-chain", chain, "--ca2a-key", path("c"), "--ca2a-capability")
	enforce := cliArgs("serve", "--ca2a-root", public["root"], "--ca2a-policy", write("policy", `permit (principal, action == Action::"read", resource);`))

	// A front enforces the profile for an official server that knows nothing of it.
	upstream := peers.Start(t, peers.Go)
	front := peers.StartCommand(t, nil, "parley", append(enforce, "--upstream", upstream.URL)...)
	for _, version := range []string{"1.0", "0.3"} {
		for _, transport := range []string{peers.JSONRPC, peers.REST, peers.GRPC} {
			r := cliRun{t, cliArgs("-a", front.URL, "--a2a-version", version, "--transport", transport)}
			r.ok(append(cliArgs("send", "hello"), append(present, "read")...), "Text: hello")
			r.exits(1, append(cliArgs("send", "hello"), append(present, "write")...), "SCOPE_NOT_PERMITTED")
			r.exits(1, cliArgs("send", "hello"), "give --ca2a-chain")
		}
	}
	local.ok(cliArgs("task", "list", "-a", upstream.URL, "--history", "1", "-o", "json"), `"depth": 2,`, `"totalSize": 6`)

	// A front that does not enforce passes proofs on to a program's server that does.
	program := peers.StartCommand(t, nil, "parley", append(enforce, "--ca2a-records", path("records"), "--ca2a-signing-key", path("agent"),
		"--ca2a-revoke", public["agent"], "--exec", "--", "sh", "-c", `printf "%s " "$PARLEY_CA2A_SCOPE"; cat`)...)
	relay := cliRun{t, cliArgs("-a", peers.StartCommand(t, nil, "parley", "serve", "--upstream", program.URL).URL)}
	relay.ok(cliArgs("send", "hello", "--ca2a-chain", first, "--ca2a-key", path("a"), "--ca2a-capability", "read"), `Text: ["read"] hello`)
	local.ok(cliArgs("ca2a", "verify-provenance", path("records"), "--chain", first, "--signer", public["agent"]), "Verdict: OK")
	local.exits(1, cliArgs("ca2a", "verify-provenance", path("records"), "--chain", chain), "PROVENANCE_LINK_BROKEN")
	relay.ok(append(cliArgs("send", "unsigned", "--ca2a-seal", write("payload", "sealed")), append(present, "read")...), `Text: ["read"] sealed`)
	relay.ok(append(cliArgs("send", "x", "--ca2a-delegate-to", public["agent"], "--ca2a-delegate-scope", "read"), append(present, "read")...), "State: failed", "is revoked")
}

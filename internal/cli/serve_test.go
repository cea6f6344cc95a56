package cli

import (
	"net/url"
	"strings"
	"testing"
)

func TestServeUsage(t *testing.T) {
	t.Parallel()
	in := invocation{env: map[string]string{"HTTP_PORT": "0", "GRPC_PORT": "0", "PARLEY_STORE": "memory"}}
	for args, problem := range map[string]string{
		"serve --exec":                                       "give either",
		"serve --exec -- no-such-program":                    "no-such-program",
		"serve --concurrency 0 --exec -- go":                 "at least 1",
		"serve --ca2a-allow-plain --exec go":                 "one of --ca2a-allow",
		"serve --exec go --api-keys=ann:hush":                "--api-keys follows the command",
		"serve --store tasks.db --exec go":                   "must be memory, sqlite:PATH or",
		"demo-server --store sqlite:":                        "name a file",
		"demo-server --store postgres://ann:hush@h:port/db":  "postgres: bad store URL",
		"demo-server --http-port web":                        "want a whole number",
		"demo-server --api-keys hush":                        "not name:key",
		"demo-server --config none.yaml":                     "none.yaml",
		"demo-server --tls-cert none.pem --tls-key none.pem": "none.pem",
		"demo-server --public-url https://agent.example":     "needs authentication",
	} {
		in.run(t, strings.Fields(args)...).want(t, exitUsage, problem).wantNo(t, "hush")
	}
}

func TestABusyPortIsNoUsageError(t *testing.T) {
	t.Parallel()
	taken, _ := url.Parse(withDemo(t).env["A2ACLI_AGENT_CARD"])
	run(t, "demo-server", "--store", "memory", "--single-port", "--http-port", taken.Port()).want(t, exitFailed, "already in use")
}

package cli

import (
	"strings"
	"testing"
)

func TestServeUsage(t *testing.T) {
	t.Parallel()
	in := invocation{env: map[string]string{"HTTP_PORT": "0", "GRPC_PORT": "0", "PARLEY_STORE": "memory"}}
	for args, problem := range map[string]string{
		"serve --exec":                        "give either",
		"serve --exec -- no-such-program":     "no-such-program",
		"serve --concurrency 0 --exec -- go":  "at least 1",
		"serve --ca2a-allow-plain --exec go":  "one of --ca2a-allow",
		"serve --exec go --api-keys=ann:hush": "--api-keys follows the command",
	} {
		in.run(t, strings.Fields(args)...).want(t, exitUsage, problem).wantNo(t, "hush")
	}
}

package parley_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/parley-a2a/parley"
)

func TestStrayArgumentIsNotRepeated(t *testing.T) {
	t.Parallel()
	if os.Getenv("TEST_IS_MAIN") != "" {
		os.Args = []string{"agent", "--api-keys", "ann:a,", "bob:hunter2"}
		parley.Main(nil, nil)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "TEST_IS_MAIN=1")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "argument number 3") || strings.Contains(string(out), "hunter2") {
		t.Errorf("%s: %s", cmd.ProcessState, out)
	}
}

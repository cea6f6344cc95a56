//go:build unix

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/parley-a2a/parley/interop/peers"
)

// A chatTerminal is a shell in a tmux server of the test's own.
type chatTerminal struct {
	*testing.T

	socket string
}

func newChatTerminal(t *testing.T, agentURL string) chatTerminal {
	t.Helper()
	dir, err := os.MkdirTemp("", "tmux") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	term := chatTerminal{t, filepath.Join(dir, "socket")}
	term.tmux("-f", os.DevNull, "new-session", "-d", "-x", "120", "-y", "60", "-c", dir,
		"env", "-i", "TERM=screen", "PS1=$ ", "PATH="+filepath.Dir(peers.Command(t, "parley")), "A2ACLI_AGENT_CARD="+agentURL, "/bin/sh")
	t.Cleanup(func() {
		term.tmux("kill-server")
		_ = os.RemoveAll(dir)
	})
	return term
}

func (c chatTerminal) tmux(args ...string) string {
	c.Helper()
	out, err := exec.Command("tmux", append([]string{"-S", c.socket}, args...)...).CombinedOutput()
	if err != nil {
		c.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// sees waits until the screen ends with a pattern.
func (c chatTerminal) sees(pattern string) {
	c.Helper()
	ending := regexp.MustCompile(pattern + `\s*\z`)
	eventually(c.T, func() string { return c.tmux("capture-pane", "-p") }, ending.MatchString)
}

func (c chatTerminal) enter(line, pattern string) {
	c.Helper()
	c.tmux("send-keys", line, "Enter")
	c.sees(pattern)
}

func TestChatInATerminal(t *testing.T) {
	t.Parallel()
	for _, sdk := range peers.All {
		t.Run(sdk.Name, func(t *testing.T) {
			t.Parallel()
			term := newChatTerminal(t, peers.Start(t, sdk).URL)
			term.sees(`\$`)
			term.enter("parley chat", `leaves\.\n>`)
			term.enter("hello", `> hello\nhello\n>`)
			term.enter("/ask", `> /ask\n[^\n]+\nanswer>`)
			term.enter("blue", `answer> blue\nblue\n>`)
			term.enter("/fail", `\[failed\]\n>`)

			term.tmux("set-buffer", "one\ntwo")
			term.tmux("paste-buffer", "-p")
			term.enter("", `two\none\ntwo\n>`)

			term.enter("/stream 1000 100", `\n0 1 2 [\d\s]*`)
			term.tmux("send-keys", "C-c")
			term.sees(`\[canceled\]\n>`)
			term.tmux("send-keys", "C-d")
			term.sees(`Context ID: \S+\n\$`)

			term.enter("parley send /slow 600", `working \d+s[^\n]*`)
			term.tmux("send-keys", "C-c")
			term.sees(`interrupted; the task may go on: see parley task get [^$]*\$`)
		})
	}
}

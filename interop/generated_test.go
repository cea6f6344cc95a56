package interop

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/parley-a2a/parley/client"
	"github.com/parley-a2a/parley/interop/peers"
)

// The examples in generated/ are run against cmd/server as their readers would run them.
func TestGeneratedClients(t *testing.T) {
	t.Parallel()
	server := peers.StartCommand(t, []string{"PARLEY_STORE=memory"}, "server")
	c, err := client.Dial(t.Context(), server.URL, client.WithTransports(client.GRPC))
	if err != nil {
		t.Fatal(err)
	}
	address := c.Interface().Url

	const (
		sent   = "sent: TASK_STATE_COMPLETED hello\nunknown task: "
		chunks = "\nchunk: 0 \nchunk: 1 \nchunk: 2 \n"
		file   = "v0.3 file: 00ff\n"
	)
	for name, example := range map[string]struct {
		commands [][]string
		want     string
	}{
		"connect": {[][]string{{"go", "run", ".", "-grpc", address}}, sent + "not_found" + chunks + file},
		"grpc":    {[][]string{{"go", "run", ".", "-grpc", address}}, sent + "NotFound" + chunks},
		"rest":    {[][]string{{"go", "run", ".", "-url", server.URL}}, sent + "NOT_FOUND" + chunks + file},
		"typescript": {[][]string{
			{"npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"},
			{"npm", "run", "build"},
			{"node", "dist/main.js", address},
		}, sent + "NotFound" + chunks + file},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out []byte
			for _, args := range example.commands {
				cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
				var stderr strings.Builder
				cmd.Dir, cmd.Stderr = "generated/"+name, &stderr
				var err error
				if out, err = cmd.Output(); err != nil {
					t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
				}
			}
			if string(out) != example.want {
				t.Errorf("got\n%s\nwant\n%s", out, example.want)
			}
		})
	}
}

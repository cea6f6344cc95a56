//go:build unix

package docs

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parley-a2a/parley"
	"github.com/parley-a2a/parley/internal/cli"
	"github.com/parley-a2a/parley/internal/demo"
)

// TestMain lets the test binary be cmd/parley and cmd/server too, which saves linking them.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "parley":
		os.Exit(cli.Run(context.Background(), os.Args[1:], cli.System{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Dir: "."}))
	case "server":
		parley.Main(demo.Card(), demo.Agent)
	default:
		m.Run()
	}
}

var (
	// A line is run if it has only these programs,
	runnable = []string{"parley", "server", "curl", "openssl", "jq", "export", "echo", "cat"}
	// and needs no other machine, fixed address, terminal, download or file that only its reader has.
	elsewhere = regexp.MustCompile(`://|\.(com|org|net|io|dev|example)\b|\d+\.\d+\.\d+\.\d+|localhost|(?i)[-_](host|port)\b|parley (chat|new)|cert\.pem|hop0\.json`)

	// inputs are the reader's files that the tests stand in for.
	inputs = map[string]string{"report.pdf": "%PDF-1.7\n", "agent.py": "print(input())\n"}

	ourPrograms = strings.NewReplacer("go run ./cmd/server", "server", "go run ./cmd/parley", "parley", "go run ./examples/echo", "echo-agent")
	serves      = regexp.MustCompile(`(^|\s)(server|echo-agent|parley serve|parley inspect)(\s|$)`)
	loopback    = regexp.MustCompile(`(http://)?(localhost|127\.0\.0\.1):(\d+)`)
	listening   = regexp.MustCompile(`http://127\.0\.0\.1:(\d+)`)
)

// A terminal runs one page's lines in order, in an empty folder.
type terminal struct {
	t         *testing.T
	bin, dir  string
	agentPort string // stands for 41251: that of the last agent that the page started
	otherPort string // stands for any other, and is a demo agent's
}

// TestScripts runs the shell blocks, with the ports of its own servers in place of theirs.
func TestScripts(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "curl", "jq", "openssl", "python3"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
	bin := t.TempDir()
	for _, name := range []string{"parley", "server"} {
		must(0, os.Symlink(must(os.Executable()), filepath.Join(bin, name)))
	}
	goCommand(t, "build", "-o", filepath.Join(bin, "echo-agent"), "./examples/echo")
	first := &terminal{t: t, bin: bin, dir: t.TempDir()}
	port := first.serve("server")
	echo := first.serve("echo-agent")
	if out, err := first.shell("parley send hello -a localhost:" + echo).CombinedOutput(); !strings.Contains(string(out), "You said: hello") {
		t.Errorf("the echo agent gave %v: %s", err, out)
	}

	count := 0
	for _, p := range pages() {
		lines := runnableLines(t, p)
		if count += len(lines); len(lines) == 0 {
			continue
		}
		t.Run(filepath.Base(p.name), func(t *testing.T) {
			t.Parallel()
			term := &terminal{t, bin, t.TempDir(), port, port}
			for name, content := range inputs {
				must(0, os.WriteFile(filepath.Join(term.dir, name), []byte(content), 0o600))
			}
			for _, l := range lines {
				term.run(l)
			}
		})
	}
	atLeast(t, 10, count, "lines to run")
}

func runnableLines(t *testing.T, p *page) (lines []line) {
	t.Helper()
	if p.name == tutorial {
		return nil
	}
	for _, script := range p.scripts() {
		script.text = ourPrograms.Replace(script.text)
		for _, l := range splitScript(script) {
			foreign := slices.ContainsFunc(l.commands, func(words []string) bool { return words[0] != "echo-agent" && !slices.Contains(runnable, words[0]) })
			if foreign || elsewhere.MatchString(loopback.ReplaceAllString(l.text, "")) {
				t.Logf("%v: not run: %.70s", l, l.text)
			} else {
				lines = append(lines, l)
			}
		}
	}
	return lines
}

func (term *terminal) shell(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(term.t.Context(), 5*time.Minute)
	term.t.Cleanup(cancel)
	// Variables pass from line to line in a file. curl must fail when the server refuses.
	cmd := exec.CommandContext(ctx, "bash", "-c", `set -ae -o pipefail; touch .variables; . ./.variables
		curl() { command curl --silent --show-error --fail-with-body "$@"; }
		`+script+"\nexport -p >.variables")
	cmd.Dir = term.dir
	cmd.Env = []string{
		"PATH=" + term.bin + ":" + os.Getenv("PATH"), "HOME=" + term.dir,
		"HTTP_PORT=0", "GRPC_PORT=0", "PARLEY_STORE=memory", "GORACE=atexit_sleep_ms=0",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (term *terminal) run(l line) {
	t := term.t
	t.Helper()
	t.Logf("%v: %s", l, l.text)
	script := loopback.ReplaceAllStringFunc(l.text, func(address string) string {
		match := loopback.FindStringSubmatch(address)
		if match[3] == "41251" {
			return match[1] + match[2] + ":" + term.agentPort
		}
		return match[1] + match[2] + ":" + term.otherPort
	})
	switch script = strings.TrimSuffix(script, "&"); {
	case strings.HasPrefix(script, "parley inspect"):
		reply := must(http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+term.serve(script+" --port 0"), nil))))
		if reply.Body.Close(); reply.StatusCode != http.StatusOK {
			t.Fatalf("the inspector's page is %s", reply.Status)
		}
	case serves.MatchString(quoted.ReplaceAllString(script, "")):
		term.agentPort = term.serve(script)
	default:
		// A JSON-RPC error comes with status 200.
		if out, err := term.shell(script).CombinedOutput(); err != nil || strings.Contains(string(out), `"error":{`) {
			t.Fatalf("it ended with the error %v:\n%s", err, out)
		}
	}
}

// serve starts a server that runs until the test ends, and returns its port.
func (term *terminal) serve(script string) string {
	term.t.Helper()
	cmd := term.shell("exec 2>&1; " + script)
	output := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	term.t.Cleanup(func() { _ = cmd.Wait() })
	var printed []string
	for lines := bufio.NewScanner(output); lines.Scan(); printed = append(printed, lines.Text()) {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, output) //nolint:errcheck // It ends with the process.
			return match[1]
		}
	}
	term.t.Fatalf("%s did not serve:\n%s", script, printed)
	return ""
}

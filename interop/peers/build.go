package peers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// root is the folder of Parley's main module.
var root = sync.OnceValues(func() (string, error) {
	out, err := run("", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/parley-a2a/parley/interop")
	return filepath.Dir(strings.TrimSpace(out)), err
})

// building calls build with the root folder, while no other process builds there. The tests of
// two packages run at once, and one must not start a file that the other is still writing.
func building(build func(root string) (string, error)) (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, ".tmp"), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".tmp", "peers.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return build(dir)
}

// commands maps a command's name to the function that builds it once.
var commands sync.Map

// BuildCommand builds one of Parley's commands, "server" or "parley", and returns its path.
// The binary is kept in .tmp/bin, so it is linked again only when its source has changed.
func BuildCommand(name string) (string, error) {
	build, _ := commands.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		return building(func(root string) (string, error) {
			bin := filepath.Join(root, ".tmp", "bin")
			if _, err := run(root, "go", "build", "-buildvcs=false", "-o", bin+string(filepath.Separator), "./cmd/"+name); err != nil {
				return "", err
			}
			return exec.LookPath(filepath.Join(bin, name))
		})
	}))
	return build.(func() (string, error))()
}

// Command is like [BuildCommand], and fails the test on an error.
func Command(tb testing.TB, name string) string {
	tb.Helper()
	path, err := BuildCommand(name)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// StartCommand runs one of Parley's commands as a server on free ports, in a folder of its own,
// until the test ends. Each item of env is "NAME=value".
func StartCommand(tb testing.TB, env []string, name string, args ...string) *Server {
	tb.Helper()
	cmd := exec.Command(Command(tb, name), args...)
	cmd.Dir = tb.TempDir()
	cmd.Env = append(append(os.Environ(), "HTTP_PORT=0", "GRPC_PORT=0"), env...)
	server, err := Spawn(cmd)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Stop)
	return server
}

var scripts = sync.OnceValues(func() (string, error) { return building(buildScripts) })

// buildScripts installs the npm packages if the lock file is newer than they are, compiles the
// TypeScript that has changed, and returns the folder that holds the result.
func buildScripts(root string) (string, error) {
	dir := filepath.Join(root, "interop", "js")
	lock, err := os.Stat(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		return "", err
	}
	installed, err := os.Stat(filepath.Join(dir, "node_modules", ".package-lock.json"))
	if err != nil || installed.ModTime().Before(lock.ModTime()) {
		if _, err := run(dir, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
			return "", err
		}
	}
	_, err = run(dir, "npm", "run", "build")
	return filepath.Join(dir, "dist"), err
}

// Node returns the command that runs a file of interop/js/src, given by its compiled name.
func Node(script string, args ...string) (*exec.Cmd, error) {
	dir, err := scripts()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("node", append([]string{filepath.Join(dir, script)}, args...)...)
	cmd.Env = append(os.Environ(), "NODE_ENV=production")
	return cmd, nil
}

func serveNode(script string, args ...string) func(int) (*Server, error) {
	return func(stored int) (*Server, error) {
		cmd, err := Node(script, append([]string{"--stored", strconv.Itoa(stored)}, args...)...)
		if err != nil {
			return nil, err
		}
		return Spawn(cmd)
	}
}

func run(dir, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}

//go:build generate && unix

package workflow

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var codeBlock = regexp.MustCompile("(?ms)^```(\\w+) ?([^\n]*)\n(.*?)^```$")

// TestTutorial does what docs/tutorial.md says, but on a free port. The words after
// a block's language say what it is:
//
//	sh                   commands that succeed
//	sh fails, sh serves  commands that fail, or that run until the end
//	text                 lines of what the commands before it print
//	go FILE, proto FILE  the whole of a file
func TestTutorial(t *testing.T) {
	t.Parallel()
	tree, port := newShell(t, root), freePort(t)
	tree.run("go build -o " + bin + " ./cmd/parley")
	tutorial := strings.ReplaceAll(tree.read("docs/tutorial.md"), "41251", port)

	sh := newShell(t, t.TempDir())
	sh.env = append(sh.env, "HTTP_PORT="+port, "GRPC_PORT=0")
	var output string
	for _, block := range codeBlock.FindAllStringSubmatch(tutorial, -1) {
		switch language, label, body := block[1], block[2], block[3]; {
		case language == "text":
			sh.contains(output, strings.Split(strings.TrimSpace(body), "\n")...)
		case language != "sh":
			sh.write(label, body)
		case label == "serves":
			sh.serve(body, port)
		default:
			output = sh.expect(label != "fails", body)
			if _, dir, ok := strings.Cut(body, "\ncd "); ok {
				sh.dir = filepath.Join(sh.dir, strings.Fields(dir)[0])
				// What parley new generated in process is what buf generates.
				sh.run("cp -R gen ../gen; buf generate; diff -r gen ../gen; buf lint; go vet .")
			}
		}
	}
	sh.contains(output, "Lift off")

	// buf knows a newer edition than the compiler that the generator's other tests use.
	sh.write("proto/next/v1/next.proto", `edition = "2024"; package next.v1; import "greeter/v1/greeter.proto";
		option go_package = "example.com/greeter/gen/next/v1;nextv1";
		service NextService { rpc Do(Job) returns (greeter.v1.GreetResponse); } message Job { int32 size = 1; }`)
	sh.run("buf generate; go vet ./gen/next/v1/nextv1parley")
}

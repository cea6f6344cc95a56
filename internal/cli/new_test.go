package cli

import (
	"os"
	"path/filepath"
	"testing"
)

// The tutorial's test makes a whole project, and builds it.
func TestNew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "main.go", "mine")
	run(t, "new", dir).want(t, exitUsage, "is not empty")
	run(t, "new", filepath.Join(dir, "a"), "--module", `x"y`).want(t, exitUsage, "--module")
	run(t, "new", filepath.Join(dir, "a"), "--parley", dir).want(t, exitUsage, "source is not in")
	run(t, "new", "--imports", dir).want(t, exitOK, "buf.yaml")

	if kept, err := os.ReadFile(filepath.Join(dir, "main.go")); err != nil || string(kept) != "mine" {
		t.Errorf("main.go is now %q, %v", kept, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "a")); err == nil {
		t.Error("a refused project left a folder")
	}
	if _, err := os.Stat(filepath.Join(dir, "buf", "validate", "validate.proto")); err != nil {
		t.Error(err)
	}
}

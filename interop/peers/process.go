package peers

import (
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	keptOutput   = 16 << 10
)

var loopbackOrigin = regexp.MustCompile(`(http://(?:127\.0\.0\.1|localhost):\d+)\D`)

// Spawn starts a server's process, and waits until it prints a loopback URL: its origin is the server's.
// Unless cmd has one, it gets a standard input that stays open for as long as this process lives.
func Spawn(cmd *exec.Cmd) (*Server, error) {
	out := &output{url: make(chan string, 1)}
	cmd.Stdout, cmd.Stderr = out, out
	cmd.WaitDelay = time.Second
	if cmd.Stdin == nil {
		if _, err := cmd.StdinPipe(); err != nil {
			return nil, err
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its output says more than its status.
		close(exited)
	}()
	stop := func() {
		_ = cmd.Process.Kill() // It may have ended already.
		<-exited
	}
	select {
	case url := <-out.url:
		return &Server{URL: url, PID: cmd.Process.Pid, Exited: exited, stop: stop}, nil
	case <-exited:
	case <-time.After(startTimeout):
		stop()
	}
	return nil, fmt.Errorf("%s printed no URL:\n%s", cmd, out.head)
}

// output watches what a process prints for its URL, and discards what follows.
type output struct {
	mu    sync.Mutex
	head  []byte
	found bool
	url   chan string
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.found || len(o.head) > keptOutput {
		return len(p), nil
	}
	o.head = append(o.head, p...)
	if match := loopbackOrigin.FindSubmatch(o.head); match != nil {
		o.found = true
		o.url <- string(match[1])
	}
	return len(p), nil
}

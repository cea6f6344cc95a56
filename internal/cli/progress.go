package cli

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/parley-a2a/parley/a2a"
	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// A progress keeps one line on a terminal up to date while a task is waited for.
type progress struct {
	status  atomic.Pointer[a2av1.TaskStatus]
	done    chan struct{}
	drawing sync.WaitGroup
}

func (a *app) startProgress() *progress {
	p := &progress{done: make(chan struct{})}
	if screen, ok := a.Stderr.(*os.File); ok && isTerminal(screen) && !a.debug && a.Getenv("TERM") != "dumb" {
		p.drawing.Go(func() { p.draw(screen) })
	}
	return p
}

func (p *progress) draw(screen *os.File) {
	const (
		tick      = 250 * time.Millisecond
		frames    = `|/-\`
		clearLine = "\r\x1b[K"
	)
	ticker, start := time.NewTicker(tick), time.Now()
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-p.done:
			if frame > 0 {
				_, _ = screen.WriteString(clearLine)
			}
			return
		case <-ticker.C:
		}
		state, status := "waiting", p.status.Load()
		if status != nil {
			state = a2a.StateName(status.GetState())
		}
		line := fmt.Sprintf("%c %s %v %.200s", frames[frame%len(frames)], state, time.Since(start).Truncate(time.Second), a2a.TextOf(status.GetMessage().GetParts()))
		columns, _, _ := term.GetSize(descriptor(screen))
		_, _ = screen.WriteString(clearLine + clip(oneLine(line), columns-1))
	}
}

// clip shortens text to a width, counting any character beyond ASCII as wide.
func clip(text string, width int) string {
	end := strings.IndexFunc(text, func(r rune) bool {
		if width--; r >= 0x80 {
			width--
		}
		return width < 0
	})
	if end < 0 {
		return text
	}
	return text[:end]
}

func (p *progress) set(status *a2av1.TaskStatus) {
	if status != nil {
		p.status.Store(status)
	}
}

// watch passes events on, and shows the statuses among them.
func (p *progress) watch(events eventStream) eventStream {
	return func(yield func(*a2a.Event, error) bool) {
		for event, err := range events {
			p.set(statusOf(event))
			if !yield(event, err) {
				return
			}
		}
	}
}

// stop erases the line.
func (p *progress) stop() {
	close(p.done)
	p.drawing.Wait()
}

package peers

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// A turn is what the demo agent needs of an SDK. Its methods report whether to go on.
type turn interface {
	// begin makes the task, if this is its first turn, and marks it as working.
	begin() bool
	// echo adds an artifact that holds the message's parts.
	echo() bool
	// chunk adds text to the turn's one artifact.
	chunk(text string, first, last bool) bool
	// reply answers with a message that holds the message's parts.
	reply()
	ask(question string)
	fail(reason string)
	complete()
}

// runDemo is the demo agent, for any Go SDK.
func runDemo(ctx context.Context, text string, t turn) {
	words := append(strings.SplitN(text, " ", 4), "", "")
	if words[0] == "/message" {
		t.reply()
		return
	}
	if !t.begin() {
		return
	}
	switch words[0] {
	case "/ask":
		t.ask("What should I say?")
	case "/fail":
		t.fail("Failed, as asked.")
	case "/stream":
		if stream(ctx, t, int(number(words[1])), number(words[2])) {
			t.complete()
		}
	case "/slow":
		if sleep(ctx, number(words[1])*1000) && t.echo() {
			t.complete()
		}
	default:
		if t.echo() {
			t.complete()
		}
	}
}

func stream(ctx context.Context, t turn, chunks int, pauseMS float64) bool {
	for i := range chunks {
		if i > 0 && pauseMS > 0 && !sleep(ctx, pauseMS) {
			return false
		}
		if !t.chunk(strconv.Itoa(i)+" ", i == 0, i == chunks-1) {
			return false
		}
	}
	return true
}

// number returns zero for a word that is no number.
func number(word string) float64 {
	n, _ := strconv.ParseFloat(word, 64)
	return n
}

func sleep(ctx context.Context, ms float64) bool {
	select {
	case <-time.After(time.Duration(ms * float64(time.Millisecond))):
		return true
	case <-ctx.Done():
		return false
	}
}

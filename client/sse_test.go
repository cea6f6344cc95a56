package client

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// readEvents describes each event, and then how the stream ended.
func readEvents(body io.Reader, limit int) string {
	var out strings.Builder
	for events := newEventReader(body, limit); ; {
		data, failed, err := events.next()
		if errors.Is(err, ErrReplyTooLarge) {
			err = ErrReplyTooLarge
		}
		if err != nil {
			return out.String() + err.Error()
		}
		fmt.Fprintf(&out, "[%s %t %s]", events.id, failed, data)
	}
}

var long = strings.Repeat("x", 10_000)

var eventStreams = map[string]string{
	"data: a\n\ndata:b\n\n":                       "[ false a][ false b]EOF",
	"\uFEFFid: 1\r\ndata: a\r\ndata: b\r\n\r\n":   "[1 false a\nb]EOF",
	": ping\n\nid: 7\n\nretry: 1\ndata: a\n\n":    "[ false a]EOF",
	"event: error\ndata: e\n\nid: 2\ndata: a\n\n": "[ true e][2 false a]EOF",
	"data: a\n\nid: 2\ndata: b\n":                 "[ false a]unexpected EOF",
	"data: a":                                     "unexpected EOF",
	"data: " + long + "\n\n":                      "[ false " + long + "]EOF",
	"data: x" + long + "\n\n":                     "reply is too large",
	": " + long + long + "\n\n":                   "reply is too large",
	strings.Repeat("data\n", 20_000):              "reply is too large",
}

func TestEventReader(t *testing.T) {
	t.Parallel()
	for stream, want := range eventStreams {
		if got := readEvents(strings.NewReader(stream), len(long)); got != want {
			t.Errorf("%.60q gave %.60q, want %.60q", stream, got, want)
		}
	}
}

func FuzzEventReader(f *testing.F) {
	for stream := range eventStreams {
		f.Add(stream[:min(len(stream), 100)])
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, piecemeal := readEvents(strings.NewReader(stream), 40), readEvents(iotest.OneByteReader(strings.NewReader(stream)), 40)
		if whole != piecemeal {
			t.Errorf("read whole it is %q, and byte by byte %q", whole, piecemeal)
		}
	})
}

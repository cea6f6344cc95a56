package edge_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/parley-a2a/parley/internal/edge"
)

// pipeListener accepts one end of a pipe, which has no buffer, and counts its writes.
type pipeListener struct {
	net.Listener

	conn countingConn
}

type countingConn struct {
	net.Conn

	writes atomic.Int32
}

func (l *pipeListener) Accept() (net.Conn, error) { return &l.conn, nil }

func (c *countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func coalescedPipe(t *testing.T) (server, client net.Conn, writes *atomic.Int32) {
	t.Helper()
	var l pipeListener
	l.conn.Conn, client = net.Pipe()
	server, err := edge.Coalesce(&l).Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return server, client, &l.conn.writes
}

func TestCoalescedWritesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	server, client, _ := coalescedPipe(t)
	want := make([]byte, 2<<20)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(want)
	go func() {
		for random, rest := rand.New(source), want; len(rest) > 0; {
			n, _ := server.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(16)))])
			rest = rest[max(n, 1):]
		}
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the bytes differ: %v", err)
	}
}

func TestSmallWritesShareOne(t *testing.T) {
	t.Parallel()
	server, client, writes := coalescedPipe(t)
	for range 100 {
		_, _ = server.Write([]byte("frame"))
	}
	// The first write to the pipe cannot end before this read, so the second has all the rest.
	if _, err := io.ReadFull(client, make([]byte, 500)); err != nil || writes.Load() > 2 {
		t.Fatalf("%d writes: %v", writes.Load(), err)
	}
}

func TestAPeerThatDoesNotReadHoldsUpWritesButNotClose(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server, _, _ := coalescedPipe(t)
		accepted := make(chan int, 1)
		go func() {
			total := 0
			for {
				n, err := server.Write(make([]byte, 100))
				if total += n; err != nil || total > 1<<20 {
					accepted <- total
					return
				}
			}
		}()
		synctest.Wait()
		_ = server.Close()
		if total := <-accepted; total > 100<<10 {
			t.Errorf("%d bytes were taken for a peer that read none", total)
		}
	})
}

package edge

import (
	"bufio"
	"net"
	"runtime"
	"sync"
	"time"
)

// closeWait is how long a connection that is being closed may take to write
// what it has gathered.
const closeWait = 250 * time.Millisecond

// Coalesce returns a listener whose connections join small reads, and small
// writes that follow each other at once. Left alone, net/http spends three system
// calls on writing a gRPC reply, and two on reading each frame of its request.
// No timer is involved: a write waits only for goroutines that are ready to run.
func Coalesce(listener net.Listener) net.Listener { return coalescingListener{listener} }

type coalescingListener struct{ net.Listener }

func (l coalescingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &coalescingConn{Conn: conn, reader: bufio.NewReaderSize(conn, minBuffer)}
	c.idle.L = &c.mu
	return c, nil
}

type coalescingConn struct {
	net.Conn

	reader *bufio.Reader

	mu sync.Mutex
	// busy reports that a goroutine is writing, and idle is signaled when it stops.
	busy    bool
	idle    sync.Cond
	pending *buffer
	// err is that of a write that has already returned.
	err error
}

func (c *coalescingConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *coalescingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	large := len(p) >= minBuffer
	for c.busy && (large || c.pending != nil && len(c.pending.data) >= batchSize) {
		c.idle.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if large {
		c.busy = true
		n, err := c.writeUnlocked(p)
		c.flushLocked()
		return n, err
	}
	if c.pending == nil {
		c.pending = newBuffer()
	}
	c.pending.data = append(c.pending.data, p...)
	if !c.busy {
		c.busy = true
		go c.flushSoon()
	}
	return len(p), nil
}

func (c *coalescingConn) flushSoon() {
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushLocked()
}

// flushLocked writes until nothing is pending. Its caller has set busy.
func (c *coalescingConn) flushLocked() {
	for c.pending != nil {
		b := c.pending
		if c.pending = nil; c.err == nil {
			_, c.err = c.writeUnlocked(b.data)
		}
		b.release()
	}
	c.busy = false
	c.idle.Broadcast()
}

func (c *coalescingConn) writeUnlocked(p []byte) (int, error) {
	c.mu.Unlock()
	defer c.mu.Lock()
	return c.Conn.Write(p)
}

// Close first writes what is gathered, unless the peer is not reading.
func (c *coalescingConn) Close() error {
	giveUp := time.AfterFunc(closeWait, func() { _ = c.Conn.Close() })
	defer giveUp.Stop()
	c.mu.Lock()
	for c.busy {
		c.idle.Wait()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}

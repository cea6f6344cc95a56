package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A tape holds one HTTP exchange with Parley. The floor gets the same request again and again,
// and answers with the same reply, so it does none of the protocol's work on bytes of the same size.
type tape struct {
	Method, Target      string
	Header, ReplyHeader http.Header
	Body, Reply         []byte
	Trailer             http.Header
	// Hold keeps the reply open after its last byte.
	Hold bool
}

// A recorder remembers the last exchange that went through it.
type recorder struct {
	next     http.RoundTripper
	request  *http.Request
	response *http.Response

	body, reply lockedBuffer
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Body = r.body.tee(req.Body)
	resp, err := r.next.RoundTrip(req)
	if err == nil {
		r.request, r.response = req, resp
		resp.Body = r.reply.tee(resp.Body)
	}
	return resp, err
}

func (r *recorder) tape(hold bool) tape {
	return tape{
		Method: r.request.Method, Target: r.request.URL.RequestURI(), Header: r.request.Header, Body: r.body.bytes(),
		ReplyHeader: r.response.Header, Reply: r.reply.bytes(), Trailer: r.response.Trailer, Hold: hold,
	}
}

// A lockedBuffer holds what has been read from a body, which may still be open.
type lockedBuffer struct {
	mu   sync.Mutex
	data []byte
}

func (b *lockedBuffer) tee(body io.ReadCloser) io.ReadCloser {
	b.data = nil
	if body == nil || body == http.NoBody {
		return body
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, b), body}
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	return len(p), nil
}

func (b *lockedBuffer) bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data
}

func startFloor(t *trial) error {
	path := filepath.Join(t.dir, "tape.json")
	data, err := json.Marshal(t.recorded)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return t.spawn(floorRole, "BENCH_TAPE="+path)
}

func serveFloor() error {
	var t tape
	data, err := os.ReadFile(os.Getenv("BENCH_TAPE"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &t); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: &t, Protocols: new(http.Protocols), ReadHeaderTimeout: time.Minute}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	fmt.Printf("http://%s\n", listener.Addr())
	return server.Serve(listener)
}

// ServeHTTP ignores errors of the connection: the other end reports them.
func (t *tape) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header()["Content-Type"] = t.ReplyHeader["Content-Type"]
	w.Header()["Content-Length"] = t.ReplyHeader["Content-Length"]
	_, _ = w.Write(t.Reply)
	for name, values := range t.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
	if t.Hold {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// replay returns a worker that sends the tape's request to the floor.
func replay(t *trial) (worker, error) {
	tape := t.recorded
	transport := t.transport()
	reply := make([]byte, len(tape.Reply))
	return func(int) (sample, error) {
		req, err := http.NewRequestWithContext(t.ctx, tape.Method, t.urls[0]+tape.Target, bytes.NewReader(tape.Body))
		if err != nil {
			return sample{}, err
		}
		req.Header = tape.Header
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return sample{}, err
		}
		_, err = io.ReadFull(resp.Body, reply)
		if err == nil && !tape.Hold {
			_, err = io.Copy(io.Discard, resp.Body)
			err = errors.Join(err, resp.Body.Close())
		}
		if err == nil && !bytes.Equal(reply, tape.Reply) {
			err = errors.New("the floor's reply differs from the tape")
		}
		return sample{}, err
	}, nil
}

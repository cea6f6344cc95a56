//go:build unix

package inline

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A rig is a transport, and a server that the test scripts.
type rig struct {
	*Transport

	t      *testing.T
	url    string
	dials  atomic.Int32
	hungUp chan struct{} // gets a value when the server is done with a connection
}

// newRig has answer write the reply to the nth request of a connection, and say whether to keep that open.
func newRig(t *testing.T, answer func(w io.Writer, n int) bool) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, url: "http://" + listener.Addr().String(), hungUp: make(chan struct{}, 100)}
	r.Transport = &Transport{Base: &http.Transport{
		Proxy: http.ProxyURL(nil), MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Hour,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			r.dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	t.Cleanup(func() { listener.Close(); r.CloseIdleConnections() })
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go func() {
				defer func() { socket.Close(); r.hungUp <- struct{}{} }()
				for in, n := bufio.NewReader(socket), 0; ; n++ {
					req, err := http.ReadRequest(in)
					if err != nil {
						return
					}
					if _, _ = io.Copy(io.Discard, req.Body); !answer(socket, n) {
						return
					}
				}
			}()
		}
	}()
	return r
}

func always(reply string) func(io.Writer, int) bool {
	return func(w io.Writer, _ int) bool { fmt.Fprint(w, reply); return true }
}

func (r *rig) open(ctx context.Context, method string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, method, r.url, map[string]io.Reader{"POST": strings.NewReader("hi")}[method])
	if !r.takes(req) {
		r.t.Error("the request goes to Base")
	}
	return r.RoundTrip(req)
}

func (r *rig) call(method string) (string, error) {
	resp, err := r.open(r.t.Context(), method)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

func (r *rig) want(method, want string) {
	if got, err := r.call(method); got != want || err != nil {
		r.t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func TestConnectionsAreKeptOnlyWhenClean(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		reply, body string
		dials       int32
	}{
		"length":          {ok, "ok", 1},
		"chunks":          {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\nA: b\r\n\r\n", "ok", 1},
		"no body":         {"HTTP/1.1 204 No Content\r\n\r\n", "", 1},
		"early hints":     {"HTTP/1.1 103 Early Hints\r\n\r\n" + ok, "ok", 1},
		"told to close":   {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", "ok", 3},
		"HTTP/1.0":        {"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", "ok", 3},
		"a reply unasked": {ok + "HTTP/1.1 408 Timeout\r\nContent-Length: 2\r\n\r\nno", "ok", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, always(test.reply))
			for range 3 {
				r.want("POST", test.body)
			}
			if got := r.dials.Load(); got != test.dials {
				t.Errorf("%d connections, want %d", got, test.dials)
			}
		})
	}
}

// A request that names no coding allows any, and a store of static files sends what it holds.
func TestGzipIsDecodedAsByBase(t *testing.T) {
	t.Parallel()
	var zipped strings.Builder
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, "ok")
	w.Close()
	r := newRig(t, always(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", zipped.Len(), &zipped)))
	for _, asked := range []string{"", "gzip", ""} {
		var replies []string
		for _, transport := range []http.RoundTripper{r.Transport, r.Base} {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.url, nil)
			if asked != "" {
				req.Header.Set("Accept-Encoding", asked)
			}
			resp, err := transport.RoundTrip(req)
			if err != nil {
				t.Fatal(err)
			}
			text, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			replies = append(replies, fmt.Sprintf("%q", fmt.Sprint(string(text), err, resp.Header, resp.ContentLength, resp.Uncompressed)))
		}
		if replies[0] != replies[1] {
			t.Errorf("asking for %q gave %s, want %s", asked, replies[0], replies[1])
		}
	}
	if len(r.idle[r.url[len("http://"):]]) != 1 {
		t.Error("the connection was not kept")
	}
}

func TestAConnectionClosedWhileIdleIsNotUsed(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(w io.Writer, _ int) bool { fmt.Fprint(w, ok); return false })
	r.want("POST", "ok")
	for socket := r.idle[r.url[len("http://"):]][0].socket; quiet(socket); {
		time.Sleep(time.Millisecond)
	}
	r.want("POST", "ok")
}

func TestOnlyAGetIsRepeatedOnALostConnection(t *testing.T) {
	t.Parallel()
	for method, repeated := range map[string]bool{"GET": true, "POST": false} {
		r := newRig(t, func(w io.Writer, n int) bool { return n == 0 && always(ok)(w, n) })
		r.want(method, "ok")
		if _, err := r.call(method); (err == nil) != repeated {
			t.Errorf("%s: %v", method, err)
		}
	}
	r := newRig(t, func(io.Writer, int) bool { return false })
	if _, err := r.call("GET"); err == nil || r.dials.Load() != 1 {
		t.Errorf("a new connection that was lost gave %v, after %d dials", err, r.dials.Load())
	}
}

func TestBrokenReplies(t *testing.T) {
	t.Parallel()
	endless := func(start, rest string) func(io.Writer, int) bool {
		return func(w io.Writer, _ int) bool {
			for _, err := io.WriteString(w, start); err == nil; {
				_, err = io.WriteString(w, rest)
			}
			return false
		}
	}
	for name, answer := range map[string]func(io.Writer, int) bool{
		"no HTTP":        always("SSH-2.0\r\n\r\n"),
		"no gzip":        always("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 99\r\n\r\nplain text and more"),
		"cut short":      func(w io.Writer, _ int) bool { fmt.Fprint(w, ok[:len(ok)-1]); return false },
		"endless header": endless("HTTP/1.1 200 OK\r\nA: ", strings.Repeat("a", 1<<16)),
		"endless hints":  endless("", "HTTP/1.1 103 Early Hints\r\nA: "+strings.Repeat("a", 1<<16)+"\r\n\r\n"),
	} {
		r := newRig(t, answer)
		if got, err := r.call("POST"); err == nil {
			t.Errorf("%s: got %q", name, got)
		}
		<-r.hungUp
	}
}

func TestAWaitEndsWithItsContextOrBody(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	r := newRig(t, func(io.Writer, int) bool { cancel(); return true })
	if _, err := r.open(ctx, "POST"); !errors.Is(err, context.Canceled) {
		t.Errorf("the wait for a reply ended with %v", err)
	}
	<-r.hungUp

	r = newRig(t, always(ok[:len(ok)-1]))
	for _, want := range []error{context.Canceled, net.ErrClosed} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		resp, err := r.open(ctx, "POST")
		if err != nil {
			t.Fatal(err)
		}
		if errors.Is(want, context.Canceled) {
			go cancel()
		} else {
			go resp.Body.Close()
		}
		if _, err := io.ReadAll(resp.Body); !errors.Is(err, want) {
			t.Errorf("the wait for the body ended with %v, want %v", err, want)
		}
		<-r.hungUp
	}
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	for _, end := range []func(*rig){
		func(r *rig) { r.Base.IdleConnTimeout = time.Millisecond; r.want("POST", "ok") },
		func(r *rig) { r.Base.MaxIdleConnsPerHost = 0; r.want("POST", "ok") },
		func(r *rig) { r.want("POST", "ok"); r.CloseIdleConnections() },
	} {
		r := newRig(t, always(ok))
		end(r)
		<-r.hungUp
		r.mu.Lock()
		if len(r.idle) > 0 {
			t.Errorf("the pool still holds %v", r.idle)
		}
		r.mu.Unlock()
	}
}

// Calls that are cancelled or left half read share a pool with calls that must each get their own reply.
func TestRepliesNeverCross(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, strings.Repeat(req.URL.Path, 500))
	}))
	defer server.Close()
	transport := newRig(t, nil).Transport
	transport.Base.IdleConnTimeout = time.Millisecond
	var group sync.WaitGroup
	for worker := range 16 {
		group.Go(func() {
			for n := range 50 {
				path := fmt.Sprintf("/%d-%d", worker, n)
				ctx, cancel := context.WithCancel(t.Context())
				req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+path, strings.NewReader("hi"))
				if n%5 == 0 {
					go cancel()
				}
				resp, err := transport.RoundTrip(req)
				if err == nil {
					if n%5 != 1 {
						var text []byte
						if text, err = io.ReadAll(resp.Body); err == nil && string(text) != strings.Repeat(path, 500) {
							t.Errorf("%s got %.20q", path, text)
						}
					}
					resp.Body.Close()
				}
				if cancel(); err != nil && n%5 != 0 {
					t.Errorf("%s: %v", path, err)
				}
			}
		})
	}
	group.Wait()
}

func TestWhatIsLeftToBase(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	r.Base.Proxy = func(req *http.Request) (*url.URL, error) {
		return map[string]*url.URL{"/proxied": req.URL}[req.URL.Path], nil
	}
	for name, change := range map[string]func(*http.Request){
		"TLS":            func(req *http.Request) { req.URL.Scheme = "https" },
		"a proxy":        func(req *http.Request) { req.URL.Path = "/proxied" },
		"a large body":   func(req *http.Request) { req.ContentLength = maxBody + 1 },
		"unknown length": func(req *http.Request) { req.ContentLength = 0 },
		"a live body":    func(req *http.Request) { req.GetBody = nil },
		"a bad name":     func(req *http.Request) { req.Header["A b"] = []string{"c"} },
		"a bad value":    func(req *http.Request) { req.Header["A"] = []string{"b", "c\n"} },
		"an upgrade":     func(req *http.Request) { req.Header.Set("Upgrade", "websocket") },
		"a tunnel":       func(req *http.Request) { req.Method = "CONNECT" },
		"a trace": func(req *http.Request) {
			*req = *req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{}))
		},
	} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url, strings.NewReader("hi"))
		if change(req); r.takes(req) {
			t.Errorf("a request with %s is taken", name)
		}
	}
}

// Package inline makes small plain-HTTP requests on the caller's goroutine.
//
// An [http.Transport] hands each request to one goroutine and takes its reply from
// another, which is nearly half of its CPU on a small call. Package http still
// writes and parses every message here; only the hand-overs are gone.
package inline

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	// maxBody fits a socket's buffer, so that a server which answers without reading is heard.
	maxBody = 16 << 10
	// maxHeader is net/http's limit on the head of a reply.
	maxHeader = 10 << 20
)

// A Transport leaves all but plain small requests to Base. It does not ask for compression.
type Transport struct {
	// Base must have its Proxy, DialContext, MaxIdleConnsPerHost and IdleConnTimeout set.
	Base *http.Transport

	mu   sync.Mutex
	idle map[string][]*conn // by host, with the last used at the end
}

func (t *Transport) takes(req *http.Request) bool {
	// A body that can be had again is at hand. Nothing here could end the wait for another.
	small := req.Body == nil || req.GetBody != nil && req.ContentLength > 0 && req.ContentLength <= maxBody
	plain := req.URL.Scheme == "http" && req.URL.Host != "" && (req.Method == http.MethodPost || req.Method == http.MethodGet)
	if !canPoll || !small || !plain || !ordinary(req.Header) || httptrace.ContextClientTrace(req.Context()) != nil {
		return false
	}
	proxy, err := t.Base.Proxy(req)
	return proxy == nil && err == nil
}

// ordinary is false for an upgrade, and for a header that Base refuses where [http.Request.Write] would alter it.
func ordinary(header http.Header) bool {
	invalid := func(value string) bool { return !httpguts.ValidHeaderFieldValue(value) }
	for name, values := range header {
		if name == "Upgrade" || !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, invalid) {
			return false
		}
	}
	return true
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.takes(req) {
		return t.Base.RoundTrip(req)
	}
	ctx := req.Context()
	c, err := t.connect(ctx, req)
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	b := &body{ctx: ctx, conn: c, stop: context.AfterFunc(ctx, c.close)}
	resp, err := c.exchange(req)
	if err != nil {
		b.end(false)
		// A server may close an idle connection just as it is used.
		if c.timer != nil && c.in.N == maxHeader && req.Method == http.MethodGet && req.Body == nil && ctx.Err() == nil {
			return t.RoundTrip(req)
		}
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	b.from, b.keep = resp.Body, !resp.Close && !req.Close
	if resp.Body == http.NoBody {
		b.end(b.keep)
		return resp, nil
	}
	resp.Body = b
	// A request that names no coding allows any.
	if strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") && req.Header["Accept-Encoding"] == nil && req.Header["Range"] == nil {
		return gunzip(resp, b)
	}
	return resp, nil
}

// gunzip decodes a reply as Base does.
func gunzip(resp *http.Response, b *body) (*http.Response, error) {
	plain, err := gzip.NewReader(b)
	if err != nil {
		b.end(false)
		return nil, err
	}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.ContentLength, resp.Uncompressed = -1, true
	resp.Body = struct {
		io.Reader
		io.Closer
	}{plain, b}
	return resp, nil
}

// CloseIdleConnections closes Base's too.
func (t *Transport) CloseIdleConnections() {
	t.Base.CloseIdleConnections()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, conns := range t.idle {
		for _, c := range conns {
			c.close()
		}
	}
	t.idle = nil
}

func (t *Transport) connect(ctx context.Context, req *http.Request) (*conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	host := req.URL.Host
	for c := t.take(host); c != nil; c = t.take(host) {
		if quiet(c.socket) {
			return c, nil
		}
		c.close()
	}
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	socket, err := t.Base.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{pool: t, host: host, socket: socket, in: io.LimitedReader{R: socket}}
	c.reader = bufio.NewReader(&c.in)
	return c, nil
}

// take returns nil if no connection to host is idle.
func (t *Transport) take(host string) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	conns := t.idle[host]
	if len(conns) == 0 {
		return nil
	}
	c := conns[len(conns)-1]
	t.idle[host] = slices.Delete(conns, len(conns)-1, len(conns))
	return c
}

func (t *Transport) put(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle[c.host]) >= t.Base.MaxIdleConnsPerHost {
		c.close()
		return
	}
	if t.idle == nil {
		t.idle = map[string][]*conn{}
	}
	t.idle[c.host] = append(t.idle[c.host], c)
	if c.timer == nil {
		c.timer = time.AfterFunc(t.Base.IdleConnTimeout, func() { t.expire(c) })
	} else {
		c.timer.Reset(t.Base.IdleConnTimeout)
	}
}

// expire closes c unless it is in use.
func (t *Transport) expire(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.idle[c.host], c); i >= 0 {
		t.idle[c.host] = slices.Delete(t.idle[c.host], i, i+1)
		c.close()
	}
	if len(t.idle[c.host]) == 0 {
		delete(t.idle, c.host)
	}
}

type conn struct {
	pool   *Transport
	host   string
	socket net.Conn
	out    bytes.Buffer
	in     io.LimitedReader
	reader *bufio.Reader
	timer  *time.Timer // set once it has been idle
}

func (c *conn) close() { _ = c.socket.Close() }

func (c *conn) exchange(req *http.Request) (*http.Response, error) {
	c.in.N = maxHeader
	if err := req.Write(&c.out); err != nil {
		return nil, err
	}
	if _, err := c.out.WriteTo(c.socket); err != nil {
		return nil, err
	}
	for {
		resp, err := http.ReadResponse(c.reader, req)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 != 1 {
			c.in.N = math.MaxInt64
			return resp, nil
		}
	}
}

// A body gives its connection back at its end, and closes it if it is left before.
type body struct {
	ctx  context.Context //nolint:containedctx // That of the request, which the body is a part of.
	conn *conn
	from io.Reader
	keep bool
	// stop reports true to the first caller, unless the context has ended and closed conn.
	stop func() bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	switch {
	case err == io.EOF: //nolint:errorlint // Readers do not wrap it.
		b.end(b.keep)
	case err != nil:
		b.end(false)
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *body) Close() error {
	b.end(false)
	return nil
}

func (b *body) end(keep bool) {
	switch {
	case !b.stop():
	case keep && b.conn.reader.Buffered() == 0:
		b.conn.pool.put(b.conn)
	default:
		b.conn.close()
	}
}

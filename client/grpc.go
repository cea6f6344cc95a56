package client

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/internal/wireerr"
)

type grpcBinding struct {
	client *connect.Client
	limit  int
}

func newGRPCBinding(client *http.Client, endpoint *url.URL, limit int) *grpcBinding {
	transport := connecthttp.NewTransport(grpcDoer{client}, strings.TrimSuffix(endpoint.String(), "/"),
		connecthttp.WithGRPC(), connecthttp.WithReadMaxBytes(limit))
	return &grpcBinding{client: connect.NewClient(transport), limit: limit}
}

// A grpcDoer reads a reply that is not gRPC, such as a proxy's 401, as any other
// HTTP error. Connect would keep only a guess at its status.
type grpcDoer struct{ client *http.Client }

func (d grpcDoer) Do(req *http.Request) (*http.Response, error) {
	resp, err := d.client.Do(req) //nolint:gosec // The card or the caller chose the URL.
	if err == nil && resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp, err
}

func (b *grpcBinding) open(ctx context.Context, r *request, header http.Header, stream bool) (reply, error) {
	callCtx, info := connect.NewClientContext(ctx)
	for key, values := range header {
		info.RequestHeader().SetValues(key, values)
	}
	reply := &grpcReply{binding: b, ctx: ctx, info: info}
	spec := connect.Spec{Procedure: r.procedure}
	if stream {
		spec.StreamType = connect.StreamTypeServer
	}
	var err error
	if reply.stream, err = b.client.CallServerStream(callCtx, spec, r.message); err != nil {
		return nil, reply.classify(err)
	}
	return reply, nil
}

type grpcReply struct {
	binding *grpcBinding
	ctx     context.Context //nolint:containedctx // That of the request, which the reply is a part of.
	info    *connect.CallInfo
	stream  connect.ClientStream
}

func (r *grpcReply) header() http.Header { return maps.Collect(r.info.ResponseHeader().All()) }
func (r *grpcReply) eventID() string     { return "" }
func (r *grpcReply) close()              { _ = r.stream.Close() }

func (r *grpcReply) receive(into any) error {
	if err := r.stream.Receive(into); err != nil {
		return r.classify(err)
	}
	return nil
}

func (r *grpcReply) classify(err error) error {
	status, isStatus := errors.AsType[*connect.Error](err)
	answer, answered := errors.AsType[*a2a.Error](wireerr.FromGRPC(err))
	switch {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case answered:
		return answer
	case !isStatus && errors.Is(err, io.EOF):
		return io.EOF
	case isStatus && status.Code() == connect.CodeResourceExhausted:
		return tooLarge(r.binding.limit)
	}
	return unreachable(r.ctx, err)
}

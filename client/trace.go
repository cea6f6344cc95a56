package client

import (
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// A tracer passes on the OpenTelemetry span that a call is made in, such as a
// turn's, so that the agent's work joins the same trace.
type tracer struct{ next http.RoundTripper }

func (t tracer) RoundTrip(req *http.Request) (*http.Response, error) {
	if ctx := req.Context(); req.Header != nil && trace.SpanContextFromContext(ctx).IsValid() {
		req = req.Clone(ctx)
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(req.Header))
	}
	return t.next.RoundTrip(req)
}

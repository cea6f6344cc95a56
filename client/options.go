package client

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	a2av1 "github.com/parley-a2a/parley/gen/a2a/v1"
)

// defaultMaxReply has room for a task that holds the largest request several times over.
const defaultMaxReply = 256 << 20

// An Option sets up [Dial], [FetchCard] or [New].
type Option func(*options)

// A SendHook amends a message before it is sent. It must not change req, but may
// return another.
type SendHook func(ctx context.Context, c *Client, req *a2av1.SendMessageRequest) (*a2av1.SendMessageRequest, error)

type options struct {
	transports []string
	version    string
	given      *a2av1.AgentInterface
	tenant     string
	extensions []string

	credentials
	origins []string

	base      *http.Client
	tls       *tls.Config
	transport http.RoundTripper
	closeIdle func()

	base64Files bool
	maxReply    int
	patience    time.Duration
	noRetries   bool
	sendHooks   []SendHook
	verifyCard  func(context.Context, []byte) error
}

func newOptions(opts []Option) *options {
	o := &options{maxReply: defaultMaxReply, patience: 30 * time.Second, credentials: credentials{header: http.Header{}}}
	for _, opt := range opts {
		opt(o)
	}
	o.transport, o.closeIdle = transportFor(o.base, o.tls)
	return o
}

// WithTransports allows only these of [JSONRPC], [REST] and [GRPC], best first,
// in any letter case.
func WithTransports(names ...string) Option {
	return func(o *options) { o.transports = append(o.transports, names...) }
}

// WithVersion allows only one version: "1.0" or "0.3".
func WithVersion(version string) Option {
	return func(o *options) { o.version = version }
}

// WithInterface uses this interface in place of those on the card.
func WithInterface(iface *a2av1.AgentInterface) Option {
	return func(o *options) { o.given = iface }
}

// WithTenant sets the tenant of requests that name none. The default is that of
// the interface. A2A v0.3 has no tenants, so its interfaces are then passed over.
func WithTenant(tenant string) Option {
	return func(o *options) { o.tenant = tenant }
}

// WithExtensions asks for these extensions in every call. A send also asks for
// those that its message names.
func WithExtensions(uris ...string) Option {
	return func(o *options) { o.extensions = append(o.extensions, uris...) }
}

// WithHeader adds a header, or gRPC metadata, to every request. As it may be a
// secret, it goes only where credentials go.
func WithHeader(key, value string) Option {
	return func(o *options) { o.header.Add(key, value) }
}

// WithBearer authenticates with a bearer token.
func WithBearer(token string) Option {
	return func(o *options) { o.authorization = "Bearer " + strings.TrimSpace(token) }
}

// WithBasicAuth authenticates with HTTP's basic scheme.
func WithBasicAuth(user, password string) Option {
	return func(o *options) {
		o.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
}

// WithTokenSource authenticates with OAuth 2.0 tokens, each used until it expires.
func WithTokenSource(source oauth2.TokenSource) Option {
	return func(o *options) { o.tokens = oauth2.ReuseTokenSource(nil, source) }
}

// WithAPIKey authenticates with a key, in the header, query parameter or cookie
// that the card names, or else in X-API-Key.
func WithAPIKey(key string) Option {
	return func(o *options) { o.apiKey = strings.TrimSpace(key) }
}

// WithTrustedOrigins lets credentials go to these origins too, such as
// "https://api.example.com". By default they go only to the origin that the card
// was asked from, and to the card's gRPC port on that host.
func WithTrustedOrigins(origins ...string) Option {
	return func(o *options) { o.origins = append(o.origins, origins...) }
}

// WithHTTPClient makes every request, gRPC included, with this client's
// Transport, Jar and Timeout. A Timeout also cuts streams, so prefer a deadline
// on the context. A Transport that is no [*http.Transport] must itself speak
// HTTP/2 to gRPC servers, as one that wraps [NewTransport] does.
func WithHTTPClient(client *http.Client) Option {
	return func(o *options) { o.base = client }
}

// WithTLSConfig sets the roots to trust and the certificate to show. It has no
// effect on a Transport from [WithHTTPClient].
func WithTLSConfig(config *tls.Config) Option {
	return func(o *options) { o.tls = config }
}

// WithBase64Files sends and reads files as base64 text on v0.3 gRPC and REST, as
// servers on the official Go and Python SDKs expect. By default a file is its own
// bytes there, as the protocol says. No other surface has this doubt.
func WithBase64Files() Option {
	return func(o *options) { o.base64Files = true }
}

// WithMaxReplyBytes bounds each reply and each event. The default is 256 MiB.
func WithMaxReplyBytes(limit int) Option {
	return func(o *options) { o.maxReply = limit }
}

// WithPatience sets how long an agent that was lost in the middle of a call or a
// stream has to come back, and the longest Retry-After that is waited for. The
// default is 30 seconds.
func WithPatience(limit time.Duration) Option {
	return func(o *options) { o.patience = limit }
}

// WithoutRetries makes each call one request, and a stream just the events that
// came on it: nothing is repeated, resumed or polled.
func WithoutRetries() Option {
	return func(o *options) { o.noRetries = true }
}

// WithSendHook runs hook once for each message, however often that is then sent.
// Hooks run in the order given.
func WithSendHook(hook SendHook) Option {
	return func(o *options) { o.sendHooks = append(o.sendHooks, hook) }
}

// WithCardVerifier has verify judge the JSON of each card that is fetched, the
// extended one included. Its error becomes an [ErrInvalidCard].
func WithCardVerifier(verify func(ctx context.Context, raw []byte) error) Option {
	return func(o *options) { o.verifyCard = verify }
}

package limit

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/parley-a2a/parley/a2a"
)

// freeBytes of each body are not counted, so that large requests cannot crowd
// out the usual ones.
const freeBytes = 64 << 10

// A Budget limits the bytes of request bodies that a server works on at once.
// They count as they arrive, so a Content-Length alone claims none.
type Budget struct {
	max  int64
	used atomic.Int64
}

// NewBudget returns a budget of max bytes, or nil, which is no limit, for zero.
func NewBudget(limit int64) *Budget {
	if limit == 0 {
		return nil
	}
	return &Budget{max: limit}
}

// Meter returns a body that counts what is read from r's, or nil if there is
// no need. Reading it fails when the budget runs out; a request that is known
// not to fit is refused unread.
func (b *Budget) Meter(r *http.Request) (*Body, error) {
	if b == nil || (r.ContentLength >= 0 && r.ContentLength <= freeBytes) {
		return nil, nil //nolint:nilnil // A nil Body works.
	}
	if used := b.used.Load(); used > 0 && r.ContentLength > 0 && r.ContentLength-freeBytes > b.max-used {
		return nil, errBudget()
	}
	body := &Body{ReadCloser: r.Body, budget: b}
	body.holders.Store(1)
	return body, nil
}

func errBudget() error {
	return refuse(a2a.ErrUnavailable, "the server is working on too many large requests")
}

// A Body is a request's share of a [Budget]. A nil one has none.
type Body struct {
	io.ReadCloser

	budget  *Budget
	read    int64
	charged atomic.Int64
	holders atomic.Int32
}

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if refusal := b.Grow(b.read); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// Grow counts the body as at least size bytes: it may have been compressed.
func (b *Body) Grow(size int64) error {
	if owed := size - freeBytes - b.charged.Load(); owed > 0 {
		mine := b.charged.Add(owed)
		// A request that is alone always fits, however small the budget.
		if used := b.budget.used.Add(owed); used > b.budget.max && used > mine {
			b.budget.used.Add(-b.charged.Swap(0))
			return errBudget()
		}
	}
	return nil
}

// Hold keeps the share until one more [Body.Release]: a turn outlives its request.
func (b *Body) Hold() {
	if b != nil {
		b.holders.Add(1)
	}
}

// Release returns the share, once nothing else holds it.
func (b *Body) Release() {
	if b != nil && b.holders.Add(-1) == 0 {
		b.budget.used.Add(-b.charged.Swap(0))
	}
}

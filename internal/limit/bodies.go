package limit

import (
	"io"
	"net/http"
	"sync/atomic"

	"github.com/parley-a2a/parley/a2a"
)

const (
	// valueWeight is the number of bytes of text that take as much memory as
	// one decoded number, object or list.
	valueWeight = 24
	// freeWeight of each body is not counted, so that large requests cannot
	// crowd out the usual ones. A body of freeLength never weighs more.
	freeWeight = 8 << 10
	freeLength = freeWeight / (1 + valueWeight)
)

// A Budget limits the request bodies that a server works on at once. A body
// weighs its bytes, which count as they arrive, and then its values too: in
// memory, a list of zeros is many times its size. Zero is no limit.
type Budget struct {
	// Weight is that of all bodies together, and Values the most in one.
	Weight int64
	Values int

	used atomic.Int64
}

// Meter returns a body that counts what is read from r's, or nil if there is
// no need. Reading it fails when the budget runs out; a request that is known
// not to fit is refused unread.
func (b *Budget) Meter(r *http.Request) (*Body, error) {
	if r.ContentLength >= 0 && r.ContentLength <= freeLength && r.Header["Grpc-Encoding"] == nil {
		return nil, nil //nolint:nilnil // A nil Body works.
	}
	if owed := r.ContentLength - freeWeight; owed > 0 && !b.fits(b.used.Load()+owed, owed) {
		return nil, errBudget()
	}
	body := &Body{ReadCloser: r.Body, budget: b}
	body.holders.Store(1)
	return body, nil
}

// fits lets in a request that is alone, however small the budget.
func (b *Budget) fits(used, own int64) bool { return b.Weight == 0 || used <= b.Weight || used <= own }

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
	if refusal := b.grow(b.read); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// weigh counts a whole body, before it is decoded.
func (b *Body) weigh(size, values int) error {
	if most := b.budget.Values; most > 0 && values > most {
		return a2a.Errorf(a2a.ErrTooLarge, "the request holds more than the limit of %d values", most)
	}
	return b.grow(int64(size) + valueWeight*int64(values))
}

func (b *Body) grow(weight int64) error {
	if owed := weight - freeWeight - b.charged.Load(); owed > 0 && !b.budget.fits(b.budget.used.Add(owed), b.charged.Add(owed)) {
		b.budget.used.Add(-b.charged.Swap(0)) // At once, so that its rivals can finish.
		return errBudget()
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

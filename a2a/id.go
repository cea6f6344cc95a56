package a2a

import (
	crand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"
)

// generators are cryptographically strong, and spare each id a system call.
var generators = sync.Pool{New: func() any {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // It never fails.
	return rand.NewChaCha8(seed)
}}

// NewID returns a version 7 UUID: it sorts by the millisecond, and its other 74
// bits are random. [uuid.NewV7] would spend 12 of those on finer time.
func NewID() string {
	random := generators.Get().(*rand.ChaCha8)
	defer generators.Put(random)
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16|0x7000|random.Uint64()>>52)
	binary.BigEndian.PutUint64(id[8:], 1<<63|random.Uint64()>>2)
	return id.String()
}

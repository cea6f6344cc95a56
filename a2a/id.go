package a2a

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/google/uuid"
)

// NewID returns a version 7 UUID: it sorts by the millisecond, and its other 74
// bits are random. [uuid.NewV7] would spend 12 of those on finer time.
func NewID() string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<16) //nolint:gosec // The clock is past 1970.
	_, _ = rand.Read(id[6:])                                              // It never fails.
	id[6] = id[6]&0x0f | 0x70
	id[8] = id[8]&0x3f | 0x80
	return id.String()
}

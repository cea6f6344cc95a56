package a2a_test

import (
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/parley-a2a/parley/a2a"
)

func TestIDsAreDistinctTimeOrderedUUIDs(t *testing.T) {
	t.Parallel()
	seen, began := map[string]bool{}, time.Now().Truncate(time.Millisecond)
	for range 10_000 {
		id := uuid.MustParse(a2a.NewID())
		made := time.Unix(id.Time().UnixTime())
		if seen[string(id[6:])] || id.Version() != 7 || id.Variant() != uuid.RFC4122 || made.Before(began) || made.After(time.Now()) {
			t.Fatalf("bad id %v", id)
		}
		seen[string(id[6:])] = true
	}
}

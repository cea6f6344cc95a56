package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/parley-a2a/parley/store"
	_ "github.com/parley-a2a/parley/store/memory"
)

// Of two writers that have seen the same log, only the first may extend it.
func ExampleOpen() {
	ctx := context.Background()
	s, err := store.Open(ctx, "memory:64MiB")
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	write := &store.Write{
		Record:  store.Record{ID: "task", Seq: 0, Status: store.Status{Updated: time.Now()}},
		Data:    []byte("first entry"),
		Entries: 1,
	}
	receipt, err := s.Commit(ctx, write)
	fmt.Println(receipt.Seq, err)
	_, err = s.Commit(ctx, write)
	fmt.Println(errors.Is(err, store.ErrConflict))
	// Output:
	// 1 <nil>
	// true
}

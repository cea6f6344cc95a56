package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
)

func TestGroup(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var commits [][]string
		disk, errDisk := make(chan error), errors.New("disk")
		g := NewGroup(func(changes []string) error {
			commits = append(commits, changes)
			return <-disk
		})
		do := func(ctx context.Context, change string, size int, want error) {
			go func() {
				if err := g.Do(ctx, change, size); !errors.Is(err, want) {
					t.Errorf("%s: got %v, want %v", change, err, want)
				}
			}()
			synctest.Wait()
		}
		impatient, giveUp := context.WithCancel(t.Context())

		// The clock stands still, so a batching timer would keep this from starting.
		do(t.Context(), "lone", 1, nil)
		do(t.Context(), "a", 1, errDisk)
		do(impatient, "withdrawn", 1, context.Canceled)
		do(t.Context(), "b", 1, errDisk)
		do(impatient, "large and withdrawn", maxBytes, context.Canceled)
		do(t.Context(), "large", maxBytes+1, nil)
		giveUp()
		go g.Close()
		synctest.Wait()
		do(t.Context(), "late", 1, ErrClosed)
		for _, err := range []error{nil, errDisk, nil} {
			disk <- err
		}
		synctest.Wait()
		if got := fmt.Sprint(commits); got != "[[lone] [a b] [large]]" {
			t.Errorf("got commits %s", got)
		}
	})
}

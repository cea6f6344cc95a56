package engine

import (
	"bytes"
	"context"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/parley-a2a/parley/a2a"
	"github.com/parley-a2a/parley/store"
	"github.com/parley-a2a/parley/store/memory"
)

// A copyingStore lists fresh bytes, as a database does, and watches them.
type copyingStore struct {
	store.Store

	read []weak.Pointer[byte]
}

func (s *copyingStore) List(ctx context.Context, q *store.Query, yield func(*store.Task) error) (int, error) {
	return s.Store.List(ctx, q, func(stored *store.Task) error {
		fresh := &store.Task{Record: stored.Record}
		for _, batch := range stored.Batches {
			batch.Data = bytes.Clone(batch.Data)
			fresh.Batches, s.read = append(fresh.Batches, batch), append(s.read, weak.Make(&batch.Data[0]))
		}
		return yield(fresh)
	})
}

func TestListKeepsNoArtifactThatWasTrimmedOff(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := &copyingStore{Store: memory.New()}
		n := join(t, s, func(_ context.Context, r *Run) Outcome {
			_ = say(r, strings.Repeat("x", 1<<20))
			return completed
		})
		n.send(Blocking, "", "small")
		var listed *a2a.Task
		_, err := n.List(t.Context(), &store.Query{Scope: scope, Limit: 1}, func(task *a2a.Task) { listed, task.Artifacts = task, nil })
		wantErr(t, err, nil)
		runtime.GC()
		if s.read[0].Value() != nil {
			t.Error("the listed task keeps its whole log in memory")
		}
		want(t, listed, a2a.StateCompleted, "")
		if got := a2a.TextOf(listed.History[0].Parts); got != "small" {
			t.Errorf("its message is %q", got)
		}
	})
}

func TestLoadingARewrittenArtifactSkipsMostOfItsVersions(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const versions = 300
		draft := strings.Repeat("x", 128<<10)
		n := newNode(t, func(_ context.Context, r *Run) Outcome {
			for range versions {
				_ = r.WriteChunk(&a2a.Chunk{Artifact: &a2a.Artifact{ArtifactId: "a", Parts: []*a2a.Part{a2a.Text(draft)}}})
				time.Sleep(time.Second)
			}
			return completed
		})
		id := n.send(Blocking, "", "").Task.Id
		want(t, n.get(id), a2a.StateCompleted, draft)
		stored, err := n.Store.Load(t.Context(), scope.Agent, id)
		wantErr(t, err, nil)
		if loaded, written := len(stored.Batches), int(n.store.bytes.Load())/len(draft); loaded > snapshotMinTail || written > versions*11/10 {
			t.Errorf("of %d versions, a get reads %d, and %d were written", versions, loaded, written)
		}
	})
}

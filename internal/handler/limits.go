package handler

import (
	"context"
	"sync"

	"github.com/parley-a2a/parley/internal/call"
	"github.com/parley-a2a/parley/internal/limit"
)

// limited opens a stream that holds one of the caller's slots until it is closed.
func (s *Service) limited(ctx context.Context, open func() (call.Stream, error)) (call.Stream, error) {
	caller := limit.ShareOf(ctx).Caller
	if err := s.Streams.Take(caller); err != nil {
		return nil, err
	}
	stream, err := open()
	if err != nil {
		s.Streams.Release(caller)
		return nil, err
	}
	return &limitedStream{Stream: stream, slots: &s.Streams, caller: caller}, nil
}

type limitedStream struct {
	call.Stream

	slots  *limit.Slots
	caller string
	closed sync.Once
}

func (s *limitedStream) Close() {
	s.Stream.Close()
	s.closed.Do(func() { s.slots.Release(s.caller) })
}

// A turnQuota is the [engine.Quota] of a send. A turn holds its message, so it
// holds the request's share of the memory for bodies too.
type turnQuota struct {
	slots *limit.Slots
	share limit.Share
}

func (q *turnQuota) Take() error {
	err := q.slots.Take(q.share.Caller)
	if err == nil {
		q.share.Body.Hold()
	}
	return err
}

func (q *turnQuota) Release() {
	q.share.Body.Release()
	q.slots.Release(q.share.Caller)
}

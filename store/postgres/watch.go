package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// Watch implements [store.Watcher]. It takes a connection of its own.
func (s *Store) Watch(ctx context.Context, agent string, notice func(id string, seq int64)) {
	for {
		// Whatever went wrong, the store's other calls report it.
		_ = s.listen(ctx, agent, notice)
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (s *Store) listen(ctx context.Context, agent string, notice func(id string, seq int64)) error {
	var channel string
	if err := s.queryRow(ctx, `SELECT parley_channel($1)`, []any{raw(agent)}, &channel); err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Listening again now and then shows that the connection is alive.
	for {
		if err := listenAWhile(ctx, conn, channel, notice); err != nil {
			return err
		}
	}
}

func listenAWhile(ctx context.Context, conn *pgx.Conn, channel string, notice func(id string, seq int64)) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A listener that stops reading keeps the queue of notices from being emptied,
	// and once that is full, every commit fails.
	if _, err := conn.Exec(ctx, cutOffStalled+"; LISTEN "+pgx.Identifier{channel}.Sanitize()); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return nil //nolint:nilerr // unless this is the timeout, the next LISTEN fails
		}
		var (
			seq int64
			id  string
		)
		if _, err := fmt.Sscanf(n.Payload, "%d %x", &seq, &id); err == nil {
			notice(id, seq)
		}
	}
}

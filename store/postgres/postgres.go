// Package postgres keeps tasks in PostgreSQL 14 or later, where any number of
// replicas can share them.
//
// Every change is a single statement, so a replica that is paused or cut off
// holds no lock. Concurrent writes share a statement, and so a sync.
//
// Importing the package registers "postgres://" and "postgresql://" URLs with
// [store.Open].
package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/parley-a2a/parley/store"
	"github.com/parley-a2a/parley/store/internal/sqlstore"
)

// A database that does not answer is an error after this long.
const (
	connectTimeout = 5 * time.Second
	callTimeout    = 15 * time.Second
)

func init() {
	for _, scheme := range []string{"postgres", "postgresql"} {
		store.Register(scheme, func(ctx context.Context, url string) (store.Store, error) {
			s, err := Open(ctx, url)
			if err != nil {
				return nil, err
			}
			return s, nil
		})
	}
}

// A Store is a [store.Store] and a [store.Watcher] in PostgreSQL.
type Store struct {
	pool    *pgxpool.Pool
	writes  *sqlstore.Group[*write]
	settles *sqlstore.Group[*settle]
	close   func()
}

// Open connects to the database at url, and creates or updates Parley's tables
// in the first schema of its search path. Replicas may do so at the same time.
//
// The URL may have any parameter that [pgxpool.ParseConfig] knows, such as
// sslmode, search_path and pool_max_conns. No error repeats its password.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w: %w", store.ErrBadURL, err)
	}
	if err := migrate(ctx, config.ConnConfig); err != nil {
		return nil, fmt.Errorf("postgres: cannot open database %q on %s: %w", config.ConnConfig.Database, config.ConnConfig.Host, err)
	}
	config.AfterConnect = prepare
	s := &Store{}
	if s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s.writes, s.settles = sqlstore.NewGroup(s.commit), sqlstore.NewGroup(s.settle)
	s.close = sync.OnceFunc(func() {
		s.writes.Close()
		s.settles.Close()
		s.pool.Close()
	})
	return s, nil
}

// Close implements [store.Store].
func (s *Store) Close() error {
	s.close()
	return nil
}

var (
	// An unescaped password would be read in part as a host or a database,
	// which errors name.
	unambiguous = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?[^@]*$`)
	secrets     = regexp.MustCompile(`(?is)password=.*`)
)

func parse(url string) (*pgxpool.Config, error) {
	errShape := errors.New("the URL must look like postgres://USER:PASSWORD@HOST/DATABASE, with any of @ / ? # % and spaces in its parts percent-encoded")
	if !unambiguous.MatchString(url) {
		return nil, errShape
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The error quotes the URL, so take it from one without secrets.
		scheme, rest, _ := strings.Cut(url, "://")
		rest = rest[strings.IndexByte(rest, '@')+1:]
		if _, err := pgxpool.ParseConfig(scheme + "://" + secrets.ReplaceAllString(rest, "password=")); err != nil {
			return nil, err
		}
		return nil, errShape
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	return config, nil
}

// cutOffStalled has the database drop a connection that stops reading.
const cutOffStalled = "SET tcp_user_timeout = '10s'"

// prepare sets up a connection of the pool. Every statement is written for one
// index, so it is planned once, and never as a scan, which would suit only the
// empty tables that it may first meet. The TCP timeout cuts off a replica that
// stalls while a long result, and so its commit, waits for room.
func prepare(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := conn.Exec(ctx, `SET plan_cache_mode = force_generic_plan; SET jit = off;
		SET enable_seqscan = off; SET enable_bitmapscan = off;
		SET default_transaction_isolation = 'read committed'; `+cutOffStalled+`;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	if err != nil {
		return err
	}
	types, err := conn.LoadTypes(ctx, []string{"parley_write", "_parley_write", "parley_progress", "_parley_progress"})
	conn.TypeMap().RegisterTypes(types)
	return err
}

// query runs a statement, and calls each after it has scanned a row into dest.
func (s *Store) query(ctx context.Context, sql string, args, dest []any, each func() error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return explain(err)
	}
	defer conn.Release()
	rows, _ := conn.Query(ctx, sql, args...) // its error is that of the rows
	_, err = pgx.ForEachRow(rows, dest, each)
	if conn.Conn().IsClosed() && !errors.Is(ctx.Err(), context.Canceled) || readOnly(err) {
		// What broke this connection has most likely broken the others.
		s.pool.Reset()
	}
	return explain(err)
}

// readOnly reports a session that cannot write. It may stay so after the database
// has recovered, or after its name has moved to a new primary.
func readOnly(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == "25006" // read_only_sql_transaction
}

// queryRow scans one row, or fails with [store.ErrNotFound].
func (s *Store) queryRow(ctx context.Context, sql string, args []any, dest ...any) error {
	found := store.ErrNotFound
	if err := s.query(ctx, sql, args, dest, func() error { found = nil; return nil }); err != nil {
		return err
	}
	return found
}

func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	return s.query(ctx, sql, args, nil, nil)
}

func explain(err error) error {
	if err != nil {
		return fmt.Errorf("postgres: %w", err)
	}
	return nil
}

// raw is a string as bytea. Unlike a nil slice, it is never NULL.
func raw(s string) []byte { return append([]byte{}, s...) }

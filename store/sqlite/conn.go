package sqlite

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/ncruces/go-sqlite3"

	"github.com/parley-a2a/parley/store/internal/sqlstore"
)

// A conn is a connection that keeps its statements prepared. Its first error
// sticks and makes later statements do nothing, so a piece of work is checked
// once, at its end.
type conn struct {
	db         *sqlite3.Conn
	statements map[string]*sqlite3.Stmt
	err        error
}

func connect(path, pragmas string) (*conn, error) {
	// Without OPEN_URI, no character of the path means anything to SQLite.
	db, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return nil, err
	}
	if err := db.Exec("PRAGMA busy_timeout = 2000; PRAGMA temp_store = MEMORY;" + pragmas); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, statements: map[string]*sqlite3.Stmt{}}, nil
}

func (c *conn) close() error {
	for _, s := range c.statements {
		_ = s.Close() // repeats the statement's last error
	}
	return c.db.Close()
}

func (c *conn) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// finish ends a piece of work, rolls back any transaction that it left open,
// and returns its error.
func (c *conn) finish() error {
	err := c.err
	c.err = nil
	if !c.db.GetAutocommit() {
		c.exec("ROLLBACK")
		err, c.err = errors.Join(err, c.err), nil
	}
	return err
}

// bind returns nil after an error.
func (c *conn) bind(sql string, args []any) *sqlite3.Stmt {
	s := c.statements[sql]
	if s == nil && c.err == nil {
		if s, _, c.err = c.db.PrepareFlags(sql, sqlite3.PREPARE_PERSISTENT); c.err == nil {
			c.statements[sql] = s
		}
	}
	for i := 0; i < len(args) && c.err == nil; i++ {
		switch arg := args[i].(type) {
		case string:
			c.err = s.BindText(i+1, arg)
		case []byte:
			c.err = s.BindBlob(i+1, arg)
		case int64:
			c.err = s.BindInt64(i+1, arg)
		case int32:
			c.err = s.BindInt64(i+1, int64(arg))
		case int:
			c.err = s.BindInt(i+1, arg)
		case bool:
			c.err = s.BindBool(i+1, arg)
		default:
			c.err = errors.New("an argument has an unsupported type")
		}
	}
	if c.err != nil {
		return nil
	}
	return s
}

// exec runs a statement, and reports whether it changed a row.
func (c *conn) exec(sql string, args ...any) bool {
	if s := c.bind(sql, args); s != nil {
		c.err = s.Exec()
	}
	return c.err == nil && c.db.Changes() > 0
}

// rows runs a query. Queries made inside the loop see the same moment.
func (c *conn) rows(sql string, args ...any) iter.Seq[*sqlite3.Stmt] {
	return func(yield func(*sqlite3.Stmt) bool) { c.each(c.bind(sql, args), yield) }
}

func (c *conn) each(s *sqlite3.Stmt, yield func(*sqlite3.Stmt) bool) {
	if s == nil {
		return
	}
	defer func() { c.fail(s.Reset()) }()
	for c.err == nil && s.Step() {
		if !yield(s) {
			return
		}
	}
}

// number returns the first column of the first row, or 0 if there is none.
func (c *conn) number(sql string, args ...any) int64 {
	for row := range c.rows(sql, args...) {
		return row.ColumnInt64(0)
	}
	return 0
}

// readers is a pool that opens connections as they are needed. It hands out
// the one last used, whose cache is warmest.
type readers struct {
	path  string
	slots chan struct{}

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

func (r *readers) with(ctx context.Context, read func(*conn)) (err error) {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := r.take()
	if err != nil {
		return err
	}
	defer func() {
		err = c.finish()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.idle = append(r.idle, c)
	}()
	read(c)
	return nil
}

func (r *readers) take() (*conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, sqlstore.ErrClosed
	}
	if len(r.idle) == 0 {
		return connect(r.path, "PRAGMA query_only = ON")
	}
	c := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	return c, nil
}

// close waits for the reads in progress.
func (r *readers) close() (err error) {
	for range cap(r.slots) {
		r.slots <- struct{}{}
		defer func() { <-r.slots }()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.idle {
		err = errors.Join(err, c.close())
	}
	r.idle, r.closed = nil, true
	return err
}

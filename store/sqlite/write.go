package sqlite

import (
	"context"
	"maps"
	"math"
	"time"

	"github.com/parley-a2a/parley/store"
	"github.com/parley-a2a/parley/store/internal/sqlstore"
)

const (
	// maxInline is the largest first batch that is kept in the task's row,
	// which every later write rewrites.
	maxInline = 4 << 10
	// partSize bounds the memory that SQLite needs for a value of any size.
	partSize = 256 << 10
	// snapshotRow is log.last for the snapshot.
	snapshotRow = 0
)

// A head is what a write needs of a task's row.
type head struct {
	agent, scopeList, contextList          string
	n, updated, seq, epoch, lease, covered int64
	state                                  int32
	hooked                                 bool
}

func (w *writer) head(agent, id string) (t head, found bool) {
	for row := range w.rows(`SELECT scope_list, context_list, n, updated, seq, epoch, lease, covered, state, hooked
		FROM tasks WHERE id = ? AND agent = ?`, id, agent) {
		return head{
			agent: agent, scopeList: string(row.ColumnRawBlob(0)), contextList: string(row.ColumnRawBlob(1)),
			n: row.ColumnInt64(2), updated: row.ColumnInt64(3), seq: row.ColumnInt64(4), epoch: row.ColumnInt64(5),
			lease: row.ColumnInt64(6), covered: row.ColumnInt64(7), state: stateOf(row, 8), hooked: row.ColumnBool(9),
		}, true
	}
	return head{}, false
}

// advance applies to t all of a write but its status.
func (t *head) advance(write *store.Write, now int64) {
	t.seq += int64(write.Entries)
	t.hooked = t.hooked || write.Hook != nil
	if write.Snapshot != nil {
		t.covered = t.seq
	}
	if write.NextEpoch {
		t.epoch, t.lease = t.epoch+1, 0
		if write.Lease != 0 {
			t.lease = now + write.Lease.Microseconds()
		}
	}
}

// Commit implements [store.Tasks].
func (s *Store) Commit(ctx context.Context, w *store.Write) (store.Receipt, error) {
	write := *w // the commit may outlive this call
	return change(ctx, s, sqlstore.Size(w), func(w *writer) (store.Receipt, error) { return w.write(&write) })
}

func (w *writer) write(write *store.Write) (store.Receipt, error) {
	var key []byte
	if write.Key != "" {
		key = sqlstore.ClaimKey(write.Scope, write.Key)
		if w.number(`SELECT 1 FROM claims WHERE key = ?`, key) != 0 {
			return store.Receipt{}, store.ErrKeyTaken
		}
	}
	save := w.updateTask
	if write.Seq == 0 {
		save = w.insertTask
	}
	t, err := save(write)
	if err != nil {
		return store.Receipt{}, err
	}
	before := t.seq - int64(write.Entries)
	if write.Snapshot != nil {
		w.exec(`DELETE FROM log WHERE task = ? AND last = ?`, t.n, snapshotRow)
		w.insertLog(t.n, snapshotRow, write.Snapshot)
	}
	if key != nil {
		w.exec(`INSERT INTO claims VALUES (?, ?, ?, ?)`, key, t.n, before+1, write.Digest)
	}
	if write.Hook != nil {
		w.putHook(&t, *write.Hook, before)
	}
	if t.hooked {
		t.hooked = w.exec(`UPDATE hooks SET head = ?, due = iif(cursor < head, due, max(due, ?)) WHERE task = ?`, t.seq, w.now, t.n)
	}
	return store.Receipt{Seq: t.seq, Hooks: t.hooked}, nil
}

func (w *writer) insertTask(write *store.Write) (head, error) {
	scopeList, contextList := sqlstore.ListKey(write.Scope, ""), sqlstore.ListKey(write.Scope, write.ContextID)
	t := head{agent: write.Agent, scopeList: string(scopeList), contextList: string(contextList), state: write.State}
	t.advance(write, w.now)
	first, firstLast := write.Data, t.seq
	if len(first) > maxInline {
		first, firstLast = nil, 0
	}
	if !w.exec(`INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		write.Agent, write.ID, write.Tenant, write.Owner, write.ContextID, scopeList, contextList,
		write.State, write.Finished, write.Updated.UnixMicro(), t.seq, t.epoch, t.lease, t.hooked, t.covered, firstLast, first) {
		return t, store.ErrConflict
	}
	t.n = w.db.LastInsertRowID()
	w.count(&t, 1)
	if firstLast == 0 {
		w.insertLog(t.n, t.seq, write.Data)
	}
	return t, nil
}

func (w *writer) updateTask(write *store.Write) (head, error) {
	t, found := w.head(write.Agent, write.ID)
	if !found {
		return t, store.ErrNotFound
	}
	expired := t.lease > 0 && t.lease <= w.now
	follows := write.Seq == t.seq || write.Seq == store.AnySeq && write.Updated.UnixMicro() >= t.updated
	if write.Epoch != t.epoch || !follows || write.IfExpired && !expired {
		return t, store.ErrConflict
	}
	t.advance(write, w.now)
	w.exec(`UPDATE tasks SET finished = ?, seq = ?, epoch = ?, lease = ?, hooked = ?, covered = ? WHERE n = ?`,
		write.Finished, t.seq, t.epoch, t.lease, t.hooked, t.covered, t.n)
	// Setting the status rewrites two indexes, even to the same value.
	if updated := write.Updated.UnixMicro(); write.State != t.state || updated != t.updated {
		w.exec(`UPDATE tasks SET state = ?, updated = ? WHERE n = ?`, write.State, updated, t.n)
		w.count(&t, -1)
		t.state = write.State
		w.count(&t, 1)
	}
	w.insertLog(t.n, t.seq, write.Data)
	return t, nil
}

func (w *writer) insertLog(task, last int64, data []byte) {
	for start := 0; start == 0 || start < len(data); start += partSize {
		w.exec(`INSERT INTO log VALUES (?, ?, ?, ?, ?)`, task, last, start, len(data), data[start:min(start+partSize, len(data))])
	}
}

// Renew implements [store.Tasks].
func (s *Store) Renew(ctx context.Context, agent string, epochs map[string]int64, ttl time.Duration) error {
	epochs = maps.Clone(epochs)
	return s.apply(ctx, 0, func(w *writer) error {
		for id, epoch := range epochs {
			w.exec(`UPDATE tasks SET lease = ? WHERE id = ? AND agent = ? AND epoch = ? AND lease > 0`, w.now+ttl.Microseconds(), id, agent, epoch)
		}
		return nil
	})
}

// Prune implements [store.Tasks].
func (s *Store) Prune(ctx context.Context, agent string, before time.Time, limit int) (int, error) {
	const prunable = ` t.updated < ?2 AND t.finished AND NOT EXISTS (SELECT 1 FROM hooks WHERE task = t.n AND cursor < head)`
	// The search passes over unfinished tasks, and must not hold up writes.
	ids, err := query(ctx, s, func(c *conn) ([]string, error) {
		return c.strings(`SELECT t.id FROM counts c CROSS JOIN tasks t ON t.scope_list = c.list AND t.state = c.state
			WHERE c.agent = ?1 AND`+prunable+` LIMIT ?3`, agent, sqlstore.Ceil(before), limit), nil
	})
	if len(ids) == 0 {
		return 0, err
	}
	return change(ctx, s, 0, func(w *writer) (pruned int, _ error) {
		for _, id := range ids {
			t, found := w.head(agent, id)
			if found && w.exec(`DELETE FROM tasks AS t WHERE n = ?1 AND`+prunable, t.n, sqlstore.Ceil(before)) {
				w.exec(`DELETE FROM log WHERE task = ?`, t.n)
				w.exec(`DELETE FROM claims WHERE task = ?`, t.n)
				w.exec(`DELETE FROM hooks WHERE task = ?`, t.n)
				w.count(&t, -1)
				pruned++
			}
		}
		return pruned, nil
	})
}

// Remember implements [store.Store].
func (s *Store) Remember(ctx context.Context, agent, name string, value []byte, ttl time.Duration) (held []byte, stored bool, err error) {
	type outcome struct {
		held   []byte
		stored bool
	}
	key := sqlstore.Digest(agent, name)
	o, err := change(ctx, s, len(value), func(w *writer) (outcome, error) {
		for row := range w.rows(`SELECT value FROM remembered WHERE key = ? AND expires > ?`, key, w.now) {
			return outcome{held: row.ColumnBlob(0, nil)}, nil
		}
		expires := int64(math.MaxInt64)
		if ttl != 0 {
			expires = w.now + ttl.Microseconds()
		}
		// Each new value clears away more old ones than it adds.
		w.exec(`DELETE FROM remembered WHERE rowid IN (SELECT rowid FROM remembered WHERE expires <= ? LIMIT 16)`, w.now)
		w.exec(`INSERT OR REPLACE INTO remembered VALUES (?, ?, ?)`, key, expires, value)
		return outcome{value, true}, nil
	})
	return o.held, o.stored, err
}

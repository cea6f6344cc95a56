package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/parley-a2a/parley/store"
	"github.com/parley-a2a/parley/store/internal/sqlstore"
)

// taskColumns reads a whole task t in one row, and so as of one moment.
const taskColumns = `t.id, t.tenant, t.owner, t.context, t.state, t.finished, t.updated, t.seq, t.epoch,
	t.snapshot, t.first_last, CASE WHEN t.covered = 0 THEN t.first END,
	CASE WHEN t.seq > greatest(t.covered, t.first_last) THEN
		ARRAY(SELECT (last, data) FROM parley_log WHERE task = t.n AND last > t.covered ORDER BY last) END`

// A taskRow receives taskColumns.
type taskRow struct {
	store.Task

	id, tenant, owner, context []byte
	updated                    int64
	first                      store.Batch
}

func (r *taskRow) dest() []any {
	return []any{
		&r.id, &r.tenant, &r.owner, &r.context, &r.State, &r.Finished, &r.updated, &r.Seq, &r.Epoch,
		&r.Snapshot, &r.first.Last, &r.first.Data, &r.Batches,
	}
}

func (r *taskRow) task(agent string) *store.Task {
	t := r.Task
	t.Scope = store.Scope{Agent: agent, Tenant: string(r.tenant), Owner: string(r.owner)}
	t.ID, t.ContextID, t.Updated = string(r.id), string(r.context), time.UnixMicro(r.updated)
	if t.Snapshot == nil {
		t.Batches = append([]store.Batch{r.first}, t.Batches...)
	}
	r.Batches = nil
	return &t
}

// Load implements [store.Tasks].
func (s *Store) Load(ctx context.Context, agent, id string) (*store.Task, error) {
	var row taskRow
	err := s.queryRow(ctx, `SELECT `+taskColumns+` FROM parley_tasks t WHERE id = $1 AND agent = $2`, []any{raw(id), raw(agent)}, row.dest()...)
	if err != nil {
		return nil, err
	}
	return row.task(agent), nil
}

// Log implements [store.Tasks].
func (s *Store) Log(ctx context.Context, agent, id string, after int64, maxBytes int) (batches []store.Batch, err error) {
	var b store.Batch
	found := store.ErrNotFound
	// The walk starts with a row for the task, which holds no batch unless the first is wanted.
	err = s.query(ctx, `WITH RECURSIVE walk (task, last, data, bytes) AS (
			SELECT n, greatest(first_last, $3), data, length(data)::bigint
			FROM parley_tasks, LATERAL (SELECT CASE WHEN first_last > $3 THEN coalesce(first, '') END) f (data)
			WHERE id = $1 AND agent = $2
		UNION ALL
			SELECT w.task, l.last, l.data, coalesce(w.bytes, 0) + coalesce(length(l.data), 0)
			FROM walk w, LATERAL (SELECT last, data FROM parley_log WHERE task = w.task AND last > w.last ORDER BY last LIMIT 1) l
			WHERE w.bytes IS NULL OR w.bytes < $4
		) SELECT last, data FROM walk`, []any{raw(id), raw(agent), after, maxBytes}, []any{&b.Last, &b.Data}, func() error {
		if found = nil; b.Last > after {
			batches = append(batches, b)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return batches, found
}

// List implements [store.Tasks].
func (s *Store) List(ctx context.Context, q *store.Query, yield func(*store.Task) error) (total int, err error) {
	const states = `(SELECT state, sum(tasks) AS tasks FROM parley_counts
		WHERE list = $1 AND state <> 0 AND $2 IN (0, state) GROUP BY state HAVING sum(tasks) > 0) s`
	list, r, matches := sqlstore.ListKey(q.Scope, q.ContextID), sqlstore.RangeOf(q), "scope_list"
	if q.ContextID != "" {
		matches = "context_list"
	}
	matches += " = $1 AND state = s.state AND updated >= $3"

	count, args := "tasks", []any{list, q.State}
	if !q.Since.IsZero() {
		count, args = "(SELECT count(*) FROM parley_tasks WHERE "+matches+")", append(args, r.Since)
	}
	if err := s.queryRow(ctx, `SELECT coalesce(sum(`+count+`), 0)::bigint FROM `+states, args, &total); err != nil || total == 0 {
		return 0, err
	}
	var row taskRow
	return total, s.query(ctx, fmt.Sprintf(`SELECT `+taskColumns+` FROM (
			SELECT t.* FROM `+states+`, LATERAL (
				SELECT * FROM parley_tasks WHERE %s AND (updated, id) < ($4, $5) ORDER BY updated DESC, id DESC LIMIT $6) t
			ORDER BY updated DESC, id DESC LIMIT $6
		) t ORDER BY updated DESC, id DESC`, matches),
		[]any{list, q.State, r.Since, r.Before, raw(r.BeforeID), q.Limit}, row.dest(),
		func() error { return yield(row.task(q.Agent)) })
}

// Heads implements [store.Tasks].
func (s *Store) Heads(ctx context.Context, agent string, ids []string) (heads []int64, err error) {
	raws := make([][]byte, len(ids))
	for i, id := range ids {
		raws[i] = raw(id)
	}
	err = s.queryRow(ctx, `SELECT ARRAY(SELECT coalesce((SELECT seq FROM parley_tasks WHERE id = r.id AND agent = $1), 0)
		FROM unnest($2::bytea[]) WITH ORDINALITY r (id, place) ORDER BY place)`, []any{raw(agent), raws}, &heads)
	return heads, err
}

// Claim implements [store.Tasks].
func (s *Store) Claim(ctx context.Context, scope store.Scope, key string) (*store.Claim, error) {
	var (
		claim store.Claim
		id    []byte
	)
	err := s.queryRow(ctx, `SELECT task_id, seq, digest FROM parley_claims WHERE key = $1`, []any{sqlstore.ClaimKey(scope, key)}, &id, &claim.Seq, &claim.Digest)
	if err != nil {
		return nil, err
	}
	claim.TaskID = string(id)
	return &claim, nil
}

// Expired implements [store.Tasks].
func (s *Store) Expired(ctx context.Context, agent string, limit int) (ids []string, err error) {
	var id []byte
	err = s.query(ctx, `SELECT id FROM parley_tasks WHERE agent = $1 AND lease <= now() ORDER BY lease LIMIT $2`, []any{raw(agent), limit}, []any{&id}, func() error {
		ids = append(ids, string(id))
		return nil
	})
	return ids, err
}

-- Strings that callers choose are bytea, as text cannot hold every one. Lists
-- and keys are named by digests. Times that Parley supplies are microseconds
-- since 1970; leases run on the database's clock.
--
-- Every change is one statement, so no lock is held while the database waits
-- for a replica. Locks are taken in one order, so replicas cannot deadlock:
-- idempotency keys, then tasks by (agent, id), each before its webhooks, then
-- counts. Whatever takes them in another order skips those that are held.

CREATE TABLE parley_tasks (
  n            bigint GENERATED ALWAYS AS IDENTITY (CACHE 100),
  updated      bigint NOT NULL,
  seq          bigint NOT NULL,
  epoch        bigint NOT NULL,
  covered      bigint NOT NULL, -- the last entry that the snapshot sums up, or 0
  first_last   bigint NOT NULL, -- the last entry in first
  lease        timestamptz,
  state        integer NOT NULL,
  finished     boolean NOT NULL,
  hooked       boolean NOT NULL, -- whether it ever had a webhook
  agent        bytea NOT NULL,
  id           bytea NOT NULL,
  tenant       bytea NOT NULL,
  owner        bytea NOT NULL,
  context      bytea NOT NULL,
  scope_list   bytea NOT NULL,
  context_list bytea NOT NULL,
  first        bytea, -- the first batch
  snapshot     bytea,
  PRIMARY KEY (id, agent)
) WITH (fillfactor = 90);
CREATE INDEX parley_tasks_by_scope ON parley_tasks (scope_list, state, updated, id);
CREATE INDEX parley_tasks_by_context ON parley_tasks (context_list, state, updated, id);
CREATE INDEX parley_tasks_by_lease ON parley_tasks (agent, lease) WHERE lease IS NOT NULL;

-- All batches but the first.
CREATE TABLE parley_log (
  task bigint,
  last bigint,
  data bytea,
  PRIMARY KEY (task, last)
);

-- Compressing a large value would hold up the commit that it shares.
ALTER TABLE parley_tasks ALTER first SET STORAGE EXTERNAL, ALTER snapshot SET STORAGE EXTERNAL;
ALTER TABLE parley_log ALTER data SET STORAGE EXTERNAL;

-- How many tasks each list has in each state. The count of a whole scope is
-- spread over slots, so that replicas do not queue for one row.
CREATE TABLE parley_counts (
  list  bytea,
  state integer,
  slot  integer,
  agent bytea, -- set for the list of a whole scope
  tasks bigint NOT NULL,
  PRIMARY KEY (list, state, slot)
) WITH (fillfactor = 90);
CREATE INDEX parley_counts_by_agent ON parley_counts (agent) WHERE agent IS NOT NULL;

CREATE TABLE parley_claims (
  key     bytea PRIMARY KEY,
  task    bigint NOT NULL,
  seq     bigint NOT NULL,
  task_id bytea NOT NULL,
  digest  bytea
);
CREATE INDEX parley_claims_by_task ON parley_claims (task);

CREATE TABLE parley_hooks (
  task          bigint,
  token         bigserial,
  cursor        bigint NOT NULL,
  head          bigint NOT NULL, -- the task's seq
  due           timestamptz NOT NULL, -- no lease is given before this
  failing_since bigint NOT NULL DEFAULT 0,
  failures      bigint NOT NULL DEFAULT 0,
  key           bytea, -- the SHA-256 of id
  id            bytea NOT NULL,
  agent         bytea NOT NULL,
  task_id       bytea NOT NULL,
  config        bytea,
  PRIMARY KEY (task, key)
);
CREATE INDEX parley_hooks_pending ON parley_hooks (agent, due) WHERE cursor < head;

CREATE TABLE parley_remembered (
  key     bytea PRIMARY KEY,
  expires timestamptz NOT NULL,
  value   bytea
);
CREATE INDEX parley_remembered_by_expiry ON parley_remembered (expires);

CREATE FUNCTION parley_after(micros bigint) RETURNS timestamptz LANGUAGE sql
RETURN clock_timestamp() + micros * interval '1 microsecond';

-- The channel on which an agent's commits are announced.
CREATE FUNCTION parley_channel(agent bytea) RETURNS text LANGUAGE sql STABLE
RETURN 'parley_' || left(encode(sha256(convert_to(current_schema(), 'UTF8') || '\x00'::bytea || agent), 'hex'), 32);

CREATE TYPE parley_delta AS (agent bytea, scope_list bytea, context_list bytea, state integer, tasks integer);

CREATE FUNCTION parley_count(deltas parley_delta[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  emptied tid[];
BEGIN
  WITH counted AS (
    INSERT INTO parley_counts AS c
    SELECT l.list, d.state, l.slot, l.agent, sum(d.tasks)
    FROM unnest(deltas) d,
      LATERAL (VALUES (d.scope_list, pg_backend_pid() % 16, d.agent), (nullif(d.context_list, d.scope_list), 0, NULL)) l (list, slot, agent)
    WHERE l.list IS NOT NULL
    GROUP BY 1, 2, 3, 4 HAVING sum(d.tasks) <> 0 ORDER BY 1, 2, 3
    ON CONFLICT (list, state, slot) DO UPDATE SET tasks = c.tasks + excluded.tasks
    RETURNING c.ctid, c.tasks
  )
  SELECT array_agg(ctid) INTO emptied FROM counted WHERE tasks = 0;
  IF emptied IS NOT NULL THEN
    DELETE FROM parley_counts WHERE ctid = ANY (emptied);
  END IF;
END $$;

-- The caller has locked the task.
CREATE FUNCTION parley_put_hook(task_n bigint, task_agent bytea, task_name bytea, task_seq bigint, hook_id bytea, hook_config bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO parley_hooks (task, cursor, head, due, key, id, agent, task_id, config)
  VALUES (task_n, task_seq, task_seq, clock_timestamp(), sha256(hook_id), hook_id, task_agent, task_name, hook_config)
  ON CONFLICT (task, key) DO UPDATE
  SET token = excluded.token, due = excluded.due, failures = 0, failing_since = 0, config = excluded.config;
END $$;

CREATE TYPE parley_write AS (
  agent bytea, id bytea, tenant bytea, owner bytea, context bytea, scope_list bytea, context_list bytea,
  state integer, finished boolean, updated bigint, seq bigint, epoch bigint, if_expired boolean,
  data bytea, entries bigint, snapshot bytea, next_epoch boolean, lease bigint,
  key bytea, digest bytea, hook_id bytea, hook_config bytea
);

-- Applies writes, which are sorted by (agent, id), and returns a row for each:
-- the task's new seq, or -1 for a conflict, -2 for an unknown task and -3 for
-- a key that is taken.
CREATE FUNCTION parley_commit(writes parley_write[]) RETURNS TABLE (outcome bigint, has_hooks boolean) LANGUAGE plpgsql AS $$
DECLARE
  w parley_write;
  t record;
  deltas parley_delta[];
  new_lease timestamptz;
BEGIN
  PERFORM pg_advisory_xact_lock(x'50524c59'::integer, bucket)
  FROM (SELECT DISTINCT get_byte(key, 0) AS bucket FROM unnest(writes) WHERE key IS NOT NULL ORDER BY 1) buckets;

  FOREACH w IN ARRAY writes LOOP
    <<write>> BEGIN
      has_hooks := w.hook_id IS NOT NULL;
      new_lease := CASE WHEN w.next_epoch THEN parley_after(nullif(w.lease, 0)) END;
      IF w.key IS NOT NULL THEN
        outcome := -3;
        EXIT write WHEN EXISTS (SELECT FROM parley_claims WHERE key = w.key);
      END IF;

      IF w.seq = 0 THEN
        outcome := -1;
        INSERT INTO parley_tasks VALUES (DEFAULT, w.updated, w.entries, w.next_epoch::integer,
          CASE WHEN w.snapshot IS NULL THEN 0 ELSE w.entries END, w.entries, new_lease, w.state, w.finished, has_hooks,
          w.agent, w.id, w.tenant, w.owner, w.context, w.scope_list, w.context_list, w.data, w.snapshot)
        ON CONFLICT DO NOTHING
        RETURNING n, 0::bigint AS seq, epoch, state, hooked, scope_list, context_list INTO t;
        EXIT write WHEN NOT FOUND;
        outcome := w.entries;
      ELSE
        outcome := -2;
        SELECT n, seq, epoch, lease, updated, state, hooked, scope_list, context_list INTO t
        FROM parley_tasks WHERE id = w.id AND agent = w.agent FOR UPDATE;
        EXIT write WHEN NOT FOUND;
        outcome := -1;
        EXIT write WHEN w.epoch <> t.epoch OR NOT (w.seq = t.seq OR w.seq = -1 AND w.updated >= t.updated);
        EXIT write WHEN w.if_expired AND (t.lease <= clock_timestamp()) IS NOT TRUE;
        outcome := t.seq + w.entries;
        has_hooks := has_hooks OR t.hooked;
        UPDATE parley_tasks SET seq = outcome, state = w.state, finished = w.finished, updated = w.updated, hooked = has_hooks,
          epoch = epoch + w.next_epoch::integer, lease = CASE WHEN w.next_epoch THEN new_lease ELSE lease END,
          covered = CASE WHEN w.snapshot IS NULL THEN covered ELSE outcome END, snapshot = coalesce(w.snapshot, snapshot)
        WHERE id = w.id AND agent = w.agent;
        INSERT INTO parley_log VALUES (t.n, outcome, w.data);
        deltas := deltas || (w.agent, t.scope_list, t.context_list, t.state, -1)::parley_delta;
        IF length(w.id) < 1000 THEN
          PERFORM pg_notify(parley_channel(w.agent), outcome || ' ' || encode(w.id, 'hex'));
        END IF;
      END IF;
      deltas := deltas || (w.agent, t.scope_list, t.context_list, w.state, 1)::parley_delta;

      IF w.key IS NOT NULL THEN
        INSERT INTO parley_claims VALUES (w.key, t.n, t.seq + 1, w.id, w.digest);
      END IF;
      IF w.hook_id IS NOT NULL THEN
        PERFORM parley_put_hook(t.n, w.agent, w.id, t.seq, w.hook_id, w.hook_config);
      END IF;
      IF has_hooks THEN
        UPDATE parley_hooks SET head = outcome, due = CASE WHEN cursor < head THEN due ELSE greatest(due, clock_timestamp()) END
        WHERE task = t.n;
        has_hooks := FOUND;
      END IF;
    END;
    RETURN NEXT;
  END LOOP;
  PERFORM parley_count(deltas);
END $$;

CREATE TYPE parley_progress AS (
  agent bytea, task_id bytea, id bytea, token bigint, cursor bigint, failures bigint, failing_since bigint, wait bigint
);

-- Records the progress of deliveries, which are sorted by (agent, task_id), and
-- returns for each whether its token was still good.
CREATE FUNCTION parley_settle(deliveries parley_progress[]) RETURNS SETOF boolean LANGUAGE plpgsql AS $$
DECLARE
  p parley_progress;
  task_n bigint;
BEGIN
  FOREACH p IN ARRAY deliveries LOOP
    SELECT n INTO task_n FROM parley_tasks WHERE id = p.task_id AND agent = p.agent FOR UPDATE;
    UPDATE parley_hooks SET cursor = p.cursor, failures = p.failures, failing_since = p.failing_since, due = parley_after(p.wait)
    WHERE task = task_n AND key = sha256(p.id) AND token = p.token;
    RETURN NEXT FOUND;
  END LOOP;
END $$;

CREATE FUNCTION parley_remember(value_key bytea, new_value bytea, ttl bigint, OUT held bytea, OUT stored boolean) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO parley_remembered AS r VALUES (value_key, coalesce(parley_after(nullif(ttl, 0)), 'infinity'), new_value)
  ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value WHERE r.expires <= clock_timestamp();
  stored := FOUND;
  SELECT value INTO held FROM parley_remembered WHERE key = value_key;
  -- Each new value clears away more old ones than it adds.
  IF stored THEN
    DELETE FROM parley_remembered
    WHERE key = ANY (ARRAY(SELECT key FROM parley_remembered WHERE expires <= now() ORDER BY expires LIMIT 16 FOR UPDATE SKIP LOCKED));
  END IF;
END $$;

CREATE FUNCTION parley_prune(of_agent bytea, before bigint, most bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  l record;
  t record;
  deltas parley_delta[] := '{}';
BEGIN
  FOR l IN SELECT DISTINCT list, state FROM parley_counts WHERE agent = of_agent LOOP
    FOR t IN
      SELECT n, id, context_list FROM parley_tasks
      WHERE scope_list = l.list AND state = l.state AND updated < before AND finished
        AND NOT (hooked AND EXISTS (SELECT FROM parley_hooks WHERE task = n AND cursor < head OFFSET 0))
      ORDER BY updated LIMIT most - cardinality(deltas) FOR UPDATE SKIP LOCKED
    LOOP
      DELETE FROM parley_tasks WHERE id = t.id AND agent = of_agent;
      DELETE FROM parley_log WHERE task = t.n;
      DELETE FROM parley_claims WHERE task = t.n;
      DELETE FROM parley_hooks WHERE task = t.n;
      deltas := deltas || (of_agent, l.list, t.context_list, l.state, -1)::parley_delta;
    END LOOP;
    EXIT WHEN cardinality(deltas) = most;
  END LOOP;
  PERFORM parley_count(deltas);
  RETURN cardinality(deltas);
END $$;

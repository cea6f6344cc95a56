-- Times are microseconds since 1970. Lists and keys are named by digests.

CREATE TABLE tasks (
  n            INTEGER PRIMARY KEY,
  agent        TEXT NOT NULL,
  id           TEXT NOT NULL,
  tenant       TEXT NOT NULL,
  owner        TEXT NOT NULL,
  context      TEXT NOT NULL,
  scope_list   BLOB NOT NULL,
  context_list BLOB NOT NULL,
  state        INTEGER NOT NULL,
  finished     INTEGER NOT NULL,
  updated      INTEGER NOT NULL,
  seq          INTEGER NOT NULL,
  epoch        INTEGER NOT NULL,
  lease        INTEGER NOT NULL, -- when it runs out, or 0 for none
  hooked       INTEGER NOT NULL, -- whether it ever had a webhook
  covered      INTEGER NOT NULL, -- the last entry that the snapshot sums up, or 0
  first_last   INTEGER NOT NULL, -- the last entry in first, or 0
  first        BLOB              -- the first batch, if it is small
);
CREATE UNIQUE INDEX tasks_by_id ON tasks (id, agent);
CREATE INDEX tasks_by_scope ON tasks (scope_list, state, updated, id);
CREATE INDEX tasks_by_context ON tasks (context_list, state, updated, id);
CREATE INDEX tasks_by_lease ON tasks (agent, lease) WHERE lease > 0;

-- All other batches, and with last = 0 the snapshot, cut into parts.
CREATE TABLE log (
  task  INTEGER NOT NULL,
  last  INTEGER NOT NULL,
  start INTEGER NOT NULL, -- the offset of this part
  size  INTEGER NOT NULL, -- of all parts
  data  BLOB
);
CREATE UNIQUE INDEX log_by_task ON log (task, last, start);

-- How many tasks each list has in each state.
CREATE TABLE counts (
  list  BLOB NOT NULL,
  state INTEGER NOT NULL,
  agent TEXT, -- set for the list of a whole scope
  tasks INTEGER NOT NULL,
  PRIMARY KEY (list, state)
) WITHOUT ROWID;
CREATE INDEX counts_by_agent ON counts (agent) WHERE agent IS NOT NULL;

CREATE TABLE claims (
  key    BLOB PRIMARY KEY,
  task   INTEGER NOT NULL,
  seq    INTEGER NOT NULL,
  digest BLOB
) WITHOUT ROWID;
CREATE INDEX claims_by_task ON claims (task);

CREATE TABLE hooks (
  task          INTEGER NOT NULL,
  id            TEXT NOT NULL,
  agent         TEXT NOT NULL,
  token         INTEGER NOT NULL,
  cursor        INTEGER NOT NULL,
  head          INTEGER NOT NULL, -- the task's seq
  due           INTEGER NOT NULL, -- no lease is given before this
  failures      INTEGER NOT NULL,
  failing_since INTEGER NOT NULL,
  config        BLOB,
  UNIQUE (task, id)
);
CREATE INDEX hooks_pending ON hooks (agent, due) WHERE cursor < head;
CREATE INDEX hooks_by_due ON hooks (due);

CREATE TABLE remembered (
  key     BLOB NOT NULL UNIQUE,
  expires INTEGER NOT NULL,
  value   BLOB
);
CREATE INDEX remembered_by_expiry ON remembered (expires);

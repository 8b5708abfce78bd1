-- Format 1. docs/sqlite-format.md explains each column.

CREATE TABLE counters (
    highest_removed_id INTEGER NOT NULL,
    filed_through_id   INTEGER NOT NULL,
    last_version       INTEGER NOT NULL
);
INSERT INTO counters VALUES (0, 0, 0);

CREATE TABLE queues (
    id     INTEGER PRIMARY KEY,
    name   TEXT NOT NULL UNIQUE,
    paused INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE messages (
    id       INTEGER PRIMARY KEY,
    queue    INTEGER NOT NULL,
    state    INTEGER NOT NULL, -- 0 waiting, 1 in flight, 2 dead
    at       INTEGER NOT NULL, -- by state: the deadline, the lease's end, 0
    role     INTEGER NOT NULL, -- 0 live, 1 cancelled, 2 superseded, 3 dead, 4 cancelled and replaced
    filed    INTEGER NOT NULL, -- whether by_group covers it yet
    token    INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    deadline INTEGER NOT NULL,
    wanted   INTEGER NOT NULL,
    key      TEXT,
    grp      TEXT,
    error    TEXT,
    repeat   BLOB,
    payload  BLOB              -- NULL when it is in large_payloads
);
CREATE INDEX by_time ON messages (queue, state, at);
CREATE UNIQUE INDEX by_key ON messages (key, queue, iif(role <= 1, 1, NULL)) WHERE key IS NOT NULL;
CREATE INDEX by_group ON messages (grp, queue, role, iif(role = 3, 0, deadline)) WHERE grp IS NOT NULL AND filed;

CREATE TABLE large_payloads (
    id      INTEGER PRIMARY KEY,
    payload BLOB NOT NULL
);

CREATE TABLE rules (
    queue   INTEGER NOT NULL,
    grp     TEXT NOT NULL,
    version INTEGER NOT NULL,
    bytes   BLOB NOT NULL,
    PRIMARY KEY (queue, grp)
) WITHOUT ROWID;

CREATE TABLE passes (
    queue            INTEGER NOT NULL,
    grp              TEXT NOT NULL,
    pass             INTEGER NOT NULL,
    through_deadline INTEGER NOT NULL,
    through_id       INTEGER NOT NULL,
    PRIMARY KEY (queue, grp)
) WITHOUT ROWID;

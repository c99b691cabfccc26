-- Times are Unix nanoseconds, and 0 is "never". Spans of one kind do not touch.
-- This machine's number is 0; the hub has the same table for many machines.
-- Time that is neither a presence nor watched is a gap, so an agent that dies
-- leaves one without writing anything. Rows of kind 'gap' only say how far the
-- history reaches.
CREATE TABLE spans (
    machine  INTEGER NOT NULL,
    kind     TEXT    NOT NULL CHECK (kind IN ('presence', 'watched', 'gap', 'lent', 'offered')),
    start_ns INTEGER NOT NULL,
    end_ns   INTEGER NOT NULL CHECK (end_ns > start_ns),
    PRIMARY KEY (machine, kind, start_ns)
) STRICT, WITHOUT ROWID;

-- What the agent must still know after a restart.
CREATE TABLE memo (
    id                INTEGER PRIMARY KEY CHECK (id = 1),
    disturbed_today   INTEGER NOT NULL DEFAULT 0,
    last_disturbed_ns INTEGER NOT NULL DEFAULT 0,
    returns           INTEGER NOT NULL DEFAULT 0,
    predicted         INTEGER NOT NULL DEFAULT 0,
    loan_since_ns     INTEGER NOT NULL DEFAULT 0,
    read_bytes_per_s  REAL    NOT NULL DEFAULT 0,
    release_ns        INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO memo (id) VALUES (1);

-- What the hub has yet to hear. The history has changed from changed_ns on since
-- it was last read for sending, and from sending_ns on it was read but has not been
-- acknowledged. The owner erased it at forgotten_ns. Each sending takes the next serial.
CREATE TABLE outbox (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    changed_ns   INTEGER NOT NULL DEFAULT 0,
    sending_ns   INTEGER NOT NULL DEFAULT 0,
    forgotten_ns INTEGER NOT NULL DEFAULT 0,
    serial       INTEGER NOT NULL DEFAULT 0,
    acknowledged INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO outbox (id) VALUES (1);

-- What each user has asked for. A row goes when its wishes have run out. The
-- agent's own user is 0, whatever their number.
CREATE TABLE wishes (
    uid             INTEGER PRIMARY KEY,
    paused          INTEGER NOT NULL,
    paused_until_ns INTEGER NOT NULL,
    left_at_ns      INTEGER NOT NULL,
    back_at_ns      INTEGER NOT NULL,
    back_said_at_ns INTEGER NOT NULL
) STRICT;

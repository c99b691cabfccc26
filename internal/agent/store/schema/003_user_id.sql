-- A user is an opaque id, which on Unix is the uid in decimal. The agent's own
-- user is '0', whatever their id.
CREATE TABLE wishes_by_id (
    uid             TEXT    PRIMARY KEY,
    paused          INTEGER NOT NULL,
    paused_until_ns INTEGER NOT NULL,
    left_at_ns      INTEGER NOT NULL,
    back_at_ns      INTEGER NOT NULL,
    back_said_at_ns INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO wishes_by_id
SELECT CAST(uid AS TEXT), paused, paused_until_ns, left_at_ns, back_at_ns, back_said_at_ns FROM wishes;

DROP TABLE wishes;
ALTER TABLE wishes_by_id RENAME TO wishes;

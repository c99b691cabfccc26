-- The family is the same in a hub, its backups, and the hubs that were started from them.
ALTER TABLE fleet ADD COLUMN family INTEGER NOT NULL DEFAULT 0;

UPDATE fleet SET family = random() & 0xffffffff;

-- What must stay undone. The name is a machine's, or a token's hash. Each row is also
-- in a file beside the database, which going back to a backup does not replace.
CREATE TABLE erasures (
    name    TEXT    NOT NULL,
    kind    TEXT    NOT NULL CHECK (kind IN ('revoked', 'forgotten', 'erased', 'removed')),
    at_ns   INTEGER NOT NULL,
    mark_ns INTEGER NOT NULL,
    PRIMARY KEY (name, at_ns, kind)
) STRICT, WITHOUT ROWID;

INSERT INTO erasures SELECT lower(hex(hash)), 'revoked', revoked_ns, 0 FROM tokens WHERE revoked_ns != 0;

-- Where that file is. A backup has no home, only former ones.
CREATE TABLE folders (
    path TEXT NOT NULL,
    use  TEXT NOT NULL CHECK (use IN ('home', 'former', 'backups')),
    PRIMARY KEY (path, use) ON CONFLICT REPLACE
) STRICT, WITHOUT ROWID;

-- What people have done with reservations. A probe is a deed that can tell of a private desk.
CREATE TABLE audit (
    id          INTEGER PRIMARY KEY,
    at_ns       INTEGER NOT NULL,
    who         TEXT    NOT NULL,
    action      TEXT    NOT NULL,
    reservation TEXT    NOT NULL,
    holder      TEXT    NOT NULL,
    start_ns    INTEGER NOT NULL,
    end_ns      INTEGER NOT NULL,
    machines    INTEGER NOT NULL,
    private     INTEGER NOT NULL,
    probe       INTEGER NOT NULL
) STRICT;

CREATE INDEX audit_by_holder ON audit (holder, action, end_ns);
CREATE INDEX audit_of_probes ON audit (who, at_ns) WHERE probe;
CREATE INDEX audit_by_reservation ON audit (reservation);

-- Times are Unix nanoseconds, and 0 is "never".

-- The edition rises with each change that a running hub must read again.
CREATE TABLE fleet (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    edition   INTEGER NOT NULL DEFAULT 0,
    generated INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO fleet (id) VALUES (1);

-- A token is kept as its SHA-256. The name is an agent's machine, an enrolment's
-- room, or a person; the account is a person's in the batch system.
CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    hash       BLOB    NOT NULL UNIQUE,
    role       TEXT    NOT NULL,
    name       TEXT    NOT NULL,
    account    TEXT    NOT NULL,
    created_ns INTEGER NOT NULL,
    expires_ns INTEGER NOT NULL,
    revoked_ns INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX tokens_by_name ON tokens (name);

CREATE TABLE rooms (
    name    TEXT PRIMARY KEY,
    shared  INTEGER NOT NULL DEFAULT 0,
    zone    TEXT    NOT NULL DEFAULT '',
    wake_to TEXT    NOT NULL DEFAULT ''
) STRICT;

-- status is the JSON of the agent's latest report, and serial that of the last
-- extract with which the copy of its history was whole. A trace that ends at
-- trace_end_ns was imported at imported_ns.
CREATE TABLE machines (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    name         TEXT    NOT NULL UNIQUE,
    room         TEXT    NOT NULL REFERENCES rooms,
    instance     TEXT    NOT NULL DEFAULT '',
    status       TEXT    NOT NULL DEFAULT '',
    seen_ns      INTEGER NOT NULL DEFAULT 0,
    serial       INTEGER NOT NULL DEFAULT 0,
    imported_ns  INTEGER NOT NULL DEFAULT 0,
    trace_end_ns INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The same as an agent's table of this name.
CREATE TABLE spans (
    machine  INTEGER NOT NULL REFERENCES machines ON DELETE CASCADE,
    kind     TEXT    NOT NULL CHECK (kind IN ('presence', 'watched', 'gap', 'lent', 'offered')),
    start_ns INTEGER NOT NULL,
    end_ns   INTEGER NOT NULL CHECK (end_ns > start_ns),
    PRIMARY KEY (machine, kind, start_ns)
) STRICT, WITHOUT ROWID;

-- needs is the JSON of what the holder asked of each machine, and image is one part of it.
CREATE TABLE reservations (
    id         TEXT PRIMARY KEY,
    holder     TEXT    NOT NULL,
    account    TEXT    NOT NULL,
    start_ns   INTEGER NOT NULL,
    end_ns     INTEGER NOT NULL CHECK (end_ns > start_ns),
    chance     REAL    NOT NULL,
    needs      TEXT    NOT NULL,
    image      TEXT    NOT NULL,
    created_ns INTEGER NOT NULL
) STRICT;

-- One machine's part in a reservation. lost says why it cannot be counted on.
CREATE TABLE bookings (
    reservation TEXT    NOT NULL REFERENCES reservations ON DELETE CASCADE,
    machine     TEXT    NOT NULL,
    start_ns    INTEGER NOT NULL,
    end_ns      INTEGER NOT NULL,
    lost        TEXT    NOT NULL,
    PRIMARY KEY (reservation, machine)
) STRICT, WITHOUT ROWID;

CREATE INDEX bookings_by_machine ON bookings (machine, end_ns);

CREATE TRIGGER never_twice BEFORE INSERT ON bookings
WHEN EXISTS (SELECT 1 FROM bookings WHERE machine = new.machine AND end_ns > new.start_ns AND start_ns < new.end_ns)
BEGIN
    SELECT raise(ABORT, 'a machine would be booked twice');
END;

-- The catalogue. load_ns is a running mean over the loads that were timed.
CREATE TABLE images (
    name       TEXT PRIMARY KEY,
    source     TEXT    NOT NULL,
    sha256     TEXT    NOT NULL,
    size_bytes INTEGER NOT NULL,
    load_ns    INTEGER NOT NULL DEFAULT 0,
    timed      INTEGER NOT NULL DEFAULT 0
) STRICT;

-- One row for each machine that was wanted with an image. It names neither the
-- machine nor the user. ahead is set if the machine was reserved in advance.
CREATE TABLE image_requests (
    at_ns     INTEGER NOT NULL,
    image     TEXT    NOT NULL,
    length_ns INTEGER NOT NULL,
    hit       INTEGER NOT NULL,
    ahead     INTEGER NOT NULL
) STRICT;

CREATE INDEX image_requests_by_time ON image_requests (at_ns);

-- What each machine should have, with the image as it was listed then.
CREATE TABLE orders (
    machine     TEXT PRIMARY KEY,
    ticket      TEXT    NOT NULL,
    image       TEXT    NOT NULL,
    source      TEXT    NOT NULL,
    sha256      TEXT    NOT NULL,
    size_bytes  INTEGER NOT NULL,
    reason      TEXT    NOT NULL,
    given_ns    INTEGER NOT NULL,
    done        INTEGER NOT NULL,
    reservation TEXT    NOT NULL,
    start_ns    INTEGER NOT NULL,
    begun       INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

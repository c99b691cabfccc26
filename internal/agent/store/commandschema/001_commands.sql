-- The key of the hashes below. It has one row.
CREATE TABLE salt (value BLOB NOT NULL) STRICT;
INSERT INTO salt VALUES (randomblob(32));

-- Runs that succeeded, in order. A run that is under way, or whose sublet was
-- killed, has no run_ns.
CREATE TABLE runs (
	id      INTEGER PRIMARY KEY,
	command BLOB NOT NULL,
	folder  BLOB NOT NULL,
	run_ns  INTEGER CHECK (run_ns > 0)
) STRICT;
CREATE INDEX runs_by_command ON runs (command);

-- What the jobs of one submission share. Lists of words end each in a zero byte.
CREATE TABLE submissions (
	id           INTEGER PRIMARY KEY,
	dir          TEXT NOT NULL,
	env          BLOB NOT NULL,
	-- The umask and resource limits, as JSON.
	limits       TEXT NOT NULL,
	submitted_ns INTEGER NOT NULL
) STRICT;

CREATE TABLE jobs (
	id            INTEGER PRIMARY KEY AUTOINCREMENT,
	submission    INTEGER NOT NULL REFERENCES submissions,
	-- The uid is empty for a job that runs as the agent's own user.
	uid           TEXT NOT NULL,
	command       BLOB NOT NULL,
	name          TEXT NOT NULL,
	priority      INTEGER NOT NULL,
	cores         INTEGER NOT NULL,
	memory_bytes  INTEGER NOT NULL,
	gpus          INTEGER NOT NULL,
	time_ns       INTEGER NOT NULL,
	retries       INTEGER NOT NULL,
	terminate     INTEGER NOT NULL,
	signal        INTEGER NOT NULL,
	grace_ns      INTEGER NOT NULL,
	log_cap_bytes INTEGER NOT NULL,
	-- A job of `sublet run` is attached until it has finished.
	attached      INTEGER NOT NULL,

	state         TEXT NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'running', 'frozen', 'done', 'failed', 'cancelled')),
	reason        TEXT NOT NULL DEFAULT '',
	restarted     TEXT NOT NULL DEFAULT '',
	-- Blocked is set while a dependency has yet to succeed.
	blocked       INTEGER NOT NULL DEFAULT 0,
	-- Keeper numbers the attempt that may have processes, and is 0 if none may.
	keeper        INTEGER NOT NULL DEFAULT 0,
	cards         BLOB NOT NULL DEFAULT x'',
	attempts      INTEGER NOT NULL DEFAULT 0,
	failures      INTEGER NOT NULL DEFAULT 0,
	exit_status   INTEGER,
	-- The latest attempt had run for ran_ns at changed_ns.
	ran_ns        INTEGER NOT NULL DEFAULT 0,
	changed_ns    INTEGER NOT NULL,
	started_ns    INTEGER NOT NULL DEFAULT 0,
	ended_ns      INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX jobs_ready ON jobs (priority DESC, id) WHERE state = 'waiting' AND NOT blocked;
CREATE INDEX jobs_kept ON jobs (id) WHERE keeper > 0;
CREATE INDEX jobs_attached ON jobs (id) WHERE attached;
CREATE INDEX jobs_by_state ON jobs (state, ended_ns);
CREATE INDEX jobs_failed ON jobs (uid, ended_ns) WHERE state = 'failed';
CREATE INDEX jobs_by_submission ON jobs (submission);

CREATE TABLE dependencies (
	job   INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
	after INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
	PRIMARY KEY (job, after)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependents ON dependencies (after);

-- The triggers keep these counts, so that a summary reads no job.
CREATE TABLE counts (
	uid   TEXT NOT NULL,
	state TEXT NOT NULL,
	jobs  INTEGER NOT NULL,
	PRIMARY KEY (uid, state)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER count_added AFTER INSERT ON jobs BEGIN
	INSERT INTO counts VALUES (new.uid, new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER count_changed AFTER UPDATE OF state ON jobs WHEN old.state != new.state BEGIN
	UPDATE counts SET jobs = jobs - 1 WHERE uid = old.uid AND state = old.state;
	INSERT INTO counts VALUES (new.uid, new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER count_removed AFTER DELETE ON jobs BEGIN
	UPDATE counts SET jobs = jobs - 1 WHERE uid = old.uid AND state = old.state;
END;

-- The slots that the latest `sublet agent` was given. It has one row.
CREATE TABLE settings (slots INTEGER NOT NULL) STRICT;
INSERT INTO settings VALUES (0);

-- The spans of machine 1 are the seed: a past that this agent did not watch.

-- erased_ns is when the owner last erased the history. Unlike forgotten_ns it stays,
-- so that a hub which has gone back to a backup hears of it again.
ALTER TABLE outbox ADD COLUMN erased_ns INTEGER NOT NULL DEFAULT 0;

UPDATE outbox SET erased_ns = forgotten_ns;

-- These count the part of returns and predicted that followed leases in which nothing ran.
ALTER TABLE memo ADD COLUMN unused_returns INTEGER NOT NULL DEFAULT 0;
ALTER TABLE memo ADD COLUMN unused_predicted INTEGER NOT NULL DEFAULT 0;

UPDATE memo SET unused_returns = returns, unused_predicted = predicted
WHERE NOT EXISTS (SELECT 1 FROM spans WHERE kind = 'lent');

-- Serials start at random, so that a hub cannot take a reinstalled machine's for those
-- of the history before it.
UPDATE outbox SET serial = (random() & 0xffffffff) << 20 WHERE serial = 0;

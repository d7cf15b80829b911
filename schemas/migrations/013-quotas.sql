-- For the API to count what has a limit without reading what has none.
CREATE INDEX ON sessions (sandbox_id, id) WHERE state IN ('pending', 'open');
CREATE INDEX ON snapshots (org_id, id) WHERE label IS NOT NULL AND cached_at IS NULL;

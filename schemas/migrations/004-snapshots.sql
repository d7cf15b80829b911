-- A row is what keeps a snapshot in the store: the collector takes whatever has none.
CREATE TABLE snapshots (
    id text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    -- No foreign key: a labelled snapshot outlives its sandbox.
    sandbox_id text COLLATE "C" NOT NULL,
    parent_id text COLLATE "C",
    -- 'full', or 'disk' if it has no memory.
    type text NOT NULL,
    -- 'creating' until it is sealed on its node, then 'ready'; or 'failed'.
    state text NOT NULL DEFAULT 'creating',
    -- The kind of operation that took it, without `_sandbox`; or 'rolling' or 'superseded'.
    origin text NOT NULL DEFAULT 'checkpoint',
    label text,
    -- Set if it is of a builder's sandbox: when a build last used it. Its label is its cache key.
    cached_at timestamptz,
    -- Where it was taken, and so the only place that has it until it is durable.
    node_id text COLLATE "C" NOT NULL,
    machine text,
    durable boolean NOT NULL DEFAULT false,
    stored_bytes bigint,
    failure text,
    template text,
    template_digest text,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    -- E2B's snapshots pass their sandbox's environment on.
    env jsonb,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON snapshots (org_id, id);
CREATE INDEX ON snapshots (org_id, id) WHERE label IS NOT NULL AND cached_at IS NULL;
CREATE INDEX ON snapshots (sandbox_id, id);
CREATE INDEX ON snapshots (parent_id);
CREATE INDEX ON snapshots (label) WHERE cached_at IS NOT NULL;

-- Deletes a snapshot's row, and keeps the tree whole by giving its children to its parent.
CREATE FUNCTION forget_snapshot(doomed text) RETURNS void LANGUAGE sql AS $$
    WITH gone AS (DELETE FROM snapshots WHERE id = doomed RETURNING parent_id)
    UPDATE snapshots SET parent_id = gone.parent_id FROM gone WHERE snapshots.parent_id = doomed
$$;

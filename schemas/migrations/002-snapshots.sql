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
    label text,
    -- Where it was taken, and so the only place that has it until it is durable.
    node_id text COLLATE "C" NOT NULL,
    durable boolean NOT NULL DEFAULT false,
    stored_bytes bigint,
    failure text,
    template text,
    template_digest text,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON snapshots (org_id, id);
CREATE INDEX ON snapshots (sandbox_id, id);

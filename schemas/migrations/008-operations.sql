-- The operations of a sandbox run one at a time, in the order of `position`.
CREATE TABLE operations (
    id text COLLATE "C" PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    org_id text NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    kind text NOT NULL,
    arguments jsonb NOT NULL DEFAULT '{}',
    -- Why Berth itself began it: 'idle', 'lifetime', 'term', 'retention', 'rolling', 'closing',
    -- 'opening' or 'recovery'.
    cause text,
    state text NOT NULL DEFAULT 'queued',
    progress text NOT NULL DEFAULT 'queued',
    -- Whether it gave the sandbox a new generation, and so is told as sandbox.placed.
    activates boolean NOT NULL DEFAULT false,
    -- The state that it found the sandbox in, to which a VM that does not start leaves it.
    prior_state text,
    -- What the VM starts from, if it activates; otherwise the snapshot that it takes, if any.
    snapshot_id text COLLATE "C",
    snapshot_type text,
    error_code text,
    error text,
    result jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    completed_at timestamptz
);
CREATE INDEX ON operations (sandbox_id, position);
CREATE INDEX ON operations (sandbox_id, position) WHERE completed_at IS NULL;
CREATE INDEX ON operations (completed_at) WHERE completed_at IS NOT NULL;

-- {wake_on: [use], stages: [{clock, at_ms, action, extension_ms?}]}
CREATE FUNCTION default_idle_policy() RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT '{"wake_on": [],
             "stages": [{"clock": "access_idle", "at_ms": 21600000, "action": "suspend"}]}'::jsonb
$$;

ALTER TABLE sandboxes
    -- How a VM starts from `source`: 'template', 'full' (with its memory) or 'disk' (by booting).
    ADD source_type text NOT NULL DEFAULT 'template',
    -- The sandbox that it was forked from, and the snapshot that it was made from.
    ADD parent_id text COLLATE "C",
    ADD snapshot_id text COLLATE "C",
    -- Rises whenever the guest goes back in time, which voids every cursor into its output.
    ADD timeline bigint NOT NULL DEFAULT 0,
    -- The latest one: {snapshot_id, snapshot_created_at, cause, recovered_at}.
    ADD recovery jsonb,
    ADD idle_policy jsonb NOT NULL DEFAULT default_idle_policy(),
    ADD max_lifetime_ms bigint,
    ADD accessed_at timestamptz NOT NULL DEFAULT now(),
    ADD commanded_at timestamptz NOT NULL DEFAULT now(),
    ADD busy_at timestamptz NOT NULL DEFAULT now(),
    -- Paused or suspended without its user's asking, and so woken by any use.
    ADD dozing boolean NOT NULL DEFAULT false,
    -- Suspended because that node was closed, and woken when it opens.
    ADD wakes_with text COLLATE "C",
    ADD rolling boolean NOT NULL DEFAULT true,
    -- When a snapshot of it was last begun.
    ADD captured_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX ON sandboxes (parent_id) WHERE parent_id IS NOT NULL;

ALTER TABLE operations
    -- Why Berth itself began it: 'idle', 'lifetime', 'rolling', 'closing', 'opening' or 'recovery'.
    ADD cause text,
    -- The state that it found the sandbox in, to which a VM that does not start leaves it.
    ADD prior_state text,
    -- What the VM starts from, if it activates; otherwise the snapshot that it takes, if any.
    ADD snapshot_id text COLLATE "C",
    ADD snapshot_type text;

-- The kind of operation that took it, without `_sandbox`; or 'rolling'.
ALTER TABLE snapshots ADD origin text NOT NULL DEFAULT 'checkpoint';
CREATE INDEX ON snapshots (parent_id);

-- A closed node is given no sandboxes.
ALTER TABLE nodes
    ADD closed boolean NOT NULL DEFAULT false,
    -- When it was last closed or opened.
    ADD turned_at timestamptz NOT NULL DEFAULT now();

-- Deletes a snapshot's row, and keeps the tree whole by giving its children to its parent.
CREATE FUNCTION forget_snapshot(doomed text) RETURNS void LANGUAGE sql AS $$
    WITH gone AS (DELETE FROM snapshots WHERE id = doomed RETURNING parent_id)
    UPDATE snapshots SET parent_id = gone.parent_id FROM gone WHERE snapshots.parent_id = doomed
$$;

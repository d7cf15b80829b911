-- What has become of the disk of a VM that has ended: 'kept' from when `source` is set to a snapshot
-- of it until the node reports the end; 'missing' if the sandbox has been set back without it.
ALTER TABLE sandboxes ADD COLUMN last_disk text;

-- Every recovery so far went back to a snapshot.
UPDATE sandboxes SET recovery = recovery
    || '{"source": "snapshot", "lost": "everything since the snapshot was taken"}'
    WHERE recovery IS NOT NULL;

-- Why the node cannot start, capture or connect a sandbox; NULL if it can.
ALTER TABLE leases ADD COLUMN fault text, DROP COLUMN keeperless;

CREATE INDEX ON snapshots (node_id) WHERE NOT durable;

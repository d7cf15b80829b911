-- What happened to the sandbox's disk after its VM ended unexpectedly. 'kept' means that the disk was
-- saved as a snapshot, which is now `source`, and that the node has not yet reported the VM's end.
-- 'missing' means that the sandbox had to be recovered without the disk.
ALTER TABLE sandboxes ADD COLUMN last_disk text;

-- Before this migration, every recovery restarted the sandbox from a snapshot, not from its own disk.
UPDATE sandboxes SET recovery = recovery
    || '{"source": "snapshot", "lost": "everything since the snapshot was taken"}'
    WHERE recovery IS NOT NULL;

-- `fault` says why the node cannot start sandboxes, take their snapshots or connect them to the
-- network. It is NULL while the node is healthy.
ALTER TABLE leases ADD COLUMN fault text, DROP COLUMN keeperless;

CREATE INDEX ON snapshots (node_id) WHERE NOT durable;

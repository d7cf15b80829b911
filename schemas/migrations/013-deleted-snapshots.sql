-- A snapshot can be deleted while it is still a sandbox's source. This table records the parent of
-- such a snapshot, which then becomes the parent of the sandbox's next snapshot. A row is removed
-- once no sandbox has that snapshot as its source.
CREATE TABLE deleted_snapshots (
    id text COLLATE "C" PRIMARY KEY,
    parent_id text COLLATE "C" NOT NULL
);
CREATE INDEX ON deleted_snapshots (parent_id);

CREATE OR REPLACE FUNCTION forget_snapshot(doomed text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    parent text;
BEGIN
    DELETE FROM snapshots WHERE id = doomed RETURNING parent_id INTO parent;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE snapshots SET parent_id = parent WHERE parent_id = doomed;
    IF parent IS NULL THEN
        DELETE FROM deleted_snapshots WHERE parent_id = doomed;
        RETURN;
    END IF;
    UPDATE deleted_snapshots SET parent_id = parent WHERE parent_id = doomed;
    IF is_a_source(doomed) THEN
        INSERT INTO deleted_snapshots VALUES (doomed, parent);
    END IF;
END $$;

-- Returns `source` if that snapshot exists. If it has been deleted, returns its nearest ancestor that
-- still exists, or NULL if there is none.
CREATE FUNCTION nearest_snapshot(source text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT id FROM snapshots WHERE id = source COLLATE "C"),
                    (SELECT parent_id FROM deleted_snapshots WHERE id = source COLLATE "C"));
END $$;

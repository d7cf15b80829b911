CREATE INDEX ON sandboxes (org_id, name) WHERE name IS NOT NULL AND state <> 'deleted';

-- Whether another sandbox of the organization has the name. The lock lasts until the caller commits,
-- and the function is volatile, so it sees what the previous holder of the lock has inserted.
CREATE FUNCTION name_is_taken(org text, wanted text, own_id text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(org), hashtext(wanted));
    RETURN EXISTS (SELECT FROM sandboxes WHERE org_id = org AND name = wanted AND state <> 'deleted'
                   AND id <> own_id COLLATE "C");
END $$;

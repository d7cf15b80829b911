-- The policy of the release's build, which also applies to its start command.
ALTER TABLE template_releases ADD COLUMN network_policy jsonb;

-- The policy under which a template's disk boots for its base snapshot: that of its release, or
-- until it has one, that of the build's sandbox.
CREATE FUNCTION start_policy(disk_id text) RETURNS TABLE (org_id text, network_policy jsonb)
LANGUAGE sql STABLE AS $$
    SELECT org_id, network_policy FROM (
        SELECT org_id, network_policy, 1 priority FROM template_releases WHERE snapshot_id = disk_id
        UNION ALL
        SELECT org_id, network_policy, 2 FROM sandboxes
        WHERE source = disk_id AND attempt_id IS NOT NULL AND state <> 'deleted') candidates
    ORDER BY priority, network_policy IS NULL LIMIT 1
$$;

-- If the build failed because an image has ONBUILD triggers that the recipe lacks: {image: [trigger]}.
ALTER TABLE builds ADD COLUMN triggers jsonb;

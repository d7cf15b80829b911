-- A pool is of a tag, which it follows, or of one release, or of a snapshot; and goes when that does.
CREATE TABLE pools (
    id text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL,
    name text COLLATE "C",
    tag text,
    digest text,
    snapshot_id text COLLATE "C" REFERENCES snapshots ON DELETE CASCADE,
    -- NULL for the size of what it is of.
    vcpu integer,
    memory_mib integer,
    disk_mib integer,
    minimum integer NOT NULL,
    maximum integer NOT NULL,
    FOREIGN KEY (org_id, name, tag) REFERENCES template_tags ON DELETE CASCADE,
    FOREIGN KEY (org_id, name, digest) REFERENCES template_releases ON DELETE CASCADE
);

-- Each pool with the kind of VM that it now stands for. The arguments describe the default pool.
CREATE FUNCTION pool_kinds(default_name text, default_tag text, default_count integer)
RETURNS TABLE (id text, org_id text, template text, snapshot_id text, source text, source_type text,
               vcpu integer, memory_mib integer, disk_mib integer, minimum integer, maximum integer)
LANGUAGE sql STABLE AS $$
    SELECT p.id, p.org_id, p.name || coalesce(':' || p.tag, '@sha256:' || p.digest), p.snapshot_id,
           coalesce(s.id, r.snapshot_id),
           coalesce(s.type, 'template'), coalesce(p.vcpu, r.vcpu, s.vcpu),
           coalesce(p.memory_mib, r.memory_mib, s.memory_mib),
           coalesce(p.disk_mib, r.disk_mib, s.disk_mib), p.minimum, p.maximum
    FROM (SELECT * FROM pools UNION ALL
          SELECT 'default', '', default_name, default_tag, NULL, NULL, NULL, NULL, NULL,
                 default_count, default_count WHERE default_count > 0) p
    LEFT JOIN template_tags t ON (t.org_id, t.name, t.tag) = (p.org_id, p.name, p.tag)
    LEFT JOIN template_releases r
        ON (r.org_id, r.name, r.digest) = (p.org_id, p.name, coalesce(p.digest, t.digest))
    LEFT JOIN snapshots s ON s.id = p.snapshot_id
    WHERE coalesce(s.id, r.snapshot_id) IS NOT NULL
$$;

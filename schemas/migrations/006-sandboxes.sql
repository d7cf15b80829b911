-- {wake_on: [use], stages: [{clock, at_ms, action, extension_ms?}]}
CREATE FUNCTION default_idle_policy() RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT '{"wake_on": [],
             "stages": [{"clock": "access_idle", "at_ms": 21600000, "action": "suspend"}]}'::jsonb
$$;

CREATE TABLE sandboxes (
    id text COLLATE "C" PRIMARY KEY,
    -- No foreign key: no organization is ever deleted, and every create would lock its row.
    org_id text NOT NULL,
    name text,
    -- Set for a sandbox that a builder made, which is in no listing and ends with the attempt.
    attempt_id text,
    state text NOT NULL,
    desired text NOT NULL,
    failure text,
    revision bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL DEFAULT 0,
    -- Rises whenever the guest goes back in time, which voids every cursor into its output.
    timeline bigint NOT NULL DEFAULT 0,
    -- The latest one: {snapshot_id, snapshot_created_at, cause, recovered_at}.
    recovery jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),

    -- Set exactly while the sandbox takes up room on a node.
    node_id text COLLATE "C",
    runtime text,
    accelerator text,
    machine text,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,

    template text,
    template_digest text,
    -- The sandbox that it was forked from, and the snapshot that it was made from.
    parent_id text COLLATE "C",
    snapshot_id text COLLATE "C",
    -- What its next VM starts from, and how: 'template', 'full' (with its memory) or 'disk' (by booting).
    source text COLLATE "C" NOT NULL,
    source_type text NOT NULL DEFAULT 'template',
    -- The last of its sources that was durable. It stays stored even without a row of its own, since
    -- the sandbox goes back to it if its node is lost.
    durable_source text COLLATE "C",
    durable_source_type text,

    env jsonb NOT NULL,
    metadata jsonb NOT NULL,
    network_policy jsonb,
    -- Its network settings in E2B's form, if they were given so.
    e2b jsonb,

    idle_policy jsonb NOT NULL DEFAULT default_idle_policy(),
    accessed_at timestamptz NOT NULL DEFAULT now(),
    commanded_at timestamptz NOT NULL DEFAULT now(),
    busy_at timestamptz NOT NULL DEFAULT now(),
    -- Paused or suspended without its user's asking, and so woken by any use.
    dozing boolean NOT NULL DEFAULT false,
    -- Suspended because that node was closed, and woken when it opens.
    wakes_with text COLLATE "C",
    max_lifetime_ms bigint,
    -- A term is how long it may run before `term_action` (delete, suspend or stop) befalls it,
    -- however much it is used.
    term_ms bigint,
    term_action text NOT NULL DEFAULT 'delete',
    term_ends_at timestamptz,
    -- How long it is kept once it has come to rest, suspended or stopped; and when that was.
    retention_ms bigint,
    rested_at timestamptz,
    -- No deadline of its falls before this.
    check_at timestamptz,

    rolling boolean NOT NULL DEFAULT true,
    -- When a snapshot of it was last begun; and that again, if it is owed a rolling checkpoint.
    captured_at timestamptz NOT NULL DEFAULT now(),
    unsaved_since timestamptz
);

-- Where few rows are left undeleted, the planner takes any index of those for a cheap way to find
-- one by its id. So each but the first has a further condition, which rules that out.
CREATE INDEX ON sandboxes (org_id, id) WHERE state <> 'deleted';
CREATE INDEX ON sandboxes (state, org_id) WHERE state <> 'deleted' AND attempt_id IS NULL;
CREATE INDEX ON sandboxes (source) WHERE source IS NOT NULL AND state <> 'deleted';
CREATE INDEX ON sandboxes (durable_source) WHERE durable_source IS NOT NULL AND state <> 'deleted';
CREATE INDEX ON sandboxes (attempt_id) WHERE attempt_id IS NOT NULL AND state <> 'deleted';
CREATE INDEX ON sandboxes USING gin (metadata jsonb_path_ops) WITH (fastupdate = off)
    WHERE metadata <> '{}' AND state <> 'deleted';
CREATE INDEX ON sandboxes (node_id) WHERE node_id IS NOT NULL;
CREATE INDEX ON sandboxes (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX ON sandboxes (wakes_with) WHERE wakes_with IS NOT NULL;
CREATE INDEX ON sandboxes (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX ON sandboxes (unsaved_since) WHERE unsaved_since IS NOT NULL;
CREATE INDEX ON sandboxes (updated_at) WHERE state = 'deleted';

-- Keeps what each node has handed out and each organization has, so that nothing need add it up.
CREATE FUNCTION account() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    more integer = (NEW.state <> 'deleted')::int - ((OLD.state <> 'deleted') IS true)::int;
    more_vcpu integer = 0;
    more_memory_mib integer = 0;
    refusal text;
BEGIN
    -- Here, and not before the insert, so that each row of a statement counts those before it.
    IF more > 0 THEN
        refusal = sandbox_quota_refusal(NEW.org_id, more);
        IF refusal IS NOT NULL THEN
            RAISE configuration_limit_exceeded USING MESSAGE = refusal;
        END IF;
    END IF;
    IF (OLD.node_id, OLD.vcpu, OLD.memory_mib) IS DISTINCT FROM (NEW.node_id, NEW.vcpu, NEW.memory_mib) THEN
        IF OLD.node_id IS NOT NULL THEN
            UPDATE nodes SET used_vcpu = used_vcpu - OLD.vcpu,
                             used_memory_mib = used_memory_mib - OLD.memory_mib WHERE id = OLD.node_id;
            more_vcpu = -OLD.vcpu;
            more_memory_mib = -OLD.memory_mib;
        END IF;
        IF NEW.node_id IS NOT NULL THEN
            UPDATE nodes SET used_vcpu = used_vcpu + NEW.vcpu,
                             used_memory_mib = used_memory_mib + NEW.memory_mib WHERE id = NEW.node_id;
            more_vcpu = more_vcpu + NEW.vcpu;
            more_memory_mib = more_memory_mib + NEW.memory_mib;
        END IF;
    END IF;
    IF more = 0 AND more_vcpu = 0 AND more_memory_mib = 0 THEN
        RETURN NULL;
    END IF;
    UPDATE org_tallies SET sandboxes = sandboxes + more, vcpu = vcpu + more_vcpu,
                           memory_mib = memory_mib + more_memory_mib
        WHERE org_id = NEW.org_id AND process = pg_backend_pid();
    IF NOT FOUND THEN
        INSERT INTO org_tallies VALUES (NEW.org_id, pg_backend_pid(), more, more_vcpu, more_memory_mib);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER account AFTER INSERT OR UPDATE OF state, node_id, vcpu, memory_mib ON sandboxes
    FOR EACH ROW EXECUTE FUNCTION account();

CREATE FUNCTION note_durable_source() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM snapshots WHERE id = NEW.source AND durable) THEN
        NEW.durable_source = NEW.source;
        NEW.durable_source_type = NEW.source_type;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER note_durable_source BEFORE INSERT OR UPDATE OF source ON sandboxes FOR EACH ROW
    WHEN (NEW.source_type <> 'template') EXECUTE FUNCTION note_durable_source();

-- Whether a sandbox would start from a snapshot or template image, or fall back to it.
CREATE FUNCTION is_a_source(image text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM sandboxes WHERE source = image COLLATE "C" AND state <> 'deleted')
        OR EXISTS (SELECT FROM sandboxes WHERE durable_source = image COLLATE "C" AND state <> 'deleted');
END $$;

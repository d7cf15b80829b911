CREATE TABLE orgs (
    id text PRIMARY KEY,
    name text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id text PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    name text NOT NULL,
    secret_hash text NOT NULL UNIQUE,
    operator boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A key stands for one UUID, from which the ids of whatever its request makes are derived.
CREATE TABLE idempotency_keys (
    org_id text NOT NULL,
    key_hash text NOT NULL,
    request_hash text NOT NULL,
    uuid text NOT NULL,
    reply json,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, key_hash)
);
CREATE INDEX ON idempotency_keys (created_at);

-- In both template tables an org_id of '' marks a built-in template.
CREATE TABLE template_releases (
    org_id text NOT NULL,
    name text COLLATE "C" NOT NULL,
    digest text NOT NULL,
    snapshot_id text NOT NULL,
    description text,
    size_bytes bigint NOT NULL,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    built_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, name, digest)
);

CREATE TABLE template_tags (
    org_id text NOT NULL,
    name text COLLATE "C" NOT NULL,
    tag text NOT NULL,
    digest text NOT NULL,
    PRIMARY KEY (org_id, name, tag),
    FOREIGN KEY (org_id, name, digest) REFERENCES template_releases ON DELETE CASCADE
);

CREATE TABLE nodes (
    id text COLLATE "C" PRIMARY KEY,
    incarnation text NOT NULL,
    data_address text NOT NULL,
    runtime text NOT NULL,
    accelerator text NOT NULL,
    runtime_reason text NOT NULL,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    used_vcpu integer NOT NULL DEFAULT 0,
    used_memory_mib integer NOT NULL DEFAULT 0,
    warm jsonb NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE sandboxes (
    id text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    name text,
    state text NOT NULL,
    desired text NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    generation bigint NOT NULL DEFAULT 0,
    -- Set exactly while the sandbox takes up room on a node.
    node_id text COLLATE "C",
    runtime text,
    accelerator text,
    template text,
    template_digest text,
    -- The snapshot or template image that its next VM starts from.
    source text NOT NULL,
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    disk_mib integer NOT NULL,
    env jsonb NOT NULL,
    metadata jsonb NOT NULL,
    network_policy jsonb,
    failure text,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON sandboxes (org_id, id) WHERE state <> 'deleted';
CREATE INDEX ON sandboxes (node_id) WHERE node_id IS NOT NULL;
CREATE INDEX ON sandboxes (updated_at) WHERE state = 'deleted';

-- Keeps what each node has handed out, so that placement need not add it up.
CREATE FUNCTION account_for_placement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE nodes SET used_vcpu = used_vcpu - OLD.vcpu,
                     used_memory_mib = used_memory_mib - OLD.memory_mib
        WHERE id = OLD.node_id;
    UPDATE nodes SET used_vcpu = used_vcpu + NEW.vcpu,
                     used_memory_mib = used_memory_mib + NEW.memory_mib
        WHERE id = NEW.node_id;
    RETURN NULL;
END $$;

CREATE TRIGGER account_for_placement AFTER UPDATE ON sandboxes FOR EACH ROW
    WHEN ((OLD.node_id, OLD.vcpu, OLD.memory_mib)
          IS DISTINCT FROM (NEW.node_id, NEW.vcpu, NEW.memory_mib))
    EXECUTE FUNCTION account_for_placement();

-- The operations of a sandbox run one at a time, in the order of `position`.
CREATE TABLE operations (
    id text COLLATE "C" PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    org_id text NOT NULL,
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    kind text NOT NULL,
    arguments jsonb NOT NULL DEFAULT '{}',
    state text NOT NULL DEFAULT 'queued',
    progress text NOT NULL DEFAULT 'queued',
    -- Whether it gave the sandbox a new generation, and so is told as sandbox.placed.
    activates boolean NOT NULL DEFAULT false,
    error_code text,
    error text,
    result jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    completed_at timestamptz
);
CREATE INDEX ON operations (sandbox_id, position);
CREATE INDEX ON operations (position) WHERE completed_at IS NULL;
CREATE INDEX ON operations (completed_at);

CREATE TABLE sessions (
    id text COLLATE "C" PRIMARY KEY,
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    kind text NOT NULL,
    state text NOT NULL DEFAULT 'pending',
    -- The frame for the agent, in base64, until the first attach has delivered it.
    request text,
    token_hash text NOT NULL UNIQUE,
    token_expires_at timestamptz NOT NULL,
    attach_count integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sessions (sandbox_id, id);
CREATE INDEX ON sessions (expires_at);

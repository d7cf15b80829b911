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
    tagged_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, name, tag),
    FOREIGN KEY (org_id, name, digest) REFERENCES template_releases ON DELETE CASCADE
);

CREATE TABLE builds (
    id text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    template text COLLATE "C" NOT NULL,
    -- 'waiting' for the rest of its recipe, 'queued', 'building', 'succeeded', 'failed' or 'canceled'.
    state text NOT NULL,
    -- Dropped at the end, for it may hold a password.
    recipe jsonb,
    tags jsonb NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    -- Set while it is 'building': the attempt, whose it is, and when that builder last showed it.
    attempt_id text UNIQUE,
    builder_id text,
    seen_at timestamptz,
    log_lines integer NOT NULL DEFAULT 0,
    log_bytes bigint NOT NULL DEFAULT 0,
    digest text,
    failed_step text,
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    completed_at timestamptz
);
CREATE INDEX ON builds (org_id, template, id);
CREATE INDEX ON builds (id) WHERE completed_at IS NULL;

CREATE TABLE build_logs (
    build_id text COLLATE "C" NOT NULL REFERENCES builds ON DELETE CASCADE,
    line integer NOT NULL,
    logged_at timestamptz NOT NULL DEFAULT now(),
    -- 'builder', or 'output' if a command printed it.
    source text NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (build_id, line)
);

-- The bytes are in object storage, under contexts/UPLOAD_ID-PART.
CREATE TABLE build_contexts (
    org_id text NOT NULL REFERENCES orgs,
    hash text NOT NULL,
    upload_id text NOT NULL,
    parts integer NOT NULL,
    size_bytes bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, hash)
);

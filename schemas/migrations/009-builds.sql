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

-- Set for a sandbox that a builder made, which is in no listing and ends with the attempt.
ALTER TABLE sandboxes ADD attempt_id text;
CREATE INDEX ON sandboxes (attempt_id) WHERE attempt_id IS NOT NULL AND state <> 'deleted';

-- Set for a snapshot of such a sandbox: when a build last used it. Its label is its cache key.
ALTER TABLE snapshots ADD cached_at timestamptz;
CREATE INDEX ON snapshots (label) WHERE cached_at IS NOT NULL;

ALTER TABLE template_tags ADD tagged_at timestamptz NOT NULL DEFAULT now();

CREATE TABLE orgs (
    id text PRIMARY KEY,
    name text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- NULL is no limit.
    max_sandboxes integer,
    max_vcpu integer,
    max_memory_mib integer,
    max_stored_gib integer,
    requests_per_second integer
);

-- What an organization has is the sum of its rows here. Each of PostgreSQL's processes adds to a row
-- of its own, so that no transaction waits for another. The scheduler folds the rest into that of 0.
CREATE TABLE org_tallies (
    org_id text NOT NULL,
    process integer NOT NULL,
    sandboxes bigint NOT NULL,
    -- Of the sandboxes that are on a node.
    vcpu bigint NOT NULL,
    memory_mib bigint NOT NULL,
    PRIMARY KEY (org_id, process)
);

CREATE FUNCTION org_usage(org text) RETURNS TABLE (sandboxes numeric, vcpu numeric, memory_mib numeric)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(sandboxes), 0), coalesce(sum(vcpu), 0), coalesce(sum(memory_mib), 0)
    FROM org_tallies WHERE org_id = org
$$;

-- Why the organization may not have `more` sandboxes, if it may not. Locks it if it has a limit.
CREATE FUNCTION sandbox_quota_refusal(org text, more integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    most integer;
    used integer;
BEGIN
    SELECT max_sandboxes INTO most FROM orgs
        WHERE id = org AND max_sandboxes IS NOT NULL FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    SELECT sandboxes INTO used FROM org_usage(org);
    RETURN CASE WHEN used + more > most THEN format(
        'the organization may have %s sandboxes, and this would make %s; delete some, or ask the operator for more',
        most, used + more) END;
END $$;

CREATE TABLE api_keys (
    id text PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    name text NOT NULL,
    secret_hash text NOT NULL UNIQUE,
    operator boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A browser's right to act as an API key. The secret is at first a code, and once that is redeemed a
-- token. The key is named by its hash, so replacing or revoking it ends its sign-ins.
CREATE TABLE sign_ins (
    secret_hash text PRIMARY KEY,
    key_hash text NOT NULL,
    redeemed boolean NOT NULL DEFAULT false,
    expires_at timestamptz NOT NULL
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

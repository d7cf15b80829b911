-- The right of each node to run VMs.
CREATE TABLE leases (
    node_id text COLLATE "C" PRIMARY KEY,
    host_id text NOT NULL,
    -- New whenever the node is given up for lost. A VM of an earlier tenure never runs again.
    tenure text NOT NULL,
    lost boolean NOT NULL DEFAULT false,
    -- The time on the newest request, by the node's clock.
    asked_us bigint NOT NULL DEFAULT 0,
    renewed_at timestamptz NOT NULL DEFAULT now(),
    ends_at timestamptz NOT NULL DEFAULT now(),
    -- Set while its keeper waits to stop.
    leaving_since timestamptz,
    -- When another host last asked for its name.
    claimed_at timestamptz
);

ALTER TABLE nodes
    -- Closed, and its sandboxes are to run on elsewhere.
    ADD draining boolean NOT NULL DEFAULT false,
    -- The time on its newest report, by its own clock.
    ADD reported_us bigint NOT NULL DEFAULT 0,
    -- What it can restore memory of: a VMM build, an accelerator and a CPU each.
    ADD machines jsonb NOT NULL DEFAULT '[]';
ALTER TABLE sandboxes ADD machine text;
ALTER TABLE snapshots ADD machine text;
CREATE INDEX ON sandboxes (wakes_with) WHERE wakes_with IS NOT NULL;

-- Object storage is marked with this, so that no other database has it collected.
CREATE TABLE cluster (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    id text NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO cluster DEFAULT VALUES;

-- NULL is no limit.
ALTER TABLE orgs
    ADD max_sandboxes integer,
    ADD max_vcpu integer,
    ADD max_memory_mib integer,
    ADD requests_per_second integer;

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
    SELECT count(*) INTO used FROM sandboxes WHERE org_id = org AND state <> 'deleted';
    RETURN CASE WHEN used + more > most THEN format(
        'the organization may have %s sandboxes, and has %s; delete one, or ask the operator for more',
        most, used) END;
END $$;

CREATE FUNCTION enforce_sandbox_quota() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    refusal text = sandbox_quota_refusal(NEW.org_id, 1);
BEGIN
    IF refusal IS NOT NULL THEN
        RAISE configuration_limit_exceeded USING MESSAGE = refusal;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER enforce_sandbox_quota BEFORE INSERT ON sandboxes FOR EACH ROW
    EXECUTE FUNCTION enforce_sandbox_quota();

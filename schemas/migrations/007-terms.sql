-- A term is how long a sandbox may run before `term_action` (delete, suspend or stop) befalls it,
-- however much it is used.
ALTER TABLE sandboxes
    ADD term_ms bigint,
    ADD term_action text NOT NULL DEFAULT 'delete',
    ADD term_ends_at timestamptz,
    -- How long it is kept once it has come to rest, suspended or stopped; and when that was.
    ADD retention_ms bigint,
    ADD rested_at timestamptz,
    -- Its network settings in E2B's form, if they were given so.
    ADD e2b jsonb;

-- Each run has a term of its own. One that follows a rest lasts five minutes at least, as on E2B.
CREATE FUNCTION keep_term() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.state = 'running' THEN
        NEW.term_ends_at = coalesce(NEW.term_ends_at, now() + NEW.term_ms * interval '1 ms');
    ELSE
        NEW.term_ends_at = NULL;
        NEW.term_ms = CASE WHEN NEW.term_ms < 300000 THEN 300000 ELSE NEW.term_ms END;
        NEW.rested_at = now();
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER keep_term BEFORE UPDATE OF state ON sandboxes FOR EACH ROW
    WHEN (OLD.state <> NEW.state AND NEW.state IN ('running', 'paused', 'suspended', 'stopped'))
    EXECUTE FUNCTION keep_term();

-- E2B's snapshots pass their sandbox's environment on.
ALTER TABLE snapshots ADD env jsonb;

-- {version, metadata} of a secret that was made through the E2B surface.
ALTER TABLE credentials ADD e2b jsonb;

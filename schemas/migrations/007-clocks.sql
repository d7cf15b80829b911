-- Keeps the columns by which the scheduler finds what is due without reading every sandbox.
CREATE FUNCTION wind_clocks() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    earliest timestamptz;
    stage jsonb;
BEGIN
    -- Each run has a term of its own. One that follows a rest lasts five minutes at least, as on E2B.
    IF OLD.state <> NEW.state AND NEW.state = 'running' THEN
        NEW.term_ends_at = coalesce(NEW.term_ends_at, now() + NEW.term_ms * interval '1 ms');
    ELSIF OLD.state <> NEW.state AND NEW.state IN ('paused', 'suspended', 'stopped') THEN
        NEW.term_ends_at = NULL;
        NEW.term_ms = CASE WHEN NEW.term_ms < 300000 THEN 300000 ELSE NEW.term_ms END;
        NEW.rested_at = now();
    END IF;

    NEW.unsaved_since = CASE WHEN NEW.state = 'running' AND NEW.rolling
        AND greatest(NEW.accessed_at, NEW.busy_at) > NEW.captured_at THEN NEW.captured_at END;

    -- The scheduler has worked that out exactly.
    IF NEW.check_at IS DISTINCT FROM OLD.check_at THEN
        RETURN NEW;
    END IF;

    -- A bound on the deadlines of schemas/sql.h that needs no query. Nothing but the end of its
    -- lifetime interrupts a sandbox on its way to another state.
    earliest = NEW.created_at + NEW.max_lifetime_ms * interval '1 ms';
    IF NEW.state = 'deleted' THEN
        earliest = NULL;
    ELSIF NEW.state = NEW.desired THEN
        earliest = least(earliest, NEW.term_ends_at, CASE WHEN NEW.state IN ('suspended', 'stopped')
            THEN NEW.rested_at + NEW.retention_ms * interval '1 ms' END);
        FOR i IN 0 .. jsonb_array_length(NEW.idle_policy -> 'stages') - 1 LOOP
            stage = NEW.idle_policy -> 'stages' -> i;
            earliest = least(earliest, (stage -> 'at_ms')::bigint * interval '1 ms'
                + CASE WHEN stage ->> 'clock' = 'command_idle' THEN NEW.commanded_at ELSE NEW.accessed_at END);
        END LOOP;
    END IF;
    -- Use puts the check off only once that has come, so that it seldom changes an index.
    NEW.check_at = CASE WHEN NEW.state = OLD.state THEN least(OLD.check_at, earliest) ELSE earliest END;
    RETURN NEW;
END $$;

CREATE TRIGGER wind_clocks BEFORE INSERT OR UPDATE ON sandboxes FOR EACH ROW EXECUTE FUNCTION wind_clocks();

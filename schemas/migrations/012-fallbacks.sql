-- The last of its sources that was durable. It stays stored even without a row of its own, since
-- the sandbox goes back to it if its node is lost.
ALTER TABLE sandboxes ADD durable_source text COLLATE "C", ADD durable_source_type text;
CREATE INDEX ON sandboxes (durable_source) WHERE state <> 'deleted';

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

UPDATE sandboxes SET source = source WHERE state <> 'deleted';

-- Since when the lease has been held without lapsing.
ALTER TABLE leases ADD held_since timestamptz NOT NULL DEFAULT now();

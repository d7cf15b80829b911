ALTER TABLE sessions ADD port integer, ADD protocol text, ADD path text,
    ADD takes_input boolean NOT NULL DEFAULT false;

CREATE TABLE exposures (
    -- New whenever the port is opened again, closed or changes visibility: its key derives from this.
    id text NOT NULL UNIQUE,
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    port integer NOT NULL,
    open boolean NOT NULL,
    visibility text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (sandbox_id, port)
);

CREATE TABLE sessions (
    id text COLLATE "C" PRIMARY KEY,
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    kind text NOT NULL,
    state text NOT NULL DEFAULT 'pending',
    -- The frame for the agent, in base64, until the first attach has delivered it.
    request text,
    takes_input boolean NOT NULL DEFAULT false,
    -- Of a session that leads to a port.
    port integer,
    protocol text,
    path text,
    token_hash text NOT NULL UNIQUE,
    token_expires_at timestamptz NOT NULL,
    attach_count integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON sessions (sandbox_id, id);
CREATE INDEX ON sessions (sandbox_id, id) WHERE state IN ('pending', 'open');
CREATE INDEX ON sessions (expires_at);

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

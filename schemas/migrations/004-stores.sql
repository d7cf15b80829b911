-- The snapshot service of each node.
CREATE TABLE stores (
    node_id text COLLATE "C" PRIMARY KEY,
    data_address text NOT NULL,
    -- The snapshots that its VMs and uploads build on.
    held text[] NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- The one node that deletes from object storage.
CREATE TABLE collector (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    node_id text COLLATE "C" NOT NULL
);

CREATE INDEX ON sandboxes (source) WHERE state <> 'deleted';

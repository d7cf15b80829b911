-- Object storage is marked with this, so that no other database has it collected.
CREATE TABLE cluster (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    id text NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO cluster DEFAULT VALUES;

CREATE TABLE nodes (
    id text COLLATE "C" PRIMARY KEY,
    incarnation text NOT NULL,
    data_address text NOT NULL,
    runtime text NOT NULL,
    accelerator text NOT NULL,
    runtime_reason text NOT NULL,
    -- What it can restore memory of: a VMM build, an accelerator and a CPU each.
    machines jsonb NOT NULL DEFAULT '[]',
    vcpu integer NOT NULL,
    memory_mib integer NOT NULL,
    used_vcpu integer NOT NULL DEFAULT 0,
    used_memory_mib integer NOT NULL DEFAULT 0,
    -- How many warm VMs it has, by the name of their kind.
    warm jsonb NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    -- The time on its newest report, by its own clock.
    reported_us bigint NOT NULL DEFAULT 0,
    -- A closed node is given no sandboxes. If it is draining too, its own run on elsewhere.
    closed boolean NOT NULL DEFAULT false,
    draining boolean NOT NULL DEFAULT false,
    -- When it was last closed or opened.
    turned_at timestamptz NOT NULL DEFAULT now()
);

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
    -- Since when it has been held without lapsing.
    held_since timestamptz NOT NULL DEFAULT now(),
    -- Set while its keeper waits to stop.
    leaving_since timestamptz,
    -- Its keeper is out of reach, so it can start no VM.
    keeperless boolean NOT NULL DEFAULT false,
    -- When another host last asked for its name.
    claimed_at timestamptz
);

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

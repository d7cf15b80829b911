-- An organization's named lists of hosts. A policy gets a copy of the hosts, and no reference.
CREATE TABLE host_lists (
    org_id text NOT NULL REFERENCES orgs,
    name text COLLATE "C" NOT NULL,
    -- An array of normalized hosts, as `--allow` takes them.
    hosts jsonb NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, name)
);

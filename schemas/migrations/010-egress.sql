CREATE TABLE credentials (
    id text COLLATE "C" PRIMARY KEY,
    org_id text NOT NULL REFERENCES orgs,
    name text COLLATE "C" NOT NULL,
    -- The value and hosts under the credential key (schemas/credential.h), in base64.
    sealed text NOT NULL,
    version bigint NOT NULL DEFAULT 1,
    hosts jsonb NOT NULL,
    -- How clients should send it: header_name, and prefix or basic_user.
    header jsonb NOT NULL,
    -- The key of the request that made it, by which a repeat is known.
    request_key text,
    -- {version, metadata} of a secret that was made through the E2B surface.
    e2b jsonb,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (org_id, name)
);

-- The ids of the credentials that a network policy uses, as an array.
CREATE FUNCTION credentials_of(policy jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE STRICT
    RETURN jsonb_path_query_array(policy,
        '$.network_credential_rules[*].credential_header_bindings[*].credential_reference_id');

CREATE TABLE egress_decisions (
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    decided_at timestamptz NOT NULL,
    protocol text NOT NULL,
    host text NOT NULL,
    port integer,
    verdict text NOT NULL,
    rule text NOT NULL,
    credential_rule text,
    error text,
    bytes_sent bigint NOT NULL,
    bytes_received bigint NOT NULL,
    skipped bigint NOT NULL,
    PRIMARY KEY (sandbox_id, id)
);

-- Names that guests have looked up and that their policies do not spell out.
CREATE TABLE synthetic_names (
    org_id text NOT NULL,
    address bigint NOT NULL,
    name text NOT NULL,
    learned_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (org_id, address)
);

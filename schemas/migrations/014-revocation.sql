-- Whether a hash is that of an API key, or of a sign-in's token that may still act as one.
CREATE FUNCTION key_is_valid(hash text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM api_keys WHERE secret_hash = coalesce(
        (SELECT key_hash FROM sign_ins WHERE secret_hash = hash AND redeemed AND expires_at > now()),
        hash));
END $$;

-- The key or sign-in that got the session's token, which ends with it. NULL in older rows.
ALTER TABLE sessions ADD key_hash text;

-- The keys and sign-ins that have been given E2B's tokens for a sandbox. The tokens themselves are
-- computed from these two columns, and so end with the key.
CREATE TABLE e2b_token_holders (
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    key_hash text NOT NULL,
    PRIMARY KEY (sandbox_id, key_hash)
);

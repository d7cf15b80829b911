-- Returns whether `hash` belongs to an existing API key, or to a sign-in that has been redeemed, has
-- not expired, and was made with an existing API key.
CREATE FUNCTION key_is_valid(hash text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM api_keys WHERE secret_hash = coalesce(
        (SELECT key_hash FROM sign_ins WHERE secret_hash = hash AND redeemed AND expires_at > now()),
        hash));
END $$;

-- The hash of the API key or sign-in that obtained the session's token. The token is valid only while
-- that key or sign-in is. It is NULL in rows from before this migration.
ALTER TABLE sessions ADD key_hash text;

-- The API keys and sign-ins that have been given E2B access tokens for a sandbox. The tokens are not
-- stored. They are computed from these two columns, and stop working when the key is revoked.
CREATE TABLE e2b_token_holders (
    sandbox_id text COLLATE "C" NOT NULL REFERENCES sandboxes ON DELETE CASCADE,
    key_hash text NOT NULL,
    PRIMARY KEY (sandbox_id, key_hash)
);

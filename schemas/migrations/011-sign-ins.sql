-- A browser's right to act as an API key. The secret is at first a code, and once that is redeemed a
-- token. The key is named by its hash, so replacing or revoking it ends its sign-ins.
CREATE TABLE sign_ins (
    secret_hash text PRIMARY KEY,
    key_hash text NOT NULL,
    redeemed boolean NOT NULL DEFAULT false,
    expires_at timestamptz NOT NULL
);

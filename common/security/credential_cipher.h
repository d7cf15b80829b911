/* Credentials under seal, as the database and the bus have them. */
#pragma once

#include "lib/service/settings.h"
#include "schemas/codec/record.h"

/* A seal opens only with the same key, for the same holder and credential. */
struct cipher_scope {
    enum setting key;
    const char *holder; /* an organization in the database, a sandbox on the bus */
    const char *credential_id;
};

/* Appends a format byte, a nonce, the record under AES-256-GCM, and the tag. */
void credential_encrypt(struct cipher_scope seal, const struct credential *credential,
                        struct buffer *out);
/* `credential` as for record_decode. */
int credential_decrypt(struct cipher_scope seal, struct bytes sealed,
                       const struct credential **credential, struct error *err) MUST_CHECK;

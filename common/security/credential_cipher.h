/* Encrypts credentials for storage in the database and for transport on the bus. */
#pragma once

#include "lib/service/settings.h"
#include "schemas/codec/record.h"

/* A credential can be decrypted only with the same key, owner and id that it was encrypted with. */
struct cipher_scope {
    enum setting key;
    const char *owner_id; /* an organization in the database, a sandbox on the bus */
    const char *credential_id;
};

/* Appends a format byte, a nonce, the record encrypted with AES-256-GCM, and the tag. */
void credential_encrypt(struct cipher_scope scope, const struct credential *credential,
                        struct buffer *out);
/* Decrypts and decodes. `credential` is as for record_decode. A wrong scope gives -EKEYREJECTED. */
int credential_decrypt(struct cipher_scope scope, struct bytes ciphertext,
                       const struct credential **credential, struct error *err) MUST_CHECK;

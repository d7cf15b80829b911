#include "common/security/credential_cipher.h"

#include <openssl/evp.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/id.h"

#define FORMAT_VERSION 1
#define TAG_SIZE 16
#define AUTO_CIPHER AUTO(release_cipher)

struct header {
    uint8_t format;
    uint8_t nonce[12];
};

static void release_cipher(EVP_CIPHER_CTX **cipher)
{
    EVP_CIPHER_CTX_free(*cipher);
}

/* Derives a separate key from the setting for each owner and credential. */
static EVP_CIPHER_CTX *cipher_new(struct cipher_scope scope, const struct header *header,
                                  bool encrypt)
{
    AUTO_FREE char *purpose = xasprintf("credential %s %s", scope.owner_id, scope.credential_id);
    AUTO_FREE uint8_t *key = check_allocation(
        OPENSSL_hexstr2buf(digest_sign(setting_required(scope.key), purpose).text, NULL));
    EVP_CIPHER_CTX *cipher = check_allocation(EVP_CIPHER_CTX_new());

    if (!EVP_CipherInit(cipher, EVP_aes_256_gcm(), key, header->nonce, encrypt))
        abort();
    return cipher;
}

static bool transform(EVP_CIPHER_CTX *cipher, struct bytes input, struct buffer *out)
{
    uint8_t *output = buffer_reserve(out, input.length);
    int length;

    if (!EVP_CipherUpdate(cipher, output, &length, input.data, (int)input.length))
        return false;
    buffer_commit(out, length);
    return EVP_CipherFinal(cipher, output + length, &length);
}

void credential_encrypt(struct cipher_scope scope, const struct credential *credential,
                        struct buffer *out)
{
    AUTO_BUFFER struct buffer plain = {0};
    struct header header = {FORMAT_VERSION};
    uint8_t tag[TAG_SIZE];

    random_bytes(header.nonce, sizeof(header.nonce));
    buffer_append(out, &header, sizeof(header));
    record_encode(&plain, MESSAGE_OF(credential, credential));

    AUTO_CIPHER EVP_CIPHER_CTX *cipher = cipher_new(scope, &header, true);
    if (!transform(cipher, buffer_bytes(&plain), out) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag))
        abort();
    buffer_append(out, tag, TAG_SIZE);
}

int credential_decrypt(struct cipher_scope scope, struct bytes ciphertext,
                       const struct credential **credential, struct error *err)
{
    const struct header *header = ciphertext.data;
    AUTO_BUFFER struct buffer plain = {0};

    if (ciphertext.length < sizeof(*header) + TAG_SIZE || header->format != FORMAT_VERSION)
        return fail(err, EBADMSG, "credential %s is in an unknown format", scope.credential_id);

    struct bytes body = {header + 1, ciphertext.length - sizeof(*header) - TAG_SIZE};
    AUTO_CIPHER EVP_CIPHER_CTX *cipher = cipher_new(scope, header, false);
    if (!EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_SIZE,
                             (char *)body.data + body.length) ||
        !transform(cipher, body, &plain))
        return fail(err, EKEYREJECTED, "credential %s was not sealed with this %s",
                    scope.credential_id, setting_rows[scope.key].variable);
    return record_decode(TYPE(credential), buffer_bytes(&plain), NULL, credential, err);
}

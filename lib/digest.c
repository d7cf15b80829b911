#include "lib/digest.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

static struct digest in_hex(const void *sum)
{
    struct digest digest;

    text_hex(digest.text, sum, SHA256_DIGEST_LENGTH);
    return digest;
}

struct digest digest_of(const void *data, size_t length)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];

    return in_hex(check_allocation(SHA256(data, length, sum)));
}

struct digest digest_of_text(const char *text)
{
    return digest_of(text, strlen(text));
}

struct digest digest_sign(const char *key, const char *text)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];

    return in_hex(check_allocation(
        HMAC(EVP_sha256(), key, (int)strlen(key), (const uint8_t *)text, strlen(text), sum, NULL)));
}

bool secrets_match(const char *left, const char *right)
{
    return left && right && strlen(left) == strlen(right) &&
           CRYPTO_memcmp(left, right, strlen(left)) == 0;
}

void base64_encode(struct buffer *out, struct bytes data)
{
    uint8_t *room = buffer_reserve(out, (data.length + 2) / 3 * 4);

    buffer_commit(out, EVP_EncodeBlock(room, data.data, (int)data.length));
}

bool base64_decode(struct buffer *out, const char *text, size_t length)
{
    /*
     * Check first, because OpenSSL accepts '=' anywhere, skips spaces, and counts padding as data.
     */
    size_t padding = length - strspn(text, LETTERS DIGITS "+/");

    if (length % 4 != 0 || padding > 2 || strspn(text + length - padding, "=") != padding)
        return false;

    int decoded =
        EVP_DecodeBlock(buffer_reserve(out, length / 4 * 3), (const uint8_t *)text, (int)length);
    if (decoded < 0)
        return false;
    buffer_commit(out, decoded - padding);
    return true;
}

char *base64_basic_token(const char *user, const char *password)
{
    AUTO_FREE char *pair = xasprintf("%s:%s", user, password);
    struct buffer encoded = {0};

    base64_encode(&encoded, (struct bytes){pair, strlen(pair)});
    return buffer_take_text(&encoded);
}

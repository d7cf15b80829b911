/* Hashes, signatures and base64, using OpenSSL. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"

/* SHA-256 in hex. */
struct digest {
    char text[65];
};

struct digest digest_of(const void *data, size_t length);
struct digest digest_of_text(const char *text);
/* HMAC-SHA-256. */
struct digest digest_sign(const char *key, const char *text);
/* Compares in constant time for strings of equal length. NULL matches nothing. */
bool secrets_match(const char *left, const char *right);

/* Both append to `out`, and use the standard alphabet with padding. Invalid input gives false. */
void base64_encode(struct buffer *out, struct bytes data);
bool base64_decode(struct buffer *out, const char *text, size_t length) MUST_CHECK;
/* Returns USER:PASSWORD in base64, as HTTP's Basic scheme sends it, in a new string. */
char *base64_basic_token(const char *user, const char *password);

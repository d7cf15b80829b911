/* Identifiers, such as sbx_0198c1de-…: a prefix and a UUIDv7, so that they sort by age. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define UUID_DIGITS 32

struct id {
    char text[80];
};

struct token {
    char text[65];
};

/* Returns a new unique id with the given prefix. */
struct id id_new(const char *prefix);
/* Returns an id with the same UUID as `id`, and another prefix. */
struct id id_with_prefix(const char *prefix, const char *id);
/* Returns the hex digits of the id's UUID, without prefix or dashes. */
struct id id_digits(const char *id);
/* The reverse of id_digits. Returns the empty id if `digits` is not valid. */
struct id id_from_digits(const char *prefix, const char *digits);
/* Copies text into an id. NULL gives the empty id. */
struct id id_copy(const char *text);
/* Returns whether `text` is `prefix` followed by a lower-case UUID. */
bool id_is_valid(const char *text, const char *prefix);

/* Fills `bytes` with cryptographically secure random data. */
void random_bytes(void *bytes, size_t length);
/* Returns 256 random bits in hex. */
struct token token_new(void);

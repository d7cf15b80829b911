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

struct id id_new(const char *prefix);
/* The UUID that `id` ends in, under another prefix. */
struct id id_with_prefix(const char *prefix, const char *id);
/* Its hex digits alone; and the other way, which gives the empty id for any other text. */
struct id id_digits(const char *id);
struct id id_from_digits(const char *prefix, const char *digits);
/* NULL gives the empty id. */
struct id id_copy(const char *text);
bool id_is_valid(const char *text, const char *prefix);

void random_bytes(void *bytes, size_t length);
/* 256 random bits in hex. */
struct token token_new(void);

/* String helpers: comparing, validating, formatting and sanitizing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/cleanup.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define LOWERCASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWERCASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Formats a number as a string that stays valid to the end of the enclosing block. */
#define DECIMAL(number) text_decimal((char[24]){0}, number)
/* Formats into an array, truncating what does not fit. */
#define FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)

const char *text_decimal(char space[static 24], int64_t number);
char *text_format(char *space, size_t size, const char *format, ...) PRINTF(3, 4);

/* Compares two strings. NULL equals only NULL. */
bool text_equal(const char *left, const char *right);
/* Returns whether `text` is in a NULL-terminated array. */
bool text_is_one_of(const char *text, const char *const *choices);
bool text_is_one_of_ignoring_case(const char *text, const char *const *choices);
/* Returns what follows `prefix`, or NULL if `text` is NULL or does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Returns whether `text` has 1 to `max_length` characters, all from `alphabet`. */
bool text_made_of(const char *text, const char *alphabet, size_t max_length);
bool text_is_ascii(const char *text);
/* Returns whether `text` is safe as a token of a NATS subject and as a component of a path. */
bool text_is_name(const char *text);
/* Parses all of `text` as a decimal integer. Returns false if it is invalid or out of range. */
bool text_to_integer(const char *text, int64_t minimum, int64_t maximum, int64_t *number);
/* Writes the bytes as 2 * `length` hex digits and a NUL. */
void text_hex(char *digits, const void *bytes, size_t length);

/* Returns how many bytes at the end are the start of an incomplete UTF-8 character. */
size_t text_incomplete_utf8_length(const void *bytes, size_t length);
/*
 * Returns whether the bytes could be part of a UTF-8 text. They may begin inside a character, but
 * not end inside one.
 */
bool text_could_be_utf8(const void *bytes, size_t length);
/* Returns a copy with each invalid byte replaced by U+FFFD. The caller frees it. */
char *text_to_valid_utf8(const char *text);
/*
 * Returns a copy that is safe on one line of a terminal, with control characters and invalid bytes
 * written as \xNN. The caller frees it.
 */
char *text_printable(const char *text);

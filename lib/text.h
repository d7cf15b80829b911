/* Strings whose bytes came from outside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/cleanup.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define LOWERCASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWERCASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A number in decimal, as a string that lasts to the end of the enclosing block. */
#define DECIMAL(number) text_decimal((char[24]){0}, number)
/* Formats into an array, cutting what does not fit. */
#define FORMAT(array, ...) text_format(array, sizeof(array), __VA_ARGS__)

const char *text_decimal(char space[static 24], int64_t number);
char *text_format(char *space, size_t size, const char *format, ...) PRINTF(3, 4);

/* NULL equals only NULL. */
bool text_equal(const char *left, const char *right);
/* Whether `text` equals one of a NULL-terminated array. */
bool text_is_one_of(const char *text, const char *const *choices);
bool text_is_one_of_ignoring_case(const char *text, const char *const *choices);
/* What follows `prefix`, or NULL if `text` is NULL or does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Whether `text` is 1 to `longest` characters, all from `alphabet`. */
bool text_made_of(const char *text, const char *alphabet, size_t longest);
bool text_is_ascii(const char *text);
/* Whether `text` is safe as one token of a subject and as one component of a path. */
bool text_is_name(const char *text);
/* Reads a whole decimal integer within the bounds. */
bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *number);
/* Writes 2 * length digits and a NUL. */
void text_hex(char *digits, const void *bytes, size_t length);

/* How many bytes at the end are the start of a UTF-8 character that is not complete yet. */
size_t text_incomplete_utf8_length(const void *bytes, size_t length);
/* A copy that is valid UTF-8: each stray byte becomes U+FFFD. */
char *text_to_valid_utf8(const char *text);
/* A copy that is safe on one line of a terminal: controls and stray bytes become \xNN. */
char *text_printable(const char *text);

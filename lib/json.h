/* Helpers for Jansson. */
#pragma once

#include <jansson.h>

#include "lib/buffer.h"

/* Returns a JSON string, with invalid UTF-8 replaced by U+FFFD. Returns JSON null for NULL. */
json_t *json_text(const char *text);
/* Returns a JSON string with the data in base64. */
json_t *json_base64(struct bytes data);
/* Returns the member if it is a string, or else NULL. */
const char *json_get_text(const json_t *object, const char *key);
/* Returns the member if it is an integer, or else 0. */
int64_t json_get_integer(const json_t *object, const char *key);
/* Returns compact text, which the caller frees. Returns NULL for NULL. */
char *json_serialize(const json_t *value);
/* Estimates how many bytes of memory the value uses. */
size_t json_footprint(const json_t *value);
/* Parses trusted text. Returns NULL if it is NULL or not valid. */
json_t *json_parse(const char *text);
/*
 * Parses untrusted text. Refuses input that would need a deep stack, or many times its own size in
 * memory. Returns NULL on failure, and fills `error` unless that is NULL.
 */
json_t *json_parse_untrusted(struct bytes text, size_t flags, json_error_t *error);

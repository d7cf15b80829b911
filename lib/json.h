/* What Berth adds to Jansson. */
#pragma once

#include <jansson.h>

#include "lib/buffer.h"

/* A JSON string from bytes that may not be UTF-8, as text_to_valid_utf8 mends them; null from NULL.
 */
json_t *json_text(const char *text);
json_t *json_base64(struct bytes data);
/* The object's member if it is a string, or else NULL. */
const char *json_get_text(const json_t *object, const char *key);
/* The object's member if it is an integer, or else 0. */
int64_t json_get_integer(const json_t *object, const char *key);
/* Compact text for the caller to free; NULL from NULL. */
char *json_serialize(const json_t *value);
/* About how many bytes of memory it takes. */
size_t json_footprint(const json_t *value);
/* Reads text that Berth itself wrote; NULL from NULL. */
json_t *json_parse(const char *text);
/*
 * Reads anyone's text, refusing first what would take a deep stack or many times its own size in
 * memory. `fault` may be NULL.
 */
json_t *json_parse_untrusted(struct bytes text, size_t flags, json_error_t *fault);

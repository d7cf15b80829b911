/* Converts option values to JSON for a request. An invalid value exits with a usage error. */
#pragma once

#include "lib/json.h"
#include "lib/list.h"

/* Returns the value of --`option` as a new JSON integer, or JSON null if `text` is NULL. */
json_t *number_option(const char *option, const char *text);
/* Returns a new `resources` object from --vcpu, --memory and --disk. Any of them may be NULL. */
json_t *resource_options(const char *vcpu, const char *memory, const char *disk);
/*
 * Returns a new object from a list of NAME=VALUE strings, with each value converted by `encode`. A
 * NAME without a value takes it from the environment.
 */
json_t *pairs_to_object(const struct list *pairs, json_t *(*encode)(const char *value));

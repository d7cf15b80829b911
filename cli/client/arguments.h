/* Converts option values to JSON for a request. An invalid value exits with a usage error. */
#pragma once

#include "lib/error.h"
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
/* Returns a new object from the KEY=VALUE of each --metadata. */
json_t *metadata_options(const struct list *pairs);
/*
 * Gives a new JSON string from standard input, or from a prompt on a terminal. A secret is never an
 * argument, because other users can see a program's arguments.
 */
int read_secret_value(const char *name, json_t **value, struct error *err) MUST_CHECK;

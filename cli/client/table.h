/* Prints listings, as aligned columns or as JSON. Control characters are always escaped. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

#define JSON_OPTION(variable) {"json", .flag = &(variable), .help = "Print JSON"}
/* The same for a command in which only some verbs print a listing. */
#define JSON_OPTION_FOR(variable, ...) \
    {"json", .flag = &(variable), .help = "Print JSON", .verbs = TEXTS(__VA_ARGS__)}
#define QUIET_OPTION(variable) {"quiet", 'q', .flag = &(variable), .help = "Print only ids"}

/* An array of these ends with a zeroed row. */
struct column {
    const char *title;
    const char *member; /* the item's member to show; "a.b" is `b` inside `a` */
    bool is_size;       /* a number of bytes, shown with a unit */
};

/* Returns the member that a name such as "a.b" refers to, or NULL. */
const json_t *json_get_nested(const json_t *item, const char *member);
/* Prints any value as indented JSON. */
void print_json(const json_t *value);
/* Prints an array with one row for each item, or as JSON. */
void table_print(const struct column *columns, const json_t *items, bool as_json);
/* Prints only the first column, without its title. */
void table_print_ids(const struct column *columns, const json_t *items);
/* Exits with a usage error if both --quiet and --json were given. */
void table_check_format(bool quiet, bool as_json);
/* Fetches one of the API's collections, and prints it with table_print. */
int table_list(const char *path, const struct column *columns, bool as_json, struct error *err)
    MUST_CHECK;
/* Ends a line of a live listing and flushes it. Fails with -EPIPE if nobody reads it any more. */
int finish_line(struct error *err) MUST_CHECK;
/* Prints an error on standard error. It is escaped too, as it may quote text from a guest. */
void print_cause(const struct error *err);

/* Listings, as aligned columns or as JSON. Nothing in a cell can steer the terminal. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

#define JSON_OPTION(variable) {"json", .flag = &(variable), .help = "Print JSON"}

/* A table of these ends with a row of zeros. */
struct column {
    const char *title;
    const char *member; /* of each item; "a.b" goes into an object */
};

/* `member` as in a column. NULL if it is not there. */
const json_t *json_get_nested(const json_t *item, const char *member);
/* Returns 0, for a command to return. */
int table_print(const struct column *columns, const json_t *items, bool as_json);
/* The same for all of one of the API's collections. */
int table_list(const char *path, const struct column *columns, bool as_json, struct error *err)
    MUST_CHECK;

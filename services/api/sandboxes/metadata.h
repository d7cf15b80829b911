/* Finding sandboxes by their metadata, whose values are compared as text. */
#pragma once

#include "lib/json.h"

#define AUTO_METADATA_FILTER AUTO(metadata_filter_done)

/* For untyped_search, of a row of `sandboxes`. The arguments name the parameters that hold a
 * filter. */
#define HAS_METADATA(pairs, path) \
    "(" path "::jsonpath IS NULL OR (metadata <> '{}' AND metadata @@ " path "))" \
    " AND NOT EXISTS (SELECT FROM jsonb_each_text(" pairs ") wanted" \
    "  WHERE metadata ->> wanted.key IS DISTINCT FROM wanted.value)"

struct metadata_filter {
    char *pairs; /* all that is wanted */
    char *path;  /* some of it, in the form that the index serves; NULL if nothing is */
};

/* Takes an object whose values are strings. */
struct metadata_filter metadata_filter_of(json_t *wanted);
void metadata_filter_done(struct metadata_filter *filter);

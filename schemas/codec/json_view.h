/* Converts records to JSON, for clients and taps. */
#pragma once

#include "lib/json.h"
#include "schemas/codec/record.h"

/* Returns a new object with every field that is set and not PRIVATE. */
json_t *record_view(struct message message);

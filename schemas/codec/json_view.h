/* Records as JSON, for people and taps. */
#pragma once

#include "lib/json.h"
#include "schemas/codec/record.h"

/* A new object with every field that is set and not PRIVATE. */
json_t *record_view(struct message message);

/* A token bucket that limits how many events one sandbox can cause on the bus. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is a full bucket. */
struct rate_limit {
    int64_t full_at_ms; /* when the bucket will be full again */
    int64_t refused;    /* counts the refusals; the owner may reset it */
};

/* Takes a token, or returns false if the bucket is empty. */
bool rate_limit_take(struct rate_limit *limit);

#include "gateway/sandbox/rate_limit.h"

#include <sys/param.h>

#include "lib/clock.h"

/* The bucket holds this many tokens, and gains one in each interval. */
#define RATE_LIMIT_BURST 400
#define RATE_LIMIT_INTERVAL_MS 50

bool rate_limit_take(struct rate_limit *limit)
{
    int64_t now = now_ms();
    int64_t full_at = MAX(limit->full_at_ms, now) + RATE_LIMIT_INTERVAL_MS;

    if (full_at > now + (int64_t)RATE_LIMIT_BURST * RATE_LIMIT_INTERVAL_MS) {
        limit->refused++;
        return false;
    }
    limit->full_at_ms = full_at;
    return true;
}

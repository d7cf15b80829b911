/* Clocks and durations. A deadline is a value of now_ms(). */
#pragma once

#include <stdint.h>

#include "lib/cleanup.h"

#define NO_DEADLINE INT64_MAX
#define SECONDS(count) ((int64_t)(count) * 1000)
#define MINUTES(count) (SECONDS(count) * 60)

struct timestamp {
    char text[48];
};

/* These use the monotonic clock. */
int64_t now_us(void);
int64_t now_ms(void);
int64_t deadline_in(int64_t milliseconds);

/* Time since the host booted, including time asleep. All processes of a host agree on it. */
int64_t boot_ms(void);
/* Time since 1970. */
int64_t wall_us(void);
/* Formats a wall time as RFC 3339 in UTC, to the millisecond. */
struct timestamp timestamp_of(int64_t wall_microseconds);

/* Parses "30s", "1.5m", "2h" or "7d". Fails with -EINVAL unless it is from 1 ms to 10 years. */
int duration_parse(const char *text, int64_t *milliseconds) MUST_CHECK;

/* Time. A deadline is a reading of now_ms(). */
#pragma once

#include <stdint.h>

#include "lib/cleanup.h"

#define NO_DEADLINE INT64_MAX
#define SECONDS(count) ((int64_t)(count) * 1000)
#define MINUTES(count) (SECONDS(count) * 60)

struct timestamp {
    char text[48];
};

/* Monotonic. */
int64_t now_us(void);
int64_t now_ms(void);
int64_t deadline_in(int64_t milliseconds);

/* The same for every process of the host, and counts while that sleeps. */
int64_t boot_ms(void);
/* Since 1970. */
int64_t wall_us(void);
/* RFC 3339 in UTC, to the millisecond. */
struct timestamp timestamp_of(int64_t wall_microseconds);

/*
 * Reads "30s", "1.5m", "2h" or "7d" as milliseconds; -EINVAL unless positive and within 10 years.
 */
int duration_parse(const char *text, int64_t *milliseconds) MUST_CHECK;

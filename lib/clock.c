#include "lib/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_DURATION_MS (3650 * 86400e3)

static int64_t read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t now_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}

int64_t now_ms(void)
{
    return now_us() / 1000;
}

int64_t boot_ms(void)
{
    return read_us(CLOCK_BOOTTIME) / 1000;
}

int64_t deadline_in(int64_t milliseconds)
{
    return now_ms() + milliseconds;
}

int64_t wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}

struct timestamp timestamp_of(int64_t wall_microseconds)
{
    struct timestamp stamp;
    int64_t since_epoch = wall_microseconds > 0 ? wall_microseconds : 0;
    time_t seconds = since_epoch / 1000000;
    struct tm civil;

    size_t length = strftime(stamp.text, sizeof(stamp.text), "%FT%T", gmtime_r(&seconds, &civil));
    snprintf(stamp.text + length, sizeof(stamp.text) - length, ".%03dZ",
             (int)(since_epoch / 1000 % 1000));
    return stamp;
}

int duration_parse(const char *text, int64_t *milliseconds)
{
    static const char units[] = "smhd";
    static const double unit_ms[] = {1e3, 60e3, 3600e3, 86400e3};
    const char *suffix = text + strspn(text, "0123456789.");
    const char *unit = strlen(suffix) == 1 ? strchr(units, *suffix) : NULL;
    char *end;
    double count = strtod(text, &end);

    if (!unit || end != suffix)
        return -EINVAL;

    double total = count * unit_ms[unit - units];
    if (total < 1 || total > MAX_DURATION_MS)
        return -EINVAL;
    *milliseconds = (int64_t)total;
    return 0;
}

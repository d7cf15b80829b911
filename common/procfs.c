#include "common/procfs.h"

#include <stdlib.h>
#include <string.h>

#include "lib/cleanup.h"

/* Small enough that callers can add values and convert their units without overflow. */
#define MAX_VALUE (1LL << 46)
#define TICK_US 10000

int64_t procfs_number(const char *text, const char *key, int column)
{
    char *rest = strstr(text, key);
    int64_t number = 0;

    if (!rest)
        return 0;
    for (rest += strlen(key); column >= 0; column--)
        number = strtoll(rest, &rest, 10);
    return number < 0 || number > MAX_VALUE ? 0 : number;
}

int64_t procfs_cpu_us(const char *stat)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ };
    static const int busy_columns[] = {USER, NICE, SYSTEM, IRQ, SOFTIRQ};
    int64_t ticks = 0;

    for (size_t i = 0; i < COUNT(busy_columns); i++)
        ticks += procfs_number(stat, "cpu ", busy_columns[i]);
    return ticks * TICK_US;
}

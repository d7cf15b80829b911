#include "common/procfs.h"

#include <stdlib.h>
#include <string.h>

#include "lib/cleanup.h"

/* Leaves room to add several up, and to change their unit. */
#define LARGEST (1LL << 46)
#define TICK_US 10000

int64_t procfs_number(const char *text, const char *key, int column)
{
    char *rest = strstr(text, key);
    int64_t number = 0;

    if (!rest)
        return 0;
    for (rest += strlen(key); column >= 0; column--)
        number = strtoll(rest, &rest, 10);
    return number < 0 || number > LARGEST ? 0 : number;
}

int64_t procfs_cpu_us(const char *stat)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ };
    static const int working[] = {USER, NICE, SYSTEM, IRQ, SOFTIRQ};
    int64_t ticks = 0;

    for (size_t i = 0; i < COUNT(working); i++)
        ticks += procfs_number(stat, "cpu ", working[i]);
    return ticks * TICK_US;
}

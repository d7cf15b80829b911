#include "cli/client/size.h"

#include "lib/alloc.h"

char *format_size(int64_t bytes)
{
    const char *unit = "KMGTPE";
    double count = (double)bytes / KIB(1);

    if (bytes < KIB(1))
        return xasprintf("%ld B", bytes);
    for (; count >= KIB(1); unit++)
        count /= KIB(1);
    return xasprintf("%.1f %ciB", count, *unit);
}

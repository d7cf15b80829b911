/* What Firecracker's makers advise for a production host, as far as a program can see it. */
#pragma once

#include <stdbool.h>

struct advice {
    const char *goal;
    bool (*is_followed)(void);
    const char *remedy;
};

/* Ends with a row of zeros. */
extern const struct advice host_advice[];

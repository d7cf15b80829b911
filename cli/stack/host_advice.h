/* Firecracker's recommendations for a production host, as far as a program can check them. */
#pragma once

#include <stdbool.h>

struct advice {
    const char *goal;
    bool (*is_followed)(void);
    const char *remedy;
};

/* Ends with a zeroed row. */
extern const struct advice host_advice[];

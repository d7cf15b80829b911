/* What this node is. Settled at start, and constant after. */
#pragma once

#include "lib/id.h"
#include "schemas/record.h"

struct node {
    struct id incarnation;
    const struct machine *machine; /* what a newly booted VM runs on */
    char *runtime_reason;          /* why that, and nothing better */
    char *data_address;
};

extern struct node node;

/* What two machines that can restore the same memory have in common; for the caller to free. */
char *machine_name(const struct machine *machine, const char *build);

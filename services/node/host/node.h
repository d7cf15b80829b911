/* What this node is. Settled at start, and constant after. */
#pragma once

#include "lib/id.h"
#include "schemas/codec/record.h"

struct node {
    struct id instance_id;
    const struct machine *machine; /* what a newly booted VM runs on */
    char *runtime_reason;          /* why that, and nothing better */
    bool may_emulate;
    int64_t memory_mib; /* that it hands out to guests */
    char *data_address;
};

extern struct node node;

/* The CPU that a guest gets here with that accelerator; NULL if none may run with it. */
const char *node_cpu(const char *accelerator);
/* Words, all of which a node needs to restore this machine's memory; for the caller to free. */
char *machine_name(const struct machine *machine, const char *build);

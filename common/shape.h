/* The limits on a VM's size, and the key that identifies interchangeable VMs. */
#pragma once

#include "schemas/codec/record.h"

#define MAX_VCPUS 32
#define MIN_MEMORY_MIB 512
#define MAX_MEMORY_MIB 524288
#define MAX_DISK_MIB 131072

struct vm_kind {
    char text[200];
};

/* Returns a key that is equal for two VMs exactly when they have the same source and size. */
struct vm_kind vm_kind_of(const char *source, const struct shape *shape);

/* Telling kinds of VM apart. */
#pragma once

#include "schemas/codec/record.h"

#define MAX_VCPUS 32
#define MIN_MEMORY_MIB 512
#define MAX_MEMORY_MIB 8192
#define MAX_DISK_MIB 131072

struct vm_kind {
    char text[200];
};

/* The same text for VMs that start from the same source at the same size, and only for those. */
struct vm_kind vm_kind_of(const char *source, const struct shape *shape);

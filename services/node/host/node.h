/* Facts about this node that every part of the service needs. */
#pragma once

#include "lib/id.h"
#include "schemas/codec/record.h"

/* The values of `runtime` and `accelerator` in a machine record, and of their settings. */
#define RUNTIME_FIRECRACKER "firecracker"
#define RUNTIME_QEMU "qemu"
#define ACCELERATOR_KVM "kvm"
#define ACCELERATOR_EMULATED "emulated"

struct node {
    /* These are set during startup. Afterwards only the machine's boot image changes. */
    struct id instance_id; /* new each time the service starts; `incarnation` in events */
    const struct keeper_description *keeper; /* as it was at startup */
    const struct machine *machine;           /* what a newly booted VM runs on */
    char *runtime_reason;                    /* why no better runtime was chosen */
    bool may_emulate;
    int64_t memory_mib; /* the total that guests may use */
    char *data_address; /* NULL until startup is complete */

    /* The totals for the VMs that serve sandboxes. Warm VMs are not counted. */
    int64_t used_vcpu, used_memory_mib;
};

extern struct node node;

/* Returns the CPU that a guest gets with that accelerator, or NULL if it cannot be used here. */
const char *node_cpu(const char *accelerator);
/*
 * Returns the words that describe a machine to the scheduler. A node can restore the machine's
 * memory if it offers all of them. The caller frees the result.
 */
char *machine_name(const struct machine *machine, const char *build);

/*
 * The interface that each VMM's driver in drivers/ implements. There is no operation to end a VM,
 * because the keeper kills every VMM in the same way.
 */
#pragma once

#include <stdbool.h>

#include "lib/clock.h"
#include "lib/error.h"
#include "services/node/vm/throttle.h"

/* A VMM may write and sync every changed page before it answers a capture. */
#define CAPTURE_TIMEOUT MINUTES(10)

struct vm;

struct driver {
    const char *runtime;
    /* A restored guest sees the CPU that it booted on, rather than the one that it now runs on. */
    bool restores_cpuid;
    /* Once the host has failed to write to the disk, none of the guest's flushes succeeds. */
    bool flush_failure_is_permanent;
    /* A capture writes out, as zeros, the memory that the guest has used and then freed. */
    bool writes_freed_memory;

    /* These two start the VMM with vm_launch, and leave the guest running or about to run. */
    int (*boot)(struct vm *vm, const char *kernel_arguments, struct error *err);
    int (*restore)(struct vm *vm, struct error *err);
    /* Launches a VMM that can later restore any snapshot of any shape. May be NULL. */
    int (*prestart)(struct vm *vm, struct error *err);
    int (*pause)(struct vm *vm, struct error *err);
    int (*resume)(struct vm *vm, struct error *err);
    /*
     * A capture calls these three in turn, and the guest is paused for at least the second.
     * Together they write the VMM's FILE_STATE into the VM's shared directory, and update the file
     * `memory` to match the guest's. That file starts as a clone of the memory in the snapshot
     * vm->latest_id, or blank if there is none. If vm->all_pages is set, that snapshot has been
     * deleted, so the file is blank and every page must be written. `finish` may be NULL.
     *
     * A capture may be abandoned. The driver must therefore remember the pages that it has written
     * until vm->latest_id changes, which happens only when the last capture has succeeded.
     */
    int (*prepare)(struct vm *vm, int memory, struct error *err);
    int (*capture)(struct vm *vm, int memory, struct error *err);
    int (*finish)(struct vm *vm, int memory, struct error *err);
    /* Limits the guest's disk I/O, within the operator's limits. Requests wait, and never fail. */
    int (*throttle)(struct vm *vm, enum throttle throttle, struct error *err);
    /* Succeeds if the VMM answers in time, whatever the guest is doing. */
    int (*ping)(struct vm *vm, int64_t timeout, struct error *err);
};

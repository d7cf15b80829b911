/* What differs between VMMs. Ending one does not: the keeper kills it. */
#pragma once

#include "services/node/vm/vm.h"

/* A VMM may write and sync every changed page before it answers a capture. */
#define CAPTURE_TIMEOUT MINUTES(10)

struct driver {
    const char *runtime;
    /* A restored guest sees the CPU that it booted on, and not the one that it now runs on. */
    bool restores_cpuid;
    /* These two start the VMM with vm_launch, and leave the guest running or about to. */
    int (*boot)(struct vm *vm, const char *kernel_arguments, struct error *err);
    int (*restore)(struct vm *vm, struct error *err);
    /* May be NULL. Launches the VMM for a restore to come, of any snapshot and shape. */
    int (*prestart)(struct vm *vm, struct error *err);
    int (*pause)(struct vm *vm, struct error *err);
    int (*resume)(struct vm *vm, struct error *err);
    /*
     * With the guest paused: writes the VMM's FILE_STATE into the VM's shared directory, and brings
     * `memory` up to date. That is a clone of the memory in the VM's latest snapshot, or blank.
     * `latest_id` in the VM names the latest, and may change only to what the last capture made:
     * until it does, a driver keeps what that capture took, so one that is abandoned loses nothing.
     * If `all_pages` is set in the VM, `memory` is blank although the guest's did not start so.
     */
    int (*capture)(struct vm *vm, int memory, struct error *err);
    /* May be NULL. With the guest still running: does what it can of the capture that follows. */
    int (*prepare)(struct vm *vm, int memory, struct error *err);
    /* Limits the guest's disk, within the operator's limits. Requests wait, and never fail. */
    int (*throttle)(struct vm *vm, enum throttle throttle, struct error *err);
    /* Once the host has failed to write to the disk, the guest sees no flush succeed. */
    bool flush_failure_is_permanent;
    /* Succeeds if the VMM answers, whatever the guest is doing. */
    int (*ping)(struct vm *vm, int64_t timeout, struct error *err);
};

extern const struct driver firecracker_driver, qemu_driver;

/* NULL if there is none of that name. */
const struct driver *driver_find(const char *runtime);
/* The bytes a second that a guest may write when it is not held; 0 is no limit. */
int64_t throttle_write_rate(enum throttle throttle);

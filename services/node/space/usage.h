/* What a VM has written, and from that the space that it would take to suspend it. */
#pragma once

#include "bus/bus.h"

struct vm;

/* In bytes. All zeros is a VM that has not been sampled. */
struct space_usage {
    bool is_sampled;
    bool is_capturing; /* so what its VMM writes is memory, and not the guest's disk */
    struct vm_usage last;
    int64_t recent;  /* written to the disk since whoever reads this last set it to 0 */
    int64_t written; /* to the disk, in all */

    /* Values of `written`: at the latest capture, and at the latest that is in object storage. */
    int64_t captured, stored;
    struct id captured_id;
};

/* Fails with -EUCLEAN, and the VMM is killed, if the VM's disk has lost a write. */
int usage_sample(struct vm *vm, struct error *err) MUST_CHECK;
/* The same, once the disk has been cloned. */
int usage_end_capture(struct vm *vm, const char *snapshot_id, struct error *err) MUST_CHECK;
void usage_abandon_capture(struct vm *vm);
void usage_mark_durable(struct vm *vm, const char *snapshot_id);
/* An upper bound, as of the last sample. */
struct space_reserve usage_reserve(const struct vm *vm);

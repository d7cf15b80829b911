/*
 * Taking turns at restoring VMs: more than a few at once for each CPU only delay one another. No
 * organization waits behind others alone, and a guest that is slow to answer loses its place.
 */
#pragma once

#include <sys/queue.h>

#include "lib/cleanup.h"
#include "lib/error.h"
#include "lib/id.h"

#define AUTO_RESTORE_SLOT AUTO(restore_slot_release)

/* All zeros until it is taken. */
struct restore_slot {
    LIST_ENTRY(restore_slot) link;
    struct id org_id;
    int64_t expires_at;
};

/* Waits for it. `org_id` is NULL for the node's own restores. */
int restore_slot_acquire(struct restore_slot *slot, const char *org_id, struct error *err)
    MUST_CHECK;
void restore_slot_release(struct restore_slot *slot);
bool restore_limit_is_reached(void);

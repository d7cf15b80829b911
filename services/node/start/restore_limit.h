/*
 * Limits how many VMs are restored at once, because more than a few per CPU only slow each other
 * down. An organization with no restore in progress may always start one. A slot expires after a
 * while, so that a slow guest does not block other restores.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "lib/cleanup.h"
#include "lib/error.h"
#include "lib/id.h"

#define AUTO_RESTORE_SLOT AUTO(restore_slot_release)

/* A zeroed slot has not been acquired. */
struct restore_slot {
    LIST_ENTRY(restore_slot) link;
    struct id org_id;
    int64_t expires_at;
};

/* Waits for a free slot. `org_id` is NULL for the node's own restores. */
int restore_slot_acquire(struct restore_slot *slot, const char *org_id, struct error *err)
    MUST_CHECK;
/* Does nothing if the slot was not acquired. */
void restore_slot_release(struct restore_slot *slot);
bool restore_limit_is_reached(void);

/*
 * Taking turns at restoring VMs: more than a few at once for each CPU only delay one another. No
 * organization waits behind others alone, and a guest that is slow to answer loses its place.
 */
#pragma once

#include <sys/queue.h>

#include "lib/cleanup.h"
#include "lib/error.h"
#include "lib/id.h"

#define AUTO_TURN AUTO(turn_end)

/* All zeros until it is taken. */
struct turn {
    LIST_ENTRY(turn) link;
    struct id org_id;
    int64_t lapses_at;
};

/* Waits for it. `org_id` is NULL for the node's own restores. */
int turn_take(struct turn *turn, const char *org_id, struct error *err) MUST_CHECK;
void turn_end(struct turn *turn);
bool turns_are_all_taken(void);

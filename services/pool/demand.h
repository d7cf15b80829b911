/* How many sandboxes of each pooled kind have lately been started. */
#pragma once

#include "schemas/codec/record.h"

/* Counts a VM once, however often its claim is heard. */
void demand_note(const struct stock *pool, const char *vm_id);
/* How many VMs the pool should hold: as many as were started within the window, within its limits.
 */
int64_t demand_size(const struct stock *pool);
/* Forgets claims that have left the window. */
void demand_expire(void);

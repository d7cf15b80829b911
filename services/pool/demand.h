/* Sizes each pool by how many sandboxes of its kind were started within --pool-window. */
#pragma once

#include "schemas/codec/record.h"

/* Counts a VM that a sandbox has claimed. A repeated claim is counted once. */
void demand_record_claim(const struct stock *pool, const char *vm_id);
/* Returns the number of recent claims, limited to the pool's minimum and maximum. */
int64_t demand_pool_size(const struct stock *pool);
/* Forgets the claims that are older than the window. */
void demand_expire(void);

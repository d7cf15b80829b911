/* One VMM that is launched ahead, so that the next restore need not wait for its jail or start. */
#pragma once

#include "services/node/vm/vm.h"

/* NULL unless there is one, and the snapshot is on this node and can be restored by it. */
struct vm *prestarted_vmm_take(const char *snapshot_id);
/* Launches one in the background, unless there is one. */
void prestarted_vmm_refill(void);

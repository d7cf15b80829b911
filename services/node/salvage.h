/* A VM of an earlier tenure never runs again, but its disk may hold what no snapshot has. */
#pragma once

#include "schemas/record.h"

/* In the background: ends the VM, keeps its disk as a snapshot of its sandbox, and removes it. */
void salvage_start(const char *vm_id, const struct vm_record *record);

/* From a snapshot to a VM whose agent answers. */
#pragma once

#include "services/node/vm/vm.h"

/* With no snapshot it has a blank disk, and only shows that a guest runs. */
int vm_boot(struct vm *vm, const char *snapshot_id, struct trace_context trace, int64_t deadline,
            struct error *err) MUST_CHECK;
int vm_restore(struct vm **restored, const char *snapshot_id, struct trace_context trace,
               struct error *err) MUST_CHECK;

/*
 * Base snapshots. A template is booted once for each shape and captured, and every sandbox of that
 * template and shape is then restored from the result.
 */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

/*
 * Restores a VM from the base snapshot of the template image `source`, creating that if necessary.
 * If a sandbox is waiting for the VM and the template is still downloading, boots the VM instead.
 */
int base_snapshot_restore(const char *source, const struct shape *shape, bool is_awaited,
                          struct trace_context trace, struct vm **vm, struct error *err) MUST_CHECK;

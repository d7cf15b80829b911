/*
 * Base snapshots. A template is booted once for each shape and captured, and every sandbox of that
 * template and shape is then restored from the result.
 */
#pragma once

#include "bus/bus.h"
#include "services/node/vm/vm.h"

/*
 * Restores a VM from the base snapshot of the template image `source`, creating that if necessary.
 */
int base_snapshot_restore(const char *source, const struct shape *shape, struct trace_context trace,
                          struct vm **vm, struct error *err) MUST_CHECK;

/* Base snapshots: a template boots once for each shape, and every sandbox is restored from that. */
#pragma once

#include "services/node/vm/vm.h"

/* Restores a VM from the base snapshot of a template's image, making that first if need be. */
int base_snapshot_restore(const char *source, const struct shape *shape, struct trace_context trace,
                          struct vm **vm, struct error *err) MUST_CHECK;
/* A VM that has booted the disk of a template or snapshot. */
int vm_boot_from_disk(const char *source, const struct shape *shape, struct trace_context trace,
                      struct vm **booted, struct error *err) MUST_CHECK;

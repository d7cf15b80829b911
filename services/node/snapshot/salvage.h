/*
 * Saves the disk of a VM that will never run again, because it may have data that no snapshot has.
 */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Kills the VMM, seals its disk as a snapshot, and waits until the scheduler has recorded that.
 * Only then may the VM's files be removed. `report` is the last report about the VM, or NULL.
 *
 * This retries indefinitely. It fails only if it is canceled, if the disk is missing, or if the
 * disk has lost a write, in which case the snapshot is kept only for reading files from.
 */
int salvage_disk(struct vm *vm, const struct sandbox_spec *spec,
                 const struct sandbox_report *report, struct error *err) MUST_CHECK;
/* Salvages and then destroys a VM from an earlier tenure (see host/lease.h), in a new fiber. */
void salvage_in_background(const char *vm_id, const struct vm_record *record);
/* Returns whether any VM that ended with its keeper, host or lease is still being salvaged. */
bool salvage_is_recovering_host(void);

/* Keeping the disk of a VM that will not run again: it may hold what no snapshot has. */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Kills the VMM, seals the disk as a snapshot, and returns once the scheduler has recorded that.
 * Only then may the VM's files go. It tries for as long as it takes, and so fails only if it is
 * cancelled, or the disk is missing, or has lost a write and is kept only to be read. `report` is
 * the last one on the VM.
 */
int salvage_disk(struct vm *vm, const struct sandbox_spec *spec,
                 const struct sandbox_report *report, struct error *err) MUST_CHECK;
/* The same for a VM from before the node was given up for lost, which is then removed. */
void salvage_in_background(const char *vm_id, const struct vm_record *record);
/* Whether disks are being kept of VMs that ended with their keeper, host or lease. */
bool salvage_is_recovering_host(void);

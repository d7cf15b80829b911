/* Takes over the VMs that an earlier instance of this service left in the store. */
#pragma once

#include "lib/error.h"

/*
 * Returns each VM that served a sandbox to that sandbox, or salvages it if it is from an earlier
 * tenure. Destroys every other VM. `keeper_vm_ids` lists the VMs that the keeper has.
 */
int adopt_vms(const char *const *keeper_vm_ids, struct error *err) MUST_CHECK;

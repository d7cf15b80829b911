/* Picking up after an earlier run of this service. */
#pragma once

#include "lib/error.h"

/* Gives each VM that served a sandbox back to it, or salvages it; and removes every other VM. */
int adopt_vms(const char *const *keeper_vm_ids, struct error *err) MUST_CHECK;

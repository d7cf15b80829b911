/* Chooses the driver for a machine's runtime. */
#pragma once

#include "services/node/vm/vm.h"

/* Returns NULL if the runtime is unknown. */
const struct driver *driver_find(const char *runtime);
/* Calls vm_new with the driver that `machine` needs. */
struct vm *driver_new_vm(const char *id, const struct shape *shape, const struct machine *machine);

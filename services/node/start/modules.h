/*
 * Gives a VM its second disk, which has its kernel's modules. Every snapshot of the VM's memory has
 * that disk too, so it can be restored whatever kernel the node has by then. All of them are
 * clones, which take no space.
 */
#pragma once

#include "lib/error.h"
#include "services/node/vm/vm.h"

/* For a VM that will boot. Copies the disk from the boot image into the store the first time. */
int modules_add_from_boot_image(const struct vm *vm, struct error *err) MUST_CHECK;
/* For a VM that will be restored. Does nothing if its guest has no such disk. */
int modules_add_from_snapshot(const struct vm *vm, struct error *err) MUST_CHECK;

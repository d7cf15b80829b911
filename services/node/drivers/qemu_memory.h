/*
 * Captures a QEMU guest's memory. QEMU maps it privately from a file, so /proc/PID/pagemap shows
 * which pages the guest has written.
 */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Writes each page that differs into the file `memory`. The copy is exact only if the VM is paused.
 */
int qemu_store_changed_pages(struct vm *vm, int memory, struct error *err) MUST_CHECK;

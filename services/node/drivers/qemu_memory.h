/*
 * Captures a QEMU guest's memory. QEMU maps it privately from a file, so /proc/PID/pagemap shows
 * which pages the guest has written. Each page is write-protected as it is copied, and the same map
 * then shows which have been written again. services/qemu_preload makes that possible.
 */
#pragma once

#include "services/node/vm/vm.h"

/*
 * Writes each page that differs into the file `memory`, and removes those that the guest has freed.
 * The guest may be running.
 */
int qemu_memory_copy(struct vm *vm, int memory, struct error *err) MUST_CHECK;
/* With the guest paused, writes the pages that have changed since qemu_memory_copy. */
int qemu_memory_copy_rest(struct vm *vm, int memory, struct error *err) MUST_CHECK;

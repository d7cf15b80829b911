/*
 * The sparse file into which Firecracker writes the pages that have changed. Firecracker clears its
 * dirty bitmap after each write, so the file accumulates pages until a capture succeeds.
 */
#pragma once

#include "services/node/vm/vm.h"

/* In the VM's shared directory. */
#define FILE_DIFF "diff"

/* Call this before a capture. Empties the file if the VM's latest snapshot has all of its pages. */
int diff_prepare(struct vm *vm, int memory, struct error *err) MUST_CHECK;
/* Call this after a capture. Copies the file's pages into `memory`. */
int diff_apply(struct vm *vm, int memory, struct error *err) MUST_CHECK;

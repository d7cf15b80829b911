/*
 * The sparse file into which Firecracker writes the pages that have changed. It forgets them once
 * they are written, so the file gathers them until a snapshot has been made of them.
 */
#pragma once

#include "services/node/vm/vm.h"

/* In the VM's shared directory. */
#define FILE_DIFF "diff"

/* Before a capture: empties the file if the VM's latest snapshot has all that is in it. */
int diff_prepare(const struct vm *vm, struct error *err) MUST_CHECK;
/* After one: puts its pages into `memory`. */
int diff_apply(const struct vm *vm, int memory, struct error *err) MUST_CHECK;

/* Finding what a guest has written to memory that its VMM maps privately from a file. */
#pragma once

#include "services/node/vm/vm.h"

/* Writes into `memory` each page that differs from what is there; exactly so if it is paused. */
int qemu_store_changed_pages(struct vm *vm, int memory, struct error *err) MUST_CHECK;

/* Finding what a guest has written to memory that its VMM maps privately from a file. */
#pragma once

#include "services/node/vm.h"

/* Writes into `memory` each page of the paused guest that differs from what is there. */
int pages_store_changed(const struct vm *vm, int memory, struct error *err) MUST_CHECK;

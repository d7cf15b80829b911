/* QEMU's control protocol. */
#pragma once

#include "lib/json.h"
#include "services/node/vm/vm.h"

/* Connects if need be, and runs a command. Takes `arguments`, which may be NULL. */
int qmp_execute(struct vm *vm, const char *command, json_t *arguments, struct error *err)
    MUST_CHECK;
int qmp_execute_within(struct vm *vm, const char *command, json_t *arguments, int64_t timeout,
                       struct error *err) MUST_CHECK;

/* A client for QMP, QEMU's control protocol. */
#pragma once

#include "lib/json.h"
#include "services/node/vm/vm.h"

/* Runs a command, with CONTROL_TIMEOUT. Takes ownership of `arguments`, which may be NULL. */
int qmp_execute(struct vm *vm, const char *command, json_t *arguments, struct error *err)
    MUST_CHECK;
/* The same, with another timeout. */
int qmp_execute_within(struct vm *vm, const char *command, json_t *arguments, int64_t timeout,
                       struct error *err) MUST_CHECK;

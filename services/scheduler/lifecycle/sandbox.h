/* Recording where a change leaves its sandbox, and how the operation in hand has ended. */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/* Records a state; one that has no VM takes the sandbox off its node. `failure` may be NULL. */
void change_settle(struct change *change, const char *state, const char *failure);

/* These end the oldest unfinished operation, and give 1. */

/* `state` is settled too, unless it is NULL. */
int change_succeed(struct change *change, const char *state);
/* `outcome` is failed or canceled. */
int change_fail(struct change *change, const char *outcome, const char *error_code,
                const char *error);
/* For one that a deletion has overtaken. */
int change_cancel(struct change *change);
/*
 * For one whose node reports a failure. An update succeeds all the same: it was made to the record,
 * from which every VM takes its settings.
 */
int change_fail_on_node(struct change *change, const char *error_code, const char *error);
/* As failed. */
int change_refuse(struct change *change, const char *error_code, const char *format, ...)
    PRINTF(3, 4);

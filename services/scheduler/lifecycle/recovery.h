/*
 * Recovers a sandbox that has lost its VM or its node. This module gathers the facts and records
 * the result; recovery_rules.c makes the decisions.
 */
#pragma once

#include "services/scheduler/lifecycle/recovery_rules.h"
#include "services/scheduler/lifecycle/transaction.h"

/* Records and publishes that the sandbox continues from its source, and what it has lost. */
void recovery_notify_user(struct change *change, const char *cause, bool from_disk);
/* Records that the sandbox's VM is gone, although no operation has removed it. */
int recovery_from_vm_loss(struct change *change, const struct vm_loss *loss, struct error *err)
    MUST_CHECK;
/* Takes the sandbox off its node, which has been declared lost. */
int recovery_from_node_loss(struct change *change, struct error *err) MUST_CHECK;

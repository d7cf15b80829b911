/* Decides what a node's report means for a sandbox. This module is pure; node_reports.c uses it. */
#pragma once

#include "services/scheduler/lifecycle/sandbox.h"

enum report_meaning {
    REPORT_IS_STALE,  /* it is about another node, generation or revision */
    REPORT_IS_REPEAT, /* the VM is alive, and no operation is waiting for the report */
    REPORT_OPERATION_DONE,
    REPORT_OPERATION_FAILED, /* but the VM is alive */
    REPORT_VM_LOST,          /* the VM ended unexpectedly or never started; see recovery_rules.h */
};

/* What remains to be done when the node has done its part of an operation. */
enum report_follow_up {
    FOLLOW_UP_NONE,
    FOLLOW_UP_CREATE_CHILDREN, /* of a fork, from the sandbox's source */
    FOLLOW_UP_WAKE,            /* the sandbox was suspended only to move it to another node */
};

enum report_meaning report_classify(const struct sandbox *sandbox, const char *node_id,
                                    const struct sandbox_report *report);
/* Records which VMM, accelerator and CPU the VM had, as far as the report says. */
void report_note_machine(struct sandbox *sandbox, const struct sandbox_report *report);
/* Applies a report that means REPORT_OPERATION_DONE. */
enum report_follow_up report_apply_success(struct sandbox *sandbox,
                                           const struct sandbox_report *report);
/* Applies a report that means REPORT_OPERATION_FAILED. */
void report_apply_failure(struct sandbox *sandbox, const struct sandbox_report *report);

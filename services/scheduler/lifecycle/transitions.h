/*
 * Decides what each operation does in each state. The decision is a pure function of the sandbox,
 * and operations.c carries it out.
 *
 * To add an operation, name it in schemas/lifecycle.h and give it rows in the table in
 * transitions.c. It needs code in operations.c only if none of the actions below fits. It belongs
 * in starts_guest or halts_guest in sandbox.c if it changes whether the guest runs, and in
 * adopt_snapshot in report_rules.c if it takes the guest back to an earlier state.
 */
#pragma once

#include "services/scheduler/lifecycle/sandbox.h"

enum transition_action {
    ACTION_WAIT,            /* there is no operation, or the node is working on it */
    ACTION_REFUSE,          /* fail it as a conflict */
    ACTION_CANCEL,          /* a delete is queued behind it */
    ACTION_COMPLETE,        /* it succeeds now, without a node */
    ACTION_SEND,            /* ask the node for the goal */
    ACTION_CAPTURE,         /* ask the node to take a snapshot, and then to reach the goal */
    ACTION_START_VM,        /* choose a node if the sandbox has none, and ask it for a new VM */
    ACTION_REUSE_SNAPSHOT,  /* make the sandbox's source the requested checkpoint */
    ACTION_CREATE_CHILDREN, /* create the children of a fork */
    ACTION_AWAIT_CHILDREN,  /* end the fork if its children have all started, or one has failed */
};

struct transition_decision {
    enum transition_action action;
    /* The states during and after the operation. STATE_NONE means the current state. */
    enum sandbox_state interim, goal;
    /* What the VM or the children start from. ACTION_CAPTURE gives only the type to capture. */
    struct snapshot snapshot;
    bool needs_named_snapshot; /* look up the operation's snapshot_name for `snapshot` */
    bool updates_record;       /* first apply the operation's arguments to the sandbox's record */
    char refusal[128];
};

/* Decides what to do about the sandbox's oldest unfinished operation. */
struct transition_decision transition_decide(const struct sandbox *sandbox);

/* Takes a node out of service and puts it back, through the API. */
#pragma once

#include "lib/enum.h"
#include "lib/error.h"

#define NODE_ACTIONS(X) \
    X(NODE_CLOSE, "close") /* suspend its sandboxes, and accept no more */ \
    X(NODE_DRAIN, "drain") /* move its sandboxes to other nodes, and accept no more */ \
    X(NODE_OPEN, "open")   /* accept sandboxes again, and wake those that were suspended */

enum node_action { NODE_ACTION_NONE, NODE_ACTIONS(ENUM_VALUE) };

extern const struct enum_type node_action_enum;

/* Waits until the action has ended for every sandbox. The error lists those for which it failed. */
int node_run_action(const char *node_id, enum node_action action, struct error *err) MUST_CHECK;

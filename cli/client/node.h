/* Suspending a stack's sandboxes before it stops, and waking them when it has started. */
#pragma once

#include "lib/error.h"

/* `verb` is close, drain or open. Waits for the end, and fails naming each sandbox that did. */
int node_run_action(const char *node_id, const char *verb, struct error *err) MUST_CHECK;
/* The same for the node of the stack in the state directory. */
int stack_turn(const char *verb, struct error *err) MUST_CHECK;

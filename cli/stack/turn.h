/* Suspending a stack's sandboxes before it stops, and waking them when it has started. */
#pragma once

#include "lib/error.h"

/* `verb` is close or open. Waits for every node, and fails naming each sandbox that did. */
int nodes_turn(const char *verb, struct error *err) MUST_CHECK;

/* Carries out the actions that transitions.c chooses: starting, pausing, suspending and so on. */
#pragma once

#include "services/node/sandbox/sandbox.h"

/* The API's error code for a failure on the node. */
#define RUNTIME_FAILURE "runtime_failure"

/*
 * Runs any action but ACTION_NONE. One that applies a spec publishes a report if it succeeds. A
 * failure is not reported, so pass it to sandbox_handle_failure.
 */
int sandbox_perform_action(struct sandbox *sandbox, enum action action, struct trace_context trace,
                           struct error *err) MUST_CHECK;

/* Starts each flow in a fiber, limits how many there are, and cancels them. */
#pragma once

#include "gateway/flow/flow.h"

/*
 * Serves a copy of `initial` in a new fiber, and takes ownership of its stream and datagrams. If
 * the sandbox or the node has too many flows, the flow is denied and closed at once.
 */
void flow_start(struct flow initial);

/* Cancels the flows that the sandbox's new policy denies, and waits until they have ended. */
void flows_recheck_policy(struct sandbox *sandbox);
/* Cancels all of the sandbox's flows, and waits until they have ended. */
void flows_cancel_all(struct sandbox *sandbox);

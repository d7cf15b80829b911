/* Starts each flow in a fiber, limits how many there are, and cancels them. */
#pragma once

#include "gateway/flow/flow.h"

#define NODE_IS_FULL "limit (the node is full)"

/*
 * Serves a copy of `initial` in a new fiber, and takes ownership of its stream and datagrams. If
 * the sandbox or the node has too many flows, the flow is denied and closed at once.
 */
void flow_start(struct flow initial);

/*
 * Lets a flow have four fibers instead of two, by counting it twice against the node's limit.
 * Returns false if the node is full.
 */
bool flow_add_fibers(struct flow *flow);
/*
 * If the sandbox has its maximum of TCP connections, tries to end one that either side has closed
 * and that has been silent for a while. It may wait for a moment.
 */
void flows_make_room(struct sandbox *sandbox);

/* Cancels the flows that the sandbox's new policy denies, and waits until they have ended. */
void flows_recheck_policy(struct sandbox *sandbox);
/* Cancels all of the sandbox's flows, and waits until they have ended. */
void flows_cancel_all(struct sandbox *sandbox);
